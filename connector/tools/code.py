"""`ragflow_code`: definitions, callers and callees in the source files of the datasets."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from connector.arguments import Arguments, Integer, MaxBytes, Name, Names, Page, SearchTerm
from connector.call import Call
from connector.models import Reply
from connector.output.budget import Budget
from connector.scope import resolve
from connector.tools.base import READ_ONLY, Tool

_MAX_DEPTH = 10

Relation = Annotated[
    Literal["definition", "callers", "callees", "impact"],
    BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value),
]


class CodeArguments(Arguments, frozen=True):
    symbol: SearchTerm = Field(description="name, Class.method, or path/file.py:Class.method.")
    relation: Relation = Field("definition", description="impact is callers of callers: what a change can break.")
    dataset_id: Name = Field("", description="The dataset's name or id. Omit for all.")
    document_ids: Names = Field([], description="Read only these files, folders (src/) or patterns. Omit for all.")
    depth: Integer = Field(3, ge=1, le=_MAX_DEPTH, description="Levels of callers, for impact.")
    page: Page = 1
    max_bytes: MaxBytes = None


async def code(call: Call, arguments: CodeArguments) -> Reply:
    # These imports are deferred, because a server that only lists this tool needs no parser and no worker thread.
    from connector.code.index import load_index, run_in_worker
    from connector.code.results import CodeQuery, answer

    budget = Budget(arguments.max_bytes or call.settings.max_bytes)
    query = CodeQuery(arguments.symbol, arguments.relation, arguments.depth, arguments.page)

    async def attempt() -> Reply:
        # Use a fresh dataset list, because a repository that was just synced may contain a caller.
        datasets = await resolve.datasets(call, [arguments.dataset_id] if arguments.dataset_id else [], current=True)
        index = await load_index(call, datasets, arguments.document_ids)
        return Reply(await run_in_worker(answer, index, datasets, query, budget, call.notes))

    return await call.renewing(attempt)


TOOL = Tool(
    key="code",
    title="Trace code in RAGFlow",
    description=(
        "For a function, method or class in the datasets' Python, TypeScript, JavaScript, Go, Java or Rust files: "
        "where it is defined, who calls it, what it calls, or what a change to it can break. It lists the calls "
        "written in the source; a function with none may still be called by a framework or by a computed name. It "
        "needs the name: to find code by what it does, for a constant, or for another language, search with "
        "ragflow_retrieval instead. Results marked possible are inferred from an override or a matching name."
    ),
    arguments=CodeArguments,
    run=code,
    slow=True,
    annotations=READ_ONLY,
)
