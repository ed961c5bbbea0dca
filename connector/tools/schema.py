"""Generating flat JSON schemas for tool arguments.

Pydantic's own schemas use `anyOf` and `$ref`, which some clients and Docker's catalog misread.
"""

from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from connector import limits
from connector.arguments import Arguments, bounds, takes_zero_as_absent
from connector.models import Json
from connector.scope.filters import OPERATORS, Filter

_STRING = {"type": "string"}
_CONDITION = {
    "type": "object",
    "properties": {
        "name": _STRING,
        "comparison_operator": {**_STRING, "description": ", ".join(OPERATORS)},
        "value": {**_STRING, "description": "Text, number or YYYY-MM-DD. For in: a,b,c"},
    },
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
    """Build a tool's input schema. `configured` contains the defaults that come from the settings."""
    fields = arguments.model_fields
    return {
        "type": "object",
        "properties": {name: _property(field, configured.get(name, field.default)) for name, field in fields.items()},
        "required": [name for name, field in fields.items() if field.is_required()],
    }


def _property(field: FieldInfo, default: Any) -> Json:
    """Build the schema of one argument. Its limits and default are repeated in words in the description."""
    schema = dict(_type_schema(field.annotation))
    minimum, maximum = bounds(field)
    phrases = []
    if minimum is not None:
        # Copilot turns null into 0 and then checks the minimum itself, so the schema must allow 0.
        schema["minimum"] = 0 if takes_zero_as_absent(field) else minimum
    if maximum is not None:
        schema["maximum"] = maximum
        phrases.append(f"{minimum} to {maximum}")
    max_length = next((rule.max_length for rule in field.metadata if hasattr(rule, "max_length")), None)
    if max_length and max_length < limits.LIST_ITEMS:  # Only limits that a caller is likely to reach are mentioned.
        phrases.append(f"at most {max_length}")
    if isinstance(default, int | float | str) and default != "":
        schema["default"] = default
        phrases.append(f"default {str(default).lower()}")
    suffix = f" {', '.join(phrases).capitalize()}." if phrases else ""
    return schema | {"description": f"{field.description}{suffix}"}


def _type_schema(annotation: Any) -> Json:
    """Return the schema of the outermost known type, looking inside `Annotated` and optional types."""
    origin = get_origin(annotation) or annotation
    if origin is Literal:
        return {**_STRING, "enum": list(get_args(annotation))}
    return _TYPES.get(origin) or _type_schema(get_args(annotation)[0])
