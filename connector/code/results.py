"""What `ragflow_code` answers, as pages that fit the budget."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from connector import limits
from connector.code import symbols
from connector.code.graph import Edge, Graph
from connector.code.index import Index
from connector.code.model import Definition
from connector.errors import Missing
from connector.models import Dataset, Json
from connector.output.budget import Budget, non_empty, notes_within
from connector.text import clip, count, encodable, quote, size, some, to_json

_LINE_BYTES = 200
_PATH_SHARE = 1 / 5
_TEXT_SHARE = 1 / 10
_NOTES_SHARE = 1 / 4
_SKIPPED_NAMED = 20  # For each reason.
_QUOTED_PATH_BYTES = 200


class Question(NamedTuple):
    symbol: str
    relation: str
    depth: int
    page: int


class _Row(NamedTuple):
    definition: Definition
    line: int  # In that definition's file.
    more: Json


def answer(index: Index, datasets: Sequence[Dataset], question: Question, budget: Budget, notes: Sequence[str]) -> str:
    graph = index.graph
    found = symbols.find(graph, question.symbol)
    if not found:
        raise Missing(clip(_unknown(index, question.symbol), budget.share(1)))
    if len(found) > 1 or question.relation == "definition":
        rows = [_Row(definition, line, {}) for definition in found for line in definition.lines or [1]]
        remarks = [_ambiguous(found)] if len(found) > 1 else []
    else:
        rows = _related(graph, found[0], question)
        remarks = _remarks(graph, found[0], question.relation, rows)
    projects = {module.project for module in graph.modules}
    dataset_names = {dataset.id: dataset.name for dataset in datasets if len(projects) > 1}
    written = (_write_row(row, dataset_names, budget) for row in rows)
    return _page(written, question.page, budget, [*remarks, *_coverage(index), *notes])


def _related(graph: Graph, definition: Definition, question: Question) -> list[_Row]:
    if question.relation == "callers":
        return [_call_row(edge) for edge in graph.callers(definition)]
    if question.relation == "impact":
        reached = graph.impact(definition, question.depth)
        return [_call_row(edge, calls=edge.callee.name, depth=distance) for edge, distance in reached]
    first_calls: dict[Definition, Edge] = {}
    for edge in graph.callees(definition):
        first_calls.setdefault(edge.callee, edge)
    return [
        _Row(callee, callee.lines[0], non_empty(called_at=edge.line, possible=edge.possible))
        for callee, edge in first_calls.items()
    ]


def _call_row(edge: Edge, **more: object) -> _Row:
    return _Row(edge.caller, edge.line, non_empty(**more, possible=edge.possible))


def _write_row(row: _Row, dataset_names: dict[str, str], budget: Budget) -> Json:
    module = row.definition.module
    text_bytes = budget.share(_TEXT_SHARE)
    return {
        **non_empty(dataset=clip(dataset_names.get(module.project, ""), budget.name_bytes)),
        "file": clip(module.path, budget.share(_PATH_SHARE)),
        "name": clip(row.definition.name, text_bytes),
        "line": row.line,
        "text": encodable(clip(module.lines[row.line - 1].strip(), min(_LINE_BYTES, text_bytes))),
        **{key: clip(value, budget.name_bytes) if isinstance(value, str) else value for key, value in row.more.items()},
    }


def _page(rows: Iterable[Json], page: int, budget: Budget, notes: Sequence[str]) -> str:
    """Each page holds as many rows as fit, so the pages of one `max_bytes` neither overlap nor leave a gap."""

    def write(results: list[Json], has_more: bool, *first_notes: str) -> str:
        kept = notes_within([*first_notes, *notes], budget.share(_NOTES_SHARE))
        return to_json({"results": results, "pagination": {"page": page, "has_more": has_more}, "notes": kept})

    # The digits of the page's number must not move the breaks between pages.
    room = budget.left_after(write([], has_more=False)) + len(str(page)) - len(str(limits.PAGE))
    number, used, results = 1, 0, list[Json]()
    for row in rows:
        cost = size(to_json(row)) + len(",")
        if results and used + cost > room:
            if number == page:
                return write(results, has_more=True)
            number, used, results = number + 1, 0, []
        results.append(row)
        used += cost
    if number < page:
        return write([], False, f"Page {page} is past the end: the last is {number}.")
    return write(results, has_more=False)


def _remarks(graph: Graph, definition: Definition, relation: str, rows: list[_Row]) -> list[str]:
    name = quote(definition.name)
    if relation == "callees":
        return [] if rows else [f"{name} calls nothing that these files define."]
    remarks = [] if rows else [f"No call of {name} was found."]
    short_name = definition.short_name
    if short_name.startswith("__") and short_name.endswith("__"):
        return [*remarks, "Python itself calls special methods, and those calls are not listed."]
    uses = [_place(module.path, line) for module in graph.modules if (line := module.mentions.get(short_name))]
    if uses:
        remarks.append(f"The name is used without a call, as a callback or property is: {some(uses, 3)}.")
    elif not rows:
        remarks.append("It may still be called through a decorator, a library's base class or a computed name.")
    return remarks


def _place(path: str, line: int) -> str:
    return quote(f"{path}:{line}", _QUOTED_PATH_BYTES)


def _ambiguous(found: list[Definition]) -> str:
    spellings = {symbols.spell(definition) for definition in found}
    also = ", and name its dataset_id" if len(spellings) < len(found) else ""
    example = quote(symbols.spell(found[0]), _QUOTED_PATH_BYTES)
    return f"The name is ambiguous: these are its {len(found)} definitions. Ask for one, as in {example}{also}."


def _unknown(index: Index, symbol: str) -> str:
    if not index.graph.modules and not index.skipped:
        return (
            "The datasets hold no Python files. Add a repository with `ragflow-mcp sync`, "
            "or search with ragflow_retrieval."
        )
    near = [quote(symbols.spell(each), _QUOTED_PATH_BYTES) for each in symbols.nearest(index.graph, symbol)]
    offer = f"Nearest: {some(near)}." if near else "Search for it with ragflow_retrieval."
    return " ".join([f"No function, method or class is named {quote(symbol)}.", offer, *_coverage(index)])


def _coverage(index: Index) -> list[str]:
    read = f"Read {count(len(index.graph.modules), 'Python file')}."
    if not index.skipped:
        return [read]
    by_problem: dict[str, list[str]] = {}
    for file in index.skipped:
        by_problem.setdefault(file.problem, []).append(quote(file.document.name, _QUOTED_PATH_BYTES))
    details = [f"Skipped {some(names, _SKIPPED_NAMED)}: {why.rstrip('.')}." for why, names in by_problem.items()]
    return [f"{read} {len(index.skipped)} more could not be read, and may hold more.", *details]
