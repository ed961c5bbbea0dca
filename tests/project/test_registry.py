"""The entries for Docker's registry, the official MCP registry and the Toolkit.

The checks for Docker's registry restate the rules in its cmd/validate and pkg/catalog.
"""

import json
import re
import shutil
import struct
import subprocess

import pytest
import yaml

from connector import __version__, settings
from scripts import registry
from tests.harness import ROOT

URL = "https://github.com/owner/name"


def git(clone, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    return subprocess.check_output(["git", *identity, *arguments], cwd=clone, text=True).strip()


@pytest.fixture
def clone(tmp_path):
    for name in ("server.yaml", "server.json", "tools.json", ".gitignore"):
        shutil.copy(ROOT / name, tmp_path)
    git(tmp_path, "init", "-q")
    git(tmp_path, "add", ".")
    git(tmp_path, "commit", "-q", "-m", "Start")
    return tmp_path


@pytest.fixture
def folder(clone):
    return registry.write(URL, clone)


@pytest.fixture
def entry(folder):
    return yaml.safe_load((folder / "server.yaml").read_text())


def test_the_entry_passes_the_validator(folder, entry):
    assert re.fullmatch(r"[a-z0-9-]+", entry["name"])
    assert folder.parts[-2:] == ("servers", entry["name"])
    title = entry["about"]["title"]
    assert not re.search("MCP|Server", title)
    assert all(word in ("and", "for") or word[0] == word[0].upper() for word in title.split())
    assert re.fullmatch(r"[a-f0-9]{40}", entry["source"]["commit"])
    for secret in entry["config"]["secrets"]:
        assert re.fullmatch(r"[\w-]+\.[\w.-]+", secret["name"], re.ASCII)
    assert not re.search(r"(?m)[:-] '|\t| $", (folder / "server.yaml").read_text())  # prettier would reformat these.


def test_the_entry_has_what_the_catalog_needs(entry):
    config = entry["config"]
    assert (entry["type"], entry["image"]) == ("server", f"mcp/{entry['name']}")
    assert entry["about"]["description"]
    assert config["description"]
    properties = config["parameters"]["properties"]
    templates = [item["value"] for item in config["env"] if "{{" in item["value"]]
    assert templates == [f"{{{{{entry['name']}.{name}}}}}" for name in properties]
    assert set(config["parameters"]["required"]) <= set(properties)
    for parameter in properties.values():
        assert parameter["type"] == "string"
        assert "default" not in parameter  # The catalog strips it.


def test_the_examples_are_valid_settings(entry, tmp_path):
    examples = {item.get("env", item["name"]): item["example"] for item in entry["config"]["env"]}
    examples |= {item["env"]: item["example"] for item in entry["config"]["secrets"]}
    assert set(examples) <= set(settings.VARIABLES)
    assert all(isinstance(example, str) for example in examples.values())  # The registry garbles any other type.
    assert settings.load({}, examples, tmp_path).tools == ("retrieval",)


def test_the_entry_chooses_compact_and_masks_secrets(entry, tmp_path):
    fixed = {item["name"]: item["value"] for item in entry["config"]["env"] if "{{" not in item["value"]}
    assert settings.load({}, fixed, tmp_path) == settings.Settings(format="compact", mask_secrets=True)


def test_the_icon_is_a_small_png_of_the_pinned_commit(entry):
    path = entry["about"]["icon"].partition(f"/owner/name/{entry['source']['commit']}/")[2]
    picture = (ROOT / path).read_bytes()
    assert picture.startswith(b"\x89PNG")
    assert struct.unpack(">II", picture[16:24]) == (256, 256)


def test_the_official_entry_names_the_image_that_a_release_publishes(clone):
    registry.write("https://github.com/Owner/Name", clone)
    text = (clone / "dist" / "server.json").read_text()
    official = json.loads(text)
    (package,) = official["packages"]
    assert "${" not in text
    assert (official["name"], official["version"]) == ("io.github.Owner/Name", __version__)
    assert len(official["description"]) <= 100
    assert package["identifier"] == f"ghcr.io/owner/name:{__version__}"
    assert not {"version", "registryBaseUrl", "fileSha256"} & set(package)  # Not allowed for an image.
    variables = {item["name"]: item for item in package["environmentVariables"]}
    assert set(variables) <= set(settings.VARIABLES)
    assert {name for name in variables if variables[name].get("isSecret")} == {"RAGFLOW_API_KEY", "RAGFLOW_HEADERS"}


def test_the_tools_are_in_the_registrys_format(folder):
    (tool,) = json.loads((folder / "tools.json").read_text())
    assert set(tool) == {"name", "description", "arguments", "annotations"}
    assert tool["annotations"]["readOnlyHint"] is True
    for argument in tool["arguments"]:
        assert set(argument) <= {"name", "type", "items", "desc", "optional"}
        assert argument["desc"]
        assert isinstance(argument["type"], str)
        assert set(argument.get("items", {})) == ({"type"} if argument["type"] == "array" else set())


def test_the_local_entry_offers_the_same_settings(entry):
    local = yaml.safe_load((ROOT / "toolkit-entry.yaml").read_text())
    config = entry["config"]
    assert (local["title"], local["description"]) == (entry["about"]["title"], entry["about"]["description"])
    assert (local["name"], local["type"], local["image"]) == (entry["name"], "server", "ragflow-mcp-connector")
    assert local["env"] == [{key: item[key] for key in ("name", "value")} for item in config["env"]]
    assert local["secrets"] == [{key: item[key] for key in ("name", "env", "example")} for item in config["secrets"]]
    assert local["config"] == [{"name": entry["name"], "description": config["description"], **config["parameters"]}]


@pytest.mark.parametrize("url", [URL, f"{URL}/", f" {URL}.git\n", "git@github.com:owner/name.git"])
def test_the_entry_gets_the_repository_and_commit(clone, folder, url):
    stamped = yaml.safe_load((registry.write(url, clone) / "server.yaml").read_text())
    assert stamped["source"] == {"project": URL, "commit": git(clone, "rev-parse", "HEAD")}


@pytest.mark.parametrize(
    "url", ["", "owner/name", "https://example.com/owner/name", f"{URL}/tree/main", "https://secret@github.com/a/b"]
)
def test_a_url_that_is_not_a_github_repository_is_refused(clone, url):
    with pytest.raises(SystemExit, match="make registry REPO=") as refusal:
        registry.write(url, clone)
    assert "secret" not in str(refusal.value)
    assert not (clone / "dist").exists()


@pytest.mark.parametrize("name", ["tools.json", "untracked.py"])
def test_uncommitted_changes_are_refused(clone, name):
    (clone / name).write_text("[]")
    with pytest.raises(SystemExit, match=f"(?s)Commit them first.*{name}"):
        registry.write(URL, clone)
    assert not (clone / "dist").exists()


def test_a_repository_without_a_commit_is_refused(tmp_path):
    git(tmp_path, "init", "-q")
    with pytest.raises(SystemExit, match="in a clone"):
        registry.write(URL, tmp_path)
