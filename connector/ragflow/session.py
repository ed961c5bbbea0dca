"""The pooled HTTP session: TLS, proxies, retries and the size of a reply."""

import asyncio
import logging
import random
import ssl
import time
import urllib.request
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from urllib.parse import urlsplit

import aiohttp

from connector import __version__, limits
from connector.errors import ConnectorError, Refused, SettingsError, TimedOut, TooLarge, Unavailable
from connector.models import Json
from connector.settings import Settings
from connector.text import quote

logger = logging.getLogger(__name__)

_POOL = 100
_DNS_SECONDS = 300
_CONNECT_SECONDS = 10
_RETRIES = 2
_BACKOFF_SECONDS = 0.2
_RETRIED_STATUSES = (429, 502, 503, 504)
_DROPPED = (aiohttp.ClientConnectionError, aiohttp.ClientPayloadError)


@dataclass(frozen=True)
class Request:
    path: str
    query: Mapping[str, str | int] | None = None
    body: Json | None = None
    retry: bool = True
    limit: int = limits.REPLY_BYTES


@dataclass(frozen=True)
class Response:
    status: int
    headers: Mapping[str, str]
    body: bytearray


class Session:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._tls = _private_ca(settings) or True
        self._proxy = None if settings.demo else _proxy_for(settings.base_url)
        self._client: aiohttp.ClientSession | None = None

    async def send(self, request: Request, key: str, deadline: float) -> Response:
        """Send a request, and again after a passing fault while `deadline` (monotonic) allows."""
        retries = _RETRIES if request.retry else 0
        attempt = 0
        while True:
            pause = _BACKOFF_SECONDS * 2**attempt * random.uniform(0.5, 1.5)
            try:
                async with asyncio.timeout(deadline - time.monotonic()):
                    response = await self._exchange(request, key)
            except aiohttp.ClientError as error:
                passing = isinstance(error, _DROPPED) and not isinstance(error, aiohttp.ClientSSLError)
                if not passing or attempt == retries or time.monotonic() + pause >= deadline:
                    raise self._explain(error) from None
            except TimeoutError:
                raise TimedOut from None
            else:
                if response.status not in _RETRIED_STATUSES or attempt == retries:
                    return response
                pause += _retry_after(response.headers.get("Retry-After", ""))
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
                headers={"User-Agent": f"ragflow-mcp-connector/{__version__}"},
                timeout=aiohttp.ClientTimeout(total=None, sock_connect=_CONNECT_SECONDS),
                proxy=self._proxy,
            )
        return self._client

    async def _exchange(self, request: Request, key: str) -> Response:
        method = "GET" if request.body is None else "POST"
        async with self._open().request(
            method,
            self._settings.base_url + request.path,
            params=request.query,
            json=request.body,
            headers={"Authorization": f"Bearer {key}"},
            allow_redirects=False,  # Neither the key nor the question goes anywhere but to the configured address.
        ) as response:
            body = bytearray()
            async for part in response.content.iter_any():
                body += part
                if len(body) > request.limit:
                    body.clear()  # The error's traceback would keep it alive.
                    raise TooLarge
            logger.debug("%s %s: HTTP %d, %d bytes", method, request.path, response.status, len(body))
            return Response(response.status, response.headers, body)

    def _explain(self, error: aiohttp.ClientError) -> ConnectorError:
        url = self._settings.base_url
        if isinstance(error, aiohttp.ClientConnectorCertificateError):
            reason = getattr(error.certificate_error, "verify_message", "not verified")
            return Unavailable(
                f"The TLS certificate of {url} is not trusted: {quote(reason, 200)}. For a private CA set "
                "RAGFLOW_CA_BUNDLE; otherwise check the host name in RAGFLOW_BASE_URL."
            )
        if isinstance(error, aiohttp.ClientSSLError):
            return Unavailable(f"TLS with {url} failed. If that port is plain HTTP, use http:// in RAGFLOW_BASE_URL.")
        if isinstance(error, aiohttp.ClientProxyConnectionError | aiohttp.ClientHttpProxyError):
            return Unavailable(
                f"The proxy did not connect to {url}. Check HTTP_PROXY and HTTPS_PROXY, or add the host to NO_PROXY."
            )
        if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
            cause = "its name is unknown" if isinstance(error, aiohttp.ClientConnectorDNSError) else "nothing answers"
            return Unavailable(
                f"Cannot reach RAGFlow at {url}: {cause}. Check that it runs, and RAGFLOW_BASE_URL.{_docker_hint(url)}"
            )
        if isinstance(error, _DROPPED):
            return Unavailable(f"RAGFlow at {url} dropped the connection. Try again, or see whether it is restarting.")
        return Refused(f"{url} does not answer in HTTP. Check the scheme, host and port in RAGFLOW_BASE_URL.")


def _docker_hint(url: str) -> str:
    host = urlsplit(url).hostname
    if host in ("localhost", "127.0.0.1", "::1"):
        return " Inside a container, localhost is the container: use host.docker.internal or RAGFlow's service name."
    if host == "host.docker.internal":
        return " On Linux, docker run also needs --add-host host.docker.internal:host-gateway."
    return ""


def _private_ca(settings: Settings) -> ssl.SSLContext | None:
    if settings.ca_bundle is None:
        return None
    context = ssl.create_default_context()
    try:
        context.load_verify_locations(settings.ca_bundle)
    except OSError:
        raise SettingsError("RAGFLOW_CA_BUNDLE holds no readable certificate. Give it a PEM file.") from None
    return context


def _proxy_for(base_url: str) -> str | None:
    """Looked up once: aiohttp's `trust_env` uses a thread for each request, and lets .netrc clash with the key."""
    url = urlsplit(base_url)
    proxy = urllib.request.getproxies().get(url.scheme)
    if not proxy or urllib.request.proxy_bypass(url.netloc):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _retry_after(header: str) -> float:
    try:
        return max(
            0, float(header) if header[:1].isdigit() else parsedate_to_datetime(header).timestamp() - time.time()
        )
    except ValueError:
        return 0
