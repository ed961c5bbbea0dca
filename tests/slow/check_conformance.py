"""The official conformance suite and the official Inspector, run against the server with the demo backend."""

import asyncio
import json
import re
import shutil
import subprocess
import sys

import pytest

from tests.harness import ROOT, environment, sidecar

SUITE = "@modelcontextprotocol/conformance@0.2.0-alpha.12"  # 0.1 does not support 2026-07-28.
INSPECTOR = "@modelcontextprotocol/inspector@2.12.0"
OLDEST_NODE = (22, 19)

# The other scenarios need the suite's own test tools, or a feature that this server does not declare.
SCENARIOS = {
    "2025-11-25": ["server-initialize", "ping", "tools-list", "prompts-list", "dns-rebinding-protection"],
    "2026-07-28": [
        "server-stateless",
        "http-header-validation",
        "server-sse-multiple-streams",
        "caching",
        "tools-list",
        "prompts-list",
        "dns-rebinding-protection",
    ],
}
RESOURCE_SCENARIOS = {
    "2025-11-25": ["resources-list", "completion-complete"],
    "2026-07-28": ["resources-list", "completion-complete", "sep-2164-resource-not-found"],
}
NEED_TEST_TOOLS = {
    "sep-2575-server-rejects-undeclared-capability",
    "sep-2575-missing-capability-http-400",
    "sep-2575-http-server-no-independent-requests-on-stream",
    "sep-2575-server-no-log-without-loglevel",
}
# `caching` lists resources even when a server declares none.
NEED_RESOURCES = {"sep-2549-resources-list-caching-hints", "sep-2549-resources-templates-list-caching-hints"}


@pytest.fixture(scope="module", autouse=True)
def _node():
    found = "none"
    if shutil.which("node") and shutil.which("npx"):
        found = subprocess.run(["node", "--version"], capture_output=True, text=True, check=True).stdout.strip()
    if tuple(map(int, re.findall(r"\d+", found))) < OLDEST_NODE:
        pytest.exit(f"These checks need Node {OLDEST_NODE[0]}.{OLDEST_NODE[1]} or newer on PATH. Found: {found}.", 1)


async def npx(folder, *arguments):
    pipe = asyncio.subprocess.PIPE
    env = environment({"MCP_CATALOG_PATH": str(folder / "catalog.json")})  # Leave the developer's catalog alone.
    child = await asyncio.create_subprocess_exec(
        "npx", "--yes", *arguments, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, cwd=folder, env=env
    )
    out, err = await asyncio.wait_for(child.communicate(), 300)
    return child.returncode, out.decode(), err.decode()


@pytest.mark.parametrize("tools", ["retrieval", "all"])
@pytest.mark.parametrize("revision", SCENARIOS)
async def test_scenarios(revision, tools, tmp_path):
    # The suite sends no credential.
    async with sidecar({"MCP_AUTH": "none", "RAGFLOW_TOOLS": tools}, "--demo") as server:
        _, _, err = await npx(
            tmp_path, SUITE, "server", "--url", f"{server.url}/mcp", "--requirements", revision, "-o", "."
        )
    scenarios = SCENARIOS[revision] + (RESOURCE_SCENARIOS[revision] if tools == "all" else [])
    ignored = NEED_TEST_TOOLS | (set() if tools == "all" else NEED_RESOURCES)
    problems = []
    for scenario in scenarios:
        reports = list(tmp_path.glob(f"server-{scenario}-2*/checks.json"))
        assert reports, f"The suite did not run {scenario}. {err}"
        checks = [check for check in json.loads(reports[0].read_text()) if check["id"] not in ignored]
        assert any(check["status"] == "SUCCESS" for check in checks), checks
        problems += [
            f"{scenario}: {check['id']}: {check.get('errorMessage')}"
            for check in checks
            if check["status"] in ("FAILURE", "WARNING")
        ]
    assert not problems


@pytest.mark.parametrize("era", ["legacy", "modern"])
@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_inspector(transport, era, tmp_path):
    async def inspect(*target):
        async def ask(*request):
            status, out, err = await npx(tmp_path, INSPECTOR, "--cli", *target, "--protocol-era", era, *request)
            assert status == 0, out + err
            return json.loads(out)

        listed = await ask("--method", "tools/list", "--strict")
        assert {"ragflow_retrieval", "ragflow_read"} <= {tool["name"] for tool in listed["tools"]}
        arguments = ("question=shaft seal", 'dataset_ids=["Manuals"]', "page_size=1")
        result = await ask("--method", "tools/call", "--tool-name", "ragflow_retrieval", "--tool-arg", *arguments)
        (hit,) = json.loads(result["content"][0]["text"])["chunks"]
        assert "shaft seal" in hit["content"].lower()

    if transport == "stdio":
        command = {"command": sys.executable, "args": [str(ROOT / "mcp_app.py"), "--demo", "--ragflow-tools", "all"]}
        (tmp_path / "catalog.json").write_text(json.dumps({"mcpServers": {"ragflow": command}}))
        await inspect("--server", "ragflow")
    else:
        async with sidecar({"MCP_AUTH_TOKEN": "inspector", "RAGFLOW_TOOLS": "all"}, "--demo") as server:
            await inspect(f"{server.url}/mcp", "--header", "Authorization: Bearer inspector")
