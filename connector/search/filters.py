"""Metadata filters. They run here and reach RAGFlow as document ids, because its own filters fail open."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from connector import limits
from connector.models import Document, Json
from connector.search import comparing
from connector.search.loose import absent, decoded, listed
from connector.text import fold, quote, some

_SHAPE = '{"logic":"and","conditions":[{"name":"year","comparison_operator":">=","value":"2024"}]}'
_OPPOSITES = {"!=": "=", "not in": "in", "not contains": "contains", "empty": "not empty"}
_SPELLINGS = {"is": "=", "==": "=", "not is": "!=", "is not": "!=", "≠": "!=", "≥": ">=", "≤": "<="}
_SPELLINGS |= {"starts with": "start with", "ends with": "end with"}
_ENCLOSED = re.compile(r"[\[({](.*)[\])}]", re.DOTALL)
OPERATORS = (*comparing.TESTS, *_OPPOSITES)


class Condition(NamedTuple):
    key: str
    test: comparing.Test
    negated: bool

    def matches(self, metadata: Json) -> bool:
        """A list matches when any item does. A document without the key never matches, as in RAGFlow."""
        stored = [comparing.values(value) for key, value in metadata.items() if fold(key) == self.key]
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
        """The keys and commonest values that the documents do have, the filter's own keys first."""
        found = defaultdict[str, Counter[str]](Counter)
        for document in documents:
            for key, value in document.metadata.items():
                found[key].update(map(str, value if isinstance(value, list) else [value]))
        start = f"No document matches metadata_condition ({len(documents)} checked), so nothing was searched."
        if not found:
            return f"{start} They have no metadata: leave the filter out."
        asked = {condition.key for condition in self.conditions}
        keys = [
            f"{quote(key, 40)} ({some([quote(value, 40) for value, _ in found[key].most_common()], 6)})"
            for key in sorted(found, key=lambda key: fold(key) not in asked)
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
    items = listed(raw.get("conditions"))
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
    items = _items("any" if positive == "not empty" else raw.get("value"), positive)
    if len(items) > limits.LIST_ITEMS or any(isinstance(item, dict | list) for item in items):
        raise ValueError(f"a value should be text, a number, or a list of at most {limits.LIST_ITEMS} of those")
    if not (wanted := comparing.values(items)):
        raise ValueError(f"the condition on {quote(str(raw['name']))} needs a value, or the operator empty")
    return Condition(fold(str(raw["name"])), comparing.TESTS[positive](wanted), name in _OPPOSITES)


def _items(value: Any, operator: str) -> list[Any]:
    """A list inside a text counts as that list, or a negated operator would exclude nothing."""
    if not isinstance(value, str):
        return list(value) if isinstance(value, list | tuple | set) else [value]
    inside = decoded(value)
    if operator == "in":
        if isinstance(inside, list):
            return inside
        bare = enclosed[1] if (enclosed := _ENCLOSED.fullmatch(value.strip())) else value
        parts = (part.strip() for text in (value, bare) for part in re.split("[,，]", text))
        return list(dict.fromkeys([value, *(form for part in parts for form in (part, part.strip("'\"")))]))
    # To the operators on text, "[1]" is a footnote and no list.
    is_list = isinstance(inside, list) and (operator == "=" or all(isinstance(item, str) for item in inside))
    return [value, *inside] if is_list else [value]
