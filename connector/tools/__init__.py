"""The tools. Each is the `TOOL` of the module that its key names, and `connector.settings` lists the keys."""

from importlib import import_module

from connector.tools.base import Tool


def load(keys: tuple[str, ...]) -> tuple[Tool, ...]:
    """By name, so that a tool that is off is never imported."""
    return tuple(import_module(f"{__name__}.{key}").TOOL for key in keys)
