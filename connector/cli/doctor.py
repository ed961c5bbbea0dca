"""`ragflow-mcp doctor`: one line for each thing that a search depends on, with the fix where it fails."""

import re
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress

from connector.call import Call
from connector.errors import ConnectorError, Missing, Refused
from connector.models import ChunkPage, Dataset
from connector.ragflow import Connector, Ragflow
from connector.retrieval import pipeline
from connector.retrieval.arguments import SearchArguments
from connector.scope import chats, names, rerankers, resolve, selection
from connector.scope.status import of_dataset, utc
from connector.tasks import outcome
from connector.text import count, one_line, quote, some


def report(status: str, check: str, text: str) -> None:
    print(f"{status:<4}  {check:<8}  {one_line(text)}", flush=True)


async def run(connector: Connector) -> bool:
    """Whether every check passed. Each may take RAGFLOW_TIMEOUT."""
    settings = connector.settings
    report("ok", "settings", f"{settings.mode} mode; tools: {', '.join(settings.tools)}")
    if settings.mode == "http" and settings.auth_mode == "passthrough" and not settings.api_key:
        checks = _CHECKS[:1]
        report("skip", "key", "Callers bring their own. To check one, set RAGFLOW_API_KEY for this run.")
    else:
        checks = _CHECKS
        if "answer" in settings.tools and settings.chat:
            checks += (("chat", _chat, "datasets"),)
    failed: dict[str, str] = {}  # Each check that did not pass, and the one to blame.
    for name, check, needs in checks:
        if needs in failed:
            failed[name] = failed[needs]
            report("skip", name, f"Fix {failed[name]} first.")
            continue
        call = Call(Ragflow.for_one_call(connector, settings.api_key), settings)
        try:
            report("ok", name, await check(call))
        except ConnectorError as error:
            failed[name] = name
            report("FAIL", name, str(error))
        if check is _datasets:
            await _warn_of_parsing(call)
    return not failed


async def _warn_of_parsing(call: Call) -> None:
    """A document that failed does not fail the check, because the others can be searched."""
    with suppress(ConnectorError):
        for dataset in await resolve.datasets(call):
            if dataset.document_count != 0 and (sentence := (await of_dataset(call, dataset)).sentence()):
                report("warn", "index", f"In {quote(dataset.name)}: {sentence}")


async def _reach(call: Call) -> str:
    await call.ragflow.check_reach()
    return "The demo backend answers; it is not RAGFlow" if call.settings.demo else f"{call.settings.base_url} answers"


async def _key(call: Call) -> str:
    await call.ragflow.check_key()
    return "The key is accepted"


async def _version(call: Call) -> str:
    version = await call.ragflow.version()
    return quote(version) if version else "Unknown: before 0.24, RAGFlow does not tell an API key"


async def _datasets(call: Call) -> str:
    datasets = await resolve.datasets(call)
    if unmatched := [quote(entry) for entry in call.settings.datasets if not names.matching(entry, datasets)]:
        raise Missing(f"In RAGFLOW_DATASETS, {some(unmatched)} matches no dataset. Correct or remove it.")
    by_model = defaultdict[str, list[Dataset]](list)
    filled, empty = await selection.with_and_without_text(call, datasets)
    for dataset in filled:
        by_model[dataset.embedding_model_name].append(dataset)
    if not by_model:
        raise Missing(f"{count(len(datasets), 'dataset')}, and nothing parsed. Upload and parse documents in RAGFlow.")
    groups = [f"{quote(model)} embeds {names.quoted(members, 3)}" for model, members in by_model.items()]
    if empty:
        groups.append(f"empty: {names.quoted(empty, 3)}")
    if updated := utc(max(dataset.updated_ms or 0 for dataset in datasets)):
        groups.append(f"last update {updated}")
    return f"{count(len(datasets), 'dataset')}: {'; '.join(groups)}"


async def _reranker(call: Call) -> str:
    rerank_id = await rerankers.resolve(call, call.settings.rerank_id)
    if not rerank_id:
        available = [quote(reranker.id) for reranker in await call.ragflow.rerankers()]
        return "None is set" + (f"; RAGFLOW_RERANK_ID can be {some(available)}" if available else "")
    await _search(call, rerank_id)  # Named in the call, since a search goes on without the operator's own.
    return f"{quote(rerank_id)} works"


async def _chat(call: Call) -> str:
    return f"{quote((await chats.choose(call, call.settings.chat)).name)} can be asked"


async def _known_words(call: Call) -> str:
    """Words that a working index must find: the start of a chunk, or else a file name, which is indexed too."""
    filled, _ = await selection.with_and_without_text(call, await resolve.datasets(call))
    documents = (await call.ragflow.document_page(filled[0].id, "", 1, call.ragflow.page_size))[0] if filled else []
    if not (document := next((item for item in documents if item.chunk_count and item.enabled), None)):
        return ""
    listed = await outcome(call.ragflow.chunk_page(document, 1))
    texts = [chunk.content for chunk in listed.chunks if chunk.enabled] if isinstance(listed, ChunkPage) else []
    return " ".join(re.findall(r"[^\W_]+", " ".join([*texts[:1], document.name]))[:8])[:100]


async def _search(call: Call, rerank_id: str = "none") -> str:
    words = await _known_words(call)
    question = words or "introduction"
    arguments, _ = SearchArguments.parse({"question": question, "similarity_threshold": 0, "rerank_id": rerank_id})
    results = await pipeline.search(call, arguments)
    if results.partial:
        raise Refused(" ".join(results.notes))
    if words and not results.hits:
        raise Missing(f"{quote(words)} is in a document but was not found. Check RAGFlow's index, or parse it again.")
    return f"{quote(question)} found {count(results.total, 'hit')}"


_CHECKS: tuple[tuple[str, Callable[[Call], Awaitable[str]], str], ...] = (
    ("reach", _reach, ""),
    ("key", _key, "reach"),
    ("version", _version, "key"),
    ("datasets", _datasets, "key"),
    ("search", _search, "datasets"),
    ("reranker", _reranker, "search"),
)
