"""Cutting a text into the units that an excerpt keeps or drops: sentences, table rows and lines of code."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

GAP = "[…]"
_LONGEST = 1000  # Characters. A longer sentence or line is no unit of meaning, and is cut into clauses.
_CLAUSE = 300  # Also the longest listing that is one unit.
_LONGEST_ROW = 3000
_LONGEST_LEAD = 3  # Units that a lead-in can bring along, where one lead-in follows another.
_FEW_UNITS, _SHORTEST_MEAN = 50, 16  # Each unit costs time and memory, so a flood of tiny ones is joined.
_MOST_MERGED = 8  # Rows whose cells reach down to one row.

_UNIT = re.compile(
    r"""
    (?: (?P<row> (?i:
            (?: \s*+ <(?:table|thead|tbody|tfoot)\b[^<>]*+> | \s*+ <caption\b[^<]*+</caption> ){0,4}+
            \s*+ <tr\b [^<]*+ (?: <(?!/?tr\b) [^<]*+ )*+ </tr> (?: \s*+ </(?:thead|tbody|tfoot|table)> )*+ )
          | ^ [ ]*+ \| .*+ )
      | (?P<listing> ^ [ ]*+ ``` .*+ \n (?s:.*?) (?: ^ [ ]*+ ``` .*+ | \Z ) )
      | (?P<heading> ^ \#{1,6} [ ] .*+ )
      | (?P<grid>  # Rows with tabs, or with no outer pipes. A list's number or bullet is no cell.
            (?: ^ (?! \s | [•*·–-] \t | \(? [\w.]{1,6} [.)] \t ) [^\n|\t]{1,100}+ [|\t] .{0,500}+ $ \n? ){3,}+ )
      | (?P<record> ^ [^\n：]{1,40}+ ： [^\n;]*+ ; [ ] [^\n：]{1,40}+ ： .*+ )  # RAGFlow's form of a spreadsheet's row.
      | (?P<code> ^ (?= .{0,160}+ $ )
            (?: (?= .*+ (?<=[;{}]) | [ \t]*+ (?: \# | // | [\w.]++ [ ] = [ ] ) )
              | (?= [ \t] ) (?! [^=\n]*? (?: [ ] [a-z]++ ,? ){3} [^=\n]*+ $ ) )  # Indented, and not a run of words.
            .*+ )
      | (?P<sentence>
            . (?: [^.!?。！？।؟\n<]++
              | < (?! (?i: table | tr ) \b )
              | [.!?] (?! ["'”’)*]*+ (?: [ \t]*+ $ | [ \t]++ [^a-z] ) )  # Within a number or name.
              | \. (?: (?<=\b\w\.) | (?<=\b[A-Z][a-z]\.) | (?<=\bal\.) ) (?= [ ] )  # After an abbreviation,
              | \. (?<=\d\.) (?= [ ] (?: Januar | Februar | März | April | Mai | Juni | Juli | August | September
                                      | Oktober | November | Dezember | Jahrhunderts? ) \b )  # or in a German date.
              | \n (?<= [^\n]{55} [^\n:|>] \n )   # A long line that breaks off is wrapped prose,
                (?! [ \t]*+ (?: [\n\#|<] | [*-] [ ] | ``` ) )  # unless something new starts.
            )*+ (?: [.!?。！？।؟]++ ["'”’)*」』）]*+ )? [ \t]*+ )
      | (?P<blank> \n )
    ) (?: [ \t\r]*+ \n )*+
    """,
    re.VERBOSE | re.MULTILINE,
)
_LINE = re.compile(r".+\n*|\n+")
_WORD = re.compile(r"[^\W_]")
_TAG = re.compile(r"<[^<>]*>")
_CELL_END = re.compile(r"(?i)</t[dh]>|[|\t]")
_TITLE = re.compile(r"Q:|Question:|问：|问题：|\*\*[^*]++\*\*\s*+\Z")
_LEAD_ENDS = (":", "?", "：", "？", "؟", "===", "---")  # The last two underline a title.
_RULE = re.compile(r"\|[ :]*-[-|: ]*\s*\Z")
_ROW_SPAN = re.compile(r"""rowspan=["']?(\d{1,3})""")
# Where a long text may be cut, best first. The last two are anywhere but within a number or code.
_CUTS = [
    re.compile(r"\n"),
    re.compile(r"[.;:]\s|[；：]"),
    re.compile(r",\s|、|，(?<!\d，)"),
    re.compile(r"\s(?<!\d\s)|\s(?=\D)"),
    re.compile(r"[^\s\d!-~！-～٫٬〇零一二两三四五六七八九十百千万億亿]"),
    re.compile(r"[^\w\s.,，．-](?<!\d.)|[^\w\s.,，．-](?=\D)"),
]


@dataclass(slots=True)
class Unit:
    text: str
    kind: str  # sentence, heading, row or code.
    under: tuple[int, ...] = ()  # The places of its heading, or of the rows that name its columns.
    leads_to: tuple[int, ...] = ()  # The places of the units without which it says nothing.


def split(text: str) -> list[Unit]:
    """Units that join up to the text. Rules and other text without a word go with the unit before them."""
    units: list[Unit] = []
    worded, length = False, 0
    for part, kind in _parts(text):
        has_word = part[0].isalnum() or bool(_WORD.search(part))
        length += len(part)
        is_crowded = len(units) > _FEW_UNITS + length // _SHORTEST_MEAN and kind == units[-1].kind
        if units and (is_crowded or not (worded and has_word)) and len(units[-1].text) + len(part) <= _LONGEST_ROW:
            units[-1].text += part
            if has_word:
                units[-1].kind = kind
            worded = worded or has_word
        else:
            units.append(Unit(part, kind))
            worded = has_word
    _link_headings(units)
    _link_lead_ins(units)
    return units


def _parts(text: str) -> Iterator[tuple[str, str]]:
    for match in _UNIT.finditer(text):
        part, kind = match[0], str(match.lastgroup)
        if kind == "listing":
            for lines in _listing(part):
                yield lines, "code"
        elif kind == "grid":
            for line in _LINE.findall(part):
                yield line, "row"
        elif len(part) <= (_LONGEST_ROW if kind == "row" else _LONGEST):
            yield part, "sentence" if kind == "record" else kind
        else:
            for clause in clauses(part, _CLAUSE):
                yield clause, "sentence"


def _listing(text: str) -> list[str]:
    """A short fenced listing whole, and a long one by the line."""
    if len(text) <= _CLAUSE:
        return [text]
    fence, *lines = _LINE.findall(text)
    return [part for line in (fence + "".join(lines[:1]), *lines[1:]) for part in clauses(line, _LONGEST)]


def clauses(text: str, longest: int) -> Iterator[str]:
    """The text in parts of at most `longest` characters."""
    start = 0
    while len(text) - start > longest:
        found = (cut.search(text, start + longest // 2, start + longest) for cut in _CUTS)
        end = next((match.end() for match in found if match), start + longest)
        yield text[start:end]
        start = end
    yield text[start:]


def _link_headings(units: list[Unit]) -> None:
    heading: tuple[int, ...] = ()
    table: list[int] = []
    for place, unit in enumerate(units):
        if table and (unit.kind != "row" or "<table" in unit.text.lower()):
            _link_rows(units, table)
            table = []
        if unit.kind == "heading":
            heading = (place,)
        else:
            unit.under = heading
        if unit.kind == "row":
            table.append(place)
    if table:
        _link_rows(units, table)


def _link_rows(units: list[Unit], table: list[int]) -> None:
    """Put each row under the names of its columns, and under the row from which a merged cell reaches down to it."""
    header = _header(units, table)
    spans: dict[int, int] = {}  # The last place that the cells of a row reach.
    for place in table:
        unit = units[place]
        if place in header:
            unit.leads_to = tuple(range(header[0], min(header[-1] + 1, table[-1]) + 1))
            continue
        spans = {row: last for row, last in spans.items() if last >= place}
        unit.under += (*header, *spans)
        if len(spans) < _MOST_MERGED and (heights := _ROW_SPAN.findall(unit.text)):
            spans[place] = place + max(map(int, heights)) - 1


def _header(units: list[Unit], table: list[int]) -> list[int]:
    """The rows that are marked as the header, or else the first that has text, with any title above it."""
    top = table[: _LONGEST_LEAD + 1]
    if ruled := [place for place in top if _RULE.search(units[place].text[-_LONGEST:])]:
        return top[: top.index(ruled[0]) + 1]
    if marked := [place for place in top if "</th>" in units[place].text and "</td>" not in units[place].text]:
        return marked
    worded = [place for place in top if _filled_cells(units[place])]
    has_title = len(worded) > 1 and _filled_cells(units[worded[0]]) == 1 < _filled_cells(units[worded[1]])
    return worded[: 2 if has_title else 1]


def _filled_cells(row: Unit) -> int:
    return sum(bool(_WORD.search(_TAG.sub("", cell))) for cell in _CELL_END.split(row.text))


def _link_lead_ins(units: list[Unit]) -> None:
    for place in reversed(range(len(units) - 1)):
        unit = units[place]
        text = unit.text.rstrip(" \t\r\n*")
        if unit.kind == "heading" or text.endswith(_LEAD_ENDS) or _TITLE.match(unit.text):
            following = units[place + 1]
            unit.leads_to = unit.leads_to or (place + 1, *following.leads_to[:_LONGEST_LEAD])
