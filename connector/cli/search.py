"""`ragflow-mcp search`: hits for a person to read."""

import shutil
import textwrap

from connector.models import Json
from connector.search import retrieval
from connector.search.arguments import SearchArguments
from connector.search.call import Call
from connector.text import one_line


async def run(call: Call, given: Json) -> None:
    results = await retrieval.search(call, SearchArguments.parse(given)[0])
    width = max(min(shutil.get_terminal_size().columns, 100), 20)
    for rank, hit in enumerate(results.hits, results.first_rank):
        chunk = hit.chunk
        page = f", page {chunk.page}" if chunk.page else ""
        # one_line also removes the control characters with which a document could steer the terminal.
        print(one_line(f"{rank}. {chunk.document_name}{page} ({results.dataset_name(hit)}, {chunk.similarity:.2f})"))
        for line in filter(None, map(one_line, chunk.content.splitlines())):
            print(textwrap.fill(line, width, initial_indent="   ", subsequent_indent="   "))
        print()
    for note in results.notes:
        print(note)
    if results.has_more:
        print(f"For more hits, add --page {results.arguments.page + 1}.")
