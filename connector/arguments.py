"""Arguments as models send them: numbers in quotes, lists inside strings, "null" for nothing."""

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
from connector.errors import ArgumentError
from connector.models import Json
from connector.text import encodable, quote, some

_LOOKS_STRUCTURED = re.compile(r"\s*[\[{].*[\]}]\s*", re.DOTALL)
_IDS = re.compile(r"[0-9a-f-]{32,36}(\s*,\s*[0-9a-f-]{32,36})+", re.IGNORECASE)
_SOUGHT = "sought"  # Marks a field whose text is searched for.


def decoded(value: Any) -> Any:
    """The list or object inside a string, written as JSON or as Python prints it. Anything else as it is."""
    if isinstance(value, str) and _LOOKS_STRUCTURED.fullmatch(value):
        readers: list[Callable[[str], Any]] = [json.loads]
        if len(value) < limits.PYTHON_LITERAL_CHARACTERS:
            readers.append(ast.literal_eval)
        for read in readers:
            try:
                return read(value.strip())
            except (ValueError, SyntaxError, TypeError, ArithmeticError, RecursionError, MemoryError):
                continue
    return value


def absent(value: Any) -> bool:
    if isinstance(value, str):
        return value.strip().lower() in ("", "null")
    return value is None or (isinstance(value, list | dict) and not value)


def listed(value: Any) -> list[Any]:
    value = decoded(value)
    return [item for item in (value if isinstance(value, list) else [value]) if not absent(item)]


def _names(value: Any) -> list[Any]:
    """Ids may share one string. A name stays whole, since it may hold a comma."""
    names = []
    for item in listed(value):
        if isinstance(item, str) and _IDS.fullmatch(item.strip()):
            names += item.split(",")
        else:
            names.append(item)
    return names


def _sought_texts(value: Any) -> list[Any]:
    """NULL is a thing to search for. Only as JSON spells it does it mean nothing."""
    value = decoded(value)
    items = value if isinstance(value, list) else [value]
    return [item for item in items if item is not None and str(item).strip() not in ("", "null")]


def bounds(field: FieldInfo) -> tuple[float | None, float | None]:
    least = next((rule.ge for rule in field.metadata if hasattr(rule, "ge")), None)
    most = next((rule.le for rule in field.metadata if hasattr(rule, "le")), None)
    return least, most


def takes_zero_as_absent(field: FieldInfo) -> bool:
    """Strict clients must send every argument, and Copilot turns null into 0. Where 0 is no value, it means none."""
    least, _ = bounds(field)
    return least is not None and least > 0


def _not_given(value: Any, field: FieldInfo) -> bool:
    if _SOUGHT in field.metadata:
        if field.is_required() and isinstance(value, str):
            return not value.strip()
        return not _sought_texts(value)
    if value in (0, "0") and takes_zero_as_absent(field):
        return True
    value = decoded(value)
    return absent(value) or (isinstance(value, list) and all(map(absent, value)))


def _text(value: Any) -> Any:
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if type(value) in (int, float):
        value = str(value)
    return encodable(value).strip() if isinstance(value, str) else value


def _number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("it should be a number")
    return _text(value) if isinstance(value, str) else value


Name = Annotated[str, Field(max_length=limits.NAME_CHARACTERS), BeforeValidator(_text)]
Question = Annotated[str, Field(max_length=limits.QUESTION_CHARACTERS), BeforeValidator(_text), _SOUGHT]
Questions = Annotated[list[Question], BeforeValidator(_sought_texts), _SOUGHT]
SoughtName = Annotated[Name, _SOUGHT]
Names = Annotated[list[Name], Field(max_length=limits.LIST_ITEMS), BeforeValidator(_names)]
Integer = Annotated[int, BeforeValidator(_number)]
Number = Annotated[float, BeforeValidator(_number)]
Switch = Annotated[bool, BeforeValidator(lambda value: value.strip() if isinstance(value, str) else value)]
Page = Annotated[Integer, Field(ge=1, le=limits.PAGE, description="Page of results.")]
Neighbors = Annotated[Integer, Field(ge=0, le=limits.NEIGHBORS)]
MaxBytes = Annotated[
    Integer | None,
    Field(ge=limits.SMALLEST_BUDGET, le=limits.LARGEST_BUDGET, description="Size limit of the result."),
]


class Arguments(BaseModel, frozen=True, defer_build=True, allow_inf_nan=False):
    # Words in a made-up argument's name that show which real argument was meant.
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
        """The arguments, and a note on any that were ignored."""
        if len(given) > limits.LIST_ITEMS:
            raise ArgumentError(f"The call has {len(given)} arguments. Send only those in the tool's schema.")
        ignored = [name for name in given if name not in cls.model_fields]
        for name in ignored:
            # Ignoring a misspelt filter would widen the search.
            if meant := cls._meant(name, given[name]):
                raise ArgumentError(f"There is no argument {quote(name)}. Use {meant}.")
        values = {
            name: given[name] for name, field in cls.model_fields.items() if not _not_given(given.get(name), field)
        }
        notes = []
        if fillers := cls._fillers(given):
            values = {name: value for name, value in values.items() if name not in fillers}
            notes.append(f"Every number was 0, so the default applies to {some(fillers)} too.")
        for name, value in values.items():
            if name != "question" and _too_deep(decoded(value)):
                raise ArgumentError(
                    f"{name} is nested more than {limits.NESTING} levels deep. Send it as the schema says."
                )
        try:
            arguments = cls.model_validate(values)
        except ValidationError as error:
            raise ArgumentError(" ".join(map(cls._explain, error.errors()[:3]))) from None
        if ignored:
            notes.append(f"Ignored unknown arguments: {some([quote(name, 40) for name in ignored])}.")
        return arguments, tuple(notes)

    @classmethod
    def _fillers(cls, given: Json) -> list[str]:
        """The arguments whose 0 would count, in a call that has 0 for every number and so chose none of them."""
        numbers = {name: field for name, field in cls.model_fields.items() if bounds(field) != (None, None)}
        if any(given.get(name) != 0 for name in numbers):
            return []
        return [name for name, field in numbers.items() if field.default != 0 and not takes_zero_as_absent(field)]

    @classmethod
    def _meant(cls, name: str, value: Any) -> str | None:
        spelling = re.sub(r"(?<=[a-z])(?=[A-Z])|[- ]", "_", name[:100].strip()).lower()
        stems = {stem: real for real in cls.model_fields for stem in (real, re.sub("_(ids?|condition)$", "", real))}
        close = [stems[stem] for stem in get_close_matches(spelling, stems, n=1, cutoff=0.75)]
        # A switch such as include_documents selects nothing, so ignoring it widens nothing.
        guesses = {} if isinstance(value, bool) else cls.guesses
        guessed = (real for reals, words in guesses.items() if re.search(words, spelling) for real in reals.split())
        return next((real for real in (*guessed, *close) if real in cls.model_fields), None)

    @classmethod
    def _explain(cls, problem: ErrorDetails) -> str:
        name = str(problem["loc"][0])
        description = cls.model_fields[name].description
        if problem["type"] == "missing" and len(problem["loc"]) == 1:
            return f"{name} is missing or blank. Send it: {description}"
        reason = re.sub(r"^Value error, |, unable to .*| after validation", "", problem["msg"])
        reason = re.sub(r"^(Input|String|List|Value) should", "it should", reason)
        return f"{name} is not valid: {reason}. Correct it and call again."


class ListArguments(Arguments, frozen=True):
    page: Page = 1
    page_size: Integer = Field(30, ge=1, le=limits.LIST_PAGE_SIZE, description="Rows a page.")

    @property
    def offset(self) -> int:
        return (self.page - 1) * self.page_size


def _too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(limits.NESTING + 1):
        nested = [item for item in level if isinstance(item, list | dict)]
        level = []
        for item in nested:
            level.extend(item.values() if isinstance(item, dict) else item)
    return bool(nested)
