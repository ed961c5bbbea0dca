"""The pooled HTTP session: TLS, proxies, retries and the size of a reply."""

import asyncio
import logging
import random
import ssl
import time
import urllib.request
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from email.utils import parsedate_to_datetime
from fnmatch import fnmatchcase
from functools import partial
from ipaddress import ip_address, ip_network
from pathlib import Path
from typing import Literal, Self
from urllib.parse import urlsplit

import aiohttp

from connector import __version__, limits
from connector.errors import ConnectorError, Refused, SettingsError, TimedOut, TooLarge, Unavailable
from connector.models import Json
from connector.ragflow.turns import Ticket, Turns
from connector.settings import Settings
from connector.text import quote

logger = logging.getLogger(__name__)

PROXY_HINT = "Check HTTP_PROXY and HTTPS_PROXY, or add RAGFlow's host to NO_PROXY."

_HTTPS_PORT = 443
_POOL = 100
_DNS_SECONDS = 300
_CONNECT_SECONDS = 10
_RETRIES = 2
_BACKOFF_SECONDS = 0.2
_RETRIED_STATUSES = (429, 502, 503, 504)
_DROPPED = (aiohttp.ClientConnectionError, aiohttp.ClientPayloadError)

Method = Literal["GET", "POST", "PUT", "PATCH", "DELETE"]
Parameters = Mapping[str, str | int | Sequence[str]]


@dataclass(frozen=True)
class Request:
    path: str
    query: Parameters | None = None
    body: Json | None = None
    retry: bool = False  # Only for a request that changes nothing and costs nothing when it arrives twice.
    limit: int = limits.REPLY_BYTES
    _: KW_ONLY
    method: Method | None = None  # Our routes state it. Without it, a request is a GET, or a POST if it has a body.
    # Makes a multipart body. It calls the given function whenever bytes have been sent, which restarts the timeout.
    form: Callable[[Callable[[], None]], aiohttp.FormData] | None = None
    runs_model: bool = False  # Then a 401 can be a model provider's.

    def __post_init__(self) -> None:
        if self.method is None:
            object.__setattr__(self, "method", "GET" if self.body is None else "POST")

    @classmethod
    def get(cls, path: str, query: Parameters | None = None, limit: int = limits.REPLY_BYTES) -> Self:
        """A request that only reads, and so may be retried."""
        return cls(path, query, method="GET", retry=True, limit=limit)


@dataclass(frozen=True)
class Response:
    status: int
    headers: Mapping[str, str]
    body: bytearray
    proxied: bool = False  # It may be the forward proxy's own.


class Session:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._tls = private_ca(settings.ca_bundle) or True
        self._proxy = None if settings.demo else proxy_for(settings.base_url)
        self._headers = {} if settings.demo else dict(settings.headers)
        self._turns = Turns(settings.max_connections)
        self._client: aiohttp.ClientSession | None = None

    async def send(self, request: Request, key: str, deadline: float, call: Hashable = None) -> Response:
        """Send a request, and again after a passing fault while `deadline` (monotonic) allows."""
        retries = _RETRIES if request.retry else 0
        body = request.body or {}
        route = (request.path, body.get("rerank_id"), *body.get("dataset_ids", ()))
        # What is never retried waits for a chat model, or writes.
        ticket = Ticket(key, call, route, slow=not request.retry)
        attempt = 0
        while True:
            pause = _BACKOFF_SECONDS * 2**attempt * random.uniform(0.5, 1.5)
            try:
                seconds = deadline - time.monotonic()
                async with asyncio.timeout(seconds) as timeout, self._turns.take(ticket):
                    response = await self._exchange(request, key, partial(_restart, timeout, seconds))
            except aiohttp.ClientError as error:
                passing = isinstance(error, _DROPPED) and not isinstance(error, aiohttp.ClientSSLError)
                if not passing or attempt == retries or time.monotonic() + pause >= deadline:
                    raise self._explain(error) from None
            except TimeoutError:
                raise TimedOut from None
            else:
                if response.status not in _RETRIED_STATUSES or attempt == retries:
                    return response
                pause += retry_after(response)
                if time.monotonic() + pause >= deadline:
                    return response
            await asyncio.sleep(pause)
            attempt += 1

    async def close(self) -> None:
        if self._client:
            await self._client.close()
            self._client = None

    def _open(self) -> aiohttp.ClientSession:
        if self._client is None:
            per_host = self._settings.max_connections
            self._client = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(
                    limit=max(_POOL, per_host), limit_per_host=per_host, ttl_dns_cache=_DNS_SECONDS, ssl=self._tls
                ),
                cookie_jar=aiohttp.DummyCookieJar(),  # Tenants share this session.
                headers={"User-Agent": f"ragflow-mcp-connector/{__version__}", **self._headers},
                timeout=aiohttp.ClientTimeout(total=None, sock_connect=_CONNECT_SECONDS),
                proxy=self._proxy,
            )
        return self._client

    async def _exchange(self, request: Request, key: str, on_progress: Callable[[], None]) -> Response:
        async with self._open().request(
            str(request.method),
            self._settings.base_url + request.path,
            params=request.query,
            json=request.body,
            data=request.form(on_progress) if request.form else None,
            headers={"Authorization": f"Bearer {key}"},
            middlewares=() if request.retry else (_never_resend,),
            allow_redirects=False,  # Neither the key nor the question goes anywhere but to the configured address.
        ) as response:
            body = bytearray()
            async for part in response.content.iter_any():
                body += part
                if len(body) > request.limit:
                    body.clear()  # The error's traceback would keep it alive.
                    raise TooLarge
            logger.debug("%s %s: HTTP %d, %d bytes", request.method, request.path, response.status, len(body))
            return Response(response.status, response.headers, body, proxied=bool(self._proxy))

    def _explain(self, error: aiohttp.ClientError) -> ConnectorError:
        url = self._settings.base_url
        if isinstance(error, aiohttp.ClientSSLError) and self._is_proxy(error.host, error.port):
            return Unavailable(f"TLS with the proxy failed. Its address usually starts with http://. {PROXY_HINT}")
        if isinstance(error, aiohttp.ClientConnectorCertificateError):
            reason = getattr(error.certificate_error, "verify_message", "not verified")
            fix = "For a private CA set RAGFLOW_CA_BUNDLE"
            if self._settings.ca_bundle:
                fix = "RAGFLOW_CA_BUNDLE must hold the CA that signed it"
            return Unavailable(
                f"The TLS certificate of {url} is not trusted: {quote(reason, 200)}. {fix}; "
                "otherwise check the host name in RAGFLOW_BASE_URL."
            )
        if isinstance(error, aiohttp.ClientSSLError):
            return Unavailable(f"TLS with {url} failed. If that port is plain HTTP, use http:// in RAGFLOW_BASE_URL.")
        if self._proxy:
            return Unavailable(f"The proxy gave no reply from {url}. {PROXY_HINT}")
        if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
            cause = "its name is unknown" if isinstance(error, aiohttp.ClientConnectorDNSError) else "nothing answers"
            return Unavailable(
                f"Cannot reach RAGFlow at {url}: {cause}. Check that it runs, and RAGFLOW_BASE_URL.{_docker_hint(url)}"
            )
        if isinstance(error, _DROPPED):
            return Unavailable(f"RAGFlow at {url} dropped the connection. Try again, or see whether it is restarting.")
        return Refused(f"{url} does not answer in HTTP. Check the scheme, host and port in RAGFLOW_BASE_URL.")

    def _is_proxy(self, host: str, port: int | None) -> bool:
        proxy = urlsplit(self._proxy or "")
        return (proxy.hostname, proxy.port or _HTTPS_PORT) == (host, port) and proxy.scheme == "https"


def _docker_hint(url: str) -> str:
    host = urlsplit(url).hostname
    if host in ("localhost", "127.0.0.1", "::1"):
        return " Inside a container, localhost is the container: use host.docker.internal or RAGFlow's service name."
    if host == "host.docker.internal":
        return " On Linux, docker run also needs --add-host host.docker.internal:host-gateway."
    return ""


async def _never_resend(request: aiohttp.ClientRequest, handler: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """After these two errors, aiohttp would send a PUT or DELETE again by itself."""
    try:
        return await handler(request)
    except aiohttp.ClientConnectorError:
        raise
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        raise aiohttp.ClientConnectionError from error


def _restart(timeout: asyncio.Timeout, seconds: float) -> None:
    if not timeout.expired():
        timeout.reschedule(asyncio.get_running_loop().time() + seconds)


def retry_after(response: Response) -> float:
    """The seconds that the server asks to wait. Its header holds seconds or a date."""
    header = response.headers.get("Retry-After", "")
    try:
        if header[:1].isdigit():
            return float(header)
        return max(0, parsedate_to_datetime(header).timestamp() - time.time())
    except ValueError:
        return 0


def private_ca(bundle: Path | None) -> ssl.SSLContext | None:
    if bundle is None:
        return None
    context = ssl.create_default_context()
    # From Python 3.13 the default also demands extensions that `openssl req -x509` does not write.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    try:
        context.load_verify_locations(bundle)
    except OSError:
        raise SettingsError("RAGFLOW_CA_BUNDLE holds no readable certificate. Give it a PEM file.") from None
    return context


def proxy_for(base_url: str) -> str | None:
    """Looked up once: aiohttp's `trust_env` uses a thread for each request, and lets .netrc clash with the key."""
    url, proxies = urlsplit(base_url), urllib.request.getproxies()
    proxy = proxies.get(url.scheme)
    if not proxy or urllib.request.proxy_bypass(url.netloc):
        return None
    if any(_covers(url.hostname or "", entry.strip()) for entry in proxies.get("no", "").split(",")):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _covers(host: str, entry: str) -> bool:
    """NO_PROXY may hold what urllib does not read: ranges such as 10.0.0.0/8, and patterns such as *.example.com."""
    if "*" in entry:
        return fnmatchcase(host, entry.lower())
    try:
        return ip_address("127.0.0.1" if host == "localhost" else host) in ip_network(entry, strict=False)
    except ValueError:
        return False
