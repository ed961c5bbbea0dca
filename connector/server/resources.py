"""Documents as MCP resources, while `ragflow_read` is on."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import unquote

from mcp import MCPError, UriTemplate, types
from mcp.server import ServerRequestContext

from connector import limits
from connector.call import DEMO_NOTE, Call
from connector.errors import ArgumentError, ConnectorError, Missing
from connector.models import Dataset, Document
from connector.scope import resolve
from connector.server.calls import Calls
from connector.server.masking import masked
from connector.text import encodable, fold
from connector.tools.read import ReadArguments
from connector.tools.read import read as read_document

_MOST_COMPLETIONS = 100

# VS Code demands every variable, and garbles names outside ASCII in one without `+`. The SDK allows one with it.
TEXT = types.ResourceTemplate(
    uri_template="ragflow://text/{+document}",
    name="text",
    title="RAGFlow document",
    description="A document's text, by file name or id. Where names clash, write dataset/name.",
    mime_type="text/plain",
)
# VS Code undoes the escapes of /, & and the comma, so this reads a path as loosely as it can.
_TEXT_URI = re.compile(r"ragflow://text/(?P<path>.+?)(?:\?start=(?P<start>\d+))?")

# The result of `ragflow_read`. It is listed first, where programs look for it.
DOCUMENT = types.ResourceTemplate(
    uri_template="ragflow://documents/{dataset}/{document}{?start}",
    name="document",
    title="RAGFlow document as JSON, for programs",
    description="A document's chunks, by dataset and file name or id. Long ones go on at ?start=next_start.",
    mime_type="application/json",
)


class Handlers:
    def __init__(self, calls: Calls) -> None:
        self._calls = calls

    async def list_resources(self, context: ServerRequestContext, params: object) -> types.ListResourcesResult:
        return types.ListResourcesResult(resources=[])  # There may be millions. The template reaches them all.

    async def list_templates(self, context: ServerRequestContext, params: object) -> types.ListResourceTemplatesResult:
        return types.ListResourceTemplatesResult(resource_templates=[DOCUMENT, TEXT])

    async def read(
        self, context: ServerRequestContext, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        with self._call(context, {"uri": params.uri}) as call:
            result = await read(call, params.uri)
        for contents in result.contents:
            if isinstance(contents, types.TextResourceContents):
                contents.text = await self._calls.without_secrets(context, contents.text)
        return result

    async def complete(
        self, context: ServerRequestContext, params: types.CompleteRequestParams
    ) -> types.CompleteResult:
        with self._call(context, None) as call:
            return await complete(call, params)

    @contextmanager
    def _call(self, context: ServerRequestContext, data: object) -> Iterator[Call]:
        """Unlike a tool's, these failures are errors of the protocol."""
        call = self._calls.new(context)
        try:
            with self._calls.admitted():
                yield call
        except ConnectorError as error:
            code = types.INVALID_PARAMS if isinstance(error, ArgumentError | Missing) else types.INTERNAL_ERROR
            raise MCPError(code, masked(str(error), call.settings), data) from None


async def read(call: Call, uri: str) -> types.ReadResourceResult:
    if found := _TEXT_URI.fullmatch(uri):
        template, text = TEXT, await call.renewing(lambda: _as_text(call, found["path"], found["start"]))
    elif parts := UriTemplate.parse(DOCUMENT.uri_template).match(uri):
        template, text = DOCUMENT, await _as_json(call, parts["dataset"], parts["document"], start=parts.get("start"))
    else:
        raise ArgumentError("There is no such resource. Write it as ragflow://text/DOCUMENT.")
    contents = types.TextResourceContents(uri=uri, mime_type=template.mime_type, text=encodable(text))
    return types.ReadResourceResult(contents=[contents])


async def _as_json(call: Call, dataset: object, document: object, **more: object) -> str:
    arguments, _ = ReadArguments.parse({"dataset_id": dataset, "document_id": document, **more})
    return (await read_document(call, arguments)).text


async def _as_text(call: Call, path: str, start: str | None) -> str:
    name = unquote(path)
    options = {"start": start, "max_bytes": limits.LARGEST_BUDGET}
    dataset, document = _split(name, await resolve.datasets(call))
    try:
        result = json.loads(await _as_json(call, dataset, document, **options))
    except Missing:
        if not dataset:
            raise
        result = json.loads(await _as_json(call, "", name, **options))  # A folder may be named like a dataset.
    parts = [chunk["content"] for chunk in result["chunks"]]
    if not parts:
        parts = [note for note in result["notes"] if note != DEMO_NOTE]  # Why there is no text.
    if "next_start" in result:
        parts.append(f"[The document goes on at ragflow://text/{path}?start={result['next_start']}]")
    return "\n\n".join(parts) + "\n"


def _split(name: str, datasets: list[Dataset]) -> tuple[str, str]:
    """The dataset that the name starts with, if any, and the rest. Both may hold slashes."""
    prefixes = [prefix for dataset in datasets for prefix in (dataset.name, dataset.id)]
    prefix = max((prefix for prefix in prefixes if name.startswith(f"{prefix}/")), key=len, default="")
    return prefix, name.removeprefix(f"{prefix}/")


async def complete(call: Call, params: types.CompleteRequestParams) -> types.CompleteResult:
    names: list[str] = []
    template = getattr(params.ref, "uri", None)
    if template in (TEXT.uri_template, DOCUMENT.uri_template):
        given = (params.context and params.context.arguments) or {}
        datasets = await resolve.datasets(call, [given["dataset"]] if given.get("dataset") else [])
        if params.argument.name == "dataset":
            names = [dataset.name for dataset in datasets]
        elif params.argument.name == "document":
            documents = await resolve.all_documents(call, datasets)
            names = [document.name for document in documents]
            if template == TEXT.uri_template:
                names = _distinct_names(documents, datasets)
    typed = fold(params.argument.value)
    found = sorted({name for name in names if typed in fold(name)}, key=lambda name: (fold(name).find(typed), name))
    values = [encodable(name) for name in found[:_MOST_COMPLETIONS]]
    return types.CompleteResult(
        completion=types.Completion(values=values, total=len(found), has_more=len(found) > len(values))
    )


def _distinct_names(documents: list[Document], datasets: list[Dataset]) -> list[str]:
    """A name that several documents have gets its dataset in front."""
    uses = Counter(document.name for document in documents)
    folders = {dataset.id: f"{dataset.name}/" for dataset in datasets}
    return [
        document.name if uses[document.name] == 1 else folders.get(document.dataset_id, "") + document.name
        for document in documents
    ]
