"""Flat input schemas. Pydantic's own have `anyOf` and `$ref`, which some clients and Docker's catalog misread."""

from collections.abc import Iterator
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from connector import limits
from connector.arguments import Arguments, bounds, takes_zero_as_absent
from connector.models import Json
from connector.scope.filters import OPERATORS, Filter

_STRING = {"type": "string"}
_CONDITION = {
    "type": "object",
    "properties": {"name": _STRING, "comparison_operator": {**_STRING, "description": ", ".join(OPERATORS)}}
    | {"value": {**_STRING, "description": "Text, number or YYYY-MM-DD. For in: a,b,c"}},
    "required": ["name", "comparison_operator"],
}
_TYPES: dict[object, Json] = {
    list: {"type": "array", "items": _STRING},
    str: _STRING,
    int: {"type": "integer"},
    float: {"type": "number"},
    bool: {"type": "boolean"},
    Filter: {
        "type": "object",
        "properties": {
            "logic": {**_STRING, "enum": ["and", "or"]},
            "conditions": {"type": "array", "items": _CONDITION},
        },
    },
}


def input_schema(arguments: type[Arguments], configured: Json) -> Json:
    """`configured` holds the defaults that come from settings."""
    fields = arguments.model_fields
    return {
        "type": "object",
        "properties": {name: _property(field, configured.get(name, field.default)) for name, field in fields.items()},
        "required": [name for name, field in fields.items() if field.is_required()],
    }


def _property(field: FieldInfo, default: Any) -> Json:
    schema = dict(next(_schemas(field.annotation)))
    least, most = bounds(field)
    words = []
    if least is not None:
        schema["minimum"] = 0 if takes_zero_as_absent(field) else least  # Copilot enforces it before we see a call.
    if most is not None:
        schema["maximum"] = most
        words.append(f"{least} to {most}")
    longest = next((rule.max_length for rule in field.metadata if hasattr(rule, "max_length")), None)
    if longest and longest < limits.LIST_ITEMS:
        words.append(f"at most {longest}")
    if isinstance(default, int | float | str) and default != "":
        schema["default"] = default
        words.append(f"default {str(default).lower()}")
    facts = f" {', '.join(words).capitalize()}." if words else ""
    return schema | {"description": f"{field.description}{facts}"}


def _schemas(annotation: Any) -> Iterator[Json]:
    """The schemas of the types within an annotation, outermost first."""
    origin = get_origin(annotation) or annotation
    if origin is Literal:
        yield {**_STRING, "enum": list(get_args(annotation))}
    elif origin in _TYPES:
        yield _TYPES[origin]
    else:
        yield from _schemas(get_args(annotation)[0])
