"""Documents as MCP resources. They are available only if `ragflow_read` is enabled."""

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
from connector.server.calls import CallRunner
from connector.tasks import in_thread
from connector.text import encodable, fold
from connector.tools.read import ReadArguments
from connector.tools.read import read as read_document

_MAX_COMPLETIONS = 100  # The MCP specification allows no more in one reply.

# This template has a single variable. VS Code makes the user fill in every variable, and garbles non-ASCII names unless
# the variable has the `+` operator. The SDK allows only one such variable in a template.
TEXT = types.ResourceTemplate(
    uri_template="ragflow://text/{+document}",
    name="text",
    title="RAGFlow document",
    description="A document's text, by path, file name or id. If the name is not unique, write dataset/name.",
    mime_type="text/plain",
)
# VS Code unescapes slashes, ampersands and commas, so the path may contain any character.
_TEXT_URI = re.compile(r"ragflow://text/(?P<path>.+?)(?:\?start=(?P<start>\d+))?")

# This template returns the JSON of `ragflow_read`. It is listed first, because programs use the first template.
DOCUMENT = types.ResourceTemplate(
    uri_template="ragflow://documents/{dataset}/{document}{?start}",
    name="document",
    title="RAGFlow document as JSON, for programs",
    description="A document's chunks, by dataset and file name or id. A long document continues at ?start=next_start.",
    mime_type="application/json",
)


class ResourceHandlers:
    """The handlers for MCP's resource and completion requests."""

    def __init__(self, calls: CallRunner) -> None:
        self._calls = calls

    async def list_resources(self, context: ServerRequestContext, params: object) -> types.ListResourcesResult:
        """List nothing. There may be millions of documents, and the templates can address all of them."""
        return types.ListResourcesResult(resources=[])

    async def list_templates(self, context: ServerRequestContext, params: object) -> types.ListResourceTemplatesResult:
        return types.ListResourceTemplatesResult(resource_templates=[DOCUMENT, TEXT])

    async def read(
        self, context: ServerRequestContext, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        with self._call(context, {"uri": params.uri}) as call:
            result = await read(call, params.uri)
        masker = self._calls.masker(context)
        for contents in result.contents:
            if isinstance(contents, types.TextResourceContents) and masker.may_change(contents.text):
                mask = masker.mask_text if contents.mime_type == TEXT.mime_type else masker.mask_result
                contents.text = await in_thread(mask, contents.text)
        return result

    async def complete(
        self, context: ServerRequestContext, params: types.CompleteRequestParams
    ) -> types.CompleteResult:
        with self._call(context, None) as call:
            return await complete(call, params)

    @contextmanager
    def _call(self, context: ServerRequestContext, error_data: object) -> Iterator[Call]:
        """Admit a call, and report its failure as a JSON-RPC error. Only tools can return an error as a result."""
        call = self._calls.new_call(context)
        try:
            with self._calls.admit(context):
                yield call
        except ConnectorError as error:
            code = types.INVALID_PARAMS if isinstance(error, ArgumentError | Missing) else types.INTERNAL_ERROR
            raise MCPError(code, self._calls.masker(context).mask_text(str(error)), error_data) from None


async def read(call: Call, uri: str) -> types.ReadResourceResult:
    """Read the document at a URI of either template."""
    if match := _TEXT_URI.fullmatch(uri):
        template = TEXT
        text = await call.renewing(lambda: _as_text(call, match["path"], match["start"]))
    elif parts := UriTemplate.parse(DOCUMENT.uri_template).match(uri):
        template = DOCUMENT
        text = await _as_json(call, parts["dataset"], parts["document"], start=parts.get("start"))
    else:
        raise ArgumentError("There is no such resource. Write it as ragflow://text/DOCUMENT.")
    contents = types.TextResourceContents(uri=uri, mime_type=template.mime_type, text=encodable(text))
    return types.ReadResourceResult(contents=[contents])


async def _as_json(call: Call, dataset: object, document: object, **options: object) -> str:
    arguments, _ = ReadArguments.parse({"dataset_id": dataset, "document_id": document, **options})
    return (await read_document(call, arguments)).text


async def _as_text(call: Call, path: str, start: str | None) -> str:
    name = unquote(path)
    options = {"start": start, "max_bytes": limits.LARGEST_BUDGET}
    dataset, document = _split_dataset(name, await resolve.datasets(call))
    if dataset and await _is_whole_name(call, dataset, document, name):
        dataset, document = "", name
    try:
        result = json.loads(await _as_json(call, dataset, document, **options))
    except Missing:
        if not dataset:
            raise
        # The prefix may instead be a folder in the document's name that has the same name as a dataset.
        result = json.loads(await _as_json(call, "", name, **options))
    parts = [chunk["content"] for chunk in result["chunks"]]
    if not parts:
        parts = [note for note in result["notes"] if note != DEMO_NOTE]  # The notes say why there is no text.
    if "next_start" in result:
        parts.append(f"[The document continues at ragflow://text/{path}?start={result['next_start']}]")
    return "\n\n".join(parts) + "\n"


async def _is_whole_name(call: Call, dataset: str, document: str, name: str) -> bool:
    """Return whether "dataset/document" is a document's exact name, which wins over a file name in the dataset."""
    if await resolve.has_document_named(call, await resolve.datasets(call, [dataset]), document):
        return False
    return await resolve.has_document_named(call, await resolve.datasets(call), name)


def _split_dataset(name: str, datasets: list[Dataset]) -> tuple[str, str]:
    """Split "dataset/document" into its parts, which may both contain slashes. The dataset is "" if none matches."""
    prefixes = [prefix for dataset in datasets for prefix in (dataset.name, dataset.id)]
    prefix = max((prefix for prefix in prefixes if name.startswith(f"{prefix}/")), key=len, default="")
    return prefix, name.removeprefix(f"{prefix}/")


async def complete(call: Call, params: types.CompleteRequestParams) -> types.CompleteResult:
    """Suggest the names that contain what the user has typed. Names in which it occurs earlier come first."""
    typed = fold(params.argument.value)
    matching = {name for name in await _candidate_names(call, params) if typed in fold(name)}
    found = sorted(matching, key=lambda name: (fold(name).find(typed), name))
    values = [encodable(name) for name in found[:_MAX_COMPLETIONS]]
    return types.CompleteResult(
        completion=types.Completion(values=values, total=len(found), has_more=len(found) > len(values))
    )


async def _candidate_names(call: Call, params: types.CompleteRequestParams) -> list[str]:
    """Return every value that the template variable in the request can take."""
    template = getattr(params.ref, "uri", None)
    if template not in (TEXT.uri_template, DOCUMENT.uri_template):
        return []
    filled_in = (params.context and params.context.arguments) or {}
    datasets = await resolve.datasets(call, [filled_in["dataset"]] if filled_in.get("dataset") else [])
    if params.argument.name == "dataset":
        return [dataset.name for dataset in datasets]
    if params.argument.name != "document":
        return []
    documents = await resolve.all_documents(call, datasets)
    if template == TEXT.uri_template:
        return _distinct_names(documents, datasets)
    return [document.name for document in documents]


def _distinct_names(documents: list[Document], datasets: list[Dataset]) -> list[str]:
    """Return the names of the documents, with the prefix "dataset/" on each name that is not unique."""
    counts = Counter(document.name for document in documents)
    prefixes = {dataset.id: f"{dataset.name}/" for dataset in datasets}
    return [
        document.name if counts[document.name] == 1 else prefixes.get(document.dataset_id, "") + document.name
        for document in documents
    ]
