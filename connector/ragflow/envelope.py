"""Check RAGFlow's replies, and turn failures into errors that say what to do.

RAGFlow wraps each reply in an envelope of `code`, `message` and `data`. It reports most failures with HTTP 200, and
several of its messages are misleading.
"""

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
_URL_HINT = "Set RAGFLOW_BASE_URL to RAGFlow's API, usually port 9380, without the path of a web page."
_NO_ROUTE = re.compile(r"<NotFound '404|MethodNotAllowed|^Not Found(:|$)|requested URL", re.IGNORECASE)
_PROXY_FAILURES = (403, 407, 502, 503, 504)
# RAGFlow's message can be 80 KB long and can quote the question, so only its start is matched and shown.
_MESSAGE_PREFIX_LENGTH = 300
_URL_PARTS_TO_HIDE = re.compile(
    r"""
    (?<=//) [^/]* @     # a user and password
    | /api/v1/.*        # the route
    | [?\#].*           # the query
    """,
    re.VERBOSE,
)

_MISSING = (
    "RAGFlow refused the request: {said}. If that is about a dataset or document, check that it still exists "
    "and is shared. Otherwise see RAGFlow's log."
)
_FAILED = "RAGFlow failed: {said}. Try again; RAGFlow's log has the details."

# Patterns for the start of RAGFlow's message, each with the error to raise and its text. The first match wins.
_CAUSES: tuple[tuple[str, type[ConnectorError], str], ...] = (
    (
        "(?i)no chunk found",
        ModelFailed,
        "RAGFlow says {said}. Either nothing is parsed yet, or a provider does not know a model. "
        "Check the documents' parse state and the dataset's embedding model in RAGFlow.",
    ),
    (  # 0.20 to 0.23 fail like this when references are requested and there are none.
        "'list' object has no attribute 'get'",
        Refused,
        "The assistant retrieved nothing for this question. Rephrase it, or search instead.",
    ),
    (
        "Miss parameter",
        Refused,
        "The assistant's prompt needs a variable: {said}. Make it optional in RAGFlow, or use another assistant.",
    ),
    (
        "(?i)chat model",
        ModelFailed,
        "RAGFlow has no working chat model: {said}. Set a default chat model under Model providers. A search "
        "without keyword, cross_languages, use_kg and toc_enhance needs no chat model.",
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
    ("(?i)^(dataset|document|chunk) not found", Missing, _MISSING),  # HTTP 500 on 1.x.
    ("(?i)failed:|timed? ?out|deadline exceeded|connection refused", Refused, _FAILED),  # Code 102 on 1.x.
)


class Unauthorized(KeyRejected):
    """The key seems to be rejected. RAGFlow gives the same reply for any exception whose text contains 401."""

    def __init__(self, said: str) -> None:
        super().__init__(f"RAGFlow rejected the API key: {said}. {KEY_HINT}")
        self.said = said


def unwrap(response: Response, key: str, *secrets: str) -> Json:
    """Return the body of a successful reply. Otherwise raise an error, with `key` and `secrets` masked."""
    # Commas and opening brackets give an estimate of the number of JSON values without parsing them.
    if len(response.body) > limits.REPLY_VALUES and sum(map(response.body.count, b",[{")) > limits.REPLY_VALUES:
        raise TooLarge
    body = _decoded(response.body)
    if not isinstance(body, dict):
        raise _error_from_status(response).from_reply(FailedReply(response.status))
    if response.status == 200 and body.get("code") in (0, "0", None) and body.get("data") is not False:
        return body
    code = body.get("code")
    message = redact(str(body.get("message") or body.get("error") or ""), key, *secrets)
    reply = FailedReply(response.status, code if isinstance(code, int) else None, message)
    raise _error_from_envelope(response, body, reply).from_reply(reply)


def _decoded(data: bytearray) -> object:
    with suppress(ValueError):
        return from_json(data, allow_inf_nan=False)
    # This parser is slower, but accepts the NaN and lone surrogates that Python's encoder writes.
    with suppress(ValueError, RecursionError):
        return json.loads(data, parse_constant=lambda _: None)
    return None


def _error_from_envelope(response: Response, body: Json, reply: FailedReply) -> ConnectorError:
    """Choose the error for a JSON reply that reports a failure."""
    status, code, message = response.status, reply.code, reply.message[:_MESSAGE_PREFIX_LENGTH]
    said = quote(reply.message or f"HTTP {status}, code {code}", _MESSAGE_PREFIX_LENGTH)
    if "search_phase_execution_exception" in message:  # Checked first, because this message can contain 401.
        return Refused("RAGFlow's search engine rejected the query. Shorten the question, and use plain words.")
    # While 1.x is starting, it answers HTTP 503 with code 401.
    if status == 429 or status in range(502, 505) or status in range(300, 400):
        return _error_from_status(response)
    if status == 401 or code in (401, 109):
        return Unauthorized(said)
    if _NO_ROUTE.search(message) or (status == 404 and code is None):
        return UnknownRoute(f"The server does not know RAGFlow's route: {said}. {_URL_HINT}")
    if body.get("data") is False and code == 0:
        return KeyRejected(
            f"RAGFlow answered with no data: {said}. This happens when no key arrives. Check RAGFLOW_API_KEY, "
            "and that a proxy passes the Authorization header on."
        )
    for pattern, kind, explanation in _CAUSES:
        if re.search(pattern, message):
            return kind(explanation.format(said=said))
    if code in (102, 108, 403, 404) or status in (403, 404):
        return Missing(_MISSING.format(said=said))
    return Refused(_FAILED.format(said=said))


def _error_from_status(response: Response) -> ConnectorError:
    """Choose the error for a reply that has no usable envelope, such as a proxy's error page."""
    status = response.status
    if status in range(300, 400):
        target = _URL_PARTS_TO_HIDE.sub("", response.headers.get("Location", ""))
        destination = quote(target, 200) if "//" in target else "another path"
        return Refused(
            f"The server redirects to {destination}. Redirects are not followed, to protect the API key. "
            "Set RAGFLOW_BASE_URL to the final address of RAGFlow's API."
        )
    if response.proxied and status in _PROXY_FAILURES:
        return Unavailable(f"The proxy, or RAGFlow behind it, answered HTTP {status}. {PROXY_HINT}")
    if status == 429:
        return Unavailable("RAGFlow is limiting requests (HTTP 429). Wait a little, then try again.")
    if status >= 500:
        return Unavailable(f"RAGFlow or its proxy is failing (HTTP {status}). It may be starting: try again shortly.")
    if status in (401, 403, 407):
        return Refused(
            f"A proxy in front of RAGFlow refused the request (HTTP {status}). Let /api/v1 through with its "
            "Authorization header, add its headers to RAGFLOW_HEADERS, or set RAGFLOW_BASE_URL to RAGFlow itself."
        )
    if status == 413:
        return Refused("The request is too large for RAGFlow's proxy (HTTP 413). Select fewer documents.")
    if status == 200 and _looks_truncated(response):
        return CutShort("RAGFlow's reply was incomplete. Try again. If this persists, check RAGFlow's proxy.")
    content = "a web page" if response.body.lstrip()[:1] == b"<" else "something other than its JSON"
    kind = UnknownRoute if status == 404 else Refused
    return kind(f"The address answered with {content} (HTTP {status}), not RAGFlow's API. {_URL_HINT}")


def _looks_truncated(response: Response) -> bool:
    """Return whether a body that is not valid JSON looks like the start of a JSON reply."""
    if not response.body:
        return "Content-Encoding" in response.headers
    return response.body.startswith(b"{")


def unexpected() -> ConnectorError:
    """Return the error for a successful reply whose data has the wrong shape."""
    return Refused(f"The reply does not have the shape of RAGFlow's API. {_URL_HINT}")
