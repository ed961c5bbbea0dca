"""The container's health check: `python -m connector.cli.health`.

Docker runs the check as a separate process, so the check reads the server's flags from the command line of process 1.
"""

import os
import sys

_TIMEOUT_SECONDS = 3
_LOOPBACK_FOR_WILDCARD = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def healthy(command_line: list[str]) -> bool:
    """Return whether the server responds. A stdio server always counts as healthy: its container exits when it does."""
    if not _may_serve_http(command_line):
        return True

    # Imported late, because these imports take many times longer than the rest of the check.
    from pathlib import Path

    from connector import flags, settings

    # With `docker run --init`, the command line is `docker-init -- ragflow-mcp ...`.
    parsed, _ = flags.parser().parse_known_args([word for word in command_line if word != "--"])
    flag_values = {name: value for name, value in vars(parsed).items() if name in settings.VARIABLES and value}
    server = settings.load(flag_values, os.environ, Path.cwd(), demo=parsed.demo is not None)
    return server.mode == "stdio" or _responds(server.host.strip("[]"), server.port)


def _may_serve_http(command_line: list[str]) -> bool:
    """Check cheaply whether a variable, a flag or a .env file could select HTTP mode."""
    return (
        "http" in os.environ.get("MCP_MODE", "").lower()
        or any(word.startswith("--mcp-mode") for word in command_line)
        or any(map(os.path.exists, (".env", ".env.local")))
    )


def _responds(host: str, port: int) -> bool:
    import http.client

    connection = http.client.HTTPConnection(_LOOPBACK_FOR_WILDCARD.get(host, host), port, timeout=_TIMEOUT_SECONDS)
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
