"""Which units of a text govern which: headings, enclosing lines, lead-ins, lists and table headers."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

from connector.excerpts.markup import LISTING
from connector.excerpts.units import BULLET, COLONS, LETTER_OR_DIGIT, MAX_WHOLE_BYTES, Unit, split
from connector.text import size

MAX_LEAD_INS = 3  # In a row, such as a heading, a question and a line that ends in a colon.
_MAX_HEADER_ROWS = 4
_MAX_PLAIN_ITEM = 200  # Characters in a list item that has no bullet.
_TAIL_CHARACTERS = 500
_UNDERLINE_LEVELS = {"=": 1, "*": 1, "-": 2, "~": 3, "^": 4}
_LOWEST_LEVEL = 7
_MAX_ROW_SPANS = 8  # Rows whose merged cells reach down to the same row.

_LISTING = re.compile(LISTING, re.VERBOSE | re.MULTILINE)
_OPEN_END = re.compile(
    rf"(?: ^ [ \t]*+ (?: {BULLET} | \| ) .*+ (?: \n [ \ta-z] .*+ )*+ | </tr> | [:：] ) \s*+ \Z",
    re.VERBOSE | re.MULTILINE,
)
_QUESTION = re.compile(r"Q:|Question:|问：|问题：")
_ELSE = re.compile(r"\s*+(?:} )?(?:else|elif|except|catch)\b")
_BULLET = re.compile(BULLET, re.VERBOSE)
_COUNTER = re.compile(r"(\d+)|([a-z]+)|\w+")
_RULE = re.compile(r"\|[ :]*+-[-|: ]*+\s*+\Z")
_BLANK_LINE = re.compile(r"\n\s*\n")
_ROW_SPAN = re.compile(r"""rowspan\s*=\s*["']?(\d{1,3})""")
_CELL_END = re.compile(r"(?i)</t[dh]>|[|\t]")
_TAG = re.compile(r"<[^<>]*>")


def analyze(text: str) -> list[Unit]:
    """The units of the text, each with the units that it requires."""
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
    """These units, the units that they require, and so on."""
    found: set[int] = set()
    pending = list(indexes)
    while pending:
        if (index := pending.pop()) not in found:
            found.add(index)
            pending += units[index].requires
    return found


def _link_headings(units: list[Unit]) -> None:
    """A unit requires its heading, and a heading the one above it. In a text of mostly code, # starts a comment."""
    kinds = Counter(unit.kind for unit in units)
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
    """A unit requires the last line with less indentation, an `else` its `if`, and a clause its sentence's start."""
    enclosing: list[int] = []
    for index, unit in enumerate(units):
        if unit.kind == "heading":  # An unindented comment must not end the block around it.
            continue
        needs_sibling = unit.kind == "clause" or bool(_ELSE.match(unit.text))
        while enclosing and units[enclosing[-1]].indent >= unit.indent + needs_sibling:
            enclosing.pop()
        unit.requires += enclosing[-1:]
        if unit.kind != "clause":
            enclosing.append(index)


def _link_lead_ins(units: list[Unit]) -> None:
    in_a_row = 0
    for index, (unit, following) in enumerate(pairwise(units)):
        ends_open = unit.text.rstrip().rstrip("*").endswith((*COLONS, "?", "？", "؟"))
        unit.is_lead_in = unit.kind == "heading" or ends_open or bool(_QUESTION.match(unit.text))
        in_a_row = in_a_row + 1 if unit.is_lead_in else 0
        if 0 < in_a_row <= MAX_LEAD_INS and following.indent >= unit.indent:
            following.requires.append(index)


class _List(NamedTuple):
    start: int  # The index of the first item.
    indent: int  # Lines with more indentation belong to the list.
    style: str  # The form of its bullets, such as "(a)". Empty if a colon introduces lines without bullets.


def _lists(units: list[Unit]) -> Iterator[range]:
    """The indexes of each list. A nested list is also a part of the list around it."""
    stack: list[_List] = []
    for index, unit in enumerate(units):
        if unit.kind in ("sentence", "clause") or _is_rest_of_item(units, index):
            continue
        style = _bullet_style(unit)
        is_sibling = any((entry.indent, entry.style) == (unit.indent, style) for entry in stack) if style else False
        while stack and not _belongs_to(stack[-1], unit, style, is_sibling):
            yield range(stack.pop().start, index)
        if style and not is_sibling:
            stack.append(_List(index, unit.indent, style))
        elif index and _introduces(units[index - 1], unit):
            stack.append(_List(index, units[index - 1].indent, ""))
    yield from (range(entry.start, len(units)) for entry in stack)


def _introduces(line: Unit, first: Unit) -> bool:
    """Whether the line introduces a list or listing without bullets. A key or a function in code does not."""
    is_list = first.kind == "text" or (first.kind == "code" and line.kind != "code")
    return is_list and line.text.rstrip().endswith(COLONS)


def _is_rest_of_item(units: list[Unit], index: int) -> bool:
    """Whether a sentence on a line of its own lies between two items, as in text from a PDF."""
    kinds = [unit.kind for unit in units[index - 1 : index + 2]]
    return kinds == ["item", "text", "item"] and units[index].text.rstrip().endswith(".")


def _bullet_style(unit: Unit) -> str:
    bullet = _BULLET.search(unit.text) if unit.kind == "item" else None
    return _COUNTER.sub(lambda match: "1" if match[1] else "a" if match[2] else "A", bullet[0]) if bullet else ""


def _belongs_to(entry: _List, unit: Unit, style: str, is_sibling: bool) -> bool:
    """Whether the line that starts with `unit` belongs to the list. A sibling is a further item of an open list."""
    if is_sibling:
        return (entry.indent, entry.style) == (unit.indent, style)
    if unit.indent != entry.indent:
        return unit.indent > entry.indent
    if entry.style:
        return bool(style)  # Bullets of another form start a nested list.
    return unit.kind == "text" and len(unit.text) <= _MAX_PLAIN_ITEM and not unit.is_lead_in


def _link_list(units: list[Unit], items: range) -> None:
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
    for is_row, group in groupby(range(len(units)), lambda index: units[index].kind == "row"):
        if is_row:
            first, *others = group
            starts = [first, *(index for index in others if _starts_table(units[index - 1], units[index]))]
            yield from (range(start, end) for start, end in pairwise([*starts, first + len(others) + 1]))


def _starts_table(previous: Unit, row: Unit) -> bool:
    return "<table" in row.text.lower() or bool(_RULE.search(row.text) and _BLANK_LINE.search(previous.text))


def _link_table(units: list[Unit], rows: range) -> None:
    """A row requires the caption, the header, and the rows from which merged cells reach down to it."""
    header = _header(units, rows[:_MAX_HEADER_ROWS])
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
    """The rows that are marked as the header. Without marks, the first row that has text, and any title above it."""
    if ruled := [index for index in top if _RULE.search(units[index].text)]:
        return list(range(top.start, ruled[0] + 1))
    if marked := [index for index in top if "</th>" in units[index].text and "</td>" not in units[index].text]:
        return marked
    worded = [index for index in top if _distinct_cells(units[index])]
    has_title = len(worded) > 1 and _distinct_cells(units[worded[0]]) == 1 < _distinct_cells(units[worded[1]])
    return worded[: 2 if has_title else 1]


def _distinct_cells(row: Unit) -> int:
    cells = {_TAG.sub("", cell).strip() for cell in _CELL_END.split(row.text)}
    return sum(bool(LETTER_OR_DIGIT.search(cell)) for cell in cells)


def may_continue(chunk: str) -> bool:
    """Whether the chunk ends in a list, table or listing that RAGFlow may have cut, or in the lead-in of one."""
    listings = list(_LISTING.finditer(chunk)) if "```" in chunk or "~~~" in chunk else []
    if listings and listings[-1].end() == len(chunk):
        return bool(listings[-1]["fence"]) and not listings[-1]["closing"]
    return bool(_OPEN_END.search(chunk[-_TAIL_CHARACTERS:]))
