"""Field types that accept values as people type or paste them: in quotes, in any case, with or without a scheme."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field

_QUOTED = re.compile(r"\"([^\"]*)\"|'([^']*)'|“([^”]*)”")
_UNSET_SECRET = "<UNKNOWN>"  # Docker's MCP gateway sends this for a secret that is not set.
_RESERVED_HEADERS = ("authorization", "content-length", "content-type", "transfer-encoding")

_Pairs = tuple[tuple[str, str], ...]


def unquote(value: str) -> str:
    """Strip whitespace, a BOM and one pair of quotes. Return an empty string for the gateway's unset secret."""
    value = value.strip().lstrip("\ufeff")
    if quoted := _QUOTED.fullmatch(value):
        value = "".join(quoted.groups("")).strip()
    return "" if value.upper() == _UNSET_SECRET else value


def bare_credential(value: str) -> str:
    """Return a key or token without the "Bearer" prefix that people often paste with it."""
    value = unquote(re.sub(r"(?i)^bearer(\s+|$)", "", value.strip()))
    if not re.fullmatch(r"[!-~]*", value):
        raise ValueError("it contains a space or a character outside ASCII; copy it again")
    return value


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _split_names(value: Any) -> Any:
    """Parse a comma-separated list."""
    if not isinstance(value, str):
        return value
    items = tuple(filter(None, map(unquote, value.split(","))))
    if value.strip() and not items:  # An empty allow-list would allow everything.
        raise ValueError("it contains no names; fill it in or leave it empty")
    return items


def _split_pairs(value: Any) -> Any:
    """Parse `a=1,b=2` into pairs. The error does not quote the input, because a value may be a secret."""
    if not isinstance(value, str):
        return value
    pairs = []
    for item in value.split(","):
        name, _, text = map(unquote, unquote(item).partition("="))
        if name and text:
            pairs.append((name, text))
        elif item.strip():
            raise ValueError("write it as name=value, with commas between pairs")
    return tuple(pairs)


def _reject_line_breaks(value: Any) -> Any:
    if isinstance(value, str) and re.search(r"[\r\n]", value):
        raise ValueError("it contains a line break")
    return value


def _validate_headers(headers: _Pairs) -> _Pairs:
    for name, value in headers:
        if not (re.fullmatch(r"[\w.-]+", name, re.ASCII) and re.fullmatch(r"[ -~]+", value)):
            raise ValueError("write each header as Name=value, in ASCII")
        if name.lower() in _RESERVED_HEADERS:
            raise ValueError(f"the connector sets {name} itself")
    return headers


def normalize_url(value: str) -> str:
    """Return an http or https URL without credentials, a query, a trailing /api/v1 or a trailing slash."""
    if "://" not in value:
        scheme = "https" if re.match(r"[^/]*:443(/|$)", value) else "http"
        value = f"{scheme}://{value}"
    try:
        url = urlsplit(value)
        hostname = (url.hostname or "").encode("idna")
        valid = url.scheme in ("http", "https") and hostname and url.port != 0 and not re.search(r"\s", value)
    except ValueError:
        valid = False
    if not valid:
        raise ValueError("write it like http://localhost:9380")
    # A password cannot be sent, because the API key uses the Authorization header.
    host = url.netloc.rpartition("@")[2].lower()
    path = re.sub(r"(?i)(/+api/v1)?/*$", "", url.path)
    return f"{url.scheme}://{host}{path}"


Lower = BeforeValidator(_lower)
Names = Annotated[tuple[str, ...], BeforeValidator(_split_names)]
Credential = Annotated[str, BeforeValidator(bare_credential), Field(repr=False)]
Format = Annotated[Literal["json", "compact", "markdown", "full"], Lower]
Folders = Annotated[tuple[tuple[str, Path], ...], BeforeValidator(_split_pairs)]
Headers = Annotated[
    _Pairs,
    BeforeValidator(_split_pairs),
    BeforeValidator(_reject_line_breaks),
    AfterValidator(_validate_headers),
    Field(repr=False),
]
