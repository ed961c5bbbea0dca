"""A client's own defaults, which it sets in the server's address: `/mcp?format=compact&max_bytes=16000`."""

from collections.abc import Mapping

from pydantic import ValidationError

from connector.errors import SettingsError, validation_reason
from connector.settings import Settings
from connector.text import quote

# The setting for each accepted spelling, in lower case. Add only settings that cannot widen what a client may access.
_SETTINGS = {"format": "format", "max_bytes": "max_bytes", "max-bytes": "max_bytes", "maxbytes": "max_bytes"}


def parse(query: Mapping[str, str]) -> dict[str, object]:
    """Return the settings that the query sets, or raise SettingsError. Other parameters may be meant for a proxy."""
    given = {_SETTINGS[name.lower()]: value for name, value in query.items() if name.lower() in _SETTINGS and value}
    try:
        return Settings.model_validate(given).model_dump(include=set(given))
    except ValidationError as error:
        problem = error.errors()[0]
    name, reason = str(problem["loc"][0]), validation_reason(problem["msg"])
    raise SettingsError(f"{name} {quote(given[name])} in the server's address is not valid: {reason}.")
