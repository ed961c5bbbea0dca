"""Every setting, with its default value and its validation."""

import json
from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, FilePath, field_validator, model_validator

from connector import limits
from connector.settings.field_types import Credential, Folders, Format, Headers, Lower, Names, normalize_url

OPTIONAL_TOOLS = ("read", "list_datasets", "list_documents", "list_chats", "answer", "code", "grep")
WRITING_TOOLS = ("refresh",)  # RAGFLOW_TOOLS=all does not enable these.
_LOG_LEVEL_ALIASES = {"WARN": "WARNING", "FATAL": "CRITICAL", "TRACE": "DEBUG"}


def _setting(variable: str, default: Any, description: str, **bounds: Any) -> Any:
    return Field(default, validation_alias=variable, description=description, **bounds)


class Settings(BaseModel, frozen=True, validate_by_name=True, allow_inf_nan=False, hide_input_in_errors=True):
    """The validated settings. The descriptions are also the text of --help and of the table in docs/settings.md."""

    base_url: str = _setting(
        "RAGFLOW_BASE_URL", "http://localhost:9380", "RAGFlow's address. Also read from `MCP_BASE_URL`."
    )
    api_key: Credential = _setting("RAGFLOW_API_KEY", "", "A RAGFlow API key.")
    api_key_file: str = _setting("RAGFLOW_API_KEY_FILE", "", "A file that contains the key, such as a Docker secret.")
    timeout: float = _setting("RAGFLOW_TIMEOUT", 50, "Seconds for a whole tool call, retries included.", gt=0)
    datasets: Names = _setting(
        "RAGFLOW_DATASETS", (), "Comma-separated names or ids. Nothing outside them is searched, read, listed or named."
    )
    rerank_id: str = _setting("RAGFLOW_RERANK_ID", "", "The reranker to use if a call does not name one.")
    format: Format = _setting(
        "RAGFLOW_FORMAT", "json", "The default `format`: `json`, `compact`, `markdown` or `full`."
    )
    max_bytes: int = _setting(
        "RAGFLOW_MAX_BYTES", 8000, "The default `max_bytes`.", ge=limits.SMALLEST_BUDGET, le=limits.LARGEST_BUDGET
    )
    tools: Names = _setting(
        "RAGFLOW_TOOLS",
        ("retrieval",),
        "Comma-separated tools to add to `retrieval`. `all` adds the read-only tools; `refresh` must be named.",
    )
    sync: Folders = _setting(
        "RAGFLOW_SYNC", (), "`Dataset=/folder`, comma-separated: the folders that `ragflow_refresh` syncs."
    )
    guidance: str = _setting(
        "RAGFLOW_GUIDANCE",
        "",
        "A description of your knowledge bases, appended to the search tool's description.",
        max_length=limits.GUIDANCE_CHARACTERS,
    )
    web_url: str = _setting("RAGFLOW_WEB_URL", "", "RAGFlow's address in a browser. If set, each hit has a `url`.")
    headers: Headers = _setting(
        "RAGFLOW_HEADERS", (), "`Name=value`, comma-separated: headers for a gateway in front of RAGFlow."
    )
    mask_secrets: bool = _setting("RAGFLOW_MASK_SECRETS", False, "Mask cloud keys, tokens and private keys in results.")
    chat: str = _setting("RAGFLOW_CHAT", "", "The default assistant for `ragflow_answer`, by name or id.")
    cache_ttl: float = _setting("RAGFLOW_CACHE_TTL", 300, "Seconds to cache dataset and document lists.", ge=0)
    max_connections: int = _setting(
        "RAGFLOW_MAX_CONNECTIONS", 10, "The maximum number of connections to RAGFlow.", ge=1
    )
    ca_bundle: FilePath | None = _setting("RAGFLOW_CA_BUNDLE", None, "A PEM file with an additional CA to trust.")
    mode: Annotated[Literal["stdio", "http"], Lower] = _setting("MCP_MODE", "stdio", "`stdio` or `http`.")
    host: str = _setting("MCP_HOST", "127.0.0.1", "The address that HTTP mode binds. The image binds all interfaces.")
    port: int = _setting("MCP_PORT", 9382, "The port that HTTP mode binds.", ge=1, le=65535)
    auth: Annotated[Literal["token", "passthrough", "none"] | None, Lower] = _setting(
        "MCP_AUTH", None, "`token` (the default with a RAGFlow key), `passthrough` (the default without) or `none`."
    )
    auth_token: Credential = _setting(
        "MCP_AUTH_TOKEN", "", "The token for `token` mode, and for `/metrics`. If unset, `token` mode uses the API key."
    )
    allowed_hosts: Names = _setting(
        "MCP_ALLOWED_HOSTS", (), "Comma-separated `Host` values to accept besides loopback."
    )
    allowed_origins: Names = _setting(
        "MCP_ALLOWED_ORIGINS", (), "Comma-separated browser origins to accept besides loopback."
    )
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL"] = _setting(
        "LOG_LEVEL", "INFO", "The log goes to stderr. `INFO` writes one line per call."
    )
    log_questions: bool = _setting(
        "MCP_LOG_QUESTIONS", False, "Add the question and the first hit's document to a call's line in the log."
    )
    demo: bool = False

    @field_validator("base_url")
    @classmethod
    def _normalize_base_url(cls, value: str) -> str:
        return normalize_url(value)

    @field_validator("web_url")
    @classmethod
    def _normalize_web_url(cls, value: str) -> str:
        return value and normalize_url(value)

    @field_validator("tools")
    @classmethod
    def _expand_tools(cls, value: tuple[str, ...]) -> tuple[str, ...]:
        """Return the enabled tools in a fixed order, with `all` expanded and `retrieval` always first."""
        names = {name.lower().replace("-", "_").removeprefix("ragflow_") for name in value}
        if names - {"all", "retrieval", *OPTIONAL_TOOLS, *WRITING_TOOLS}:
            raise ValueError(f"use all, or some of retrieval, {', '.join(OPTIONAL_TOOLS + WRITING_TOOLS)}")
        if "all" in names:
            names.update(OPTIONAL_TOOLS)
        return ("retrieval", *(tool for tool in OPTIONAL_TOOLS + WRITING_TOOLS if tool in names))

    @field_validator("log_level", mode="before")
    @classmethod
    def _normalize_log_level(cls, value: str) -> str:
        return _LOG_LEVEL_ALIASES.get(value.upper(), value.upper())

    @model_validator(mode="after")
    def _check_http_auth(self) -> Self:
        """Reject HTTP settings with which callers could not authenticate, or the token would be silently ignored."""
        if self.mode != "http" or self.api_key or self.auth == "none":
            return self
        if self.demo:  # The demo backend accepts the token as its API key.
            if not self.auth_token:
                raise ValueError("--demo over HTTP needs MCP_AUTH_TOKEN, or MCP_AUTH=none.")
        elif self.auth == "token" and not self.auth_token:
            raise ValueError("MCP_AUTH is token, but callers have nothing to send. Set MCP_AUTH_TOKEN.")
        elif self.auth is None and self.auth_token:
            raise ValueError("MCP_AUTH_TOKEN is set, but RAGFLOW_API_KEY is not. Set the key, or MCP_AUTH=passthrough.")
        return self

    @model_validator(mode="after")
    def _check_refresh_auth(self) -> Self:
        if self.mode == "http" and self.auth_mode == "passthrough" and "refresh" in self.tools:
            raise ValueError(
                "RAGFLOW_TOOLS names refresh, but callers send their own keys, so each could copy the folders of "
                "RAGFLOW_SYNC into their own account. Set RAGFLOW_API_KEY and MCP_AUTH=token."
            )
        return self

    @property
    def auth_mode(self) -> str:
        return self.auth or ("token" if self.api_key else "passthrough")

    @property
    def secrets(self) -> tuple[str, ...]:
        """The values that must not appear in a result or in the log, in the form that `spellings` returns."""
        values = [self.api_key, self.auth_token]
        for _, value in self.headers:
            values += [value, value.split()[-1]]  # A gateway may quote "Basic abc" without its scheme.
        return spellings(values)


def spellings(secrets: Iterable[str]) -> tuple[str, ...]:
    """Return each secret as it is and as JSON and repr() escape it, longest first because one may contain another."""
    found = set()
    for secret in secrets:
        found.update([secret, json.dumps(secret)[1:-1], repr(secret)[1:-1]])
    return tuple(sorted(found, key=len, reverse=True))


# The fields of Settings, keyed by the name of their environment variable.
VARIABLES = {str(field.validation_alias): field for field in Settings.model_fields.values() if field.validation_alias}
