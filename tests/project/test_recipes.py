"""The commands and client files in the docs are valid, and use only variables, flags, files and ports that exist."""

import json
import re
import shlex
import tomllib
from itertools import pairwise
from urllib.parse import parse_qs, parse_qsl, unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from connector import flags, settings
from connector.server import client_defaults
from tests.harness import ROOT

IMAGE = "ragflow-mcp-connector"
PAGES = {
    page.relative_to(ROOT).as_posix(): page.read_text("utf-8")
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
}
COMPOSE = (ROOT / "compose.yaml").read_text()
BLOCKS = [block for page in PAGES.values() for block in MarkdownIt().parse(page) if block.type == "fence"]
COMMANDS = [line for block in BLOCKS if block.info == "sh" for line in block.content.replace("\\\n", " ").splitlines()]
CLIENT_LINES = [line for line in COMMANDS if re.match(r"(copilot|codex|gemini|opencode) mcp ", line)]
CLIENT_FILES = [json.loads(block.content) for block in BLOCKS if re.search('"(servers|mcpServers)"', block.content)]


def server_of(file):
    (server,) = (file.get("servers") or file["mcpServers"]).values()
    return server


def defaults_in(url):
    return client_defaults.parse(dict(parse_qsl(urlsplit(url).query)))


def passed_to_container(words):
    """Return the names of the variables that a `docker run` command passes with -e."""
    options = words[: words.index(IMAGE)]
    return {value.partition("=")[0] for option, value in pairwise(options) if option == "-e"}


@pytest.mark.parametrize("server", [server for server in map(server_of, CLIENT_FILES) if "command" in server])
def test_a_client_file_starts_a_compact_server(server, tmp_path):
    filled = {name: re.sub(r"\$\{input:.*\}", "typed", value) for name, value in server["env"].items()}
    loaded = settings.load({}, {"RAGFLOW_API_KEY": "inherited"} | filled, tmp_path)
    assert (loaded.format, loaded.max_bytes) == ("compact", 8000)
    arguments = server["args"]
    if server["command"] == "docker":
        assert passed_to_container(arguments) == {*server["env"], "RAGFLOW_API_KEY"}
        assert {"-i", "host.docker.internal:host-gateway"} <= set(arguments)
        assert "localhost" not in loaded.base_url
    else:
        assert (server["command"], arguments[0], arguments[2]) == ("uvx", "--from", "ragflow-mcp")


def test_a_client_file_for_the_sidecar_chooses_compact_in_the_address():
    urls = [server["url"] for server in map(server_of, CLIENT_FILES) if "url" in server]
    assert [defaults_in(url) for url in urls] == [{"format": "compact"}]


@pytest.mark.parametrize("line", CLIENT_LINES)
def test_a_command_line_client_gets_compact_results_of_16000_bytes(line, tmp_path):
    words = shlex.split(line)
    if url := next((word for word in words if word.startswith("http://")), None):
        assert defaults_in(url) == {"format": "compact", "max_bytes": 16000}
        assert f"'{url}'" in line  # Without quotes, the shell would end the command at the `&`.
        return
    if "printf" in words:
        entry = tomllib.loads(words[words.index("printf") + 1].replace("\\n", "\n"))["mcp_servers"]["ragflow"]
        assert entry["required"] is True
        assert "RAGFLOW_API_KEY" in entry["env_vars"]
        words = [entry["command"], *entry["args"]]
    (program,) = (index for index, word in enumerate(words) if word.endswith("ragflow-mcp"))
    loaded = settings.load(flags.parse(words[program + 1 :]).settings, {}, tmp_path)
    assert (loaded.format, loaded.max_bytes) == ("compact", 16000)


@pytest.mark.parametrize("file", CLIENT_FILES)
def test_a_client_file_asks_for_its_secrets_as_passwords(file):
    prompts = {prompt["id"]: prompt["password"] for prompt in file.get("inputs", [])}
    assert prompts == dict.fromkeys(re.findall(r"\$\{input:([\w-]+)\}", json.dumps(file)), True)


def test_the_install_links_contain_the_vs_code_recipe():
    links = dict(re.findall(r"(?m)^\[(install|direct)\]: (.*)", PAGES["docs/clients.md"]))
    direct = json.loads(unquote(links["direct"].removeprefix("vscode:mcp/install?")))
    name, inputs = direct.pop("name"), direct.pop("inputs")
    assert {"inputs": inputs, "servers": {name: direct}} in CLIENT_FILES
    query = parse_qs(urlsplit(links["install"]).query)
    assert (query["name"], json.loads(*query["inputs"]), json.loads(*query["config"])) == ([name], inputs, direct)


@pytest.mark.parametrize("command", [line for line in COMMANDS if line.startswith("docker run")])
def test_a_docker_command_passes_valid_variables_and_flags(command):
    words = shlex.split(command, comments=True)
    assert passed_to_container(words) <= set(settings.VARIABLES)
    flags.parse(words[words.index(IMAGE) + 1 :])


@pytest.mark.parametrize("command", [line for line in COMMANDS if re.match(r"(\S*/)?ragflow-mcp ", line)])
def test_a_ragflow_mcp_command_parses(command):
    _, *arguments = shlex.split(command, comments=True)
    assert flags.parse(arguments).command in (*arguments, "serve")


def test_every_make_target_and_toolkit_parameter_exists():
    targets = re.findall(r"(?m)^([\w-]+):", (ROOT / "Makefile").read_text())
    assert set(re.findall(r"\bmake ([\w-]+)", "\n".join(COMMANDS))) <= set(targets)
    parameters = set(re.findall(r"\bragflow\.\w+", PAGES["docs/clients.md"])) - {"ragflow.yaml"}
    assert parameters == set(re.findall(r"\bragflow\.\w+", (ROOT / "toolkit-entry.yaml").read_text()))


def test_clients_use_the_sidecars_port():
    ports = set(re.findall(r"127\.0\.0\.1:(\d+)/mcp", "".join(PAGES.values())))
    assert ports == set(re.findall(r"SIDECAR_PORT:-(\d+)", COMPOSE))


@pytest.mark.parametrize("page", PAGES)
def test_every_variable_exists(page):
    known = {*settings.VARIABLES, "MCP_BASE_URL", *re.findall(r"\$\{(\w+)", COMPOSE)}
    # RAGFLOW_MCP_* are the variables of RAGFlow's own server.
    assert set(re.findall(r"\b(?!RAGFLOW_MCP_)(?:RAGFLOW|MCP|SIDECAR)_[A-Z_]+\b", PAGES[page])) <= known
