"""Values as people type and paste them: in quotes, in any letter case, with or without a scheme."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field

_QUOTED = re.compile(r"\"([^\"]*)\"|'([^']*)'|“([^”]*)”")
_UNSET_SECRET = "<UNKNOWN>"  # As Docker's MCP gateway sends it.
_OWN_HEADERS = ("authorization", "content-length", "content-type", "transfer-encoding")

_Pairs = tuple[tuple[str, str], ...]


def unquote(value: str) -> str:
    value = value.strip().lstrip("\ufeff")
    if quoted := _QUOTED.fullmatch(value):
        value = "".join(quoted.groups("")).strip()
    return "" if value.upper() == _UNSET_SECRET else value


def bare_credential(value: str) -> str:
    """A key or token without the scheme that people paste in front of it."""
    value = unquote(re.sub(r"(?i)^bearer(\s+|$)", "", value.strip()))
    if not re.fullmatch(r"[!-~]*", value):
        raise ValueError("it holds a space or a character outside ASCII; copy it again")
    return value


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _split(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    items = tuple(filter(None, map(unquote, value.split(","))))
    if value.strip() and not items:  # As an allow-list, this would allow everything.
        raise ValueError("it names nothing; fill it in or leave it empty")
    return items


def _pairs(value: Any) -> Any:
    """`a=1,b=2` as pairs. Errors quote nothing, since a value may be a secret."""
    if not isinstance(value, str):
        return value
    pairs = []
    for item in value.split(","):
        name, _, text = map(unquote, unquote(item).partition("="))
        if name and text:
            pairs.append((name, text))
        elif item.strip():
            raise ValueError("write it as name=value, with a comma before each further pair")
    return tuple(pairs)


def _on_one_line(value: Any) -> Any:
    if isinstance(value, str) and re.search(r"[\r\n]", value):
        raise ValueError("it holds a line break")
    return value


def _sendable(headers: _Pairs) -> _Pairs:
    for name, value in headers:
        if not (re.fullmatch(r"[\w.-]+", name, re.ASCII) and re.fullmatch(r"[ -~]+", value)):
            raise ValueError("write each header as Name=value, in ASCII")
        if name.lower() in _OWN_HEADERS:
            raise ValueError(f"the connector sets {name} itself")
    return headers


def address(value: str) -> str:
    """An http or https address with no password, query or final slash."""
    if "://" not in value:
        scheme = "https" if re.match(r"[^/]*:443(/|$)", value) else "http"
        value = f"{scheme}://{value}"
    try:
        url = urlsplit(value)
        name = (url.hostname or "").encode("idna")
        valid = url.scheme in ("http", "https") and name and url.port != 0 and not re.search(r"\s", value)
    except ValueError:
        valid = False
    if not valid:
        raise ValueError("write it like http://localhost:9380")
    # A password cannot be sent, because the key takes the Authorization header.
    host = url.netloc.rpartition("@")[2].lower()
    path = re.sub(r"(?i)(/+api/v1)?/*$", "", url.path)
    return f"{url.scheme}://{host}{path}"


Lower = BeforeValidator(_lower)
Names = Annotated[tuple[str, ...], BeforeValidator(_split)]
Credential = Annotated[str, BeforeValidator(bare_credential), Field(repr=False)]
Format = Annotated[Literal["json", "compact", "markdown", "full"], Lower]
Folders = Annotated[tuple[tuple[str, Path], ...], BeforeValidator(_pairs)]
Headers = Annotated[
    _Pairs, BeforeValidator(_pairs), BeforeValidator(_on_one_line), AfterValidator(_sendable), Field(repr=False)
]
