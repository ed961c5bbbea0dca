"""The MCP tools. `connector.settings` lists their keys, and the module named by a key defines its `TOOL`."""

from importlib import import_module

from connector.tools.base import Tool


def load(keys: tuple[str, ...]) -> tuple[Tool, ...]:
    """Import the tools with these keys. Disabled tools are not imported, which keeps startup fast."""
    return tuple(import_module(f"{__name__}.{key}").TOOL for key in keys)
