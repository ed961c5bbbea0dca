"""Checks of the Dockerfile and compose file that need no container engine. `make test-image` runs the image."""

import os
import re
import sys
from pathlib import Path

import psutil
import pytest
import yaml

from connector import __version__, settings
from connector.cli import health
from tests.harness import ROOT, process, run, sidecar

DOCKERFILE = (ROOT / "Dockerfile").read_text()
SIDECAR = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]["ragflow-mcp"]
ENTRYPOINT = {
    "command": ["sh", str(ROOT / "docker-entrypoint.sh")],
    "env": {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"},
}
needs_exec = pytest.mark.skipif(sys.platform == "win32", reason="The entrypoint is a POSIX shell script.")


@needs_exec
async def test_the_entrypoint_becomes_the_server_and_prints_nothing():
    async with process("--demo", **ENTRYPOINT) as child:
        child.stdin.write(b'{"jsonrpc":"2.0","id":1,"method":"ping"}\n')
        assert (await child.stdout.readline()).startswith(b'{"jsonrpc"')
        assert "mcp_app" in psutil.Process(child.pid).cmdline()


@needs_exec
async def test_the_entrypoint_keeps_arguments_whole_and_ignores_modules_in_the_working_folder(tmp_path):
    (tmp_path / "mcp_app.py").write_text("raise SystemExit('shadowed')")
    (tmp_path / "my notes").mkdir()
    (tmp_path / "my notes" / "seal.md").write_text("Replace the seal.")
    status, out, err = await run("search", "seal", "--demo", "my notes", cwd=tmp_path, **ENTRYPOINT)
    assert status == 0, err
    assert "seal.md" in out


async def test_the_health_check_reads_the_servers_flags(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MCP_AUTH_TOKEN", "the-token")
    async with sidecar({"MCP_AUTH_TOKEN": "the-token"}, "--demo") as server:
        port = server.url.rpartition(":")[2]
        line = f"/sbin/docker-init -- ragflow-mcp --demo --mcp-mode http --mcp-port={port} ".split(" ")
        assert health.healthy(line)
    assert not health.healthy(line)


async def test_on_stdio_the_health_check_loads_nothing_heavy(tmp_path):
    script = "import sys, connector.cli.health as h; print(h.healthy(['ragflow-mcp']), 'pydantic' in sys.modules)"
    _, out, _ = await run(command=[sys.executable, "-c", script], cwd=tmp_path)
    assert out.split() == ["True", "False"]


def test_the_image_is_labelled_with_this_version():
    assert f'org.opencontainers.image.version="{__version__}"' in DOCKERFILE


def test_a_release_fills_every_label():
    workflow = (ROOT / ".github/workflows/release.yaml").read_text()
    assert set(re.findall(r'(?m)^ARG (\w+)=""', DOCKERFILE)) == set(re.findall(r"(?m)^ +([A-Z_]+)=\$\{\{", workflow))


def test_the_build_context_is_what_the_dockerfile_copies():
    copied = {name for line in re.findall(r"(?m)^COPY (?!--from)(.*) \S+$", DOCKERFILE) for name in line.split()}
    first, *rules = re.findall(r"(?m)^[^#\n].*", (ROOT / ".dockerignore").read_text())
    assert first == "*"
    assert {rule[1:] for rule in rules if rule.startswith("!")} == copied
    assert all((ROOT / name).exists() for name in copied)


def test_the_sidecar_needs_a_token_and_publishes_on_loopback_clear_of_ragflow():
    assert SIDECAR["environment"]["MCP_AUTH"] == "token"
    assert SIDECAR["environment"]["MCP_AUTH_TOKEN"].startswith("${MCP_AUTH_TOKEN:?")
    (mapping,) = SIDECAR["ports"]
    published, inside = map(int, re.fullmatch(r"127\.0\.0\.1:\$\{SIDECAR_PORT:-(\d+)\}:(\d+)", mapping).groups())
    assert published not in range(9380, 9385)
    assert inside == settings.Settings().port
    assert f"EXPOSE {inside}\n" in DOCKERFILE


def test_the_sidecar_waits_out_a_call_when_it_stops():
    assert int(SIDECAR["stop_grace_period"].removesuffix("s")) > settings.Settings().timeout


def test_the_sidecar_drops_no_setting_by_accident():
    """A RAGFLOW_DATASETS in .env that never arrived would widen every search."""
    host_only = {"RAGFLOW_API_KEY_FILE", "RAGFLOW_CA_BUNDLE", "MCP_HOST", "MCP_PORT"}
    assert set(SIDECAR["environment"]) == set(settings.VARIABLES) - host_only
