"""A client's own defaults, which it sets in the server's address: `/mcp?format=compact&max_bytes=16000`."""

from collections.abc import Mapping

from pydantic import ValidationError

from connector.errors import SettingsError
from connector.settings import Settings
from connector.text import quote

# A tool call can choose both of these itself, so the address gives a client no new rights.
_PARAMETERS = {"format", "max_bytes"}


def parse(query: Mapping[str, str]) -> dict[str, object]:
    """Return the settings that the query sets, or raise SettingsError. Other parameters may be meant for a proxy."""
    given = {name: value for name, value in query.items() if name in _PARAMETERS and value}
    try:
        return Settings.model_validate(given).model_dump(include=set(given))
    except ValidationError as error:
        problem = error.errors()[0]
    name = str(problem["loc"][0])
    reason = problem["msg"].replace("Input should", "it should")
    raise SettingsError(f"{name} {quote(given[name])} in the server's address is not valid: {reason}.")
