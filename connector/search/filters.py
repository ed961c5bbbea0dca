"""Metadata filters. They run here and reach RAGFlow as document ids, because its own filters fail open."""

import operator
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from connector import limits
from connector.models import Document, Json
from connector.search.loose import absent, decoded
from connector.text import fold, quote, some

_SHAPE = '{"logic":"and","conditions":[{"name":"year","comparison_operator":">=","value":"2024"}]}'
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,3})?")
_CODE = re.compile(r"0\d")  # 007 is not the number 7.
_DATE = re.compile(r"(\d{4})[-/](\d\d?)[-/](\d\d?)([t _].+)?")


class _Value(NamedTuple):
    text: str
    typed: Decimal | date | datetime | str


def _value(raw: Any) -> _Value:
    text = fold(str(raw))
    if _NUMBER.fullmatch(text):
        return _Value(text, Decimal(text))
    if parts := _DATE.fullmatch(text):
        try:
            day = date(*map(int, parts.groups()[:3]))
            moment = parts[4] and datetime.fromisoformat(f"{day}{parts[4].upper()}")
        except ValueError:
            return _Value(text, text)
        return _Value(text, moment.replace(tzinfo=moment.tzinfo or UTC) if isinstance(moment, datetime) else day)
    return _Value(text, text)


def _values(raw: Any) -> list[_Value]:
    items = raw if isinstance(raw, list) else [raw]
    return [value for item in items if item is not None and (value := _value(item)).text]


def _ordered(compare: Callable[[Any, Any], bool]) -> Callable[[_Value, _Value], bool]:
    def test(stored: _Value, wanted: _Value) -> bool:
        left, right = stored.typed, wanted.typed
        if {type(left), type(right)} == {date, datetime}:  # A day covers all its moments.
            left, right = (side.date() if isinstance(side, datetime) else side for side in (left, right))
        return type(left) is type(right) and compare(left, right)

    return test


_same = _ordered(operator.eq)


def _equal(stored: _Value, wanted: _Value) -> bool:
    return stored.text == wanted.text or (
        _same(stored, wanted) and not (_CODE.match(stored.text) or _CODE.match(wanted.text))
    )


_TESTS: dict[str, Callable[[_Value, _Value], bool]] = {
    "=": _equal,
    ">": _ordered(operator.gt),
    "<": _ordered(operator.lt),
    ">=": _ordered(operator.ge),
    "<=": _ordered(operator.le),
    "in": _equal,
    "contains": lambda stored, wanted: wanted.text in stored.text,
    "start with": lambda stored, wanted: stored.text.startswith(wanted.text),
    "end with": lambda stored, wanted: stored.text.endswith(wanted.text),
    "not empty": lambda stored, wanted: True,
}
_OPPOSITES = {"!=": "=", "not in": "in", "not contains": "contains", "empty": "not empty"}
_SPELLINGS = {"is": "=", "==": "=", "not is": "!=", "is not": "!=", "≠": "!=", "≥": ">=", "≤": "<="}
_SPELLINGS |= {"starts with": "start with", "ends with": "end with"}
OPERATORS = (*_TESTS, *_OPPOSITES)


class Condition(NamedTuple):
    key: str
    test: Callable[[_Value, _Value], bool]
    negated: bool
    wanted: list[_Value]

    def matches(self, metadata: Json) -> bool:
        """A list matches when any item does. A document without the key never matches, as in RAGFlow."""
        stored = [_values(value) for key, value in metadata.items() if fold(key) == self.key]
        found = any(self.test(item, wanted) for items in stored for item in items for wanted in self.wanted)
        return bool(stored) and found != self.negated


@dataclass(frozen=True)
class Filter:
    logic: Literal["and", "or"]
    conditions: list[Condition]

    def matches(self, document: Document) -> bool:
        combine = all if self.logic == "and" else any
        return combine(condition.matches(document.metadata) for condition in self.conditions)

    def explain_no_match(self, documents: Sequence[Document]) -> str:
        """The keys and commonest values that the documents do have, the filter's own keys first."""
        values = defaultdict[str, Counter[str]](Counter)
        for document in documents:
            for key, value in document.metadata.items():
                values[key].update(map(str, value if isinstance(value, list) else [value]))
        start = f"No document matches metadata_condition ({len(documents)} checked), so nothing was searched."
        if not values:
            return f"{start} They have no metadata: leave the filter out."
        asked = {condition.key for condition in self.conditions}
        keys = [
            f"{quote(key, 40)} ({some([quote(value, 40) for value, _ in values[key].most_common()], 6)})"
            for key in sorted(values, key=lambda key: fold(key) not in asked)
        ]
        return f"{start} Keys and values that exist: {some(keys, 10)}."


def parse_filter(raw: Any) -> Filter | None:
    """None for an empty filter. Whatever is not understood is an error, never skipped."""
    raw = decoded(raw)
    if isinstance(raw, list) or (isinstance(raw, dict) and "name" in raw):
        raw = {"conditions": raw}
    if not isinstance(raw, dict) or any(key not in ("logic", "conditions") for key in raw):
        raise ValueError(f"write it as {_SHAPE}")
    logic = "and" if absent(raw.get("logic")) else fold(str(raw["logic"]))
    if logic not in ("and", "or"):
        raise ValueError("logic should be and, or or")
    items = decoded(raw.get("conditions"))
    items = [item for item in (items if isinstance(items, list) else [items]) if not absent(item)]
    if len(items) > limits.CONDITIONS:
        raise ValueError(f"it should have at most {limits.CONDITIONS} conditions")
    conditions = [_condition(decoded(item)) for item in items]
    return Filter("or" if logic == "or" else "and", conditions) if conditions else None


def _condition(raw: Any) -> Condition:
    if not isinstance(raw, dict) or set(raw) - {"value"} != {"name", "comparison_operator"} or absent(raw["name"]):
        raise ValueError(f"each condition needs name, comparison_operator and value, as in {_SHAPE}")
    given = str(raw["comparison_operator"])
    name = " ".join(fold(given).replace("_", " ").split())
    name = _SPELLINGS.get(name, name)
    if name not in OPERATORS:
        raise ValueError(f"{quote(given)} is no operator. Use one of: {', '.join(OPERATORS)} (or is, not is, ≠, ≥, ≤)")
    positive = _OPPOSITES.get(name, name)
    value = "any" if positive == "not empty" else raw.get("value")
    if positive == "in" and isinstance(value, str):
        value = items if isinstance(items := decoded(value), list) else [value, *re.split("[,，]", value)]
    items = value if isinstance(value, list) else [value]
    if len(items) > limits.LIST_ITEMS or any(isinstance(item, dict | list) for item in items):
        raise ValueError(f"a value should be text, a number, or a list of at most {limits.LIST_ITEMS} of those")
    if not (wanted := _values(items)):
        raise ValueError(f"the condition on {quote(str(raw['name']))} needs a value, or the operator empty")
    return Condition(fold(str(raw["name"])), _TESTS[positive], name in _OPPOSITES, wanted)
