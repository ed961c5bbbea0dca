"""Access control for HTTP routes: the Origin, Host and credential checks."""

import hashlib
import hmac
import logging
from contextlib import suppress
from urllib.parse import urlsplit

from mcp.server.auth.middleware.bearer_auth import AuthenticatedUser
from mcp.server.auth.provider import AccessToken
from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from connector.settings import Settings, bare_credential

logger = logging.getLogger(__name__)

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_CREDENTIAL_HEADERS = ("authorization", "api_key", "x-api-key")


def refusal(status: int, message: str, **headers: str) -> Response:
    """Build a JSON error response. An underscore in a header's name is sent as a hyphen."""
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return JSONResponse({"error": message}, status, headers)


def log_and_refuse(scope: Scope, status: int, message: str, **headers: str) -> Response:
    """Build an error response. Log the reason too, because a client may hide it: VS Code shows an OAuth dialog."""
    address, _ = scope.get("client") or ("an unknown address", 0)
    logger.warning("Refused a caller at %s with HTTP %d: %s", address, status, message)
    return refusal(status, message, **headers)


def origins(settings: Settings) -> list[str]:
    """Return MCP_ALLOWED_ORIGINS in the form that browsers send."""
    return [origin.lower().rstrip("/") for origin in settings.allowed_origins]


def client_id(scope: Scope) -> str:
    """Return a hash of the credential that the Gate accepted for this request, or an empty string if auth is none."""
    return str(scope["user"].access_token.client_id) if "user" in scope else ""


class Gate:
    """ASGI middleware that passes a request on only if its Origin, Host and credential are allowed."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._mode = settings.auth_mode
        self._token = settings.auth_token or settings.api_key
        self._origins = origins(settings)
        self._hosts = [host.lower().removesuffix(":*") for host in settings.allowed_hosts]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        error = self._check_origin(scope, headers) or self._check_host(scope, headers)
        error = error or self._authenticate(scope, headers)
        if error:
            await error(scope, receive, send)
        else:
            await self._app(scope, receive, send)

    def _check_origin(self, scope: Scope, headers: Headers) -> Response | None:
        for origin in headers.getlist("origin"):
            if _host_name(origin) not in _LOOPBACK and origin.lower() not in self._origins:
                message = "This Origin is not allowed. The operator can add it to MCP_ALLOWED_ORIGINS."
                return log_and_refuse(scope, 403, message)
        return None

    def _check_host(self, scope: Scope, headers: Headers) -> Response | None:
        """Guard against DNS rebinding, if no credential is needed or the operator has listed the allowed hosts."""
        if self._mode == "none" or self._hosts:
            host = headers.get("host", "").lower()
            if host not in self._hosts and _host_name(f"//{host}") not in (*_LOOPBACK, *self._hosts):
                message = "This Host is not allowed. The operator can add it to MCP_ALLOWED_HOSTS."
                return log_and_refuse(scope, 421, message)
        return None

    def _authenticate(self, scope: Scope, headers: Headers) -> Response | None:
        """Store the caller in `scope["user"]`, or return an error response. In passthrough mode any key is accepted."""
        if self._mode == "none":
            return None
        credentials = _credentials(headers)
        cause = "The token is wrong" if credentials else "No credential was sent"
        if self._mode == "token":
            credentials = [sent for sent in credentials if hmac.compare_digest(_digest(sent), _digest(self._token))]
        if not credentials:
            wanted = "the server's token (MCP_AUTH_TOKEN)" if self._mode == "token" else "your RAGFlow API key"
            message = f"{cause}. Send {wanted} as Authorization: Bearer, api_key or x-api-key."
            return log_and_refuse(scope, 401, message, WWW_Authenticate="Bearer")
        # The SDK accepts messages for a legacy SSE stream only from the client_id that opened the stream.
        scope["user"] = AuthenticatedUser(
            AccessToken(token=credentials[0], client_id=_digest(credentials[0]), scopes=[])
        )
        return None


def _credentials(headers: Headers) -> list[str]:
    found = []
    for name in _CREDENTIAL_HEADERS:
        with suppress(ValueError):  # The header uses another scheme, such as a proxy's Basic.
            found.append(bare_credential(headers.get(name, "")))
    return list(filter(None, found))


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def _host_name(url: str) -> str | None:
    try:
        return urlsplit(url).hostname
    except ValueError:
        return None
