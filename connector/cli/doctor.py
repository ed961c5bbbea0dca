"""`ragflow-mcp doctor`: one line for each thing that a search depends on, with the fix where it fails."""

import re
from collections import defaultdict
from collections.abc import Awaitable, Callable

from connector.errors import ConnectorError, Missing, Refused
from connector.models import ChunkPage, Dataset
from connector.ragflow import Connector, Ragflow
from connector.search import answering, names, rerankers, retrieval, scope
from connector.search.arguments import SearchArguments
from connector.search.call import Call
from connector.tasks import outcome
from connector.text import count, one_line, quote, some


def report(status: str, check: str, text: str) -> None:
    print(f"{status:<4}  {check:<8}  {one_line(text)}", flush=True)


async def run(connector: Connector) -> bool:
    """Whether every check passed. Each has the deadline of a call to itself."""
    settings = connector.settings
    report("ok", "settings", f"{settings.mode} mode; tools: {', '.join(settings.tools)}")
    if settings.mode == "http" and settings.auth_mode == "passthrough" and not settings.api_key:
        checks = _CHECKS[:1]
        report("skip", "key", "Callers bring their own. To check one, set RAGFLOW_API_KEY for this run.")
    else:
        checks = _CHECKS + (("chat", _chat, "datasets"),) * ("answer" in settings.tools and bool(settings.chat))
    failed: dict[str, str] = {}  # Each check that did not pass, and the one to blame.
    for name, check, needs in checks:
        if needs in failed:
            failed[name] = failed[needs]
            report("skip", name, f"Fix {failed[name]} first.")
            continue
        try:
            report("ok", name, await check(Call(Ragflow(connector, settings.api_key), settings)))
        except ConnectorError as error:
            failed[name] = name
            report("FAIL", name, str(error))
    return not failed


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
    datasets = await scope.datasets(call)
    if unmatched := [quote(entry) for entry in call.settings.datasets if not names.matching(entry, datasets)]:
        raise Missing(f"In RAGFLOW_DATASETS, {some(unmatched)} matches no dataset. Correct or remove it.")
    by_model = defaultdict[str, list[Dataset]](list)
    for dataset in datasets:
        if not dataset.empty:
            by_model[dataset.embedding_model_name].append(dataset)
    if not by_model:
        raise Missing(f"{count(len(datasets), 'dataset')}, and nothing parsed. Upload and parse documents in RAGFlow.")
    groups = [f"{quote(model)} embeds {names.listing(members, 3)}" for model, members in by_model.items()]
    if empty := [dataset for dataset in datasets if dataset.empty]:
        groups.append(f"empty: {names.listing(empty, 3)}")
    return f"{count(len(datasets), 'dataset')}: {'; '.join(groups)}"


async def _reranker(call: Call) -> str:
    if not call.settings.rerank_id:
        available = [quote(reranker.id) for reranker in await call.ragflow.rerankers()]
        return "None is set" + (f"; RAGFLOW_RERANK_ID can be {some(available)}" if available else "")
    rerank_id = await rerankers.resolve(call, call.settings.rerank_id)
    await _search(call)
    return f"{quote(rerank_id)} works"


async def _chat(call: Call) -> str:
    return f"{quote((await answering.choose(call, call.settings.chat)).name)} can be asked"


async def _plain_search(call: Call) -> str:
    return await _search(Call(call.ragflow, call.settings.model_copy(update={"rerank_id": ""})))


async def _known_words(call: Call) -> str:
    """Words that a working index must find: the start of a chunk, or else a file name, which is indexed too."""
    dataset = next((dataset for dataset in await scope.datasets(call) if not dataset.empty), None)
    documents = (await call.ragflow.document_page(dataset.id, "", 1, call.ragflow.page_size))[0] if dataset else []
    if not (document := next((item for item in documents if item.chunk_count and item.enabled), None)):
        return ""
    listed = await outcome(call.ragflow.chunk_page(document, 1))
    texts = [chunk.content for chunk in listed.chunks if chunk.enabled] if isinstance(listed, ChunkPage) else []
    return " ".join(re.findall(r"[^\W_]+", " ".join([*texts[:1], document.name]))[:8])[:100]


async def _search(call: Call) -> str:
    words = await _known_words(call)
    question = words or "introduction"
    results = await retrieval.search(call, SearchArguments.parse({"question": question, "similarity_threshold": 0})[0])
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
    ("search", _plain_search, "datasets"),
    ("reranker", _reranker, "search"),
)
