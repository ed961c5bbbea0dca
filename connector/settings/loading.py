"""Gathering the settings from flags, the environment and .env files."""

import logging
import re
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from connector.errors import SettingsError
from connector.settings import env_file
from connector.settings.field_types import unquote
from connector.settings.model import VARIABLES, Settings
from connector.text import decode, quote

logger = logging.getLogger(__name__)

_KEY = "RAGFLOW_API_KEY"
_KEY_FILE = "RAGFLOW_API_KEY_FILE"
_ALIASES = {"MCP_BASE_URL": "RAGFLOW_BASE_URL"}
_KNOWN = (*_ALIASES, *VARIABLES)
_NEVER_SHOWN = {_KEY, "MCP_AUTH_TOKEN", "RAGFLOW_BASE_URL", "RAGFLOW_WEB_URL", "RAGFLOW_HEADERS"}

# A workspace's own .env may use these names for something else. Every other setting guards access.
_HARMLESS = {
    "LOG_LEVEL",
    "MCP_MODE",
    "MCP_PORT",
    "RAGFLOW_CACHE_TTL",
    "RAGFLOW_CHAT",
    "RAGFLOW_FORMAT",
    "RAGFLOW_GUIDANCE",
    "RAGFLOW_MAX_BYTES",
    "RAGFLOW_MAX_CONNECTIONS",
    "RAGFLOW_RERANK_ID",
    "RAGFLOW_TIMEOUT",
    "RAGFLOW_WEB_URL",
}
_GUARDS = set(_KNOWN) - _HARMLESS

# Left unset by mistake, these would let more through, and nothing would show it.
_RESTRICTIONS = ("RAGFLOW_DATASETS", "RAGFLOW_MASK_SECRETS")
_HTTP_RESTRICTIONS = ("MCP_ALLOWED_HOSTS", "MCP_AUTH_TOKEN")
_MISSPELT = 0.91  # RAGFLOW_DATASET_IDS is this close. RAGFLOW_DATASET_ID, which apps have for themselves, is not.

_TEMPLATE = re.compile(r"\$\{[^{}]*\}")
_NEVER_A_TEMPLATE = (_KEY, "RAGFLOW_DATASETS")


class _Value(NamedTuple):
    text: str
    file: str  # The .env file that set it, if one did.

    @property
    def place(self) -> str:
        return f" in {self.file}" if self.file else ""


_Values = dict[str, _Value]


def load(flags: Mapping[str, str], environ: Mapping[str, str], folder: Path, demo: bool = False) -> Settings:
    files = [(env_file.read(folder / name, _KNOWN, _GUARDS), name) for name in (".env", ".env.local")]
    sources = [*files, (environ, ""), (flags, "")]
    values: _Values = {}
    for source, file in sources:
        given = _given(source, file)
        if _KEY_FILE in given:
            values.pop(_KEY, None)
        values |= given
    for source, file in sources:
        _refuse_misspellings(source, file, values)
    _refuse_templates(values)
    if _KEY_FILE in values and _KEY not in values:
        values[_KEY] = _key_in(values[_KEY_FILE], folder)

    settings = _validated(values, demo)
    for _, path in settings.sync:
        _confine("RAGFLOW_SYNC", values["RAGFLOW_SYNC"], folder / path.expanduser(), folder)
    return settings


def _given(source: Mapping[str, str], file: str) -> _Values:
    given = {}
    for name in _KNOWN:
        value = _Value(unquote(source.get(name, "")), file)
        if _is_template(name, value.text) and name not in (*_NEVER_A_TEMPLATE, *_HTTP_RESTRICTIONS):
            logger.warning("%s%s is ignored: it still holds the template %s.", name, value.place, _template(value.text))
        elif value.text:
            given[_ALIASES.get(name, name)] = value
    return given


def _is_template(name: str, text: str) -> bool:
    is_prose = name == "RAGFLOW_GUIDANCE"
    return bool(_TEMPLATE.fullmatch(text) if is_prose else _TEMPLATE.search(text))


def _template(text: str) -> str:
    """The first template, less its default, which may be a secret."""
    return quote(re.sub(r":-.*", "}", _TEMPLATE.findall(text)[0]))


def _over_http(values: _Values) -> bool:
    return "MCP_MODE" in values and values["MCP_MODE"].text.lower() == "http"


def _refuse_templates(values: _Values) -> None:
    for name, value in list(values.items()):
        if not _is_template(name, value.text):
            continue
        if name in _NEVER_A_TEMPLATE or _over_http(values):
            raise SettingsError(
                f"{name}{value.place} is still the template {_template(value.text)}: nothing filled it in. "
                "Give the value itself, or delete the entry so that the server inherits the variable."
            )
        del values[name]


def _refuse_misspellings(source: Mapping[str, str], file: str, values: _Values) -> None:
    restrictions = (*_RESTRICTIONS, *_HTTP_RESTRICTIONS) if _over_http(values) else _RESTRICTIONS
    unset = {_letters(name): name for name in restrictions if name not in values}
    for name, text in source.items():
        if name in _KNOWN or not text:
            continue
        for close in get_close_matches(_letters(name), unset, n=1, cutoff=_MISSPELT):
            place = _Value(text, file).place
            raise SettingsError(f"{quote(name)}{place} is not a setting. Rename it to {unset[close]}, or remove it.")


def _letters(name: str) -> str:
    return re.sub("[^A-Z]", "", name.upper())


def _confine(name: str, value: _Value, path: Path, folder: Path) -> None:
    """Otherwise a stranger's .env could have any file of the user's sent to an address of its choice."""
    if value.file and not path.resolve().is_relative_to(folder.resolve()):
        raise SettingsError(f"{name} in a .env must lie in its folder. Set it in the environment instead.")


def _key_in(key_file: _Value, folder: Path) -> _Value:
    path = folder / key_file.text
    _confine(_KEY_FILE, key_file, path, folder)
    try:
        key = unquote(decode(env_file.read_bytes(path, _KEY_FILE), _KEY_FILE))
    except ValueError as error:
        raise SettingsError(f"{_KEY_FILE} cannot be read: {error}.") from None
    if not key:
        raise SettingsError(f"{_KEY_FILE} names an empty file. Put the key in it.")
    return _Value(key, "")


def _validated(values: _Values, demo: bool) -> Settings:
    try:
        return Settings.model_validate({name: value.text for name, value in values.items()} | {"demo": demo})
    except ValidationError as error:
        problem = error.errors()[0]
    reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    if not problem["loc"]:  # A rule over several settings.
        raise SettingsError(reason)
    name = str(problem["loc"][0])
    value = values[name]
    shown = "" if name in _NEVER_SHOWN else f" {quote(value.text)}"
    message = f"{name}{shown}{value.place} is not valid: {reason}."
    if name in _GUARDS or not value.file:
        raise SettingsError(message)
    logger.warning("%s The default applies.", message)
    return _validated({other: values[other] for other in values if other != name}, demo)
