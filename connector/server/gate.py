"""Who may reach the MCP routes: the Origin, Host and credential checks."""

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
    return JSONResponse({"error": message}, status, {name.replace("_", "-"): value for name, value in headers.items()})


def _refuse(scope: Scope, status: int, message: str, **headers: str) -> Response:
    """A client may hide the reason: VS Code answers a 401 with an OAuth dialog. So the log has it too."""
    address, _ = scope.get("client") or ("an unknown address", 0)
    logger.warning("Refused a caller at %s with HTTP %d: %s", address, status, message)
    return refusal(status, message, **headers)


def origins(settings: Settings) -> list[str]:
    return [origin.lower().rstrip("/") for origin in settings.allowed_origins]


class Gate:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._mode = settings.auth_mode
        self._token = settings.auth_token or settings.api_key
        self._origins = origins(settings)
        self._hosts = [host.lower().removesuffix(":*") for host in settings.allowed_hosts]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self._check(scope) or self._app)(scope, receive, send)

    def _check(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        for origin in headers.getlist("origin"):
            if _host_name(origin) not in _LOOPBACK and origin.lower() not in self._origins:
                return _refuse(
                    scope, 403, "This Origin is not allowed. The operator can add it to MCP_ALLOWED_ORIGINS."
                )
        if self._mode == "none" or self._hosts:
            host = headers.get("host", "").lower()
            if host not in self._hosts and _host_name(f"//{host}") not in (*_LOOPBACK, *self._hosts):
                return _refuse(scope, 421, "This Host is not allowed. The operator can add it to MCP_ALLOWED_HOSTS.")
        if self._mode == "none":
            return None
        credentials = _credentials(headers)
        cause = "The token is wrong" if credentials else "No credential came"
        if self._mode == "token":
            credentials = [sent for sent in credentials if hmac.compare_digest(_digest(sent), _digest(self._token))]
        if not credentials:
            wanted = "the server's token (MCP_AUTH_TOKEN)" if self._mode == "token" else "your RAGFlow API key"
            message = f"{cause}. Send {wanted} as Authorization: Bearer, api_key or x-api-key."
            return _refuse(scope, 401, message, WWW_Authenticate="Bearer")
        # The SDK ties a legacy SSE stream to the client_id that opened it.
        scope["user"] = AuthenticatedUser(
            AccessToken(token=credentials[0], client_id=_digest(credentials[0]), scopes=[])
        )
        return None


def _credentials(headers: Headers) -> list[str]:
    found = []
    for name in _CREDENTIAL_HEADERS:
        with suppress(ValueError):  # Another scheme, such as a proxy's Basic.
            found.append(bare_credential(headers.get(name, "")))
    return list(filter(None, found))


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def _host_name(url: str) -> str | None:
    try:
        return urlsplit(url).hostname
    except ValueError:
        return None
