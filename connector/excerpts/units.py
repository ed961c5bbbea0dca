"""Split a text into units, the smallest parts that are shown or omitted: sentences, rows and lines of code."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from connector.excerpts.markup import HEADING, HTML_ROW, LISTING
from connector.excerpts.passages import PASSAGE_BYTES
from connector.text import size

MAX_WHOLE_BYTES = 2 * PASSAGE_BYTES  # A list or listing up to this size is shown whole or not at all.
_MAX_UNSPLIT_BYTES = PASSAGE_BYTES // 2  # A line up to this size is not split into sentences.
_MAX_SENTENCE_BYTES = 3 * PASSAGE_BYTES  # A longer sentence, line or row is cut into clauses.
SHORT_LINE_CHARACTERS = 200  # The limit on a heading that is shown alone, and on a list item without a bullet.
_MAX_JOINED_CHARACTERS = 10_000  # The limit on joining wrapped lines into one line.
_CLAUSE_CHARACTERS = 300
# A text may have this many units, plus one for every _CHARACTERS_PER_UNIT characters. Further units are joined, which
# limits the memory that a huge text takes.
_BASE_UNIT_LIMIT = 200
_CHARACTERS_PER_UNIT = 20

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
# The points at which a long unit may be cut, best first. They avoid cutting a number or an identifier.
_CLAUSE_ENDS = [
    re.compile(r"\n|[.;:,]\s|[；：、]|，(?<!\d，)"),
    re.compile(r"\s(?<!\d\s)|\s(?=\D)"),
    re.compile(r"[^\s\d!-~！-～٫٬〇零一二两三四五六七八九十百千万億亿]"),
    re.compile(r"[^\w\s.,，．-](?<!\d.)|[^\w\s.,，．-](?=\D)"),
]


@dataclass(slots=True)
class Unit:
    """A sentence, table row, heading, list item or line of code."""

    text: str
    # The name of the group of _LINE that matched, or "code". If a line is split, only its first unit has that kind.
    # The later units are of the kind "sentence", or "clause" if they continue a sentence that was cut.
    kind: str
    indent: int
    requires: list[int] = field(default_factory=list)  # The indexes of the units that must be shown with this one.
    is_lead_in: bool = False  # The unit introduces the next, as a heading or a line that ends in a colon does.


def split(text: str) -> list[Unit]:
    """Split the text into units. Joining the units gives the original text."""
    units: list[Unit] = []
    length = 0
    for line in _unwrapped_lines(text):
        for unit in _sentences(line):
            length += len(unit.text)
            if len(units) > _BASE_UNIT_LIMIT + length // _CHARACTERS_PER_UNIT:
                units[-1].text += unit.text
            else:
                units.append(unit)
    return units


def _lines(text: str) -> Iterator[Unit]:
    """Yield the text's lines with their kinds. An HTML row or a short listing counts as one line."""
    for match in _LINE.finditer(text):
        line, kind = match[0], str(match.lastgroup)
        if kind == "grid":
            yield from (_line(row, "row") for row in _PHYSICAL_LINE.findall(line))
        elif kind == "listing" and size(line) > MAX_WHOLE_BYTES:
            fence, *body = _PHYSICAL_LINE.findall(line)
            yield _line(fence, kind)
            extra_indent = 1 if match["fence"] else 0  # Makes the lines require their opening fence.
            yield from (_line(part, "text", extra_indent) for part in body)
        else:
            yield _line(line, kind)


def _line(text: str, kind: str, extra_indent: int = 0) -> Unit:
    indent = len(text) - len(text.lstrip(" \t")) + extra_indent
    return Unit(text, "code" if kind == "text" and _CODE.match(text) else kind, indent)


def _unwrapped_lines(text: str) -> Iterator[Unit]:
    """Yield the lines, joining the lines of a wrapped sentence. A line without words joins the previous line."""
    lines = _lines(text)
    if not (current := next(lines, None)):
        return
    previous = current
    for line in lines:
        has_room = len(current.text) < _MAX_JOINED_CHARACTERS
        if has_room and (not LETTER_OR_DIGIT.search(line.text) or _is_wrapped(previous, line)):
            current = Unit(current.text + line.text, current.kind, current.indent)
        else:
            yield current
            current = line
        previous = line
    yield current


def _is_wrapped(previous: Unit, line: Unit) -> bool:
    """Return whether the line break between these lines falls inside a sentence."""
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
    """Split a long line into sentences, and a very long sentence into clauses."""
    text, kind = line.text, line.kind
    ends = []
    if kind in ("text", "item", "code") and size(text) > _MAX_UNSPLIT_BYTES:
        bullet = _ITEM_START.match(text) if kind == "item" else None
        matches = _SENTENCE_END.finditer(text, bullet.end() if bullet else 0)
        ends = [match.end() for match in matches if match.end() < len(text)]
    for start, end in pairwise([0, *ends, len(text)]):
        sentence = text[start:end]
        parts = clauses(sentence, _CLAUSE_CHARACTERS) if size(sentence) > _MAX_SENTENCE_BYTES else [sentence]
        for part in parts:
            yield Unit(part, kind, line.indent)
            kind = "clause"
        kind = "sentence"


def clauses(text: str, longest: int) -> Iterator[str]:
    """Split the text into parts of at most `longest` characters."""
    start = 0
    while len(text) - start > longest:
        found = (pattern.search(text, start + longest // 2, start + longest) for pattern in _CLAUSE_ENDS)
        end = next((match.end() for match in found if match), start + longest)
        yield text[start:end]
        start = end
    yield text[start:]
