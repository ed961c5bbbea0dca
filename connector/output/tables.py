"""Converting HTML tables to Markdown tables, which take fewer bytes."""

import re
from itertools import takewhile

from connector.excerpts.markup import HTML_ROW, LISTING

_ROWS = re.compile(
    rf"""
    {LISTING}  # Code blocks are matched first, so that a table inside a code block is left unchanged.
    | (?P<rows>
        (?: <table\b[^<>]*+> \s*+ (?: <caption\b[^<>]*+> (?P<caption>[^<]*+) </caption> \s*+ )? )?
        (?: (?: </?t(?:head|body|foot)\b[^<>]*+> \s*+ ){{0,2}}+ {HTML_ROW} \s*+ )++
        (?: </t(?:head|body|foot)> \s*+ )? (?: </table> \n? )? )
    """,
    re.VERBOSE | re.MULTILINE,
)
_CELL = re.compile(r"<t([dh])\b([^<>]*+)>([^<]*+(?:<(?!/?t[dh]\b)[^<]*+)*+)")
_SPAN = re.compile(r"""(col|row)span\s*=\s*["']?(\d{1,2})""")
_BREAK = re.compile(r"(?:\s|<br\s*/?>)+")
_MAX_CELLS = 200  # A table stays HTML if any row has more cells than this.
_MAX_GROWTH = 3  # A table stays HTML if repeating its merged cells would multiply its size by more than this.


def with_pipes(text: str) -> str:
    """Convert the HTML tables in the text to Markdown tables."""
    return _ROWS.sub(_convert_table, text) if "</tr>" in text else text


def _convert_table(match: re.Match[str]) -> str:
    """Convert the matched rows. A code block, or a table that is unsuitable, is returned unchanged."""
    if not match["rows"]:
        return match[0]
    rows = [_CELL.findall(row) for row in match["rows"].split("</tr>")[:-1]]
    if not all(0 < len(row) <= _MAX_CELLS for row in rows):
        return match[0]
    above: dict[int, tuple[str, int]] = {}  # For each column, the latest cell's text and the last row that it spans.
    lines, room = [], _MAX_GROWTH * len(match[0])
    for number, row in enumerate(rows):
        lines.append("|" + "|".join(_cells(row, number, above)) + "|")
        room -= len(lines[-1])
        if room < 0:
            return match[0]
    header_rows = len(list(takewhile(_is_header, rows)))
    if header_rows:
        columns = lines[header_rows - 1].count("|") - 1
        lines.insert(header_rows, "|-" * columns + "|")
    if match["caption"]:
        lines.insert(0, match["caption"])
    if match.start() and match.string[match.start() - 1] != "\n":
        lines.insert(0, "")  # The table must start on its own line.
    return "\n".join(lines) + "\n"


def _is_header(row: list[tuple[str, str, str]]) -> bool:
    return all(tag == "h" for tag, _, _ in row)


def _cells(row: list[tuple[str, str, str]], number: int, above: dict[int, tuple[str, int]]) -> list[str]:
    """Return the row's text for each column, and update `above`. A merged cell repeats wherever it spans."""
    cells: list[str] = []

    def add_from_above() -> None:
        while len(cells) in above and above[len(cells)][1] >= number:
            cells.append(above[len(cells)][0])

    for _, attributes, content in row:
        add_from_above()
        spans = {axis: int(length) for axis, length in _SPAN.findall(attributes)}
        text = _BREAK.sub(" ", content).strip().replace("|", r"\|")
        for _ in range(max(spans.get("col", 1), 1)):
            above[len(cells)] = (text, number + spans.get("row", 1) - 1)
            cells.append(text)
    add_from_above()
    return cells
