"""What the docs say to paste names only variables, flags, files and ports that exist."""

import json
import re
import shlex
from itertools import pairwise

import pytest
from markdown_it import MarkdownIt

from connector import flags, settings
from tests.harness import ROOT

IMAGE = "ragflow-mcp-connector"
PAGES = {name: (ROOT / name).read_text("utf-8") for name in ("README.md", "docs/clients.md", "docs/container.md")}
COMPOSE = (ROOT / "compose.yaml").read_text()
SIDECAR_PORT = re.search(r"SIDECAR_PORT:-(\d+)", COMPOSE)[1]
DOCKER_SWITCHES = ("-i", "--rm", "--init", "--read-only")
DOCKER_OPTIONS = ("-e", "-p", "-v", "-w", "--add-host", "--cap-drop", "--env-file", "--network")


def blocks(*languages, holding=""):
    return [
        pytest.param(token.content, id=f"{name}:{token.map[0] + 1}")
        for name, text in PAGES.items()
        for token in MarkdownIt().parse(text)
        if token.type == "fence" and token.info in languages and re.search(holding, token.content)
    ]


def check_docker_run(words):
    """Gives the variables that reach the container."""
    options, rest = [], iter(words)
    while (word := next(rest)).startswith("-"):
        assert word in DOCKER_SWITCHES + DOCKER_OPTIONS
        options.append((word, next(rest) if word in DOCKER_OPTIONS else ""))
    assert word == IMAGE
    given = flags.parse(list(rest))
    passed = {value.partition("=")[0] for option, value in options if option == "-e"}
    assert passed <= set(settings.VARIABLES)
    if ("-e", "MCP_MODE=http") in options:
        assert dict(options)["-p"].endswith(f":{settings.Settings().port}")
    elif given.command == "serve":
        assert ("-i", "") in options
    return passed


def check_command(words):
    for index, (before, word) in enumerate(pairwise(["", *words])):
        rest = words[index + 1 :]
        if (before, word) == ("docker", "run"):
            check_docker_run(rest)
        elif word.endswith("examples/search.py"):
            flags.parse(rest[1:])
        elif word.rpartition("/")[2] == "ragflow-mcp" and before not in ("exec", "--cli", "cd", "logs"):
            flags.parse(rest)
        elif before == "make" and "=" not in word:
            assert f"\n{word}:" in (ROOT / "Makefile").read_text()
        elif before == "-t":
            assert word == IMAGE
        elif before == "cp":
            assert (ROOT / word).exists()
        elif before == "--set" or words[index - 2 : index] == ["secret", "set"]:
            assert re.search(rf"{word.partition('=')[0]}\b", (ROOT / "toolkit-entry.yaml").read_text())
        elif before == "--tool-name":
            assert word in [tool["name"] for tool in json.loads((ROOT / "tools.json").read_text())]


def check_addresses(recipe):
    assert set(re.findall(r"127\.0\.0\.1:(\d+)/mcp", recipe)) <= {SIDECAR_PORT}
    if "//host.docker.internal" in recipe and "docker mcp" not in recipe:
        assert "host.docker.internal:host-gateway" in recipe  # Or it fails on Linux.


@pytest.mark.parametrize("recipe", blocks("sh", "bash", "shell"))
def test_a_shell_recipe(recipe):
    for line in recipe.replace("\\\n", " ").splitlines():
        for command in re.split(r" (?:&&|\|) ", line):
            check_command(shlex.split(command, comments=True))
    check_addresses(recipe)


@pytest.mark.parametrize("recipe", blocks("json", holding='"(servers|mcpServers)"'))
def test_a_client_file(recipe, tmp_path):
    config = json.loads(recipe)
    (server,) = (config.get("servers") or config["mcpServers"]).values()
    prompts = {prompt["id"]: prompt["password"] for prompt in config.get("inputs", [])}
    assert prompts == dict.fromkeys(re.findall(r"\$\{input:([\w-]+)\}", recipe), True)
    check_addresses(recipe)
    if "url" in server:
        assert server["headers"]["Authorization"].startswith("Bearer ")
        return
    assert set(server["env"]) <= set(settings.VARIABLES)
    loaded = settings.load({}, server["env"], tmp_path)
    assert loaded.api_key
    if server["command"] == "docker":
        assert server["args"][0] == "run"
        assert check_docker_run(server["args"][1:]) == set(server["env"])
        assert "localhost" not in loaded.base_url
    else:
        assert server["command"].endswith("/ragflow-mcp")
        flags.parse(server.get("args", []))


@pytest.mark.parametrize("page", PAGES)
def test_every_variable_exists(page):
    known = {*settings.VARIABLES, "MCP_BASE_URL", *re.findall(r"\$\{(\w+)", COMPOSE)}
    assert set(re.findall(r"\b(?:RAGFLOW|MCP|SIDECAR)_[A-Z_]+\b", PAGES[page])) <= known


def test_the_readme_shows_the_vs_code_recipe():
    recipe = re.search(r"(?s)```json\n.*?```", PAGES["docs/clients.md"])[0]
    assert "${input:" in recipe
    assert recipe in PAGES["README.md"]
