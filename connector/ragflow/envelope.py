"""Telling success from failure. Most of RAGFlow's failures are HTTP 200, and several mislead."""

import json
import re
from contextlib import suppress

from pydantic_core import from_json

from connector import limits
from connector.errors import (
    ConnectorError,
    CutShort,
    FailedReply,
    KeyRejected,
    Missing,
    ModelFailed,
    Refused,
    TooLarge,
    Unavailable,
    UnknownRoute,
    WindowTooWide,
)
from connector.models import Json
from connector.ragflow.session import PROXY_HINT, Response
from connector.text import quote, redact

KEY_HINT = "Create a key on RAGFlow's API page and set it as RAGFLOW_API_KEY (in passthrough mode, send it)."
MODEL_HINT = "Check that model and its provider's key under Model providers in RAGFlow."
_URL_HINT = "Set RAGFLOW_BASE_URL to RAGFlow's API, usually port 9380, with no page's path after it."
_NO_ROUTE = re.compile(r"<NotFound '404|MethodNotAllowed|^Not Found(:|$)|requested URL", re.IGNORECASE)
_PROXY_FAILURES = (403, 407, 502, 503, 504)
_MESSAGE_START = 300  # An exception's text can run to 80 KB and quote the question, so only its start is trusted.
_AROUND_THE_ADDRESS = re.compile(
    r"""
    (?<=//) [^/]* @     # a user and password
    | /api/v1/.*        # the route
    | [?\#].*           # the query
    """,
    re.VERBOSE,
)

_GONE = (
    "RAGFlow refused the request: {said}. If that is about a dataset or document, check that it still exists "
    "and is shared. Otherwise see RAGFlow's log."
)
_FAILED = "RAGFlow failed: {said}. Try again; RAGFlow's log has the detail."

# What the start of RAGFlow's message can mean. The first match wins.
_CAUSES: tuple[tuple[str, type[ConnectorError], str], ...] = (
    (
        "(?i)no chunk found",
        ModelFailed,
        "RAGFlow says {said}. Either nothing is parsed yet, or a provider does not know a model. "
        "Check the documents' parse state and the dataset's embedding model in RAGFlow.",
    ),
    (  # 0.20 to 0.23, asked for references when there are none.
        "'list' object has no attribute 'get'",
        Refused,
        "The assistant retrieved nothing for this question. Rephrase it, or search instead.",
    ),
    (
        "Miss parameter",
        Refused,
        "The assistant's prompt needs a variable: {said}. Make it optional in RAGFlow, or use another.",
    ),
    (
        "(?i)chat model",
        ModelFailed,
        "RAGFlow has no working chat model: {said}. Set a default one under Model providers. A search "
        "without keyword, cross_languages, use_kg and toc_enhance needs none.",
    ),
    (
        "different embedding",
        Missing,
        "RAGFlow refused the request: {said}. A dataset's embedding model has changed: search again.",
    ),
    ("GetVector failed", ModelFailed, "The embedding model failed: {said}. " + MODEL_HINT),
    ("LookupError|model", ModelFailed, "A model behind RAGFlow failed: {said}. " + MODEL_HINT),
    ("page_size|candidates", WindowTooWide, "RAGFlow does not rank that many hits: {said}. See RAGFlow's log."),
    ("(?i)rerank", ModelFailed, "The rerank model failed: {said}. " + MODEL_HINT),
    ("(?i)^(dataset|document|chunk) not found", Missing, _GONE),  # HTTP 500 on 1.x.
    ("(?i)failed:|timed? ?out|deadline exceeded|connection refused", Refused, _FAILED),  # Code 102 on 1.x.
)


class Unauthorized(KeyRejected):
    """Looks like a rejected key, but RAGFlow also answers so to any exception that mentions 401."""

    def __init__(self, said: str) -> None:
        super().__init__(f"RAGFlow rejected the API key: {said}. {KEY_HINT}")
        self.said = said


def unwrap(response: Response, key: str, *secrets: str) -> Json:
    """The body of a successful reply."""
    if len(response.body) > limits.REPLY_VALUES and sum(map(response.body.count, b",[{")) > limits.REPLY_VALUES:
        raise TooLarge
    body = _decoded(response.body)
    if not isinstance(body, dict):
        raise _without_envelope(response).from_reply(FailedReply(response.status))
    if response.status == 200 and body.get("code") in (0, "0", None) and body.get("data") is not False:
        return body
    code = body.get("code")
    message = redact(str(body.get("message") or body.get("error") or ""), key, *secrets)
    reply = FailedReply(response.status, code if isinstance(code, int) else None, message)
    raise _failure(response, body, reply).from_reply(reply)


def _decoded(data: bytearray) -> object:
    with suppress(ValueError):
        return from_json(data, allow_inf_nan=False)
    with suppress(ValueError, RecursionError):  # Slower, but it takes the NaN and lone surrogates that Python writes.
        return json.loads(data, parse_constant=lambda _: None)
    return None


def _failure(response: Response, body: Json, reply: FailedReply) -> ConnectorError:
    status, code, message = response.status, reply.code, reply.message[:_MESSAGE_START]
    said = quote(reply.message or f"HTTP {status}, code {code}", _MESSAGE_START)
    if "search_phase_execution_exception" in message:  # Its text can hold a 401 too.
        return Refused("RAGFlow's search engine rejected the query. Shorten the question, and use plain words.")
    if status == 429 or status in range(502, 505) or status in range(300, 400):  # 1.x starts with 503 and code 401.
        return _without_envelope(response)
    if status == 401 or code in (401, 109):
        return Unauthorized(said)
    if _NO_ROUTE.search(message) or (status == 404 and code is None):
        return UnknownRoute(f"The server does not know RAGFlow's route: {said}. {_URL_HINT}")
    if body.get("data") is False and code == 0:
        return KeyRejected(
            f"RAGFlow answered with no data: {said}. It does so when no key arrives: check RAGFLOW_API_KEY, "
            "and that a proxy passes the Authorization header on."
        )
    for pattern, kind, explanation in _CAUSES:
        if re.search(pattern, message):
            return kind(explanation.format(said=said))
    if code in (102, 108, 403, 404) or status in (403, 404):
        return Missing(_GONE.format(said=said))
    return Refused(_FAILED.format(said=said))


def _without_envelope(response: Response) -> ConnectorError:
    status = response.status
    if status in range(300, 400):
        target = _AROUND_THE_ADDRESS.sub("", response.headers.get("Location", ""))
        where = quote(target, 200) if "//" in target else "another path"
        return Refused(
            f"The server redirects to {where}, and the key follows no redirect. Set RAGFLOW_BASE_URL to the "
            "final address of RAGFlow's API."
        )
    if response.proxied and status in _PROXY_FAILURES:
        return Unavailable(f"The proxy answered HTTP {status}, or RAGFlow behind it did. {PROXY_HINT}")
    if status == 429:
        return Unavailable("RAGFlow is limiting requests (HTTP 429). Wait a little, then try again.")
    if status >= 500:
        return Unavailable(f"RAGFlow or its proxy is failing (HTTP {status}). It may be starting: try again shortly.")
    if status in (401, 403, 407):
        return Refused(
            f"A proxy in front of RAGFlow refused the request (HTTP {status}). Let /api/v1 through with its "
            "Authorization header, put what it needs in RAGFLOW_HEADERS, or set RAGFLOW_BASE_URL to RAGFlow itself."
        )
    if status == 413:
        return Refused("The request is too large for RAGFlow's proxy (HTTP 413). Select fewer documents.")
    if status == 200 and _starts_like_a_reply(response):
        return CutShort("RAGFlow's reply broke off. Try again, and if it stays so, check the proxy in front of it.")
    what = "a web page" if response.body.lstrip()[:1] == b"<" else "something other than its JSON"
    kind = UnknownRoute if status == 404 else Refused
    return kind(f"The address answered with {what} (HTTP {status}), not RAGFlow's API. {_URL_HINT}")


def _starts_like_a_reply(response: Response) -> bool:
    if not response.body:
        return "Content-Encoding" in response.headers
    return response.body.startswith(b"{")


def unexpected() -> ConnectorError:
    return Refused(f"The reply does not have the shape of RAGFlow's API. {_URL_HINT}")
