"""Compare metadata values, which RAGFlow stores as text, numbers or lists of either."""

import operator
import re
from collections.abc import Callable
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any, NamedTuple

from connector.text import fold, quote

_NUMBER = re.compile(r"[+-]?(\d{1,40}(\.\d{0,40})?|\.\d{1,40})(e[+-]?\d{1,3})?")
_CODE = re.compile(r"0\d|\d+e\d")  # Codes that look like numbers. 007 must not equal 7, and 12E3 must not equal 12000.
# Part numbers such as 4711-1 look like dates. A date that is not written in full must therefore have a year from 1900
# to 2099, and a month without a day must have two digits.
_DATE = re.compile(
    r"""
    (?= 19 | 20 | \d{4} (?:[-/]\d\d){2} )
    (?P<year> \d{4} )
    [-/] (?P<month> \d\d | \d(?=[-/]) )
    (?: [-/] (?P<day> \d\d? ) (?P<time> [t _] .+ )? )?
    """,
    re.VERBOSE,
)
_YEAR = re.compile(r"\d{4}")

Period = tuple[Any, ...]  # A date as (year, month), (year, month, day) or (year, month, day, datetime).


class Value(NamedTuple):
    """A metadata value, or a value in a condition, prepared for comparison."""

    text: str  # Folded, so that letter case does not matter.
    typed: Decimal | Period | str
    is_number: bool  # The value was a JSON number, not a string that looks like a number.


Test = Callable[[Value], bool]


def values(raw: Any) -> list[Value]:
    """Convert a value or a list of values, dropping null and empty values."""
    items = raw if isinstance(raw, list) else [raw]
    return [value for item in items if item is not None and (value := _value(item)).text]


def _value(raw: Any) -> Value:
    text = fold(str(raw))
    is_number = type(raw) in (int, float) and text != "nan"
    if is_number or _NUMBER.fullmatch(text):
        return Value(text, Decimal(text), is_number)
    return Value(text, _period(text) or text, is_number)


def _period(text: str) -> Period | None:
    """Parse a date, or return None if the text is not a valid date."""
    if not (parts := _DATE.fullmatch(text)):
        return None
    year, month, day, time = parts.groups()
    try:
        first = date(int(year), int(month), int(day or 1))
        moment = datetime.fromisoformat(f"{first}{(time or '').upper()}")
    except ValueError:
        return None
    if time:
        return (first.year, first.month, first.day, moment.replace(tzinfo=moment.tzinfo or UTC))
    return (first.year, first.month, first.day) if day else (first.year, first.month)


def _compare(compare: Callable[[Any, Any], bool], stored: Value, wanted: Value) -> bool:
    """Compare two values, or return False if their types differ. A wanted year, month or day covers all its dates."""
    left, right = stored.typed, wanted.typed
    if isinstance(left, tuple) and _YEAR.fullmatch(wanted.text):
        right = (int(wanted.text),)
    if not isinstance(left, tuple) or not isinstance(right, tuple):
        return type(left) is type(right) and compare(left, right)
    if len(left) == len(right) == 4:
        return compare(left[3], right[3])
    # A stored month cannot be compared with a wanted day in that month, nor a stored day with a time on that day.
    too_coarse = len(left) < len(right) and left == right[: len(left)]
    return not too_coarse and compare(left[: len(right)], right[: len(left)])


def _ordering(compare: Callable[[Any, Any], bool]) -> Callable[[list[Value]], Test]:
    def build(wanted: list[Value]) -> Test:
        if len(wanted) > 1:
            raise ValueError("the operators >, <, >= and <= take one value")
        if isinstance(wanted[0].typed, str) and _DATE.fullmatch(wanted[0].text):
            raise ValueError(f"{quote(wanted[0].text)} is not a valid date. Write it as YYYY-MM-DD")
        return lambda stored: _compare(compare, stored, wanted[0])

    return build


def _one_of(wanted: list[Value]) -> Test:
    """Build the test for `=` and `in`. Two strings are compared as text, so that version 1.10 does not equal 1.1."""
    texts = {value.text for value in wanted}
    numeric = {value.typed for value in wanted if isinstance(value.typed, Decimal) and not _CODE.match(value.text)}
    numbers = {value.typed for value in wanted if value.is_number}
    periods = [value for value in wanted if isinstance(value.typed, tuple) or _YEAR.fullmatch(value.text)]

    def test(stored: Value) -> bool:
        if isinstance(stored.typed, tuple):
            return any(_compare(operator.eq, stored, period) for period in periods)
        same_number = stored.typed in (numeric if stored.is_number else numbers) and not _CODE.match(stored.text)
        return same_number or stored.text in texts

    return test


def _textual(predicate: Callable[[str, str], bool]) -> Callable[[list[Value]], Test]:
    def build(wanted: list[Value]) -> Test:
        return lambda stored: any(predicate(stored.text, value.text) for value in wanted)

    return build


def _any_value(wanted: list[Value]) -> Test:
    return lambda stored: True


# Maps each operator to a function that builds its test from the wanted values.
TESTS: dict[str, Callable[[list[Value]], Test]] = {
    "=": _one_of,
    ">": _ordering(operator.gt),
    "<": _ordering(operator.lt),
    ">=": _ordering(operator.ge),
    "<=": _ordering(operator.le),
    "in": _one_of,
    "contains": _textual(operator.contains),
    "start with": _textual(str.startswith),
    "end with": _textual(str.endswith),
    "not empty": _any_value,
}
