"""Telling success from failure. Most of RAGFlow's failures are HTTP 200, and several mislead."""

import json
import re
from contextlib import suppress

from pydantic_core import from_json

from connector import limits
from connector.errors import (
    ConnectorError,
    KeyRejected,
    Missing,
    ModelFailed,
    Refused,
    TooLarge,
    Unavailable,
    UnknownRoute,
)
from connector.models import Json
from connector.ragflow.session import Response
from connector.text import quote, redact

KEY_HINT = "Create a key on RAGFlow's API page and set it as RAGFLOW_API_KEY (in passthrough mode, send it)."
MODEL_HINT = "Check that model and its provider's key under Model providers in RAGFlow."
_URL_HINT = "Set RAGFLOW_BASE_URL to RAGFlow's API, usually port 9380, with no page's path after it."
_NO_ROUTE = re.compile(r"<NotFound '404|MethodNotAllowed|^Not Found(:|$)|requested URL", re.IGNORECASE)


class Unauthorized(KeyRejected):
    """Looks like a rejected key, but RAGFlow also answers so to any exception that mentions 401."""

    def __init__(self, said: str) -> None:
        super().__init__(f"RAGFlow rejected the API key: {said}. {KEY_HINT}")
        self.said = said


def unwrap(response: Response, key: str) -> Json:
    """The body of a successful reply."""
    if len(response.body) > limits.REPLY_VALUES and sum(map(response.body.count, b",[{")) > limits.REPLY_VALUES:
        raise TooLarge
    body = _decoded(response.body)
    if not isinstance(body, dict):
        raise _without_envelope(response)
    if response.status == 200 and body.get("code") in (0, "0", None) and body.get("data") is not False:
        return body
    raise _failure(response, body, redact(str(body.get("message") or body.get("error") or ""), key))


def _decoded(data: bytearray) -> object:
    with suppress(ValueError):
        return from_json(data, allow_inf_nan=False)
    with suppress(ValueError, RecursionError):  # Slower, but it takes the NaN and lone surrogates that Python writes.
        return json.loads(data, parse_constant=lambda _: None)
    return None


def _failure(response: Response, body: Json, message: str) -> ConnectorError:
    status, code = response.status, body.get("code")
    said = quote(message or f"HTTP {status}, code {code}", 300)
    if "search_phase_execution_exception" in message[:200]:  # Its text can hold a 401 too.
        return Refused("RAGFlow's search engine rejected the query. Shorten the question, and use plain words.")
    if status == 401 or code in (401, 109):
        return Unauthorized(said)
    if status == 429 or status in range(502, 505) or status in range(300, 400):
        return _without_envelope(response)
    if _NO_ROUTE.search(message[:200]) or (status == 404 and code is None):
        return UnknownRoute(f"The server does not know RAGFlow's route: {said}. {_URL_HINT}")
    if body.get("data") is False and code == 0:
        return KeyRejected(
            f"RAGFlow answered with no data: {said}. It does so when no key arrives: check RAGFLOW_API_KEY, "
            "and that a proxy passes the Authorization header on."
        )
    if re.search("no chunk found", message, re.IGNORECASE):
        return ModelFailed(
            f"RAGFlow says {said}. Either nothing is parsed yet, or a provider does not know a model. "
            "Check the documents' parse state and the dataset's embedding model in RAGFlow."
        )
    if "'list' object has no attribute 'get'" in message:  # 0.20 to 0.23, asked for references when there are none.
        return Refused("The assistant retrieved nothing for this question. Rephrase it, or search instead.")
    if "Miss parameter" in message:
        return Refused(f"The assistant's prompt needs a variable: {said}. Make it optional in RAGFlow, or use another.")
    if re.search("chat model", message[:300], re.IGNORECASE):
        return ModelFailed(
            f"RAGFlow has no working chat model: {said}. Set a default one under Model providers. A search "
            "without keyword, cross_languages, use_kg and toc_enhance needs none."
        )
    if re.search("LookupError|model", message[:300]) and "different embedding" not in message:
        return ModelFailed(f"A model behind RAGFlow failed: {said}. {MODEL_HINT}")
    if code in (102, 108, 403, 404) or status in (403, 404):
        return Missing(
            f"RAGFlow refused the request: {said}. If that is about a dataset or document, check that it still exists "
            "and is shared. Otherwise see RAGFlow's log."
        )
    return Refused(f"RAGFlow failed: {said}. Try again; RAGFlow's log has the detail.")


def _without_envelope(response: Response) -> ConnectorError:
    status = response.status
    if status in range(300, 400):
        target = re.sub(r"(?<=//)[^/]*@|/api/v1/.*|[?#].*", "", response.headers.get("Location", ""))
        where = quote(target, 200) if "//" in target else "another path"
        return Refused(
            f"The server redirects to {where}, and the key follows no redirect. Set RAGFLOW_BASE_URL to the "
            "final address of RAGFlow's API."
        )
    if status == 429:
        return Unavailable("RAGFlow is limiting requests (HTTP 429). Wait a little, then try again.")
    if status >= 500:
        return Unavailable(f"RAGFlow or its proxy is failing (HTTP {status}). It may be starting: try again shortly.")
    if status in (401, 403, 407):
        return Refused(
            f"A proxy in front of RAGFlow refused the request (HTTP {status}). Let /api/v1 through with its "
            "Authorization header, or set RAGFLOW_BASE_URL to RAGFlow itself."
        )
    if status == 413:
        return Refused("The request is too large for RAGFlow's proxy (HTTP 413). Select fewer documents.")
    what = "a web page" if response.body.lstrip()[:1] == b"<" else "something other than its JSON"
    kind = UnknownRoute if status == 404 else Refused
    return kind(f"The address answered with {what} (HTTP {status}), not RAGFlow's API. {_URL_HINT}")


def unexpected() -> ConnectorError:
    return Refused(f"The reply does not have the shape of RAGFlow's API. {_URL_HINT}")
