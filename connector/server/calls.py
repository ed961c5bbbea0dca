"""Running a tool call: the limit on concurrent calls, progress notifications, the result and the log record."""

import asyncio
import base64
import hashlib
import itertools
import logging
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import replace
from typing import NamedTuple

from mcp import types
from mcp.server import ServerRequestContext

from connector import limits
from connector.arguments import Arguments
from connector.call import Call
from connector.errors import Busy, ConnectorError
from connector.models import Json, Reply
from connector.output.masking import Masker
from connector.ragflow import Connector, Ragflow
from connector.server.quota import Quota
from connector.settings import Settings
from connector.tasks import in_thread
from connector.text import count, encodable, quote, size
from connector.tools.base import Tool

logger = logging.getLogger(__name__)

_PROGRESS_SECONDS = 2
# Together with the other facts, these fit in one line of the log.
_QUESTION_BYTES = 600
_DOCUMENT_BYTES = 200


class CallRecord(NamedTuple):
    """The facts about a finished call, for the log and the metrics."""

    tool: str
    outcome: str  # "ok", "failed" or "cancelled"
    error: str  # The name of the error's class. The message is left out because it may quote the question.
    caller: str
    seconds: float
    requests: int
    cache_hits: int
    cache_misses: int
    size: int
    hits: int | None  # None unless the call was a search.
    datasets: int | None  # None unless the call was a search.
    question: str  # Empty without MCP_LOG_QUESTIONS.
    first_document: str  # Empty without MCP_LOG_QUESTIONS.

    def log_line(self) -> str:
        facts = [f"{self.outcome} ({self.error})" if self.error else self.outcome]
        if self.outcome == "ok":
            facts.append(f"{self.size} bytes")
        facts += [f"{self.seconds * 1000:.0f} ms", f"{self.requests} requests"]
        if self.hits is not None:
            facts.append(count(self.hits, "hit"))
        if self.datasets is not None:
            facts.append(count(self.datasets, "dataset"))
        facts.append(f"caller {self.caller}")
        if self.question:
            facts.append(f"question {quote(self.question, _QUESTION_BYTES)}")
        if self.first_document:
            facts.append(f"first hit {quote(self.first_document, _DOCUMENT_BYTES)}")
        return f"{self.tool} {', '.join(facts)}"


class CallRunner:
    """Runs tool calls, and passes a record of each finished call to the functions in `listeners`."""

    def __init__(self, connector: Connector) -> None:
        self.listeners: list[Callable[[CallRecord], None]] = [_log]
        self._connector = connector
        self._settings = connector.settings
        self._quota = Quota(limits.CALLS_IN_FLIGHT)

    @property
    def in_flight(self) -> int:
        return self._quota.total

    def new_call(self, context: ServerRequestContext) -> Call:
        key = self._caller_key(context) or self._settings.api_key
        return Call(Ragflow.for_one_call(self._connector, key), self.client_settings(context))

    def client_settings(self, context: ServerRequestContext) -> Settings:
        """Return the server's settings, with the defaults that an HTTP client has set in the address."""
        if context.request is None:
            return self._settings
        return self._settings.model_copy(update=context.request.scope["client_defaults"])

    def masker(self, context: ServerRequestContext) -> Masker:
        return Masker(self._settings, self._caller_key(context))

    @contextmanager
    def admit(self, context: ServerRequestContext) -> Iterator[None]:
        """Count a call as in flight during the block. Raise Busy if the caller's key has too many calls in flight."""
        key = self._caller_key(context)
        if not self._quota.acquire(key):
            raise Busy(f"The connector is busy with {self.in_flight} calls. Try again in a few seconds.")
        try:
            yield
        finally:
            self._quota.release(key)

    async def call_tool(self, context: ServerRequestContext, tool: Tool, raw_arguments: Json) -> types.CallToolResult:
        """Run a tool. A failure becomes a result with `is_error` set, so that the calling model can read it."""
        started = time.monotonic()
        call = self.new_call(context)
        reply, outcome, error_name, question = Reply(""), "cancelled", "", ""
        try:
            arguments, notes = tool.arguments.parse(raw_arguments)
            question = getattr(arguments, "question", "")
            reply = await self._run(context, replace(call, argument_notes=notes), tool, arguments)
            outcome = "ok"
        except Exception as error:
            reply = Reply(_error_message(error))
            outcome, error_name = "failed", type(error).__name__
        finally:
            record = CallRecord(
                tool=tool.name,
                outcome=outcome,
                error=error_name,
                caller=self._caller_id(context),
                seconds=time.monotonic() - started,
                requests=call.ragflow.requests,
                cache_hits=call.ragflow.cache_hits,
                cache_misses=call.ragflow.cache_misses,
                size=size(reply.text),
                hits=reply.hits,
                datasets=reply.datasets,
                question=self._text_for_log(context, question),
                first_document=self._text_for_log(context, reply.first_document),
            )
            for listener in self.listeners:
                listener(record)
        return types.CallToolResult(content=await self._content(context, reply), is_error=outcome == "failed")

    async def _run(self, context: ServerRequestContext, call: Call, tool: Tool, arguments: Arguments) -> Reply:
        with self.admit(context):
            if not tool.slow:
                return await tool.run(call, arguments)
            async with _progress_notifications(context) as set_status:
                return await tool.run(replace(call, progress=set_status), arguments)

    async def _content(self, context: ServerRequestContext, reply: Reply) -> list[types.ContentBlock]:
        text = encodable(reply.text)
        masker = self.masker(context)
        if masker.may_change(text):
            text = await in_thread(masker.mask_result, text)
        content: list[types.ContentBlock] = [types.TextContent(type="text", text=text)]
        if reply.picture:
            data = base64.b64encode(reply.picture.data).decode()
            content.append(types.ImageContent(type="image", data=data, mime_type=reply.picture.media_type))
        return content

    def _text_for_log(self, context: ServerRequestContext, text: str) -> str:
        """Return the text with secrets masked, or an empty string unless MCP_LOG_QUESTIONS is set."""
        return self.masker(context).mask_text(text) if self._settings.log_questions else ""

    def _caller_key(self, context: ServerRequestContext) -> str:
        """Return the caller's own RAGFlow key in passthrough mode, and an empty string in other modes."""
        if context.request is None or self._settings.auth_mode != "passthrough":
            return ""
        return str(context.request.user.access_token.token)

    def _caller_id(self, context: ServerRequestContext) -> str:
        """Identify the caller in the log by a short hash of their own key, or else of their IP address."""
        if context.request is None or context.request.client is None:
            return "local"
        identity = self._caller_key(context) or context.request.client.host
        return hashlib.sha256(identity.encode()).hexdigest()[:8]


def _log(record: CallRecord) -> None:
    logger.info("%s", record.log_line())


def _error_message(error: Exception) -> str:
    """Return the message for the caller. An unexpected error is logged, and the caller sees only its type."""
    if isinstance(error, ConnectorError):
        return str(error)
    logger.error("Unexpected failure", exc_info=error)
    return f"The connector failed unexpectedly ({type(error).__name__}). Try again. The server's log shows where."


@asynccontextmanager
async def _progress_notifications(context: ServerRequestContext) -> AsyncIterator[Callable[[str], None]]:
    """Send progress notifications at a fixed interval during the block. Yield a function that sets their text."""
    status = "Waiting for RAGFlow"

    def set_status(text: str) -> None:
        nonlocal status
        status = text

    async def notify() -> None:
        for seconds in itertools.count(0, _PROGRESS_SECONDS):
            await context.session.report_progress(seconds, message=f"{status} ({seconds} s)")
            await asyncio.sleep(_PROGRESS_SECONDS)

    task = asyncio.create_task(notify())
    try:
        yield set_status
    finally:
        task.cancel()
