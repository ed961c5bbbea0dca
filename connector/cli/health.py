"""The container's health check: `python -m connector.cli.health`.

Docker runs it beside the server, so it reads the server's flags from the command line of process 1.
"""

import http.client
import os
import sys
from pathlib import Path

from connector import flags, settings

_SECONDS = 3
_WILDCARDS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def healthy(command_line: list[str]) -> bool:
    given = {}
    for variable in settings.VARIABLES:
        for word, following in zip(command_line, [*command_line[1:], ""], strict=True):
            name, equals, value = word.partition("=")
            if name == flags.flag(variable):
                given[variable] = value if equals else following
    server = settings.load(given, os.environ, Path.cwd())
    if server.mode == "stdio":
        return True  # There is nothing to ask: the container ends when the server does.
    host = server.host.strip("[]")
    connection = http.client.HTTPConnection(_WILDCARDS.get(host, host), server.port, timeout=_SECONDS)
    try:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    except (OSError, http.client.HTTPException) as error:
        print(f"/health on port {server.port} does not answer: {error}", file=sys.stderr)
        return False
    finally:
        connection.close()


if __name__ == "__main__":
    sys.exit(0 if healthy(Path("/proc/1/cmdline").read_text(errors="replace").split("\0")) else 1)
