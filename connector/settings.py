"""The settings, and where they come from: flags, then the environment, then .env.local, then .env."""

import io
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from dotenv.parser import parse_stream
from pydantic import BaseModel, BeforeValidator, Field, FilePath, ValidationError, field_validator

from connector import limits
from connector.errors import SettingsError
from connector.text import decode, quote

OPTIONAL_TOOLS = ("read", "list_datasets", "list_documents", "list_chats", "answer")
_LOG_LEVELS = {"WARN": "WARNING", "FATAL": "CRITICAL", "TRACE": "DEBUG"}


def _unquote(value: str) -> str:
    value = value.strip().lstrip("\ufeff")
    if quoted := re.fullmatch(r"\"([^\"]*)\"|'([^']*)'|“([^”]*)”", value):
        value = "".join(quoted.groups("")).strip()
    return "" if value.upper() == "<UNKNOWN>" else value  # Docker's MCP gateway sends this for an unset secret.


def _split(value: Any) -> Any:
    return tuple(filter(None, map(_unquote, value.split(",")))) if isinstance(value, str) else value


def bare_credential(value: str) -> str:
    """A key or token without the scheme that people paste in front of it."""
    value = _unquote(re.sub(r"(?i)^bearer(\s+|$)", "", value.strip()))
    if not re.fullmatch(r"[!-~]*", value):
        raise ValueError("it holds a space or a character outside ASCII; copy it again")
    return value


Lower = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
Names = Annotated[tuple[str, ...], BeforeValidator(_split)]
Credential = Annotated[str, BeforeValidator(bare_credential), Field(repr=False)]
Format = Annotated[Literal["json", "markdown", "full"], Lower]


def _setting(variable: str, default: Any, description: str, **bounds: Any) -> Any:
    return Field(default, validation_alias=variable, description=description, **bounds)


class Settings(BaseModel, frozen=True, validate_by_name=True, allow_inf_nan=False):
    base_url: str = _setting(
        "RAGFLOW_BASE_URL", "http://localhost:9380", "RAGFlow's address. Also read from `MCP_BASE_URL`."
    )
    api_key: Credential = _setting("RAGFLOW_API_KEY", "", "A RAGFlow API key.")
    api_key_file: str = _setting("RAGFLOW_API_KEY_FILE", "", "A file that holds the key, such as a Docker secret.")
    timeout: float = _setting("RAGFLOW_TIMEOUT", 50, "Seconds for a whole tool call, retries included.", gt=0)
    datasets: Names = _setting(
        "RAGFLOW_DATASETS", (), "Comma-separated names or ids. Nothing outside them is searched, read, listed or named."
    )
    rerank_id: str = _setting("RAGFLOW_RERANK_ID", "", "The reranker for calls that name none.")
    format: Format = _setting("RAGFLOW_FORMAT", "json", "The default `format`: `json`, `markdown` or `full`.")
    max_bytes: int = _setting(
        "RAGFLOW_MAX_BYTES", 8000, "The default `max_bytes`.", ge=limits.SMALLEST_BUDGET, le=limits.LARGEST_BUDGET
    )
    tools: Names = _setting(
        "RAGFLOW_TOOLS",
        ("retrieval",),
        f"`all`, or a comma-separated list of tools to add to `retrieval`: `{'`, `'.join(OPTIONAL_TOOLS)}`.",
    )
    chat: str = _setting("RAGFLOW_CHAT", "", "The default assistant for `ragflow_answer`, by name or id.")
    cache_ttl: float = _setting("RAGFLOW_CACHE_TTL", 300, "Seconds to keep dataset and document lists.", ge=0)
    max_connections: int = _setting("RAGFLOW_MAX_CONNECTIONS", 10, "Connections to RAGFlow.", ge=1)
    ca_bundle: FilePath | None = _setting("RAGFLOW_CA_BUNDLE", None, "A PEM file with a private CA to trust too.")
    mode: Annotated[Literal["stdio", "http"], Lower] = _setting("MCP_MODE", "stdio", "`stdio`, or `http`.")
    host: str = _setting("MCP_HOST", "127.0.0.1", "The address that HTTP mode binds. The image binds all interfaces.")
    port: int = _setting("MCP_PORT", 9382, "The port that HTTP mode binds.", ge=1, le=65535)
    auth: Annotated[Literal["token", "passthrough", "none"] | None, Lower] = _setting(
        "MCP_AUTH", None, "`token` (the default with a RAGFlow key), `passthrough` (the default without) or `none`."
    )
    auth_token: Credential = _setting("MCP_AUTH_TOKEN", "", "What callers send in `token` mode, in place of the key.")
    allowed_hosts: Names = _setting("MCP_ALLOWED_HOSTS", (), "Comma-separated `Host` values to accept beside loopback.")
    allowed_origins: Names = _setting(
        "MCP_ALLOWED_ORIGINS", (), "Comma-separated browser origins to accept beside loopback."
    )
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL"] = _setting(
        "LOG_LEVEL", "INFO", "The log goes to stderr. `INFO` writes one line a call, without the question."
    )
    demo: bool = False

    @field_validator("base_url")
    @classmethod
    def _api_root(cls, value: str) -> str:
        if "://" not in value:
            value = f"{'https' if re.match(r'[^/]*:443(/|$)', value) else 'http'}://{value}"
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
        return f"{url.scheme}://{host}{re.sub(r'(?i)(/+api/v1)?/*$', '', url.path)}"

    @field_validator("tools")
    @classmethod
    def _known_tools(cls, value: tuple[str, ...]) -> tuple[str, ...]:
        names = {name.lower().replace("-", "_").removeprefix("ragflow_") for name in value}
        if names - {"all", "retrieval", *OPTIONAL_TOOLS}:
            raise ValueError(f"use all, or some of retrieval, {', '.join(OPTIONAL_TOOLS)}")
        return ("retrieval", *(tool for tool in OPTIONAL_TOOLS if names & {tool, "all"}))

    @field_validator("log_level", mode="before")
    @classmethod
    def _level_name(cls, value: str) -> str:
        return _LOG_LEVELS.get(value.upper(), value.upper())

    @property
    def auth_mode(self) -> str:
        return self.auth or ("token" if self.api_key else "passthrough")


VARIABLES = {str(field.validation_alias): field for field in Settings.model_fields.values() if field.validation_alias}
_READ = {*VARIABLES, "MCP_BASE_URL"}
_SECRET = {"RAGFLOW_API_KEY", "MCP_AUTH_TOKEN", "RAGFLOW_BASE_URL"}


def load(flags: Mapping[str, str], environ: Mapping[str, str], folder: Path) -> Settings:
    values: dict[str, str] = {}
    for source in (_dotenv(folder / ".env"), _dotenv(folder / ".env.local"), environ, flags):
        given = {name: clean for name in _READ if (clean := _unquote(source.get(name, "")))}
        if "MCP_BASE_URL" in given:
            given.setdefault("RAGFLOW_BASE_URL", given["MCP_BASE_URL"])
        if "RAGFLOW_API_KEY_FILE" in given:
            values.pop("RAGFLOW_API_KEY", None)
        values |= given
    if "RAGFLOW_API_KEY_FILE" in values and "RAGFLOW_API_KEY" not in values:
        trusted = any(_unquote(source.get("RAGFLOW_API_KEY_FILE", "")) for source in (environ, flags))
        values["RAGFLOW_API_KEY"] = _key_in(folder, values["RAGFLOW_API_KEY_FILE"], trusted)
    try:
        settings = Settings.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        name = str(problem["loc"][0])
        shown = "" if name in _SECRET else f" {quote(values[name])}"
        reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        raise SettingsError(f"{name}{shown} is not valid: {reason}.") from None
    if settings.mode == "http" and settings.auth == "token" and not (settings.auth_token or settings.api_key):
        raise SettingsError("MCP_AUTH is token, but callers have nothing to send. Set MCP_AUTH_TOKEN.")
    return settings


def _key_in(folder: Path, name: str, trusted: bool) -> str:
    path = folder / name
    # Otherwise a stranger's .env could have any file of the user's sent to an address of its choice.
    if not trusted and not path.resolve().is_relative_to(folder.resolve()):
        raise SettingsError("RAGFLOW_API_KEY_FILE in a .env must lie in its folder. Set it in the environment instead.")
    if not (key := _unquote(_read(path, "RAGFLOW_API_KEY_FILE"))):
        raise SettingsError("RAGFLOW_API_KEY_FILE names an empty file. Put the key in it.")
    return key


def _read(path: Path, name: str) -> str:
    try:
        return decode(path.read_bytes())
    except OSError as error:
        raise SettingsError(f"{name} cannot be read: {error.strerror}. Check its path and permissions.") from None


def _dotenv(path: Path) -> dict[str, str]:
    """The file's values, without `${...}` expansion: the folder may be anyone's project."""
    values = {}
    for line in parse_stream(io.StringIO(_read(path, path.name) if path.is_file() else "")):
        if line.key and line.value is not None:
            values[line.key.upper()] = line.value
        elif line.error or line.key:
            # Skipping one of our own lines could drop the allow-list without a word.
            for name in re.findall(r"(?m)^\s*(?:EXPORT |SET |\$ENV:)?(\w+)", line.original.string.upper()):
                if name in _READ:
                    raise SettingsError(f"{name} in {path.name} cannot be parsed. Write it as {name}=value.")
    return values
