"""Find the context that each unit of a text requires: headings, enclosing lines, lead-ins and table headers.

A lead-in is a unit that introduces the text after it, such as a heading, a question or a line that ends in a colon.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

from connector.excerpts.markup import LISTING
from connector.excerpts.units import (
    BULLET,
    COLONS,
    LETTER_OR_DIGIT,
    MAX_WHOLE_BYTES,
    SHORT_LINE_CHARACTERS,
    Unit,
    split,
)
from connector.text import size

MAX_LEAD_INS = 3  # The limit on consecutive lead-ins that are kept together.
_MAX_HEADER_ROWS = 4
_TAIL_CHARACTERS = 500  # How much of a chunk's end is searched for an unfinished list or table.
_UNDERLINE_LEVELS = {"=": 1, "*": 1, "-": 2, "~": 3, "^": 4}
_LOWEST_LEVEL = 7  # The level of a bold line or a TOML section, below the six levels of Markdown.
_MAX_ROW_SPANS = 8  # The limit on earlier rows that a row requires because of their merged cells.

_LISTING = re.compile(LISTING, re.VERBOSE | re.MULTILINE)
_UNFINISHED_END = re.compile(
    rf"(?: ^ [ \t]*+ (?: {BULLET} | \| ) .*+ (?: \n [ \ta-z] .*+ )*+ | </tr> | [:：] ) \s*+ \Z",
    re.VERBOSE | re.MULTILINE,
)
_QUESTION = re.compile(r"Q:|Question:|问：|问题：")
_ELSE = re.compile(r"\s*+(?:} )?(?:else|elif|except|catch)\b")
_BULLET = re.compile(BULLET, re.VERBOSE)
_BULLET_NUMBER = re.compile(r"(\d+)|([a-z]+)|\w+")
_HEADER_SEPARATOR = re.compile(r"\|[ :]*+-[-|: ]*+\s*+\Z")
_BLANK_LINE = re.compile(r"\n\s*\n")
_ROW_SPAN = re.compile(r"""rowspan\s*=\s*["']?(\d{1,3})""")
_CELL_END = re.compile(r"(?i)</t[dh]>|[|\t]")
_TAG = re.compile(r"<[^<>]*>")


def analyze(text: str) -> list[Unit]:
    """Split the text into units, and record the units that each unit requires."""
    units = split(text)
    _link_headings(units)
    _link_enclosing_lines(units)
    _link_lead_ins(units)
    for items in _lists(units):
        _link_list(units, items)
    for rows in _tables(units):
        _link_table(units, rows)
    return units


def with_required(units: list[Unit], indexes: Iterable[int]) -> set[int]:
    """Return the given indexes and those of all the units that they require, directly or indirectly."""
    found: set[int] = set()
    pending = list(indexes)
    while pending:
        if (index := pending.pop()) not in found:
            found.add(index)
            pending += units[index].requires
    return found


def _link_headings(units: list[Unit]) -> None:
    """Make each unit require its heading, and each heading require the heading of the enclosing section."""
    kinds = Counter(unit.kind for unit in units)
    # In a text that is mostly code, "# " starts a comment and not a heading.
    is_code = kinds["code"] > kinds["text"] + kinds["sentence"] + kinds["item"]
    headings: list[int] = []
    for index, unit in enumerate(units):
        is_heading = unit.kind == "heading" and not (is_code and unit.text.startswith("# "))
        while is_heading and headings and _level(units[headings[-1]]) >= _level(unit):
            headings.pop()
        unit.requires += headings[-1:]
        if is_heading:
            headings.append(index)


def _level(heading: Unit) -> int:
    marks = len(heading.text) - len(heading.text.lstrip("#"))
    return marks or _UNDERLINE_LEVELS.get(heading.text.partition("\n")[2][:1], _LOWEST_LEVEL)


def _link_enclosing_lines(units: list[Unit]) -> None:
    """Make each unit require the nearest earlier line with less indentation.

    An `else` requires its `if` instead, and a clause requires the start of its sentence.
    """
    enclosing: list[int] = []
    for index, unit in enumerate(units):
        if unit.kind == "heading":  # An unindented comment must not end the block around it.
            continue
        # A clause or an `else` also depends on the line before it at the same indentation, so keep that line.
        needs_sibling = unit.kind == "clause" or bool(_ELSE.match(unit.text))
        while enclosing and units[enclosing[-1]].indent >= unit.indent + needs_sibling:
            enclosing.pop()
        unit.requires += enclosing[-1:]
        if unit.kind != "clause":
            enclosing.append(index)


def _link_lead_ins(units: list[Unit]) -> None:
    """Mark the lead-ins, and make the unit after each lead-in require it."""
    consecutive = 0
    for index, (unit, following) in enumerate(pairwise(units)):
        introduces_next = unit.text.rstrip().rstrip("*").endswith((*COLONS, "?", "？", "؟"))
        unit.is_lead_in = unit.kind == "heading" or introduces_next or bool(_QUESTION.match(unit.text))
        consecutive = consecutive + 1 if unit.is_lead_in else 0
        if 0 < consecutive <= MAX_LEAD_INS and following.indent >= unit.indent:
            following.requires.append(index)


class _OpenList(NamedTuple):
    start: int  # The index of the first item.
    indent: int  # Lines with more indentation belong to the list.
    style: str  # The form of its bullets, such as "(a)". Empty if a colon introduces lines without bullets.


def _lists(units: list[Unit]) -> Iterator[range]:
    """Yield the unit indexes of each list. A nested list is also a part of the list around it."""
    stack: list[_OpenList] = []
    for index, unit in enumerate(units):
        if unit.kind in ("sentence", "clause") or _continues_item(units, index):
            continue
        style = _bullet_style(unit)
        is_sibling = any((entry.indent, entry.style) == (unit.indent, style) for entry in stack) if style else False
        while stack and not _belongs_to(stack[-1], unit, style, is_sibling):
            yield range(stack.pop().start, index)
        if style and not is_sibling:
            stack.append(_OpenList(index, unit.indent, style))
        elif index and _introduces_list(units[index - 1], unit):
            stack.append(_OpenList(index, units[index - 1].indent, ""))
    yield from (range(entry.start, len(units)) for entry in stack)


def _introduces_list(line: Unit, first: Unit) -> bool:
    """Return whether the line introduces a list without bullets, or code. A line of code cannot introduce code."""
    is_list = first.kind == "text" or (first.kind == "code" and line.kind != "code")
    return is_list and line.text.rstrip().endswith(COLONS)


def _continues_item(units: list[Unit], index: int) -> bool:
    """Return whether the unit is a sentence on its own line between two list items, as is common in PDFs."""
    kinds = [unit.kind for unit in units[index - 1 : index + 2]]
    return kinds == ["item", "text", "item"] and units[index].text.rstrip().endswith(".")


def _bullet_style(unit: Unit) -> str:
    """Return the form that all bullets of the item's list share, such as "(a) " for "(c) ". Empty for other units."""
    bullet = _BULLET.search(unit.text) if unit.kind == "item" else None
    if not bullet:
        return ""
    return _BULLET_NUMBER.sub(lambda match: "1" if match[1] else "a" if match[2] else "A", bullet[0])


def _belongs_to(entry: _OpenList, unit: Unit, style: str, is_sibling: bool) -> bool:
    """Return whether the unit belongs to the list. `is_sibling` means that it is the next item of some open list."""
    if is_sibling:
        return (entry.indent, entry.style) == (unit.indent, style)
    if unit.indent != entry.indent:
        return unit.indent > entry.indent
    if entry.style:
        return bool(style)  # Bullets of another form start a nested list.
    return unit.kind == "text" and len(unit.text) <= SHORT_LINE_CHARACTERS and not unit.is_lead_in


def _link_list(units: list[Unit], items: range) -> None:
    """Make the items require the unit before the list, and keep a short list together."""
    lead_in = items.start - 1
    if lead_in >= 0 and units[lead_in].kind not in ("row", "listing"):
        units[lead_in].is_lead_in = True
        for index in items:
            units[index].requires.append(lead_in)
    _keep_whole(units, items)


def _keep_whole(units: list[Unit], indexes: range) -> None:
    """Make these units require each other, unless they are too large to be shown whole."""
    total = 0
    for index in indexes:
        total += size(units[index].text)
        if total > MAX_WHOLE_BYTES:
            return
    for first, second in pairwise(indexes):
        units[first].requires.append(second)
        units[second].requires.append(first)


def _tables(units: list[Unit]) -> Iterator[range]:
    """Yield the unit indexes of each table."""
    for is_row, group in groupby(range(len(units)), lambda index: units[index].kind == "row"):
        if is_row:
            rows = list(group)
            later_starts = [index for index in rows[1:] if _starts_table(units[index - 1], units[index])]
            for start, end in pairwise([rows[0], *later_starts, rows[-1] + 1]):
                yield range(start, end)


def _starts_table(previous: Unit, row: Unit) -> bool:
    return "<table" in row.text.lower() or bool(
        _HEADER_SEPARATOR.search(row.text) and _BLANK_LINE.search(previous.text)
    )


def _link_table(units: list[Unit], rows: range) -> None:
    """Make each row require the caption, the header, and the earlier rows whose merged cells extend into it."""
    header = _header(units, rows[:_MAX_HEADER_ROWS])
    # A line of text directly above the table is its caption, unless the line ends in punctuation.
    if rows.start and units[rows.start - 1].kind == "text" and units[rows.start - 1].text.rstrip()[-1:].isalnum():
        header.append(rows.start - 1)
    spans: list[range] = []
    for index in rows:
        spans = [span for span in spans if index in span]
        units[index].requires += [*header, *(span.start for span in spans)]
        units[index].is_lead_in = index in header
        heights = _ROW_SPAN.findall(units[index].text)
        if heights and len(spans) < _MAX_ROW_SPANS:
            spans.append(range(index, min(index + max(map(int, heights)), rows.stop)))
            _keep_whole(units, spans[-1])


def _header(units: list[Unit], top: range) -> list[int]:
    """Return the header rows. If none is marked, return the first row with text, plus the next row after a title."""
    if separators := [index for index in top if _HEADER_SEPARATOR.search(units[index].text)]:
        return list(range(top.start, separators[0] + 1))
    if marked := [index for index in top if "</th>" in units[index].text and "</td>" not in units[index].text]:
        return marked
    with_text = [index for index in top if _count_distinct_cells(units[index])]
    # A title is a row with one cell, above a row with several.
    cell_counts = [_count_distinct_cells(units[index]) for index in with_text[:2]]
    has_title = len(cell_counts) == 2 and cell_counts[0] == 1 and cell_counts[1] > 1
    return with_text[: 2 if has_title else 1]


def _count_distinct_cells(row: Unit) -> int:
    cells = {_TAG.sub("", cell).strip() for cell in _CELL_END.split(row.text)}
    return sum(bool(LETTER_OR_DIGIT.search(cell)) for cell in cells)


def may_continue(chunk: str) -> bool:
    """Return whether the chunk ends in a list, table, listing or colon, so that the next chunk may continue it."""
    listings = list(_LISTING.finditer(chunk)) if "```" in chunk or "~~~" in chunk else []
    if listings and listings[-1].end() == len(chunk):
        return bool(listings[-1]["fence"]) and not listings[-1]["closing"]
    return bool(_UNFINISHED_END.search(chunk[-_TAIL_CHARACTERS:]))
