"""Starting the real process: the container's entrypoint and health check, and errors in the settings."""

import os
import re
import sys
from pathlib import Path

import psutil
import pytest

from connector.cli import health
from tests.harness import ROOT, process, run, sidecar

ENTRYPOINT = {
    "command": ["sh", str(ROOT / "docker-entrypoint.sh")],
    "env": {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"},
}
needs_exec = pytest.mark.skipif(sys.platform == "win32", reason="The entrypoint is a POSIX shell script.")


@needs_exec
async def test_the_entrypoint_is_replaced_by_the_server_and_prints_nothing():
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


async def test_on_stdio_the_health_check_does_not_import_pydantic(tmp_path):
    script = "import sys, connector.cli.health as h; print(h.healthy(['ragflow-mcp']), 'pydantic' in sys.modules)"
    _, out, _ = await run(command=[sys.executable, "-c", script], cwd=tmp_path)
    assert out.split() == ["True", "False"]


@pytest.mark.parametrize(
    ("env", "flags", "expected"),
    [
        ({"MCP_AUTH": "token"}, [], "callers have nothing to send"),
        ({"MCP_AUTH_TOKEN": "token"}, [], "RAGFLOW_API_KEY is not"),
        ({}, ["--demo"], "--demo over HTTP needs"),
        ({"RAGFLOW_TOOLS": "refresh"}, [], "callers send their own keys"),
    ],
)
async def test_doctor_reports_invalid_auth_settings(env, flags, expected):
    status, out, _ = await run("doctor", *flags, env={"MCP_MODE": "http", **env})
    assert status == 2
    assert re.match(f"FAIL +settings .*{expected}", out)


@pytest.mark.parametrize(
    ("argv", "expected"),
    [
        (["--mcp-port=x"], "MCP_PORT"),
        (["--api-key=secret"], "Unknown flag --api-key."),
        (["serch"], "The commands are"),
    ],
)
async def test_a_bad_flag_stops_start_up_with_one_line(argv, expected):
    status, out, err = await run(*argv)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert expected in err
