"""Checks of the Dockerfile and compose file that need no container engine. `make test-image` runs the image."""

import re

import yaml

from connector import __version__, settings
from tests.harness import ROOT

DOCKERFILE = (ROOT / "Dockerfile").read_text()
SIDECAR = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]["ragflow-mcp"]


def test_the_image_is_labelled_with_this_version():
    assert f'org.opencontainers.image.version="{__version__}"' in DOCKERFILE


def test_the_release_workflow_sets_every_build_argument():
    workflow = (ROOT / ".github/workflows/release.yaml").read_text()
    assert set(re.findall(r'(?m)^ARG (\w+)=""', DOCKERFILE)) == set(re.findall(r"(?m)^ +([A-Z_]+)=\$\{\{", workflow))


def test_the_build_context_is_what_the_dockerfile_copies():
    copied = {name for line in re.findall(r"(?m)^COPY (?!--from)(.*) \S+$", DOCKERFILE) for name in line.split()}
    first, *rules = re.findall(r"(?m)^[^#\n].*", (ROOT / ".dockerignore").read_text())
    assert first == "*"
    assert {rule[1:] for rule in rules if rule.startswith("!")} == copied
    assert all((ROOT / name).exists() for name in copied)


def test_the_sidecar_needs_a_token_and_publishes_a_loopback_port_that_ragflow_does_not_use():
    assert SIDECAR["environment"]["MCP_AUTH"] == "token"
    assert SIDECAR["environment"]["MCP_AUTH_TOKEN"].startswith("${MCP_AUTH_TOKEN:?")
    (mapping,) = SIDECAR["ports"]
    published, inside = map(int, re.fullmatch(r"127\.0\.0\.1:\$\{SIDECAR_PORT:-(\d+)\}:(\d+)", mapping).groups())
    assert published not in range(9380, 9385)
    assert inside == settings.Settings().port
    assert f"EXPOSE {inside}\n" in DOCKERFILE


def test_the_sidecar_stop_grace_period_is_longer_than_the_timeout():
    assert int(SIDECAR["stop_grace_period"].removesuffix("s")) > settings.Settings().timeout


def test_the_sidecar_has_the_servers_default_format():
    """Programs parse the sidecar's results as JSON. An assistant chooses `compact` in the address."""
    assert SIDECAR["environment"]["RAGFLOW_FORMAT"] is None


def test_the_sidecar_receives_every_setting():
    """If compose did not pass on RAGFLOW_DATASETS from .env, every search would cover all datasets."""
    host_only = {"RAGFLOW_API_KEY_FILE", "RAGFLOW_CA_BUNDLE", "MCP_HOST", "MCP_PORT"}
    assert set(SIDECAR["environment"]) == set(settings.VARIABLES) - host_only
