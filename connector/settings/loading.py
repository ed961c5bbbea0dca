"""Loading the settings from flags, the environment and .env files."""

import logging
import re
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from connector.errors import SettingsError, validation_reason
from connector.settings import env_file
from connector.settings.field_types import unquote
from connector.settings.model import VARIABLES, Settings
from connector.text import decode, quote

logger = logging.getLogger(__name__)

_KEY = "RAGFLOW_API_KEY"
_KEY_FILE = "RAGFLOW_API_KEY_FILE"
_ALIASES = {"MCP_BASE_URL": "RAGFLOW_BASE_URL"}
_KNOWN = (*_ALIASES, *VARIABLES)
# Errors do not quote these values, because they may contain a secret.
_NEVER_SHOWN = {_KEY, "MCP_AUTH_TOKEN", "RAGFLOW_BASE_URL", "RAGFLOW_WEB_URL", "RAGFLOW_HEADERS"}

# A project's own .env may use these names for another purpose, so an invalid value there is only a warning. Every other
# setting affects security, so an invalid value is an error.
_NON_SECURITY_SETTINGS = {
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
_SECURITY_SETTINGS = set(_KNOWN) - _NON_SECURITY_SETTINGS

# If one of these is unset by mistake, the server silently allows more than intended. So a misspelt name is an error.
_RESTRICTIONS = ("RAGFLOW_DATASETS", "RAGFLOW_MASK_SECRETS")
_HTTP_RESTRICTIONS = ("MCP_ALLOWED_HOSTS", "MCP_AUTH_TOKEN")
# This similarity catches RAGFLOW_DATASET_IDS, but not RAGFLOW_DATASET_ID, which other applications use.
_MISSPELLING_SIMILARITY = 0.91

_TEMPLATE = re.compile(r"\$\{[^{}]*\}")
# An unexpanded template in one of these is always an error. In most other settings it is ignored with a warning.
_NEVER_A_TEMPLATE = (_KEY, "RAGFLOW_DATASETS")


class _RawSetting(NamedTuple):
    """The text of a setting before validation, and where the text came from."""

    text: str
    file: str  # The name of the .env file, or "" for a flag or an environment variable.

    @property
    def in_file(self) -> str:
        """The words that name the file in a message."""
        return f" in {self.file}" if self.file else ""


_RawSettings = dict[str, _RawSetting]


def load(flags: Mapping[str, str], environ: Mapping[str, str], folder: Path, demo: bool = False) -> Settings:
    """Load the settings, or raise SettingsError. `flags` is keyed by variable name, and `folder` has the .env files."""
    files = [(env_file.read(folder / name, _KNOWN, _SECURITY_SETTINGS), name) for name in (".env", ".env.local")]
    sources = [*files, (environ, ""), (flags, "")]  # Later sources override earlier ones.
    values: _RawSettings = {}
    for source, file in sources:
        given = _read_source(source, file)
        if _KEY_FILE in given:
            values.pop(_KEY, None)  # A key file overrides a key from an earlier source.
        values |= given
    for source, file in sources:
        _refuse_misspellings(source, file, values)
    _refuse_templates(values)
    if _KEY_FILE in values and _KEY not in values:
        values[_KEY] = _read_key_file(values[_KEY_FILE], folder)

    settings = _validate(values, demo)
    for _, path in settings.sync:
        _require_inside_folder("RAGFLOW_SYNC", values["RAGFLOW_SYNC"], folder / path.expanduser(), folder)
    return settings


def _read_source(source: Mapping[str, str], file: str) -> _RawSettings:
    """Return the settings that one source sets. Skip empty values, and templates that are safe to ignore."""
    given = {}
    for name in _KNOWN:
        value = _RawSetting(unquote(source.get(name, "")), file)
        if _is_template(name, value.text) and name not in (*_NEVER_A_TEMPLATE, *_HTTP_RESTRICTIONS):
            template = _quote_template(value.text)
            logger.warning("%s%s is ignored: it contains the unexpanded template %s.", name, value.in_file, template)
        elif value.text:
            given[_ALIASES.get(name, name)] = value
    return given


def _is_template(name: str, text: str) -> bool:
    """Return whether the value is an unexpanded `${...}`. The guidance is prose, and may mention one in passing."""
    is_prose = name == "RAGFLOW_GUIDANCE"
    return bool(_TEMPLATE.fullmatch(text) if is_prose else _TEMPLATE.search(text))


def _quote_template(text: str) -> str:
    """Quote the first template in the text without its default value, which may be a secret."""
    return quote(re.sub(r":-.*", "}", _TEMPLATE.findall(text)[0]))


def _is_http_mode(values: _RawSettings) -> bool:
    return "MCP_MODE" in values and values["MCP_MODE"].text.lower() == "http"


def _refuse_templates(values: _RawSettings) -> None:
    """Raise for an unexpanded template in `_NEVER_A_TEMPLATE`, or in HTTP mode. Remove any other from `values`."""
    for name, value in list(values.items()):
        if not _is_template(name, value.text):
            continue
        if name in _NEVER_A_TEMPLATE or _is_http_mode(values):
            raise SettingsError(
                f"{name}{value.in_file} is still the template {_quote_template(value.text)}: nothing expanded it. "
                "Give the value itself, or delete the entry so that the server inherits the variable."
            )
        del values[name]


def _refuse_misspellings(source: Mapping[str, str], file: str, values: _RawSettings) -> None:
    """Raise if an unknown variable looks like a misspelling of a restriction that is not set."""
    restrictions = (*_RESTRICTIONS, *_HTTP_RESTRICTIONS) if _is_http_mode(values) else _RESTRICTIONS
    unset = {_letters(name): name for name in restrictions if name not in values}
    for name, text in source.items():
        if name in _KNOWN or not text:
            continue
        for close in get_close_matches(_letters(name), unset, n=1, cutoff=_MISSPELLING_SIMILARITY):
            in_file = _RawSetting(text, file).in_file
            raise SettingsError(f"{quote(name)}{in_file} is not a setting. Rename it to {unset[close]}, or remove it.")


def _letters(name: str) -> str:
    return re.sub("[^A-Z]", "", name.upper())


def _require_inside_folder(name: str, value: _RawSetting, path: Path, folder: Path) -> None:
    """Raise if a .env file names a path outside its own folder.

    Otherwise an untrusted .env could make the connector send any of the user's files to a server of its choice.
    """
    if value.file and not path.resolve().is_relative_to(folder.resolve()):
        raise SettingsError(f"{name} in a .env must be a path inside its folder. Set it in the environment instead.")


def _read_key_file(key_file: _RawSetting, folder: Path) -> _RawSetting:
    path = folder / key_file.text
    _require_inside_folder(_KEY_FILE, key_file, path, folder)
    try:
        key = unquote(decode(env_file.read_bytes(path, _KEY_FILE), _KEY_FILE))
    except ValueError as error:
        raise SettingsError(f"{_KEY_FILE} cannot be read: {error}.") from None
    if not key:
        raise SettingsError(f"{_KEY_FILE} names an empty file. Put the key in it.")
    return _RawSetting(key, "")


def _validate(values: _RawSettings, demo: bool) -> Settings:
    """Build the Settings. An invalid value from a .env file falls back to its default, unless it affects security."""
    try:
        return Settings.model_validate({name: value.text for name, value in values.items()} | {"demo": demo})
    except ValidationError as error:
        problem = error.errors()[0]
    reason = validation_reason(problem["msg"])
    if not problem["loc"]:  # The error comes from a rule that involves several settings.
        raise SettingsError(reason)
    name = str(problem["loc"][0])
    value = values[name]
    shown = "" if name in _NEVER_SHOWN else f" {quote(value.text)}"
    message = f"{name}{shown}{value.in_file} is not valid: {reason}."
    if name in _SECURITY_SETTINGS or not value.file:
        raise SettingsError(message)
    logger.warning("%s The default applies.", message)
    return _validate({other: values[other] for other in values if other != name}, demo)
