"""Running one tool call: admission, progress, its result and its record."""

import asyncio
import base64
import hashlib
import itertools
import logging
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import replace

from mcp import types
from mcp.server import ServerRequestContext

from connector import limits
from connector.call import Call
from connector.errors import Busy, ConnectorError
from connector.models import Json, Reply
from connector.ragflow import Connector, Ragflow
from connector.server.masking import masked_result
from connector.server.records import CallRecord
from connector.text import encodable, size
from connector.tools.base import Tool

logger = logging.getLogger(__name__)

_PROGRESS_SECONDS = 2
_DIGEST_CHARACTERS = 8


class Calls:
    def __init__(self, connector: Connector) -> None:
        self.in_flight = 0
        self.listeners: list[Callable[[CallRecord], None]] = [_log]
        self._connector = connector
        self._settings = connector.settings

    def new(self, context: ServerRequestContext) -> Call:
        key = self._callers_key(context) or self._settings.api_key
        return Call(Ragflow.for_one_call(self._connector, key), self._settings)

    @contextmanager
    def admitted(self) -> Iterator[None]:
        if self.in_flight >= limits.CALLS_IN_FLIGHT:
            raise Busy(f"The connector is busy with {limits.CALLS_IN_FLIGHT} calls. Try again in a few seconds.")
        self.in_flight += 1
        try:
            yield
        finally:
            self.in_flight -= 1

    async def answer(self, context: ServerRequestContext, tool: Tool, given: Json) -> types.CallToolResult:
        started, call = time.monotonic(), self.new(context)
        reply, outcome, error_name = Reply(""), "cancelled", ""
        try:
            reply, outcome = await self._run(context, call, tool, given), "ok"
        except Exception as error:
            reply, outcome, error_name = Reply(_explain(error)), "failed", type(error).__name__
        finally:
            record = CallRecord(
                tool=tool.name,
                outcome=outcome,
                error=error_name,
                caller=self._caller(context),
                seconds=time.monotonic() - started,
                requests=call.ragflow.requests,
                cache_hits=call.ragflow.cache_hits,
                cache_misses=call.ragflow.cache_misses,
                size=size(reply.text),
                hits=reply.hits,
                datasets=reply.datasets,
            )
            for listener in self.listeners:
                listener(record)
        return types.CallToolResult(content=await self._content(context, reply), is_error=outcome == "failed")

    async def without_secrets(self, context: ServerRequestContext, text: str) -> str:
        return await masked_result(encodable(text), self._settings, self._callers_key(context))

    async def _run(self, context: ServerRequestContext, call: Call, tool: Tool, given: Json) -> Reply:
        arguments, notes = tool.arguments.parse(given)
        call = replace(call, argument_notes=notes)
        with self.admitted():
            if not tool.slow:
                return await tool.run(call, arguments)
            async with _progress(context) as report:
                return await tool.run(replace(call, progress=report), arguments)

    async def _content(self, context: ServerRequestContext, reply: Reply) -> list[types.ContentBlock]:
        text = await self.without_secrets(context, reply.text)
        content: list[types.ContentBlock] = [types.TextContent(type="text", text=text)]
        if reply.picture:
            data = base64.b64encode(reply.picture.data).decode()
            content.append(types.ImageContent(type="image", data=data, mime_type=reply.picture.media_type))
        return content

    def _callers_key(self, context: ServerRequestContext) -> str:
        if context.request is None or self._settings.auth_mode != "passthrough":
            return ""
        return str(context.request.user.access_token.token)

    def _caller(self, context: ServerRequestContext) -> str:
        """A digest of what tells callers apart: their own key, or else their address."""
        if context.request is None or context.request.client is None:
            return "local"
        identity = self._callers_key(context) or context.request.client.host
        return hashlib.sha256(identity.encode()).hexdigest()[:_DIGEST_CHARACTERS]


def _log(record: CallRecord) -> None:
    logger.info("%s", record.line())


def _explain(error: Exception) -> str:
    if isinstance(error, ConnectorError):
        return str(error)
    logger.error("Unexpected failure", exc_info=error)
    return f"The connector failed unexpectedly ({type(error).__name__}). Try again; its log says where."


@asynccontextmanager
async def _progress(context: ServerRequestContext) -> AsyncIterator[Callable[[str], None]]:
    """Tick while the call runs. Gives a function that sets what the ticks say."""
    doing = "Waiting for RAGFlow"

    def report(words: str) -> None:
        nonlocal doing
        doing = words

    async def tick() -> None:
        for seconds in itertools.count(0, _PROGRESS_SECONDS):
            await context.session.report_progress(seconds, message=f"{doing} ({seconds} s)")
            await asyncio.sleep(_PROGRESS_SECONDS)

    ticker = asyncio.create_task(tick())
    try:
        yield report
    finally:
        ticker.cancel()
