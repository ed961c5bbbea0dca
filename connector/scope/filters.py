"""Parse and apply metadata filters.

The connector applies a filter itself and sends RAGFlow the ids of the matching documents, because RAGFlow's own
filtering can silently search everything.
"""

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

_EXAMPLE = '{"logic":"and","conditions":[{"name":"year","comparison_operator":">=","value":"2024"}]}'
_INCOMPLETE = f"each condition needs name, comparison_operator and value, as in {_EXAMPLE}"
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
    """A test on the values of one metadata key."""

    key: str
    test: filter_values.Test
    negated: bool

    def matches(self, metadata: Json) -> bool:
        """Test the metadata. A list matches if any item does. As in RAGFlow, a missing key never matches."""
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
        """Write the note for a filter that matches none of these documents."""
        known = KnownValues()
        for document in documents:
            known.add(document)
        return known.explain_no_match(self)


class KnownValues:
    """Counts the metadata keys and values of documents, to suggest them when a filter matches nothing."""

    def __init__(self) -> None:
        self._documents = 0
        self._values = defaultdict[str, Counter[str]](Counter)

    def add(self, document: Document) -> None:
        self._documents += 1
        for key, value in document.metadata.items():
            counts = self._values[key]
            for item in value if isinstance(value, list) else [value]:
                counts[str(item)] += 1

    def explain_no_match(self, unmatched: Filter, advice: str = "") -> str:
        """Write a note that lists the existing keys and their most common values, with the filter's keys first."""
        start = f"No document matches metadata_condition ({self._documents} checked), so nothing was searched. {advice}"
        if not self._values:
            return f"{start.strip()} The documents have no metadata, so omit the filter."
        filter_keys = {condition.key for condition in unmatched.conditions}
        shown = []
        for key in heapq.nsmallest(_KEYS_SHOWN, self._values, key=lambda key: fold(key) not in filter_keys):
            values = self._values[key]
            most_common = [quote(value, _SHOWN_BYTES) for value, _ in values.most_common(_VALUES_SHOWN)]
            shown.append(f"{quote(key, _SHOWN_BYTES)} ({first_of(most_common, len(values))})")
        return f"{start.strip()} Keys and values that exist: {first_of(shown, len(self._values))}."


class _ConditionInput(BaseModel, extra="forbid", coerce_numbers_to_str=True, defer_build=True):
    name: str
    comparison_operator: str
    value: Any = None


class _FilterInput(BaseModel, extra="forbid", defer_build=True):
    logic: Annotated[
        Literal["and", "or"], BeforeValidator(lambda value: "and" if absent(value) else fold(str(value)))
    ] = "and"
    conditions: Annotated[
        list[Annotated[_ConditionInput, BeforeValidator(decoded)]],
        Field(max_length=limits.CONDITIONS),
        BeforeValidator(listed),
    ] = []


def parse_filter(raw: Any) -> Filter | None:
    """Parse `metadata_condition`, or return None if it is empty. Raises ValueError for any part that is invalid."""
    raw = decoded(raw)
    if isinstance(raw, list) or (isinstance(raw, dict) and "name" in raw):
        raw = {"conditions": raw}
    try:
        given = _FilterInput.model_validate(raw)
    except ValidationError as error:
        raise ValueError(_explain(error.errors()[0])) from None
    # Clients that must send every argument fill a condition with empty strings.
    conditions = [_condition(item) for item in given.conditions if not all(map(absent, dict(item).values()))]
    return Filter(given.logic, conditions) if conditions else None


def _explain(problem: ErrorDetails) -> str:
    match problem["loc"]:
        case ("logic",):
            return 'logic should be "and" or "or"'
        case ("conditions",):
            return f"it should have at most {limits.CONDITIONS} conditions"
        case ("conditions", *_):
            return _INCOMPLETE
    return f"write it as {_EXAMPLE}"


def _condition(given: _ConditionInput) -> Condition:
    if absent(given.name):
        raise ValueError(_INCOMPLETE)
    operator = _operator(given.comparison_operator)
    positive = _OPPOSITES.get(operator, operator)
    wanted = []
    if positive != "not empty":
        wanted = filter_values.values(_wanted_items(given.value, positive))
        if not wanted:
            raise ValueError(f'the condition on {quote(given.name)} needs a value, or the operator "empty"')
    return Condition(fold(given.name), filter_values.TESTS[positive](wanted), negated=operator in _OPPOSITES)


def _operator(given: str) -> str:
    name = " ".join(fold(given).replace("_", " ").split())
    name = _SPELLINGS.get(name, name)
    if name not in OPERATORS:
        raise ValueError(
            f"{quote(given)} is not an operator. Use one of: {', '.join(OPERATORS)} (or is, not is, ≠, ≥, ≤)"
        )
    return name


def _wanted_items(value: Any, operator: str) -> list[Any]:
    """Return all the values that a condition's `value` may mean.

    A list that is written inside a string is unpacked. Otherwise a negated condition would exclude nothing.
    """
    if not isinstance(value, str):
        return _validated(list(value) if isinstance(value, list | tuple | set) else [value])
    parsed = decoded(value)
    if operator == "in":
        return _validated(parsed) if isinstance(parsed, list) else _comma_separated(value)
    # For a text operator such as `contains`, "[1]" is a footnote and not a list.
    if isinstance(parsed, list) and (operator == "=" or all(isinstance(item, str) for item in parsed)):
        return [value, *_validated(parsed)]
    return [value]


def _comma_separated(text: str) -> list[str]:
    """Return the text and its parts, each with and without brackets and quotes, which may belong to a value."""
    parts = _validated(_COMMA.split(text))
    if enclosed := _ENCLOSED.fullmatch(text.strip()):
        parts += _COMMA.split(enclosed[1])
    parts = [part.strip() for part in parts]
    return list(dict.fromkeys([text, *parts, *(part.strip("'\"") for part in parts)]))


def _validated(items: list[Any]) -> list[Any]:
    if len(items) > limits.LIST_ITEMS or any(isinstance(item, dict | list) for item in items):
        raise ValueError(f"a value should be text, a number, or a list of at most {limits.LIST_ITEMS} of those")
    return items
