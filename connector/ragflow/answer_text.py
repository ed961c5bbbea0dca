"""Find the reasoning, error messages and citation markers that RAGFlow and its chat models put into an answer.

An answer may also mention any of these as its subject. The patterns therefore skip code, and a closing tag in quotes.
"""

import re
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

_INLINE_CODE = r"`[^`\n]*`"
_CODE = rf"``` .*? (?: ``` | \Z ) | ~~~ .*? (?: ~~~ | \Z ) | {_INLINE_CODE}"
_REASONING = re.compile(
    rf"""
    {_CODE}
    | (?: \A | (?<=[\n.!?。！？]) ) [ ]? (?P<opened> <think> )    # only where a sentence could start
      (?> {_INLINE_CODE} | ["'“‘] </think> ["'”’] | . )*?
      (?: (?P<closed> </think> ) | \Z )
    """,
    re.VERBOSE | re.DOTALL,
)
# Some models omit the opening tag. The closing tag then comes right after the reasoning, and before the answer.
_UNOPENED_REASONING = re.compile(
    rf"(?> {_CODE} | (?! <think> ) . )*? (?<= [A-Za-z0-9\n.!?。！？] ) </think> (?= \s* \S )", re.VERBOSE | re.DOTALL
)
_FAILURE = re.compile(
    rf"""
    {_CODE}
    | (?P<failure>
        \A \s* \*\*ERROR\*\* :?                 # instead of the answer
        | \n \*\*ERROR\*\*: (?= [^\n]*+ \s* \Z )  # as the last line of an interrupted answer
        | \*\*ERROR\*\*: (?= [ ] (?:             # anywhere, if one of RAGFlow's error codes follows
            (?:AUTH|SERVER|CONNECTION|MODEL|GENERIC)_ERROR | (?:RATE_LIMIT|QUOTA|MAX_RETRIES)_EXCEEDED
            | INVALID_REQUEST | TIMEOUT | ERROR_MAX_ROUNDS | CONTENT_FILTERED
        ) [ ]- )
    )
    """,
    re.VERBOSE | re.DOTALL,
)
_MARKER = re.compile(
    rf"""
    {_CODE}
    | (?P<id> [ ]? \[ [ ]? ID: [ ]? \d{{1,6}} (?: ,[ ]? (?:ID:[ ]?)? \d{{1,6}} )* [ ]? \] )  # [ID:2] or [ID:2, 3]
    | (?P<old> \#\# \d{{1,6}} \$\$ )                                                         # ##2$$
    | (?P<bare> (?<![\w\]]) (?: \[ \d{{1,6}} \] )+ )                             # [2] from 0.27 on, but not x[2]
    """,
    re.VERBOSE | re.DOTALL | re.ASCII | re.IGNORECASE,
)
_LOWERCASE_WORD = re.compile(r" ?[a-z]")
_STYLES: tuple[Literal["id", "old", "bare"], ...] = ("id", "old", "bare")


class Marker(NamedTuple):
    """A citation marker in an answer."""

    text: str  # A marker of the `id` style includes the space before it.
    style: Literal["id", "old", "bare"]  # [ID:2], ##2$$ or [2].
    indexes: list[int]  # Indexes into the answer's references.
    ends_clause: bool  # No lowercase word follows the marker.


def without_reasoning(text: str) -> str:
    """Remove the model's <think> blocks."""

    def replacement(match: re.Match[str]) -> str:
        # An unclosed block at the start is removed too, unless it contains an error message that must be reported.
        is_unfinished = match["opened"] and match.start() == 0 and failure(match[0]) is None
        return "" if match["closed"] or is_unfinished else match[0]

    if unopened := _UNOPENED_REASONING.match(text):
        text = text[unopened.end() :]
    return _REASONING.sub(replacement, text.lstrip()).strip()


def failure(text: str) -> str | None:
    """Return the chat model's error message, if the text has one. RAGFlow sends such errors as ordinary answers."""
    return next((text[match.end() :] for match in _FAILURE.finditer(text) if match["failure"]), None)


def markers(text: str) -> Iterator[Marker]:
    return filter(None, map(_marker, _MARKER.finditer(text)))


def replace_markers(text: str, write: Callable[[Marker], str]) -> str:
    """Replace each citation marker with the result of `write`."""

    def replacement(match: re.Match[str]) -> str:
        marker = _marker(match)
        return write(marker) if marker else match[0]

    return _MARKER.sub(replacement, text)


def _marker(match: re.Match[str]) -> Marker | None:
    for style in _STYLES:
        if match[style]:
            indexes = [int(index) for index in re.findall(r"\d+", match[0])]
            return Marker(match[0], style, indexes, ends_clause=not _LOWERCASE_WORD.match(match.string, match.end()))
    return None
