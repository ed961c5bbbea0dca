"""Metadata filters. They run here and reach RAGFlow as document ids, because its own filters fail open."""

import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, BeforeValidator, Field, ValidationError
from pydantic_core import ErrorDetails

from connector import limits
from connector.arguments import absent, decoded, listed
from connector.models import Document, Json
from connector.scope import filter_values
from connector.text import first_of, fold, quote

_SHAPE = '{"logic":"and","conditions":[{"name":"year","comparison_operator":">=","value":"2024"}]}'
_INCOMPLETE = f"each condition needs name, comparison_operator and value, as in {_SHAPE}"
_OPPOSITES = {"!=": "=", "not in": "in", "not contains": "contains", "empty": "not empty"}
_SPELLINGS = {"is": "=", "==": "=", "not is": "!=", "is not": "!=", "≠": "!=", "≥": ">=", "≤": "<="}
_SPELLINGS |= {"starts with": "start with", "ends with": "end with"}
_ENCLOSED = re.compile(r"[\[({](.*)[\])}]", re.DOTALL)
_COMMA = re.compile("[,，]")
_KEYS_SHOWN = 10
_VALUES_SHOWN = 6
_SHOWN_BYTES = 40
OPERATORS = (*filter_values.TESTS, *_OPPOSITES)


class Condition(NamedTuple):
    key: str
    test: filter_values.Test
    negated: bool

    def matches(self, metadata: Json) -> bool:
        """A list matches when any item does. A document without the key never matches, as in RAGFlow."""
        stored = [filter_values.values(value) for key, value in metadata.items() if fold(key) == self.key]
        found = any(self.test(item) for items in stored for item in items)
        return bool(stored) and found != self.negated


@dataclass(frozen=True)
class Filter:
    logic: Literal["and", "or"]
    conditions: list[Condition]

    def matches(self, document: Document) -> bool:
        combine = all if self.logic == "and" else any
        return combine(condition.matches(document.metadata) for condition in self.conditions)

    def explain_no_match(self, documents: Sequence[Document]) -> str:
        known = KnownValues()
        for document in documents:
            known.add(document)
        return known.explain_no_match(self)


class KnownValues:
    """The metadata that documents do have."""

    def __init__(self) -> None:
        self._documents = 0
        self._values = defaultdict[str, Counter[str]](Counter)

    def add(self, document: Document) -> None:
        self._documents += 1
        for key, value in document.metadata.items():
            self._values[key].update(map(str, value if isinstance(value, list) else [value]))

    def explain_no_match(self, unmatched: Filter, advice: str = "") -> str:
        """The keys and their commonest values, the filter's own keys first."""
        start = f"No document matches metadata_condition ({self._documents} checked), so nothing was searched. {advice}"
        if not self._values:
            return f"{start.strip()} They have no metadata: leave the filter out."
        asked = {condition.key for condition in unmatched.conditions}
        shown = []
        for key in heapq.nsmallest(_KEYS_SHOWN, self._values, key=lambda key: fold(key) not in asked):
            values = self._values[key]
            commonest = [quote(value, _SHOWN_BYTES) for value, _ in values.most_common(_VALUES_SHOWN)]
            shown.append(f"{quote(key, _SHOWN_BYTES)} ({first_of(commonest, len(values))})")
        return f"{start.strip()} Keys and values that exist: {first_of(shown, len(self._values))}."


class _WrittenCondition(BaseModel, extra="forbid", coerce_numbers_to_str=True, defer_build=True):
    name: str
    comparison_operator: str
    value: Any = None


class _WrittenFilter(BaseModel, extra="forbid", defer_build=True):
    logic: Annotated[
        Literal["and", "or"], BeforeValidator(lambda value: "and" if absent(value) else fold(str(value)))
    ] = "and"
    conditions: Annotated[
        list[Annotated[_WrittenCondition, BeforeValidator(decoded)]],
        Field(max_length=limits.CONDITIONS),
        BeforeValidator(listed),
    ] = []


def parse_filter(raw: Any) -> Filter | None:
    """None for an empty filter. Whatever is not understood is an error, never skipped."""
    raw = decoded(raw)
    if isinstance(raw, list) or (isinstance(raw, dict) and "name" in raw):
        raw = {"conditions": raw}
    try:
        written = _WrittenFilter.model_validate(raw)
    except ValidationError as error:
        raise ValueError(_explain(error.errors()[0])) from None
    # Clients that must send every argument fill a condition with empty strings.
    conditions = [_condition(item) for item in written.conditions if not all(map(absent, dict(item).values()))]
    return Filter(written.logic, conditions) if conditions else None


def _explain(problem: ErrorDetails) -> str:
    match problem["loc"]:
        case ("logic",):
            return "logic should be and, or or"
        case ("conditions",):
            return f"it should have at most {limits.CONDITIONS} conditions"
        case ("conditions", *_):
            return _INCOMPLETE
    return f"write it as {_SHAPE}"


def _condition(written: _WrittenCondition) -> Condition:
    if absent(written.name):
        raise ValueError(_INCOMPLETE)
    operator = _operator(written.comparison_operator)
    positive = _OPPOSITES.get(operator, operator)
    wanted = []
    if positive != "not empty":
        wanted = filter_values.values(_items(written.value, positive))
        if not wanted:
            raise ValueError(f"the condition on {quote(written.name)} needs a value, or the operator empty")
    return Condition(fold(written.name), filter_values.TESTS[positive](wanted), negated=operator in _OPPOSITES)


def _operator(written: str) -> str:
    name = " ".join(fold(written).replace("_", " ").split())
    name = _SPELLINGS.get(name, name)
    if name not in OPERATORS:
        raise ValueError(
            f"{quote(written)} is no operator. Use one of: {', '.join(OPERATORS)} (or is, not is, ≠, ≥, ≤)"
        )
    return name


def _items(value: Any, operator: str) -> list[Any]:
    """The values that a condition may mean. A list inside a text counts, or a negation would exclude nothing."""
    if not isinstance(value, str):
        return _checked(list(value) if isinstance(value, list | tuple | set) else [value])
    inside = decoded(value)
    if operator == "in":
        return _checked(inside) if isinstance(inside, list) else _comma_separated(value)
    # To the operators on text, "[1]" is a footnote and no list.
    if isinstance(inside, list) and (operator == "=" or all(isinstance(item, str) for item in inside)):
        return [value, *_checked(inside)]
    return [value]


def _comma_separated(text: str) -> list[str]:
    """The text and its parts, with and without the brackets and quotes that may be part of a value."""
    parts = _checked(_COMMA.split(text))
    if enclosed := _ENCLOSED.fullmatch(text.strip()):
        parts += _COMMA.split(enclosed[1])
    parts = [part.strip() for part in parts]
    return list(dict.fromkeys([text, *parts, *(part.strip("'\"") for part in parts)]))


def _checked(items: list[Any]) -> list[Any]:
    if len(items) > limits.LIST_ITEMS or any(isinstance(item, dict | list) for item in items):
        raise ValueError(f"a value should be text, a number, or a list of at most {limits.LIST_ITEMS} of those")
    return items
