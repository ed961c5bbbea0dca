"""The definition of a tool. The MCP schemas, tools.json and docs/arguments.md are generated from it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from mcp import types

from connector.arguments import Arguments
from connector.call import Call
from connector.models import Reply
from connector.settings import Settings
from connector.tools.schema import input_schema

# With these hints, VS Code asks the user to confirm neither the call nor its result.
READ_ONLY = types.ToolAnnotations(read_only_hint=True, open_world_hint=False)


@dataclass(frozen=True)
class Tool:
    key: str  # The tool's name in RAGFLOW_TOOLS, which is also the name of its module.
    title: str
    description: str
    arguments: type[Arguments]
    run: Callable[[Call, Any], Awaitable[Reply]]
    slow: bool = False  # The server sends progress notifications while a slow tool runs.
    # Clients assume that a tool without annotations modifies data.
    annotations: types.ToolAnnotations = field(default_factory=types.ToolAnnotations, hash=False)

    @property
    def name(self) -> str:
        return f"ragflow_{self.key}"

    def definition(self, settings: Settings) -> types.Tool:
        return types.Tool(
            name=self.name,
            description=self.description,
            input_schema=input_schema(self.arguments, {"format": settings.format, "max_bytes": settings.max_bytes}),
            annotations=self.annotations.model_copy(update={"title": self.title}),
        )
