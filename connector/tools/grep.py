"""`ragflow_grep`: every line of the documents that contains a literal text."""

from typing import ClassVar

from pydantic import Field

from connector.arguments import Arguments, LiteralText, MaxBytes, Names, Page, Switch
from connector.call import Call
from connector.models import Reply
from connector.output.budget import Budget
from connector.scope import resolve
from connector.tools.base import READ_ONLY, Tool


class GrepArguments(Arguments, frozen=True):
    guesses: ClassVar[dict[str, str]] = Arguments.guesses | {
        "text": r"^(q|query|question|pattern|regexp?)$",
        "document_ids": r"^(paths?|globs?|include|folders?|dir|directory)$",
    }

    text: LiteralText = Field(description="Literal text within one line, not a regular expression.")
    dataset_ids: Names = Field([], description="Dataset names or ids. Omit for all.")
    document_ids: Names = Field([], description="Read only these files, folders (src/) or patterns (*.pdf).")
    ignore_case: Switch = Field(False, description="Match upper and lower case alike.")
    page: Page = 1
    max_bytes: MaxBytes = None


async def grep(call: Call, arguments: GrepArguments) -> Reply:
    # These imports are deferred, because a server that only lists this tool needs none of them.
    from connector.files.cache import cache_of
    from connector.files.listing import list_documents
    from connector.grep.results import ResultWriter
    from connector.grep.search import Search, run_in_worker

    writer = ResultWriter(call, arguments.text, Budget(arguments.max_bytes or call.settings.max_bytes))

    async def attempt() -> Reply:
        # Use a fresh dataset list, because a dataset that was just created may contain a match.
        datasets = await resolve.datasets(call, arguments.dataset_ids, current=True)
        listed = await list_documents(call.ragflow, datasets, arguments.document_ids)
        with cache_of(call.ragflow.connector).in_use():
            findings = await Search(call, arguments.text, arguments.ignore_case).run(listed.enabled)
            return Reply(await run_in_worker(writer.write, findings, listed, datasets, arguments.page))

    return await call.renewing(attempt)


TOOL = Tool(
    key="grep",
    title="Find exact text in RAGFlow",
    description=(
        "List every line that contains a literal text, like grep -F: each use of an identifier, error code or exact "
        "phrase. It reads whole text files, and the text that RAGFlow extracted from PDFs and Office documents, where "
        "a line break can split a phrase. If the notes say that all documents were read, no line is missing. To find "
        "text by its meaning, use ragflow_retrieval instead."
    ),
    arguments=GrepArguments,
    run=grep,
    slow=True,
    annotations=READ_ONLY,
)
