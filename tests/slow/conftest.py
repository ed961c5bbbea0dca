"""Fixtures for the tests that start the real process."""

import pytest

from tests.harness import sidecar, variables


@pytest.fixture
async def token_server(backend):
    allowed = {"MCP_AUTH_TOKEN": "the-token", "MCP_ALLOWED_ORIGINS": "https://App.example/"}
    async with sidecar(variables(backend, **allowed)) as server:
        yield server
    assert [line for line in server.log if "ERROR" in line] == []
