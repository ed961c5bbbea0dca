"""Documents as MCP resources, while `ragflow_read` is on."""

from mcp import UriTemplate, types

from connector.errors import ArgumentError
from connector.search import reading, scope
from connector.search.arguments import ReadArguments
from connector.search.call import Call
from connector.text import encodable, fold

_MOST_COMPLETIONS = 100

DOCUMENT = types.ResourceTemplate(
    uri_template="ragflow://documents/{dataset}/{document}{?start}",
    name="document",
    title="RAGFlow document",
    description="A document's text in order, by dataset and file name or id. Long ones go on at ?start=next_start.",
    mime_type="application/json",
)


async def read(call: Call, uri: str) -> types.ReadResourceResult:
    parts = UriTemplate.parse(DOCUMENT.uri_template).match(uri)
    if parts is None:
        raise ArgumentError(f"There is no such resource. Write it as {DOCUMENT.uri_template}.")
    given = {"dataset_id": parts.get("dataset"), "document_id": parts.get("document"), "start": parts.get("start")}
    reply = await reading.read(call, ReadArguments.parse(given)[0])
    contents = types.TextResourceContents(uri=uri, mime_type=DOCUMENT.mime_type, text=encodable(reply.text))
    return types.ReadResourceResult(contents=[contents])


async def complete(call: Call, params: types.CompleteRequestParams) -> types.CompleteResult:
    names: list[str] = []
    if getattr(params.ref, "uri", None) == DOCUMENT.uri_template:
        if params.argument.name == "dataset":
            names = [dataset.name for dataset in await scope.datasets(call)]
        elif params.argument.name == "document":
            dataset = ((params.context and params.context.arguments) or {}).get("dataset")
            datasets = await scope.datasets(call, [dataset] if dataset else [])
            names = [document.name for document in await scope.all_documents(call, datasets)]
    typed = fold(params.argument.value)
    found = sorted({name for name in names if typed in fold(name)}, key=lambda name: (fold(name).find(typed), name))
    values = [encodable(name) for name in found[:_MOST_COMPLETIONS]]
    return types.CompleteResult(
        completion=types.Completion(values=values, total=len(found), has_more=len(found) > len(values))
    )
