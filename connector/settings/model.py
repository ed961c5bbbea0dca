"""Every setting, with its default and its rules."""

import json
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, FilePath, field_validator, model_validator

from connector import limits
from connector.settings.field_types import Credential, Folders, Format, Headers, Lower, Names, address

OPTIONAL_TOOLS = ("read", "list_datasets", "list_documents", "list_chats", "answer", "code")
WRITING_TOOLS = ("refresh",)  # `all` leaves these off.
_LOG_LEVELS = {"WARN": "WARNING", "FATAL": "CRITICAL", "TRACE": "DEBUG"}


def _setting(variable: str, default: Any, description: str, **bounds: Any) -> Any:
    return Field(default, validation_alias=variable, description=description, **bounds)


class Settings(BaseModel, frozen=True, validate_by_name=True, allow_inf_nan=False, hide_input_in_errors=True):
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
    format: Format = _setting(
        "RAGFLOW_FORMAT", "json", "The default `format`: `json`, `compact`, `markdown` or `full`."
    )
    max_bytes: int = _setting(
        "RAGFLOW_MAX_BYTES", 8000, "The default `max_bytes`.", ge=limits.SMALLEST_BUDGET, le=limits.LARGEST_BUDGET
    )
    tools: Names = _setting(
        "RAGFLOW_TOOLS",
        ("retrieval",),
        "Comma-separated tools to add to `retrieval`. `all` adds those that only read; `refresh` must be named.",
    )
    sync: Folders = _setting(
        "RAGFLOW_SYNC", (), "`Dataset=/folder`, comma-separated: what `ragflow_refresh` brings up to date."
    )
    guidance: str = _setting(
        "RAGFLOW_GUIDANCE",
        "",
        "Your words on what the knowledge bases hold, added to the search tool's description.",
        max_length=limits.GUIDANCE_CHARACTERS,
    )
    web_url: str = _setting("RAGFLOW_WEB_URL", "", "RAGFlow's address in a browser. With it, a hit has a `url`.")
    headers: Headers = _setting(
        "RAGFLOW_HEADERS", (), "`Name=value`, comma-separated: headers for a gateway in front of RAGFlow."
    )
    mask_secrets: bool = _setting("RAGFLOW_MASK_SECRETS", False, "Mask cloud keys, tokens and private keys in results.")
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
    auth_token: Credential = _setting("MCP_AUTH_TOKEN", "", "What callers send in `token` mode, and for `/metrics`.")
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
        return address(value)

    @field_validator("web_url")
    @classmethod
    def _web_root(cls, value: str) -> str:
        return value and address(value)

    @field_validator("tools")
    @classmethod
    def _known_tools(cls, value: tuple[str, ...]) -> tuple[str, ...]:
        names = {name.lower().replace("-", "_").removeprefix("ragflow_") for name in value}
        if names - {"all", "retrieval", *OPTIONAL_TOOLS, *WRITING_TOOLS}:
            raise ValueError(f"use all, or some of retrieval, {', '.join(OPTIONAL_TOOLS + WRITING_TOOLS)}")
        if "all" in names:
            names.update(OPTIONAL_TOOLS)
        return ("retrieval", *(tool for tool in OPTIONAL_TOOLS + WRITING_TOOLS if tool in names))

    @field_validator("log_level", mode="before")
    @classmethod
    def _level_name(cls, value: str) -> str:
        return _LOG_LEVELS.get(value.upper(), value.upper())

    @model_validator(mode="after")
    def _callers_can_prove_themselves(self) -> Self:
        if self.mode != "http" or self.api_key or self.auth == "none":
            return self
        if self.demo:  # Its backend takes the token as the key.
            if not self.auth_token:
                raise ValueError("--demo over HTTP needs MCP_AUTH_TOKEN, or MCP_AUTH=none.")
        elif self.auth == "token" and not self.auth_token:
            raise ValueError("MCP_AUTH is token, but callers have nothing to send. Set MCP_AUTH_TOKEN.")
        elif self.auth is None and self.auth_token:
            raise ValueError("MCP_AUTH_TOKEN is set, but RAGFLOW_API_KEY is not. Set the key, or MCP_AUTH=passthrough.")
        return self

    @model_validator(mode="after")
    def _folders_go_to_one_account(self) -> Self:
        if self.mode == "http" and self.auth_mode == "passthrough" and "refresh" in self.tools:
            raise ValueError(
                "RAGFLOW_TOOLS names refresh, but callers bring their own keys, so each could copy the folders of "
                "RAGFLOW_SYNC into their own account. Set RAGFLOW_API_KEY and MCP_AUTH=token."
            )
        return self

    @property
    def auth_mode(self) -> str:
        return self.auth or ("token" if self.api_key else "passthrough")

    @property
    def secrets(self) -> tuple[str, ...]:
        """What no result or log line may hold, in each spelling. The longest is first, since it may hold another."""
        values = [self.api_key, self.auth_token]
        for _, value in self.headers:
            values += [value, value.split()[-1]]  # A gateway may quote "Basic abc" without its scheme.
        spellings = {spelling for value in values for spelling in (value, json.dumps(value)[1:-1], repr(value)[1:-1])}
        return tuple(sorted(spellings, key=len, reverse=True))


VARIABLES = {str(field.validation_alias): field for field in Settings.model_fields.values() if field.validation_alias}
