"""`ragflow-mcp search`: print search results in a terminal."""

import json
import re
import textwrap

from connector import limits
from connector.call import Call
from connector.errors import ConnectorError
from connector.models import Json
from connector.output.document import HOW_TO_JUMP
from connector.output.masking import Masker
from connector.output.sources import Sources, location_in_words
from connector.retrieval import pipeline
from connector.retrieval.arguments import SearchArguments
from connector.text import count, one_line
from connector.tools.browse import EVERYTHING, HOW_TO_LIST, HOW_TO_READ, browse

_INDENT = "   "
# These notes name tool arguments. The command prints a version that names its flags.
_NOTES_WITH_FLAGS = {
    HOW_TO_LIST: "For a dataset's documents, add --dataset NAME.",
    HOW_TO_READ: "To read one, add --document NAME.",
    HOW_TO_JUMP: "To read from a heading, add --page-size 1 --page N, where N is the heading's chunk number.",
}
# Characters with which a document could control the terminal or reorder its text. Tabs and newlines are kept.
_CONTROL_CHARACTERS = re.compile(r" ?[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+ ?")


async def run(call: Call, given: Json) -> None:
    """Print the results for the search arguments in `given`. Secrets are masked in the output and in any error."""
    masker = Masker(call.settings)
    try:
        arguments, _ = SearchArguments.parse(given)
        if arguments.question == EVERYTHING:
            lines = await _browse(call, arguments)
        else:
            lines = await _search(call, arguments)
    except ConnectorError as error:
        error.args = (masker.mask_text(str(error)),)
        raise
    print(masker.mask_text("".join(f"{line}\n" for line in lines)), end="")


async def _search(call: Call, arguments: SearchArguments) -> list[str]:
    """Run a search, and return the lines to print."""
    lines = []
    results = await pipeline.search(call, arguments)
    sources = Sources(call.settings, results.datasets.values())
    for rank, hit in enumerate(results.hits, results.first_rank):
        chunk = hit.chunk
        source = sources.of_chunk(chunk)
        url = source.pop("url", "")  # The URL gets a line of its own.
        location = ", ".join([source["document_keyword"], *location_in_words(source)])
        lines.append(one_line(f"{rank}. {location} ({source['dataset_name']}, {chunk.similarity:.2f})"))
        if url:
            lines.append(_INDENT + one_line(url))
        lines += [_indent(chunk.content), ""]
    lines += results.notes
    if results.has_more:
        lines.append(f"For more hits, add --page {results.arguments.page + 1}.")
    return lines


async def _browse(call: Call, arguments: SearchArguments) -> list[str]:
    """List datasets or documents, or read a document, and return the lines to print."""
    lines = []
    as_json = arguments.model_copy(update={"max_bytes": limits.LARGEST_BUDGET, "format": "json"})
    page = json.loads(await browse(call, as_json))
    for dataset in page.get("datasets", ()):
        documents = count(dataset.get("document_count") or 0, "document")
        lines.append(one_line(f"{dataset['name']} ({documents}) {dataset.get('description', '')}"))
    for document in page.get("documents", ()):
        facts = ", ".join(filter(None, [document["dataset_name"], document.get("state")]))
        lines.append(one_line(f"{document.get('path', document['name'])} ({facts}) {document.get('reason', '')}"))
    for chunk in page.get("chunks", ()):
        lines += [_indent(chunk["content"]), ""]
    for heading in page.get("headings", ()):
        lines.append(one_line(f"{'#' * heading['level']} {heading['text']} (chunk {heading['chunk']})"))
    for note in page.get("notes", ()):
        lines.append(one_line(_NOTES_WITH_FLAGS.get(note, note)))
    if page["pagination"]["has_more"]:
        lines.append(f"For more, add --page {arguments.page + 1}.")
    return lines


def _indent(text: str) -> str:
    """Indent a document's text, normalise its line ends, and replace its control characters with spaces."""
    text = "\n".join(text.splitlines())
    return textwrap.indent(_CONTROL_CHARACTERS.sub(" ", text), _INDENT)
