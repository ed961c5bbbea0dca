"""Write the summary of an evaluation as text for a terminal."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator

from connector.evaluation.misses import Cause
from connector.models import Json
from connector.text import count, one_line, quote, some

_LINE_WIDTH = 100
_QUESTION_BYTES = 300
_ERROR_ROWS_SHOWN = 10


def write(summary: Json) -> str:
    sections = [_table(summary), *_misses(summary), *_errors(summary)]
    return "\n\n".join("\n".join(lines) for lines in sections)


def _table(summary: Json) -> list[str]:
    judged = summary["questions"] - len(summary["errors"])
    questions = count(summary["questions"], "question")
    if not judged:
        return [f"{questions} failed, so there are no figures."]
    title = f"{questions}, {summary['concurrency']} at a time, in the format {summary['format']}."
    if summary["format"] == "full":
        title += " This format has no size limit, so the bytes apply only to RAGFlow's own reply."
    if summary["errors"]:
        title += f" The figures leave out {len(summary['errors'])} that failed."

    rows = [["Settings", "Found", "In RAGFlow's own reply", "Median time"]]
    rows += [
        [
            _settings(figures, summary),
            f"{figures['found']} of {judged} ({figures['percent']:g}%)",
            f"{figures['baseline_found']} of {judged} ({figures['baseline_percent']:g}%)",
            "" if figures["median_ms"] is None else f"{figures['median_ms']} ms",
        ]
        for figures in summary.get("comparison", [summary])
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [title, "", *("   ".join(map(str.ljust, row, widths)).rstrip() for row in rows)]


def _settings(configuration: Json, summary: Json) -> str:
    """Describe a configuration. The reranker is mentioned only if the user has set one."""
    budget = f"{configuration['max_bytes']:,} bytes"
    if not summary["rerank_id"]:
        return budget
    return f"{budget}, reranker {'on' if configuration['rerank_id'] else 'off'}"


def _misses(summary: Json) -> Iterator[list[str]]:
    """Yield a section for each cause, in the order of a search's stages."""
    for cause in Cause:
        if misses := [miss for miss in summary["misses"] if miss["cause"] == cause]:
            lines = [f"Missed, {cause}: {count(len(misses), 'question')}"]
            for miss in misses:
                lines.append(f"  Row {miss['row']}: {quote(miss['question'], _QUESTION_BYTES)}")
                lines.append(f"    {one_line(miss['detail'])}")
                lines += [f"    Found with {_settings(other, summary)}." for other in miss.get("found_with", ())]
            advice = textwrap.fill(f"Next step: {misses[0]['next_step']}", _LINE_WIDTH)
            yield [*lines, advice]


def _errors(summary: Json) -> Iterator[list[str]]:
    """Yield a section for each distinct error."""
    rows_by_error = defaultdict[str, list[str]](list)
    for error in summary["errors"]:
        rows_by_error[error["error"]].append(str(error["row"]))
    for message, rows in rows_by_error.items():
        where = f"{'row' if len(rows) == 1 else 'rows'} {some(rows, _ERROR_ROWS_SHOWN)}"
        yield ["Error" if len(rows) == summary["questions"] else f"Error in {where}", f"  {one_line(message)}"]
