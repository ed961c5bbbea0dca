"""Build the image and test it: `make test-image`.

IMAGE_ENGINE is `docker` (the default) or `buildah`, which needs root but no daemon. BASE_IMAGE replaces the base.
"""

import asyncio
import json
import os
import secrets
import shlex
import subprocess
import time
from contextlib import contextmanager

import httpx2
import pytest
import yaml
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.harness import ROOT, free_port, until, variables
from tests.sync.site import open_site

IMAGE = "localhost/ragflow-mcp-connector:check"
REPOSITORY = "https://github.com/owner/name"
BASE = [f"--build-arg=BASE_IMAGE={os.environ['BASE_IMAGE']}"] if os.getenv("BASE_IMAGE") else []
BUILD = ["-t", IMAGE, f"--build-arg=SOURCE={REPOSITORY}", *BASE, str(ROOT)]
QUESTION = "How often is the shaft seal replaced?"
SOURCE = "tern-pump.md"
SEARCH = {"name": "ragflow_retrieval", "arguments": {"question": QUESTION}}
HOST_NETWORK = "--network=host"
TOKEN = secrets.token_hex()


def output(*command):
    return subprocess.check_output(command, text=True).strip()


class Docker:
    def __init__(self, scratch):
        subprocess.run(["docker", "build", *BUILD], check=True)
        self.config = json.loads(output("docker", "image", "inspect", IMAGE))[0]["Config"]

    def command(self, options, program, arguments, read_only, port):
        self.name = f"ragflow-mcp-check-{secrets.token_hex(4)}"
        if read_only:
            options = [*options, "--read-only"]
        if program:
            options = [*options, "--entrypoint", program]
        if port:
            options = [*options, "-p", f"127.0.0.1:{port}:{port}"]
        elif HOST_NETWORK not in options:
            options = [*options, "--network=none"]
        return ["docker", "run", "-i", "--rm", "--name", self.name, *options, IMAGE, *arguments]

    def after_run(self):
        # The container keeps running if the docker client is killed.
        subprocess.run(["docker", "rm", "-f", self.name], capture_output=True)

    def close(self):
        output("docker", "rmi", IMAGE)


class Buildah:
    def __init__(self, scratch):
        subprocess.run(["buildah", "build", "--isolation", "chroot", "--format", "docker", *BUILD], check=True)
        self.config = json.loads(output("buildah", "inspect", "--type", "image", IMAGE))["Docker"]["config"]
        self.name = output("buildah", "from", "--pull-never", IMAGE)
        # buildah has no --read-only, so mount a read-only folder over each folder that any user can write to.
        self.read_only_mounts = [f"--volume={scratch}:{folder}:ro" for folder in ("/tmp", "/var/tmp", "/run/lock")]

    def command(self, options, program, arguments, read_only, port):
        options = [option.replace("--workdir", "--workingdir") for option in options]
        if read_only:
            options += self.read_only_mounts
        # Process 1 is then buildah, with the server's flags on its command line, as with `docker run --init`.
        unshare = ["unshare", "--pid", "--mount-proc", "--kill-child"]
        program = [program] if program else self.config["Entrypoint"]
        buildah = ["buildah", "run", "--isolation", "chroot"]
        return [*unshare, *buildah, *options, self.name, "--", *program, *arguments]

    def after_run(self):
        pass

    def close(self):
        output("buildah", "rm", self.name)
        output("buildah", "rmi", IMAGE)


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    engine = {"docker": Docker, "buildah": Buildah}[os.getenv("IMAGE_ENGINE", "docker")](tmp_path_factory.mktemp("ro"))
    yield engine
    engine.close()


@contextmanager
def container(engine, *arguments, env=None, options=(), program=None, read_only=True, port=None):
    options = ["--cap-drop=ALL", *options, *(f"--env={name}={value}" for name, value in (env or {}).items())]
    command = engine.command(options, program, arguments, read_only, port)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8") as child:
        try:
            yield child
        finally:
            child.kill()
            engine.after_run()


def run(engine, *arguments, stdin="", status=0, **launch):
    with container(engine, *arguments, **launch) as child:
        out, _ = child.communicate(stdin, timeout=120)
    assert child.returncode == status, out
    return out


def shell(engine, script, *arguments, **launch):
    return run(engine, "-c", script, "sh", *arguments, program="sh", **launch)


def ask(engine, method, params, *flags, **launch):
    """Send the handshake and one request, as the Toolkit's gateway does. A stray line on stdout fails the test."""
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "check", "version": "0"}}
    messages = (
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": method, "params": params},
    )
    stdin = "".join(json.dumps({"jsonrpc": "2.0", **message}) + "\n" for message in messages)
    _, answer = map(json.loads, run(engine, *flags, stdin=stdin, **launch).splitlines())
    return answer["result"]


def best_source(text):
    return json.loads(text)["chunks"][0]["document_keyword"]


def test_the_demo_answers_on_stdio_with_no_settings(engine):
    assert best_source(ask(engine, "tools/call", SEARCH, "--demo")["content"][0]["text"]) == SOURCE


def test_the_registry_examples_list_the_tool_without_ragflow(engine):
    config = yaml.safe_load((ROOT / "server.yaml").read_text())["config"]
    env = {item.get("env", item["name"]): item["example"] for item in config["env"] + config["secrets"]}
    assert [tool["name"] for tool in ask(engine, "tools/list", {}, env=env)["tools"]] == ["ragflow_retrieval"]


async def test_http_answers_a_caller_with_the_token(engine):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    env = {"MCP_MODE": "http", "MCP_PORT": port, "MCP_AUTH_TOKEN": TOKEN}
    with container(engine, "--demo", env=env, port=port) as child, httpx2.Client(trust_env=False) as anonymous:
        deadline = time.monotonic() + 60
        while True:
            try:
                assert anonymous.get(f"{url}/ready").json() == {"ready": True}
                break
            except httpx2.TransportError:
                assert child.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.2)
        assert anonymous.post(f"{url}/mcp", json={}).status_code == 401
        async with (
            httpx2.AsyncClient(headers={"Authorization": f"Bearer {TOKEN}"}, trust_env=False) as http,
            Client(streamable_http_client(f"{url}/mcp", http_client=http)) as client,
        ):
            assert best_source((await client.call_tool(**SEARCH)).content[0].text) == SOURCE
            assert "ragflow_mcp_calls_total{" in (await http.get(f"{url}/metrics")).text


def test_commands_and_their_status_pass_through(engine):
    assert SOURCE in run(engine, "search", QUESTION, "--demo")
    assert "ok    search" in run(engine, "doctor", "--demo")
    assert "RAGFLOW_TIMEOUT" in run(engine, "doctor", "--demo", "--ragflow-timeout", "soon", status=2)


async def test_sync_works_without_a_writable_folder(engine, tmp_path):
    async with open_site("0.27.0", tmp_path / "docs") as site:
        site.write({"seal.md": "Replace the seal."})
        launch = {"env": variables(site.backend), "options": [HOST_NETWORK, f"--volume={site.folder}:/docs:ro"]}
        await asyncio.to_thread(run, engine, "sync", "/docs", **launch)
        assert site.texts() == {"seal.md": "Replace the seal."}
        with container(engine, "sync", "/docs", "--watch", **launch) as child:
            await asyncio.to_thread(child.stdout.readline)  # The first run is over.
            site.write({"valve.md": "Open the valve."})
            await until(lambda: len(site.documents) == 2)


def test_the_health_check_follows_the_server(engine):
    _, *check = engine.config["Healthcheck"]["Test"]
    script = f"""
        {shlex.join(engine.config["Entrypoint"])} "$@" &
        until {shlex.join(check)}; do kill -0 $! || exit; sleep 0.5; done
        kill $!; wait $!; echo "stopped $?"
        {shlex.join(check)}; echo "check $?"
    """
    flags = ("--demo", "--mcp-mode", "http", f"--mcp-port={free_port()}")
    assert shell(engine, script, *flags, env={"MCP_AUTH_TOKEN": TOKEN}) == "stopped 0\ncheck 1\n"
    assert shell(engine, f"{shlex.join(check)}; echo $?") == "0\n"  # Without a server in HTTP mode.


def test_the_user_is_not_root_and_cannot_change_the_code(engine):
    assert shell(engine, "id -u; find /opt/ragflow-mcp /usr/local -writable", read_only=False) == "10001\n"


def test_the_user_has_a_name_and_the_source_label_is_set(engine):
    assert shell(engine, "id -un") == "ragflow-mcp\n"
    assert engine.config["Labels"]["org.opencontainers.image.source"] == REPOSITORY


def test_these_tests_run_without_capabilities_or_writable_folders(engine):
    script = "grep CapEff /proc/self/status; find / -xdev -type d ! -readable -prune -o -type d -writable -print"
    assert shell(engine, script).split() == ["CapEff:", "0" * 16]


def test_no_module_is_compiled_at_start(engine):
    log = shell(engine, "python -I -v -m mcp_app --demo 2>&1")
    loaded = [line for line in log.splitlines() if line.startswith("# code object from")]
    assert len(loaded) > 100
    assert [line for line in loaded if not line.endswith(".pyc'")] == []


def test_a_mounted_project_shadows_nothing(engine, tmp_path):
    for name in ("mcp_app.py", "connector.py", "aiohttp.py", "json.py"):
        (tmp_path / name).write_text("raise SystemExit('shadowed')")
    (tmp_path / "notes.md").write_text("The shaft seal is replaced every spring.")
    for path in (tmp_path, *tmp_path.iterdir()):
        path.chmod(0o755)
    mounted = {"options": [f"--volume={tmp_path}:/app:ro", "--workdir=/app"], "env": {"PYTHONPATH": "."}}
    assert best_source(ask(engine, "tools/call", SEARCH, "--demo", ".", **mounted)["content"][0]["text"]) == "notes.md"
    assert shell(engine, f"{shlex.join(engine.config['Healthcheck']['Test'][1:])}; echo $?", **mounted) == "0\n"
