"""The MCP server: handlers that turn a request into a `Call` and its outcome into a result."""

import asyncio
import base64
import itertools
import logging
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, nullcontext

from mcp import MCPError, types
from mcp.server import CacheHint, Server, ServerRequestContext

from connector import __version__, limits
from connector.errors import ArgumentError, Busy, ConnectorError, Missing
from connector.models import Reply
from connector.ragflow import Connector, Ragflow
from connector.search.call import Call
from connector.server import guidance, resources
from connector.server.tools import TOOLS, Tool
from connector.text import encodable, quote, size

logger = logging.getLogger(__name__)

_PROGRESS_SECONDS = 2
_LIST_CACHE = CacheHint(60_000, "public")  # These lists are the same for every caller.


class Service:
    def __init__(self, connector: Connector) -> None:
        self.connector = connector
        self.settings = connector.settings
        self.calls_in_flight = 0
        self._tools = {tool.name: tool for tool in TOOLS if tool.key in self.settings.tools}
        reads = "read" in self.settings.tools
        self.server: Server = Server(
            "ragflow-mcp-connector",
            version=__version__,
            instructions=guidance.instructions(self.settings),
            cache_hints={"tools/list": _LIST_CACHE, "prompts/list": _LIST_CACHE},
            get_tool_input_schema=lambda _: None,  # No argument travels in a header, so spare each call the tool list.
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
            on_list_prompts=self._list_prompts,
            on_get_prompt=self._get_prompt,
            on_list_resources=self._list_resources if reads else None,
            on_list_resource_templates=self._list_templates if reads else None,
            on_read_resource=self._read_resource if reads else None,
            on_completion=self._complete if reads else None,
        )

    async def _list_tools(self, context: ServerRequestContext, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[tool.definition(self.settings) for tool in self._tools.values()])

    async def _call_tool(
        self, context: ServerRequestContext, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if params.name not in self._tools:
            raise MCPError(
                types.INVALID_PARAMS, f"There is no tool {quote(params.name)}. Use {', '.join(self._tools)}."
            )
        tool = self._tools[params.name]
        started, ragflow, outcome = time.monotonic(), self._ragflow(context), "cancelled"
        try:
            reply = await self._run(tool, context, ragflow, params)
            outcome = f"ok, {size(reply.text)} bytes"
            return _result(reply)
        except ConnectorError as error:
            outcome = f"failed ({type(error).__name__})"  # Its text may quote the question.
            return _result(Reply(str(error)), failed=True)
        except Exception as error:
            logger.exception("Unexpected failure")
            outcome = "failed"
            text = f"The connector failed unexpectedly ({type(error).__name__}). Try again; its log says where."
            return _result(Reply(text), failed=True)
        finally:
            milliseconds = (time.monotonic() - started) * 1000
            logger.info("%s %s, %d ms, %d requests", tool.name, outcome, milliseconds, ragflow.requests)

    async def _run(
        self, tool: Tool, context: ServerRequestContext, ragflow: Ragflow, params: types.CallToolRequestParams
    ) -> Reply:
        arguments, notes = tool.arguments.parse(params.arguments or {})
        with self._admitted(ragflow, notes) as call:
            async with _progress(context) if tool.slow else nullcontext():
                return await tool.run(call, arguments)

    async def _list_prompts(self, context: ServerRequestContext, params: object) -> types.ListPromptsResult:
        return types.ListPromptsResult(prompts=[guidance.RESEARCH])

    async def _get_prompt(
        self, context: ServerRequestContext, params: types.GetPromptRequestParams
    ) -> types.GetPromptResult:
        return guidance.research(self.settings, params)

    async def _list_resources(self, context: ServerRequestContext, params: object) -> types.ListResourcesResult:
        return types.ListResourcesResult(resources=[])  # There may be millions. The template reaches them all.

    async def _list_templates(self, context: ServerRequestContext, params: object) -> types.ListResourceTemplatesResult:
        return types.ListResourceTemplatesResult(resource_templates=[resources.DOCUMENT])

    async def _read_resource(
        self, context: ServerRequestContext, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        with _as_protocol_error({"uri": params.uri}), self._admitted(self._ragflow(context)) as call:
            return await resources.read(call, params.uri)

    async def _complete(
        self, context: ServerRequestContext, params: types.CompleteRequestParams
    ) -> types.CompleteResult:
        with _as_protocol_error(None), self._admitted(self._ragflow(context)) as call:
            return await resources.complete(call, params)

    def _ragflow(self, context: ServerRequestContext) -> Ragflow:
        if context.request is not None and self.settings.auth_mode == "passthrough":
            return Ragflow(self.connector, context.request.user.access_token.token)
        return Ragflow(self.connector, self.settings.api_key)

    @contextmanager
    def _admitted(self, ragflow: Ragflow, notes: tuple[str, ...] = ()) -> Iterator[Call]:
        if self.calls_in_flight >= limits.CALLS_IN_FLIGHT:
            raise Busy(f"The connector is busy with {limits.CALLS_IN_FLIGHT} calls. Try again in a few seconds.")
        self.calls_in_flight += 1
        try:
            yield Call(ragflow, self.settings, notes)
        finally:
            self.calls_in_flight -= 1


def _result(reply: Reply, failed: bool = False) -> types.CallToolResult:
    content: list[types.ContentBlock] = [types.TextContent(type="text", text=encodable(reply.text))]
    if reply.picture:
        data = base64.b64encode(reply.picture.data).decode()
        content.append(types.ImageContent(type="image", data=data, mime_type=reply.picture.media_type))
    return types.CallToolResult(content=content, is_error=failed)


@contextmanager
def _as_protocol_error(data: object) -> Iterator[None]:
    try:
        yield
    except ConnectorError as error:
        code = types.INVALID_PARAMS if isinstance(error, ArgumentError | Missing) else types.INTERNAL_ERROR
        raise MCPError(code, str(error), data) from None


@asynccontextmanager
async def _progress(context: ServerRequestContext) -> AsyncIterator[None]:
    async def tick() -> None:
        for seconds in itertools.count(0, _PROGRESS_SECONDS):
            await context.session.report_progress(seconds, message=f"Waiting for RAGFlow ({seconds} s)")
            await asyncio.sleep(_PROGRESS_SECONDS)

    ticker = asyncio.create_task(tick())
    try:
        yield
    finally:
        ticker.cancel()
