"""Resolve reranker names and explain reranker failures. RAGFlow needs a model's full id, and its errors are unclear."""

import re

from connector.call import Call
from connector.errors import ConnectorError, Missing, ModelFailed, TimedOut, Unavailable
from connector.models import Reranker
from connector.scope import names
from connector.tasks import outcome
from connector.text import clip, quote, some

OFF = "none"
_UNKNOWN_MODEL = re.compile("LookupError|not found|not authorized|is disabled|not exist", re.IGNORECASE)
_ID_FORMAT_HINT = (
    "Write rerank_id or RAGFLOW_RERANK_ID as name@Provider, like BAAI/bge-reranker-v2-m3@SILICONFLOW. "
    "A model added as OpenAI-API-Compatible may be stored as name___OpenAI-API@OpenAI-API-Compatible."
)


async def resolve(call: Call, name: str) -> str:
    """Return the reranker id to send. A short name is completed if RAGFlow lists its models, and otherwise kept."""
    if name.lower() == OFF:
        return ""
    if name.count("@") == 1:
        return await _with_instance(call, name)
    if not name or "@" in name or names.as_id(name) or not (known := await call.ragflow.rerankers()):
        return name
    found = names.matching(name, known)
    if len(found) != 1:
        problem = "More than one reranker is" if found else "No reranker is"
        raise Missing(f"{problem} named {quote(name)}. {_choices(found or known)}")
    return found[0].id


async def _with_instance(call: Call, name: str) -> str:
    """Complete name@Provider to name@instance@Provider. Otherwise 1.x looks for an instance called `default`."""
    model, _, provider = name.partition("@")
    known = await outcome(call.ragflow.rerankers())
    if isinstance(known, ConnectorError):
        return name
    found = [item.id for item in known if item.id.startswith(f"{model}@") and item.id.endswith(f"@{provider}")]
    return found[0] if len(found) == 1 else name


async def explain(call: Call, rerank_id: str, error: ConnectorError) -> ConnectorError:
    """Name the reranker in a timeout or model failure that it may have caused, and say what to do about it."""
    if rerank_id and isinstance(error, TimedOut):
        return Unavailable(
            f"RAGFlow did not answer in time while the reranker {quote(rerank_id)} was on. To search without the "
            f'reranker, pass rerank_id="{OFF}", or unset RAGFLOW_RERANK_ID. If it is only slow, raise RAGFLOW_TIMEOUT.'
        )
    if not rerank_id or not isinstance(error, ModelFailed):
        return error
    if _UNKNOWN_MODEL.search(error.reply.message or str(error)):
        known = await outcome(call.ragflow.rerankers())
        advice = _choices(known) if isinstance(known, list) and known else _ID_FORMAT_HINT
    else:
        advice = f'To search without it, pass rerank_id="{OFF}".'
    return ModelFailed(f"{clip(str(error), 600)} The reranker was {quote(rerank_id)}. {advice}")


def fallback_note(rerank_id: str, error: ConnectorError) -> str:
    """Write the note for a search that was retried without the default reranker."""
    detail = quote(error.reply.message or str(error), 200)
    return (
        f"These hits are not reranked, because {quote(rerank_id)} failed: {detail}. "
        f'To skip the reranker, pass rerank_id="{OFF}".'
    )


def _choices(rerankers: list[Reranker]) -> str:
    return f"Set rerank_id or RAGFLOW_RERANK_ID to one of: {some([quote(item.id, 120) for item in rerankers])}."
