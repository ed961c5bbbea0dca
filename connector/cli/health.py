"""The container's health check: `python -m connector.cli.health`.

Docker runs it beside the server, so it reads the server's flags from the command line of process 1.
"""

import os
import sys

_SECONDS = 3
_WILDCARDS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def healthy(command_line: list[str]) -> bool:
    """On stdio there is nothing to ask: the container ends when the server does."""
    if not _may_serve_http(command_line):
        return True

    # Late, because they cost many times as much as all the rest.
    from pathlib import Path

    from connector import flags, settings

    # With --init, the line is `docker-init -- ragflow-mcp ...`.
    given, _ = flags.parser().parse_known_args([word for word in command_line if word != "--"])
    named = {name: value for name, value in vars(given).items() if name in settings.VARIABLES and value}
    server = settings.load(named, os.environ, Path.cwd(), demo=given.demo is not None)
    return server.mode == "stdio" or _answers(server.host.strip("[]"), server.port)


def _may_serve_http(command_line: list[str]) -> bool:
    return (
        "http" in os.environ.get("MCP_MODE", "").lower()
        or any(word.startswith("--mcp-mode") for word in command_line)
        or any(map(os.path.exists, (".env", ".env.local")))
    )


def _answers(host: str, port: int) -> bool:
    import http.client

    connection = http.client.HTTPConnection(_WILDCARDS.get(host, host), port, timeout=_SECONDS)
    try:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    except (OSError, http.client.HTTPException) as error:
        print(f"/health on port {port} does not answer: {error}", file=sys.stderr)
        return False
    finally:
        connection.close()


if __name__ == "__main__":
    with open("/proc/1/cmdline", errors="replace") as file:
        sys.exit(0 if healthy(file.read().split("\0")) else 1)
