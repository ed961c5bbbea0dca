"""`ragflow-mcp search`: hits for a person to read."""

import json
import re
import textwrap

from connector import limits
from connector.call import Call
from connector.models import Json
from connector.output.document import HOW_TO_JUMP
from connector.output.sources import Sources, location_in_words
from connector.retrieval import pipeline
from connector.retrieval.arguments import SearchArguments
from connector.text import count, one_line
from connector.tools.browse import EVERYTHING, HOW_TO_LIST, HOW_TO_READ, browse

_INDENT = "   "
_WITH_FLAGS = {
    HOW_TO_LIST: "For a dataset's documents, add --dataset NAME.",
    HOW_TO_READ: "To read one, add --document NAME.",
    HOW_TO_JUMP: "To read from a heading, add --page-size 1 and its chunk as --page.",
}
# What a document could steer the terminal with. Tabs and line ends stay.
_CONTROLS = re.compile(r" ?[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+ ?")


async def run(call: Call, given: Json) -> None:
    arguments = SearchArguments.parse(given)[0]
    await (_browse if arguments.question == EVERYTHING else _search)(call, arguments)


async def _search(call: Call, arguments: SearchArguments) -> None:
    results = await pipeline.search(call, arguments)
    sources = Sources(call.settings, results.datasets.values())
    for rank, hit in enumerate(results.hits, results.first_rank):
        chunk = hit.chunk
        source = sources.of_chunk(chunk)
        place = ", ".join([source["document_keyword"], *location_in_words(source)])
        print(one_line(f"{rank}. {place} ({source['dataset_name']}, {chunk.similarity:.2f})"))
        if "url" in source:
            print(_INDENT + one_line(source["url"]))
        _print_text(chunk.content)
    for note in results.notes:
        print(note)
    if results.has_more:
        print(f"For more hits, add --page {results.arguments.page + 1}.")


async def _browse(call: Call, arguments: SearchArguments) -> None:
    page = json.loads(await browse(call, arguments.model_copy(update={"max_bytes": limits.LARGEST_BUDGET})))
    for dataset in page.get("datasets", ()):
        documents = count(dataset.get("document_count") or 0, "document")
        print(one_line(f"{dataset['name']} ({documents}) {dataset.get('description', '')}"))
    for document in page.get("documents", ()):
        facts = ", ".join(filter(None, [document["dataset_name"], document.get("state")]))
        print(one_line(f"{document['name']} ({facts}) {document.get('reason', '')}"))
    for chunk in page.get("chunks", ()):
        _print_text(chunk["content"])
    for heading in page.get("headings", ()):
        print(one_line(f"{'#' * heading['level']} {heading['text']} (chunk {heading['chunk']})"))
    for note in page.get("notes", ()):
        print(one_line(_WITH_FLAGS.get(note, note)))
    if page["pagination"]["has_more"]:
        print(f"For more, add --page {arguments.page + 1}.")


def _print_text(text: str) -> None:
    print(textwrap.indent(_CONTROLS.sub(" ", "\n".join(text.splitlines())), _INDENT))
    print()
