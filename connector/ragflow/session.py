"""The pooled HTTP session: connection limits, retries, TLS, proxies and the size limit of a reply."""

import asyncio
import logging
import random
import ssl
import time
import urllib.request
from collections.abc import AsyncIterator, Callable, Hashable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import KW_ONLY, dataclass
from email.utils import parsedate_to_datetime
from fnmatch import fnmatchcase
from functools import partial
from ipaddress import ip_address, ip_network
from pathlib import Path
from typing import Literal, Self
from urllib.parse import urlsplit
from weakref import WeakValueDictionary

import aiohttp

from connector import __version__, limits
from connector.errors import ConnectorError, Refused, SettingsError, TimedOut, TooLarge, Unavailable
from connector.models import Json
from connector.settings import Settings
from connector.text import quote

logger = logging.getLogger(__name__)

PROXY_HINT = "Check HTTP_PROXY and HTTPS_PROXY, or add RAGFlow's host to NO_PROXY."
KEY_SHARE = 4 / 5  # The share of the connections that one API key may use for one group of requests.

_DNS_CACHE_SECONDS = 300
_CONNECT_TIMEOUT = 10
_RETRIES = 2
_BACKOFF_SECONDS = 0.2
_RETRY_STATUSES = (429, 502, 503, 504)
_CONNECTION_LOST = (aiohttp.ClientConnectionError, aiohttp.ClientPayloadError)

Method = Literal["GET", "POST", "PUT", "PATCH", "DELETE"]
Parameters = Mapping[str, str | int | Sequence[str]]


@dataclass(frozen=True)
class Request:
    path: str
    query: Parameters | None = None
    body: Json | None = None
    retry: bool = False  # Set it only if sending the request twice changes nothing and costs no money.
    limit: int = limits.REPLY_BYTES  # The largest reply, in bytes.
    _: KW_ONLY
    method: Method | None = None  # The default is GET, or POST for a request with a body.
    # Builds a multipart body. The body calls the given function whenever it has sent bytes, to restart the timeout.
    form: Callable[[Callable[[], None]], aiohttp.FormData] | None = None
    runs_model: bool = False  # RAGFlow calls a model for this request, so a 401 can come from the model's provider.
    search_models: tuple[str, str] | None = None  # For a search: its embedding model and its reranker.

    def __post_init__(self) -> None:
        if self.method is None:
            object.__setattr__(self, "method", "GET" if self.body is None else "POST")

    @classmethod
    def get(cls, path: str, query: Parameters | None = None, limit: int = limits.REPLY_BYTES) -> Self:
        """Return a GET request, which may be retried."""
        return cls(path, query, method="GET", retry=True, limit=limit)


@dataclass(frozen=True)
class Response:
    status: int
    headers: Mapping[str, str]
    body: bytearray
    proxied: bool = False  # The request went through a forward proxy, so the response may be the proxy's own.


class PoolTimeout(TimedOut):
    """The deadline passed before the request got a connection, so RAGFlow never received the request."""

    def __init__(self) -> None:
        super().__init__(
            "No connection to RAGFlow became free in time, because other requests are slow. "
            "Try again, or raise RAGFLOW_MAX_CONNECTIONS."
        )


class ConnectionLimits:
    """Semaphores that keep slow requests from taking every connection. Each serves its waiters in arrival order.

    Requests that tend to be slow together form a group. There is a group for each pair of embedding model and
    reranker, and one for writes and all requests that use a chat model. One API key may use four fifths of the
    connections for a group, which leaves room for other keys. All keys together may use nine tenths, which leaves
    room for other groups.
    """

    def __init__(self, connections: int) -> None:
        self._connections = connections
        self._pool = asyncio.Semaphore(connections)
        self._semaphores = WeakValueDictionary[Hashable, asyncio.Semaphore]()  # A semaphore lasts while it is in use.

    @asynccontextmanager
    async def acquire(self, request: Request, api_key: str) -> AsyncIterator[None]:
        group = request.search_models if request.retry else "chat and writes"
        key_share, group_share = (KEY_SHARE, 9 / 10) if group else (1, 1)
        async with self._semaphore((api_key, group), key_share), self._semaphore(group, group_share), self._pool:
            yield

    def _semaphore(self, name: Hashable, share: float) -> asyncio.Semaphore:
        return self._semaphores.setdefault(name, asyncio.Semaphore(max(int(self._connections * share), 1)))


class Session:
    """An aiohttp session that opens at the first request, and is shared by all API keys."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._tls = _tls_context(settings.ca_bundle) or True
        self._proxy = None if settings.demo else _proxy_for(settings.base_url)
        self._headers = {} if settings.demo else dict(settings.headers)
        self._limits = ConnectionLimits(settings.max_connections)
        self._client: aiohttp.ClientSession | None = None

    async def send(self, request: Request, key: str, deadline: float) -> Response:
        """Send a request. If `request.retry` is set, retry transient failures. `deadline` is a monotonic time."""
        retries = _RETRIES if request.retry else 0
        attempt = 0
        while True:
            pause = _BACKOFF_SECONDS * 2**attempt * random.uniform(0.5, 1.5)
            try:
                response = await self._send_once(request, key, deadline)
            except aiohttp.ClientError as error:
                is_transient = isinstance(error, _CONNECTION_LOST) and not isinstance(error, aiohttp.ClientSSLError)
                if not is_transient or attempt == retries or time.monotonic() + pause >= deadline:
                    raise self._explain(error) from None
            else:
                if response.status not in _RETRY_STATUSES or attempt == retries:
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
            self._client = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(
                    limit=self._settings.max_connections, ttl_dns_cache=_DNS_CACHE_SECONDS, ssl=self._tls
                ),
                cookie_jar=aiohttp.DummyCookieJar(),  # A cookie that one key receives must not be sent with another.
                headers={"User-Agent": f"ragflow-mcp-connector/{__version__}", **self._headers},
                timeout=aiohttp.ClientTimeout(total=None, sock_connect=_CONNECT_TIMEOUT),
                proxy=self._proxy,
            )
        return self._client

    async def _send_once(self, request: Request, key: str, deadline: float) -> Response:
        seconds = deadline - time.monotonic()
        has_connection = False
        try:
            async with asyncio.timeout(seconds) as timeout, self._limits.acquire(request, key):
                has_connection = True
                return await self._exchange(request, key, partial(_restart, timeout, seconds))
        except aiohttp.ClientError:  # aiohttp's timeout for connecting is also a TimeoutError.
            raise
        except TimeoutError:
            raise (TimedOut if has_connection else PoolTimeout) from None

    async def _exchange(self, request: Request, key: str, on_progress: Callable[[], None]) -> Response:
        async with self._open().request(
            str(request.method),
            self._settings.base_url + request.path,
            params=request.query,
            json=request.body,
            data=request.form(on_progress) if request.form else None,
            headers={"Authorization": f"Bearer {key}"},
            middlewares=() if request.retry else (_never_resend,),
            allow_redirects=False,  # The key and the question must go only to the configured address.
        ) as response:
            body = bytearray()
            async for part in response.content.iter_any():
                body += part
                if len(body) > request.limit:
                    body.clear()  # The error's traceback would keep the body in memory.
                    raise TooLarge
            logger.debug("%s %s: HTTP %d, %d bytes", request.method, request.path, response.status, len(body))
            return Response(response.status, response.headers, body, proxied=bool(self._proxy))

    def _explain(self, error: aiohttp.ClientError) -> ConnectorError:
        """Convert an aiohttp error to a message with the likely cause and the setting to check."""
        url = self._settings.base_url
        if isinstance(error, aiohttp.ClientSSLError) and self._is_https_proxy(error.host, error.port):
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
                f"Cannot reach RAGFlow at {url}: {cause}. Check RAGFLOW_BASE_URL, and that RAGFlow is running."
                f"{_docker_hint(url)}"
            )
        if isinstance(error, _CONNECTION_LOST):
            return Unavailable(f"RAGFlow at {url} dropped the connection. Try again, or see whether it is restarting.")
        return Refused(f"{url} does not answer in HTTP. Check the scheme, host and port in RAGFLOW_BASE_URL.")

    def _is_https_proxy(self, host: str, port: int | None) -> bool:
        proxy = urlsplit(self._proxy or "")
        return (proxy.hostname, proxy.port or 443) == (host, port) and proxy.scheme == "https"


def _docker_hint(url: str) -> str:
    host = urlsplit(url).hostname
    if host in ("localhost", "127.0.0.1", "::1"):
        return " Inside a container, localhost is the container: use host.docker.internal or RAGFlow's service name."
    if host == "host.docker.internal":
        return " On Linux, docker run also needs --add-host host.docker.internal:host-gateway."
    return ""


async def _never_resend(request: aiohttp.ClientRequest, handler: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """Stop aiohttp from resending a PUT or DELETE after a lost connection, by changing the type of the error."""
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
    """Return the seconds that the Retry-After header asks for, or 0. The header contains seconds or a date."""
    header = response.headers.get("Retry-After", "")
    try:
        if header[:1].isdigit():
            return float(header)
        return max(0, parsedate_to_datetime(header).timestamp() - time.time())
    except ValueError:
        return 0


def _tls_context(bundle: Path | None) -> ssl.SSLContext | None:
    """Return a context that also trusts the private CA in `bundle`."""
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


def _proxy_for(base_url: str) -> str | None:
    """Return the proxy that the environment sets for this URL.

    aiohttp's `trust_env` is not used, because it runs a thread for each request and fails if .netrc lists the host.
    """
    url, proxies = urlsplit(base_url), urllib.request.getproxies()
    proxy = proxies.get(url.scheme)
    if not proxy or urllib.request.proxy_bypass(url.netloc):
        return None
    if any(_matches_no_proxy(url.hostname or "", entry.strip()) for entry in proxies.get("no", "").split(",")):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _matches_no_proxy(host: str, entry: str) -> bool:
    """Match the NO_PROXY entries that urllib ignores: ranges such as 10.0.0.0/8, and patterns such as *.example.com."""
    if "*" in entry:
        return fnmatchcase(host, entry.lower())
    try:
        return ip_address("127.0.0.1" if host == "localhost" else host) in ip_network(entry, strict=False)
    except ValueError:
        return False
