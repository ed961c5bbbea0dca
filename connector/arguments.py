"""Lenient parsing of tool arguments.

Language models send numbers in quotes, lists inside strings, and "null" for a missing value. All of these are accepted.
"""

import ast
import json
import re
from collections.abc import Callable
from difflib import get_close_matches
from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, BeforeValidator, Field, ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails

from connector import limits
from connector.errors import ArgumentError, validation_reason
from connector.models import Json
from connector.text import encodable, quote, some

_LOOKS_STRUCTURED = re.compile(r"\s*[\[{].*[\]}]\s*", re.DOTALL)
# One pair of brackets around the whole text, with at most one level of brackets inside. "[a] and [b]" does not match.
_BRACKETED = re.compile(r"\s* \[ ( (?: [^\[\]] | \[ [^\[\]]*+ \] )*+ ) \] \s*", re.VERBOSE)
_ID = re.compile(r"[0-9a-f-]{32,36}", re.IGNORECASE)
_COMMA = re.compile("[,，]")
_COMMA_OUTSIDE_NUMBER = re.compile(r"(?<!\d)[,，]|[,，](?!\d)")
_COMMA_AFTER_QUESTION = re.compile(r"(?<=[?？])\s*[,，]")
_SEARCH_TEXT = "search text"  # Marks a field whose value is searched for, so that "NULL" is a real value there.
_LITERAL_TEXT = "literal text"  # Marks a field whose value is taken as it is, even if that is "[]" or a tab.


def decoded(value: Any) -> Any:
    """Decode a string that contains a list or object in JSON or Python syntax. Return any other value unchanged."""
    if isinstance(value, str) and _LOOKS_STRUCTURED.fullmatch(value):
        parsers: list[Callable[[str], Any]] = [json.loads]
        if len(value) < limits.PYTHON_LITERAL_CHARACTERS:
            parsers.append(ast.literal_eval)
        for parse in parsers:
            try:
                return parse(value.strip())
            except (ValueError, SyntaxError, TypeError, ArithmeticError, RecursionError, MemoryError):
                continue
    return value


def absent(value: Any) -> bool:
    """Return whether the value is None, blank, the text "null", or an empty list or object."""
    if isinstance(value, str):
        return value.strip().lower() in ("", "null")
    return value is None or (isinstance(value, list | dict) and not value)


def listed(value: Any) -> list[Any]:
    """Convert a list, an encoded list or a single value to a list without absent items."""
    value = decoded(value)
    return [item for item in (value if isinstance(value, list) else [value]) if not absent(item)]


def name_lists(text: str) -> list[list[str]]:
    """Return the ways to read a text such as "a, b" or "[a, b]" as a list of names, in the order to try them.

    A real name may contain commas and brackets, so callers look up the whole text first.
    """
    if bracketed := _BRACKETED.fullmatch(text):
        candidates = [[bracketed[1]], _list_items(text) or _COMMA.split(bracketed[1])]
        candidates = [[_unquoted(name) for name in names] for names in candidates]
    else:
        candidates = [text.split(",")] if "," in text else []
    lists = ([name.strip() for name in names if name.strip()] for names in candidates)
    return [names for names in lists if names]


def _list_items(text: str) -> list[str]:
    """Return the items of a JSON list as text, with numbers as they are written. Other text gives an empty list."""
    try:
        return [str(item) for item in json.loads(text, parse_int=str, parse_float=str) if not absent(item)]
    except (ValueError, RecursionError):
        return []


def _unquoted(text: str) -> str:
    return re.sub(r"""^(["'])(.*)\1$""", r"\2", text.strip())


def _parse_names(value: Any) -> list[Any]:
    """Parse a list of names and ids. A string that could be one name is left whole, for `scope.resolve` to look up."""
    items = listed(value)
    if isinstance(value, str) and any(type(item) in (int, float) for item in items):
        items = [value]  # "[2024]" may be a name, and decoding "[1.10]" would drop a digit.
    return [name for item in items for name in _split_unless_one_name(item)]


def _split_unless_one_name(item: Any) -> list[Any]:
    """Split a string that consists of ids, or a bracketed list that is too long to be a name."""
    if isinstance(item, str) and (candidates := name_lists(item)):
        parts = candidates[-1]
        is_long_list = len(item) > limits.NAME_CHARACTERS and _BRACKETED.fullmatch(item)
        if is_long_list or all(map(_ID.fullmatch, parts)):
            return parts
    return [item]


def split_bracketed(value: Any, max_items: int) -> Any:
    """Split a list of texts that is written in brackets without quotes. Return any other value unchanged.

    A comma may also belong to a sentence. So a list of questions is split only after question marks, and any commas
    beyond `max_items` stay in the last item.
    """
    value = decoded(value)
    bracketed = _BRACKETED.fullmatch(value) if isinstance(value, str) else None
    if not bracketed:
        return value
    separator = _COMMA_AFTER_QUESTION if _COMMA_AFTER_QUESTION.search(bracketed[1]) else _COMMA_OUTSIDE_NUMBER
    return separator.split(bracketed[1], maxsplit=max_items - 1)


def _parse_search_texts(value: Any) -> list[Any]:
    """Like `listed`, except that only lowercase "null" counts as absent, because "NULL" is a valid search term."""
    value = decoded(value)
    items = value if isinstance(value, list) else [value]
    return [item for item in items if item is not None and str(item).strip() not in ("", "null")]


def bounds(field: FieldInfo) -> tuple[float | None, float | None]:
    """Return the field's minimum and maximum. Each is None if the field has no such limit."""
    minimum = next((rule.ge for rule in field.metadata if hasattr(rule, "ge")), None)
    maximum = next((rule.le for rule in field.metadata if hasattr(rule, "le")), None)
    return minimum, maximum


def takes_zero_as_absent(field: FieldInfo) -> bool:
    """Return whether 0 means "not given", which holds for every field whose minimum is above 0.

    Clients in strict mode must send every argument, and Copilot turns null into 0.
    """
    minimum, _ = bounds(field)
    return minimum is not None and minimum > 0


def _not_given(value: Any, field: FieldInfo) -> bool:
    if _LITERAL_TEXT in field.metadata:
        return value in (None, "")
    if _SEARCH_TEXT in field.metadata:
        if field.is_required() and isinstance(value, str):
            return not value.strip()
        return not _parse_search_texts(value)
    if value in (0, "0") and takes_zero_as_absent(field):
        return True
    value = decoded(value)
    return absent(value) or (isinstance(value, list) and all(map(absent, value)))


def _parse_text(value: Any) -> Any:
    """Strip a string. Also accept a number, or a list of one item, in its place."""
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if type(value) in (int, float):
        value = str(value)
    return encodable(value).strip() if isinstance(value, str) else value


def _parse_literal(value: Any) -> Any:
    """Accept one line of text without stripping it, or a whole number in its place."""
    if isinstance(value, str) and ("\n" in value or "\r" in value):
        raise ValueError("it contains a line break, but lines are searched one at a time, so send only one line")
    return str(value) if type(value) is int else value


def _parse_number(value: Any) -> Any:
    """Strip a number in quotes, and reject a boolean, which Pydantic would accept as 0 or 1."""
    if isinstance(value, bool):
        raise ValueError("it should be a number")
    return _parse_text(value) if isinstance(value, str) else value


Name = Annotated[str, Field(max_length=limits.NAME_CHARACTERS), BeforeValidator(_parse_text)]
Question = Annotated[str, Field(max_length=limits.QUESTION_CHARACTERS), BeforeValidator(_parse_text), _SEARCH_TEXT]
Questions = Annotated[list[Question], BeforeValidator(_parse_search_texts), _SEARCH_TEXT]
SearchTerm = Annotated[Name, _SEARCH_TEXT]  # A name to search for, so it may be "NULL".
LiteralText = Annotated[str, Field(max_length=limits.NAME_CHARACTERS), BeforeValidator(_parse_literal), _LITERAL_TEXT]
Names = Annotated[list[Name], Field(max_length=limits.LIST_ITEMS), BeforeValidator(_parse_names)]
Integer = Annotated[int, BeforeValidator(_parse_number)]
Number = Annotated[float, BeforeValidator(_parse_number)]
Switch = Annotated[bool, BeforeValidator(lambda value: value.strip() if isinstance(value, str) else value)]
Page = Annotated[Integer, Field(ge=1, le=limits.PAGE, description="Page of results.")]
Neighbors = Annotated[Integer, Field(ge=0, le=limits.NEIGHBORS)]
MaxBytes = Annotated[
    Integer | None,
    Field(ge=limits.SMALLEST_BUDGET, le=limits.LARGEST_BUDGET, description="Size limit of the result."),
]


class Arguments(BaseModel, frozen=True, defer_build=True, allow_inf_nan=False):
    """The base class of every tool's arguments."""

    # Maps a real argument to a pattern of wrong names for it, which are refused with a suggestion. If tools differ in
    # the argument's name, the key lists the names with spaces between them.
    guesses: ClassVar[dict[str, str]] = {
        "max_per_document": r"per_doc",
        "page_size": r"^(top_n|limit|(max|num)_(results|hits|chunks|docs|documents))$",
        "page": r"^page_(no|num|number|index)$",
        "metadata_condition": r"^meta|filter|condition|^where$",
        "dataset_ids dataset_id": r"data_?set|^(kbs?|ds)(_|ids?|$)|knowledge|collection",
        "document_ids document_id": r"^docs?(_|id|name|$)|document|^file|^sources?(_(?!lang)|$)",
        "question": r"^q$|^query$",
        "extra_questions": r"^queries$|_questions$|^questions$",
        "similarity_threshold": r"threshold|^min_(score|similarity)",
        "chat": r"^chat|^assistant",
        "chunk_id": r"^chunk",
        "name_contains": r"^name|^keywords?$",
    }

    @classmethod
    def parse(cls, given: Json) -> tuple[Self, tuple[str, ...]]:
        """Validate the arguments. Return them with notes on any that were ignored, or raise ArgumentError."""
        if len(given) > limits.LIST_ITEMS:
            raise ArgumentError(f"The call has {len(given)} arguments. Send only those in the tool's schema.")
        ignored = [name for name in given if name not in cls.model_fields]
        for name in ignored:
            # Ignoring a misspelt filter would widen the search.
            if intended := cls._intended_name(name, given[name]):
                raise ArgumentError(f"There is no argument {quote(name)}. Use {intended}.")
        values = {
            name: given[name] for name, field in cls.model_fields.items() if not _not_given(given.get(name), field)
        }
        notes = []
        if placeholders := cls._placeholder_zeros(given):
            values = {name: value for name, value in values.items() if name not in placeholders}
            notes.append(f"Every number was 0, so the default was used for {some(placeholders)}.")
        for name, value in values.items():
            if name not in ("question", "text") and _too_deep(decoded(value)):
                raise ArgumentError(
                    f"{name} is nested more than {limits.NESTING} levels deep. Follow the tool's schema."
                )
        try:
            arguments = cls.model_validate(values)
        except ValidationError as error:
            raise ArgumentError(" ".join(map(cls._explain, error.errors()[:3]))) from None
        if ignored:
            notes.append(f"Ignored unknown arguments: {some([quote(name, 40) for name in ignored])}.")
        return arguments, tuple(notes)

    @classmethod
    def _placeholder_zeros(cls, given: Json) -> list[str]:
        """Return the arguments to reset to their defaults although 0 is a valid value for them.

        A call with 0 for every number comes from a client that fills in every argument, so no 0 in it was chosen.
        """
        numbers = {name: field for name, field in cls.model_fields.items() if bounds(field) != (None, None)}
        if any(given.get(name) != 0 for name in numbers):
            return []
        return [name for name, field in numbers.items() if field.default != 0 and not takes_zero_as_absent(field)]

    @classmethod
    def _intended_name(cls, name: str, value: Any) -> str | None:
        """Return the real argument that an unknown name probably stands for, if there is one."""
        snake_case = re.sub(r"(?<=[a-z])(?=[A-Z])|[- ]", "_", name[:100].strip()).lower()
        candidates: list[str] = []
        # A boolean such as include_documents is not a filter, so ignoring it cannot widen the search.
        if not isinstance(value, bool):
            for real_names, pattern in cls.guesses.items():
                if re.search(pattern, snake_case):
                    candidates += real_names.split()
        # A misspelling is compared with each real name both with and without its suffix.
        by_stem = {stem: real for real in cls.model_fields for stem in (real, re.sub("_(ids?|condition)$", "", real))}
        candidates += [by_stem[stem] for stem in get_close_matches(snake_case, by_stem, n=1, cutoff=0.75)]
        return next((real for real in candidates if real in cls.model_fields), None)

    @classmethod
    def _explain(cls, problem: ErrorDetails) -> str:
        """Reword a Pydantic error as a message that tells the caller what to correct."""
        name = str(problem["loc"][0])
        description = cls.model_fields[name].description
        if problem["type"] == "missing" and len(problem["loc"]) == 1:
            return f"{name} is missing or blank. Send it: {description}"
        return f"{name} is not valid: {validation_reason(problem['msg'])}. Correct it and call again."


class ListArguments(Arguments, frozen=True):
    page: Page = 1
    page_size: Integer = Field(30, ge=1, le=limits.LIST_PAGE_SIZE, description="Rows per page.")

    @property
    def offset(self) -> int:
        """The number of rows before the page."""
        return (self.page - 1) * self.page_size


def _too_deep(value: Any) -> bool:
    """Return whether lists and objects are nested more than `limits.NESTING` levels deep."""
    level = [value]
    for _ in range(limits.NESTING + 1):
        nested = [item for item in level if isinstance(item, list | dict)]
        level = []
        for item in nested:
            level.extend(item.values() if isinstance(item, dict) else item)
    return bool(nested)
