"""Query the call graph, and write the result of `ragflow_code` as pages that fit the size budget."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from connector.code import symbols
from connector.code.file_summary import Definition, Module
from connector.code.graph import Edge, Graph
from connector.code.index import CodeIndex
from connector.code.languages import language_of
from connector.errors import Missing
from connector.models import Dataset, Json
from connector.output.budget import Budget, non_empty
from connector.output.row_pages import skipped_notes, write_page
from connector.text import clip, count, quote, some

_MAX_QUOTE_BYTES = 200  # The limit for a line of source in a result, and for a path in a note.
_FIELD_SHARE = 1 / 8  # For each of `file`, `name` and `text`, so that a result and the notes fit the smallest budget.
_NARROWED = "Files outside document_ids were not read, so their definitions and calls are missing."


class CodeQuery(NamedTuple):
    symbol: str
    relation: str
    depth: int
    page: int


class _ResultRow(NamedTuple):
    definition: Definition
    line: int  # A line in the file of the definition.
    extra_fields: Json


def answer(
    index: CodeIndex, datasets: Sequence[Dataset], query: CodeQuery, budget: Budget, notes: Sequence[str]
) -> str:
    """Return the requested page as JSON. An ambiguous symbol gives its definitions, whichever relation was asked."""
    graph = index.graph
    found = symbols.find(graph, query.symbol)
    if not found:
        raise Missing(clip(_not_found_message(index, query.symbol), budget.share(1)))
    if len(found) > 1 or query.relation == "definition":
        rows = [_ResultRow(definition, line, {}) for definition in found for line in definition.lines or [1]]
        query_notes = [_ambiguity_note(found)] if len(found) > 1 else []
    else:
        rows = _related_rows(graph, found[0], query)
        query_notes = _relation_notes(graph, found[0], query.relation, rows)
    projects = {module.project for module in graph.modules}
    dataset_names = {dataset.id: dataset.name for dataset in datasets if len(projects) > 1}
    written = (_write_row(row, dataset_names, budget) for row in rows)
    return write_page(written, query.page, budget, [*query_notes, *_coverage_notes(index), *notes])


def _related_rows(graph: Graph, definition: Definition, query: CodeQuery) -> list[_ResultRow]:
    """Return the rows for the relation `callers`, `impact` or `callees`."""
    if query.relation == "callers":
        return [_call_row(edge) for edge in graph.callers(definition)]
    if query.relation == "impact":
        reached = graph.impact(definition, query.depth)
        return [_call_row(edge, calls=edge.callee.name, depth=distance) for edge, distance in reached]
    first_calls: dict[Definition, Edge] = {}
    for edge in graph.callees(definition):
        first_calls.setdefault(edge.callee, edge)
    return [
        _ResultRow(callee, callee.lines[0], non_empty(called_at=edge.line, possible=edge.possible))
        for callee, edge in first_calls.items()
    ]


def _call_row(edge: Edge, **extra_fields: object) -> _ResultRow:
    return _ResultRow(edge.caller, edge.line, non_empty(**extra_fields, possible=edge.possible))


def _write_row(row: _ResultRow, dataset_names: dict[str, str], budget: Budget) -> Json:
    module = row.definition.module
    field_bytes = budget.share(_FIELD_SHARE)
    fields = {
        **non_empty(dataset=clip(dataset_names.get(module.project, ""), budget.name_bytes)),
        "file": clip(module.path, field_bytes),
        "name": clip(row.definition.name, field_bytes),
        "line": row.line,
        "text": clip(_lines(module.source)[row.line - 1].strip(), min(_MAX_QUOTE_BYTES, field_bytes)),
    }
    for key, value in row.extra_fields.items():
        fields[key] = clip(value, budget.name_bytes) if isinstance(value, str) else value
    return fields


@lru_cache(maxsize=1)
def _lines(source: bytes) -> list[str]:
    return source.decode().split("\n")


def _relation_notes(graph: Graph, definition: Definition, relation: str, rows: list[_ResultRow]) -> list[str]:
    """Return notes that explain an empty result, or that point to calls which the graph cannot see."""
    name = quote(definition.name)
    if relation == "callees":
        return [] if rows else [f"No call from {name} to a definition in these files was found."]
    query_notes = [] if rows else [f"No call of {name} was found."]
    callers = [row.definition for row in rows] if relation == "impact" else []
    uses = _uses_without_call(graph, [definition, *callers])
    is_python = language_of(definition.module.path).name == "Python"
    if is_python and definition.short_name.startswith("__") and definition.short_name.endswith("__"):
        query_notes.append("Python itself calls special methods, and those calls are not listed.")
    elif places := uses.get(definition.short_name):
        query_notes.append(
            f"The name is also used without a call, perhaps as a callback or property: {some(places, 3)}."
        )
    elif not rows:
        route = "a decorator, a library's base class" if is_python else "the runtime, a framework"
        query_notes.append(f"It may still be called through {route} or a computed name.")
    if relation == "impact":
        query_notes += _indirect_use_notes(rows, uses)
    return query_notes


def _indirect_use_notes(rows: list[_ResultRow], uses: dict[str, list[str]]) -> list[str]:
    """Say where the callers in an `impact` result are used without a call. Callers with no listed caller come first."""
    called_names = {row.extra_fields.get("calls") for row in rows}
    callers = [row.definition for row in rows if row.definition.short_name in uses]
    callers.sort(key=lambda caller: caller.name in called_names)
    places = [f"{quote(caller.name)} at {some(uses[caller.short_name], 2)}" for caller in callers]
    return [f"Some callers are also used without a call, which is not followed: {some(places, 5)}."] if places else []


def _uses_without_call(graph: Graph, definitions: Sequence[Definition]) -> dict[str, list[str]]:
    """Map the short name of each definition to the places where it is used without a call, one for each file."""
    names = {definition.short_name for definition in definitions}
    uses: dict[str, list[str]] = {}
    for module in graph.modules_related_to(definitions[0]):
        for name in names.intersection(module.mentions):
            uses.setdefault(name, []).append(_location(module, module.mentions[name]))
    return uses


def _location(module: Module, line: int) -> str:
    return quote(f"{module.path}:{line}", _MAX_QUOTE_BYTES)


def _ambiguity_note(found: list[Definition]) -> str:
    full_names = {symbols.full_name(definition) for definition in found}
    dataset_hint = ", and give its dataset_id" if len(full_names) < len(found) else ""
    example = quote(symbols.full_name(found[0]), _MAX_QUOTE_BYTES)
    return f"The name is ambiguous: these are its {len(found)} definitions. Ask for one, as in {example}{dataset_hint}."


def _not_found_message(index: CodeIndex, symbol: str) -> str:
    if not index.graph.modules and not index.skipped:
        if index.is_narrowed:
            return "document_ids selects no enabled source files. Name other files, or omit it."
        return (
            "The datasets contain no source files. Add a repository with `ragflow-mcp sync`, "
            "or search with ragflow_retrieval."
        )
    near = [quote(symbols.full_name(each), _MAX_QUOTE_BYTES) for each in symbols.suggestions(index.graph, symbol)]
    hint = f"Nearest: {some(near)}." if near else "Search for it with ragflow_retrieval."
    return " ".join([f"No function, method or class is named {quote(symbol)}.", hint, *_coverage_notes(index)])


def _coverage_notes(index: CodeIndex) -> list[str]:
    """Return notes that say how many files were read, and which files were skipped and why."""
    modules = index.graph.modules
    languages = {language_of(module.path).name for module in modules}
    notes = [f"Read {count(len(modules), f'{languages.pop()} file' if len(languages) == 1 else 'source file')}."]
    if index.skipped:
        notes[0] += f" {len(index.skipped)} more could not be read, so results may be missing."
        notes += skipped_notes(index.skipped)
    if errors := [_location(module, module.error_line) for module in modules if module.error_line]:
        notes.append(f"Definitions and calls may be missing where the parser found a syntax error: {some(errors, 5)}.")
    return [*notes, *index.left_out, *([_NARROWED] if index.is_narrowed else [])]
