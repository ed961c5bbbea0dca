"""What RAGFlow and its chat models mix into an answer: reasoning, failures and citation markers.

An answer may also talk about any of these. What stands in code or in quotes is always the answer's own text.
"""

import re
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

_INLINE_CODE = r"`[^`\n]*`"
_CODE = rf"``` .*? (?: ``` | \Z ) | ~~~ .*? (?: ~~~ | \Z ) | {_INLINE_CODE}"
_REASONING = re.compile(
    rf"""
    {_CODE}
    | (?: \A | (?<=[\n.!?。！？]) ) [ ]? (?P<opened> <think> )    # where a sentence could start, not within one
      (?> {_INLINE_CODE} | ["'“‘] </think> ["'”’] | . )*?
      (?: (?P<closed> </think> ) | \Z )
    """,
    re.VERBOSE | re.DOTALL,
)
# Some models omit the opening tag. The closing one then follows their last word, and the answer follows it.
_UNOPENED_REASONING = re.compile(
    rf"(?> {_CODE} | (?! <think> ) . )*? (?<= [A-Za-z0-9\n.!?。！？] ) </think> (?= \s* \S )", re.VERBOSE | re.DOTALL
)
_FAILURE = re.compile(
    rf"""
    {_CODE}
    | (?P<failure>
        \A \s* \*\*ERROR\*\* :?                 # in place of the answer
        | \n \*\*ERROR\*\*: (?= [^\n]*+ \s* \Z )  # as the last line of one that broke off
        | \*\*ERROR\*\*: (?= [ ] (?:             # anywhere, with one of RAGFlow's codes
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
_WORD = re.compile(r" ?[a-z]")
_STYLES: tuple[Literal["id", "old", "bare"], ...] = ("id", "old", "bare")


class Marker(NamedTuple):
    text: str  # With the space before it, if it is of the `id` style.
    style: Literal["id", "old", "bare"]
    indexes: list[int]  # Into the answer's references.
    ends_clause: bool  # Its sentence does not run on.


def without_reasoning(text: str) -> str:
    def replacement(match: re.Match[str]) -> str:
        # Reasoning that a failure cut short stays, so that the failure is reported.
        cut_short = match["opened"] and match.start() == 0 and failure(match[0]) is None
        return "" if match["closed"] or cut_short else match[0]

    if unopened := _UNOPENED_REASONING.match(text):
        text = text[unopened.end() :]
    return _REASONING.sub(replacement, text.lstrip()).strip()


def failure(text: str) -> str | None:
    """The chat model's error, which RAGFlow sends as if it were an answer."""
    return next((text[match.end() :] for match in _FAILURE.finditer(text) if match["failure"]), None)


def markers(text: str) -> Iterator[Marker]:
    return filter(None, map(_marker, _MARKER.finditer(text)))


def replace_markers(text: str, write: Callable[[Marker], str]) -> str:
    def replacement(match: re.Match[str]) -> str:
        marker = _marker(match)
        return write(marker) if marker else match[0]

    return _MARKER.sub(replacement, text)


def _marker(match: re.Match[str]) -> Marker | None:
    for style in _STYLES:
        if match[style]:
            indexes = [int(index) for index in re.findall(r"\d+", match[0])]
            return Marker(match[0], style, indexes, ends_clause=not _WORD.match(match.string, match.end()))
    return None
