"""The way to RAGFlow: which proxy is used, and which certificates are trusted."""

import ssl
import urllib.request
from fnmatch import fnmatchcase
from ipaddress import ip_address, ip_network
from pathlib import Path
from urllib.parse import urlsplit

from connector.errors import SettingsError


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
