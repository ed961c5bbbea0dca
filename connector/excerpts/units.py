"""Splitting a text into units, the smallest pieces that are shown or left out: sentences, rows and lines of code."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from connector.excerpts.markup import HEADING, HTML_ROW, LISTING
from connector.excerpts.passages import PASSAGE_BYTES
from connector.text import size

MAX_WHOLE_BYTES = 2 * PASSAGE_BYTES  # A list or listing up to this size is shown whole or not at all.
_SHORT_LINE_BYTES = PASSAGE_BYTES // 2  # A line up to this size is not split into sentences.
_MAX_SENTENCE_BYTES = 3 * PASSAGE_BYTES  # A longer sentence, line or row is cut into clauses.
_MAX_JOINED = 10_000  # Characters of wrapped lines.
_CLAUSE_CHARACTERS = 300
# Beyond the first units of a text, short ones are joined. This bounds the memory that a huge text takes.
_FIRST_UNITS, _MIN_MEAN_CHARACTERS = 200, 20

COLONS = (":", "：", ":-")
BULLET = r"""
    (?: [-*+·–—] | \(? (?: \d{1,3} | [a-zA-Z] | [ivx]{2,4} ) [.)] | \d{1,2} (?:\.\d{1,3})++ \.? ) [ \t]
    | [•▪●◦■□◆➢➤►☐✓・①-⑳\uf0a7\uf0b7] | （ \w{1,3} ） | [\d一二三四五六七八九十]{1,3} 、
"""
_LINE = re.compile(
    rf"""
    (?: (?P<listing> {LISTING} )
      | (?P<heading> (?: {HEADING} ) (?: \n \#++ [ ] .*+ )*+  # Adjacent lines with # may be one wrapped comment.
                   | ^ (?: \*\* [^*\n]++ \*\* | \[++ [\w.-]++ \]++ ) (?= [ \r]*+ $ ) )  # A bold line, a TOML section.
      | (?P<row> (?: \s*+ <(?i:table|thead|tbody|tfoot)\b[^<>]*+> | \s*+ <caption\b[^<]*+</caption> ){{0,4}}+
                 \s*+ {HTML_ROW} (?: \s*+ </(?i:thead|tbody|tfoot|table)> )*+
               | ^ [ ]*+ \| .*+ )
      | (?P<item> ^ [ \t]*+ (?: {BULLET} ) .*+ )
      | (?P<grid> (?: ^ (?!\s) [^\n|\t]{{1,100}}+ [|\t] .{{0,500}}+ $ \n? ){{3,}}+ )  # Rows without outer pipes.
      | (?P<record> ^ [^\n：]{{1,40}}+ ： [^\n;]*+ ; [ ] [^\n：]{{1,40}}+ ： .*+ )  # A spreadsheet row from RAGFlow.
      | (?P<text> . [^\n<]*+ (?: < (?!(?i:table|tr)\b) [^\n<]*+ )*+ | \n )
    ) (?: [ \t\r]*+ \n )*+
    """,
    re.VERBOSE | re.MULTILINE,
)
_PHYSICAL_LINE = re.compile(r".+\n*|\n+")
_CODE = re.compile(  # A short line that starts with a key or a class, or has an assignment, a brace or a call.
    r"""(?= .{0,160}+ $ ) (?: \s*+ (?: class [ ] )? \S++ (?<= : ) | .*? (?: [={}] | \w\( (?! s\) ) ) )""",
    re.VERBOSE | re.MULTILINE,
)
_SENTENCE_END = re.compile(
    r"""
    [.!?。！？।؟]
    (?: (?<= [。！？।؟] ) [」』）”]*+ \s*+
      | (?<! \b\w\. ) (?<! \b[A-Z][a-z]\. ) (?<! \bal\. )  # Not after an abbreviation,
        ["'”’)*]*+ (?: [ \t\r]*+ \n )*+ (?: (?<=\n) | [ \t]++ )
        (?! [ \t]*+ [a-z\d(] )  # not before lower case, a number or a bracket,
        (?! (?<=\d\.[ ]) (?: Januar | Februar | März | April | Mai | Juni | Juli | August | September
                           | Oktober | November | Dezember | Jahrhunderts? ) \b )  # and not in a German date.
    )
    """,
    re.VERBOSE,
)
_ITEM_START = re.compile(rf"[ \t]*+ (?: {BULLET} )", re.VERBOSE)
LETTER_OR_DIGIT = re.compile(r"[^\W_]")
# Where a long unit may be cut, best first. None of these is inside a number or an identifier.
_CLAUSE_ENDS = [
    re.compile(r"\n|[.;:,]\s|[；：、]|，(?<!\d，)"),
    re.compile(r"\s(?<!\d\s)|\s(?=\D)"),
    re.compile(r"[^\s\d!-~！-～٫٬〇零一二两三四五六七八九十百千万億亿]"),
    re.compile(r"[^\w\s.,，．-](?<!\d.)|[^\w\s.,，．-](?=\D)"),
]


@dataclass(slots=True)
class Unit:
    text: str
    # A group name of _LINE, or "code". A further sentence of the same line is "sentence", or "clause" if it was cut.
    kind: str
    indent: int
    requires: list[int] = field(default_factory=list)  # The indexes of the units that must be shown with this one.
    is_lead_in: bool = False  # The unit introduces the next, as a heading or a line that ends in a colon does.


def split(text: str) -> list[Unit]:
    """The units, which join up to the text."""
    units: list[Unit] = []
    length = 0
    for line in _unwrapped_lines(text):
        for unit in _sentences(line):
            length += len(unit.text)
            if len(units) > _FIRST_UNITS + length // _MIN_MEAN_CHARACTERS:
                units[-1].text += unit.text
            else:
                units.append(unit)
    return units


def _lines(text: str) -> Iterator[Unit]:
    for match in _LINE.finditer(text):
        line, kind = match[0], str(match.lastgroup)
        if kind == "grid":
            yield from (_line(row, "row") for row in _PHYSICAL_LINE.findall(line))
        elif kind == "listing" and size(line) > MAX_WHOLE_BYTES:
            fence, *body = _PHYSICAL_LINE.findall(line)
            yield _line(fence, kind)
            extra_indent = 1 if match["fence"] else 0  # So that the fence encloses the lines.
            yield from (_line(part, "text", extra_indent) for part in body)
        else:
            yield _line(line, kind)


def _line(text: str, kind: str, extra_indent: int = 0) -> Unit:
    indent = len(text) - len(text.lstrip(" \t")) + extra_indent
    return Unit(text, "code" if kind == "text" and _CODE.match(text) else kind, indent)


def _unwrapped_lines(text: str) -> Iterator[Unit]:
    """The lines, joined where a line break falls inside a sentence. A line without words joins the line before it."""
    lines = _lines(text)
    if not (current := next(lines, None)):
        return
    previous = current
    for line in lines:
        if len(current.text) < _MAX_JOINED and (not LETTER_OR_DIGIT.search(line.text) or _is_wrapped(previous, line)):
            current = Unit(current.text + line.text, current.kind, current.indent)
        else:
            yield current
            current = line
        previous = line
    yield current


def _is_wrapped(previous: Unit, line: Unit) -> bool:
    """Whether the line break between these lines falls inside a sentence."""
    ending = previous.text.rstrip()
    if previous.kind not in ("text", "code", "item") or line.kind not in ("text", "code") or ending.endswith(COLONS):
        return False
    if line.kind == "code" and (previous.kind == "code" or line.indent < previous.indent):
        return False
    is_prose = previous.kind == line.kind == "text" and previous.indent == line.indent  # A PDF may be double-spaced.
    is_paragraph_end = previous.text.count("\n", len(ending)) > 1 and not is_prose
    ends = _SENTENCE_END.finditer(previous.text, max(len(ending) - len('.")'), 0))
    has_ended = is_paragraph_end or any(end.end() == len(previous.text) for end in ends)
    return not has_ended or (line.kind == "text" and line.text.lstrip()[:1].islower())


def _sentences(line: Unit) -> Iterator[Unit]:
    text, kind = line.text, line.kind
    ends = []
    if kind in ("text", "item", "code") and size(text) > _SHORT_LINE_BYTES:
        bullet = _ITEM_START.match(text) if kind == "item" else None
        matches = _SENTENCE_END.finditer(text, bullet.end() if bullet else 0)
        ends = [match.end() for match in matches if match.end() < len(text)]
    for start, end in pairwise([0, *ends, len(text)]):
        sentence = text[start:end]
        for part in clauses(sentence, _CLAUSE_CHARACTERS) if size(sentence) > _MAX_SENTENCE_BYTES else [sentence]:
            yield Unit(part, kind, line.indent)
            kind = "clause"
        kind = "sentence"


def clauses(text: str, longest: int) -> Iterator[str]:
    """The text in parts of at most `longest` characters."""
    start = 0
    while len(text) - start > longest:
        found = (pattern.search(text, start + longest // 2, start + longest) for pattern in _CLAUSE_ENDS)
        end = next((match.end() for match in found if match), start + longest)
        yield text[start:end]
        start = end
    yield text[start:]
