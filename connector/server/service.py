"""The MCP server's identity and request handlers."""

import base64
from pathlib import Path
from typing import TYPE_CHECKING

from mcp import MCPError, types
from mcp.server import CacheHint, Server, ServerRequestContext

from connector import __version__, tools
from connector.ragflow import Connector
from connector.server import guidance
from connector.server.calls import CallRunner
from connector.text import quote

if TYPE_CHECKING:
    from connector.server.resources import ResourceHandlers

_NAME = "ragflow-mcp-connector"
# The tool and prompt lists are private: they need a credential, and the tool list shows the client's own defaults.
_LIST_CACHE = CacheHint(60_000, "private")
# Since protocol revision 2026-07-28, each result carries the server's identity. The tool list must stay small, so it
# carries a version without the icon.
_SHORT_SERVER_INFO = {types.SERVER_INFO_META_KEY: {"name": _NAME, "version": __version__}}


class Service:
    """Builds the SDK's server, which either transport can then run."""

    def __init__(self, connector: Connector) -> None:
        self.connector = connector
        self.settings = connector.settings
        self.calls = CallRunner(connector)
        self._tools = {tool.name: tool for tool in tools.load(self.settings.tools)}
        resources = self._resource_handlers()
        self.server: Server = Server(
            _NAME,
            title="RAGFlow",
            icons=[_icon()],
            version=__version__,
            instructions=guidance.instructions(self.settings),
            cache_hints={"tools/list": _LIST_CACHE, "prompts/list": _LIST_CACHE},
            # By default the SDK lists the tools on each call, to check arguments sent as headers. No tool has any.
            get_tool_input_schema=lambda _: None,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
            on_list_prompts=self._list_prompts,
            on_get_prompt=self._get_prompt,
            on_list_resources=resources.list_resources if resources else None,
            on_list_resource_templates=resources.list_templates if resources else None,
            on_read_resource=resources.read if resources else None,
            on_completion=resources.complete if resources else None,
        )

    @property
    def calls_in_flight(self) -> int:
        return self.calls.in_flight

    def _resource_handlers(self) -> "ResourceHandlers | None":
        if "read" not in self.settings.tools:
            return None
        from connector.server.resources import ResourceHandlers  # Imported late: it loads the read tool.

        return ResourceHandlers(self.calls)

    async def _list_tools(self, context: ServerRequestContext, params: object) -> types.ListToolsResult:
        settings = self.calls.client_settings(context)
        definitions = [guidance.tool_definition(tool, settings) for tool in self._tools.values()]
        return types.ListToolsResult(tools=definitions, _meta=_SHORT_SERVER_INFO)

    async def _call_tool(
        self, context: ServerRequestContext, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if params.name not in self._tools:
            raise MCPError(
                types.INVALID_PARAMS, f"There is no tool {quote(params.name)}. Use {', '.join(self._tools)}."
            )
        return await self.calls.call_tool(context, self._tools[params.name], params.arguments or {})

    async def _list_prompts(self, context: ServerRequestContext, params: object) -> types.ListPromptsResult:
        return types.ListPromptsResult(prompts=[guidance.RESEARCH])

    async def _get_prompt(
        self, context: ServerRequestContext, params: types.GetPromptRequestParams
    ) -> types.GetPromptResult:
        return guidance.research(self.settings, params)


def _icon() -> types.Icon:
    picture = base64.b64encode(Path(__file__).with_name("icon.svg").read_bytes()).decode()
    return types.Icon(src=f"data:image/svg+xml;base64,{picture}", mime_type="image/svg+xml", sizes=["any"])
