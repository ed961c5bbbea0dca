"""`ragflow-mcp doctor`: check everything that a search depends on, and say how to fix each failure."""

import re
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress

from connector.call import Call
from connector.errors import ConnectorError, Missing, Refused
from connector.models import ChunkPage, Dataset
from connector.output.masking import MASK, Masker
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
    """Run the checks, print a line for each, and return whether all passed. Each check may take RAGFLOW_TIMEOUT."""
    settings = connector.settings
    masker = Masker(settings)
    report("ok", "settings", f"{settings.mode} mode; tools: {', '.join(settings.tools)}")
    if settings.mode == "http" and settings.auth_mode == "passthrough" and not settings.api_key:
        checks = _CHECKS[:1]
        report("skip", "key", "Callers send their own keys. To check a key, set RAGFLOW_API_KEY for this run.")
    else:
        checks = _CHECKS
        if "answer" in settings.tools and settings.chat:
            checks += (("chat", _chat, "datasets"),)
    failed: dict[str, str] = {}  # Maps each check that failed or was skipped to the check that caused that.
    for name, check, prerequisite in checks:
        if prerequisite in failed:
            failed[name] = failed[prerequisite]
            report("skip", name, f"Fix {failed[name]} first.")
            continue
        call = Call(Ragflow.for_one_call(connector, settings.api_key), settings)
        try:
            report("ok", name, masker.mask_text(await check(call)))
        except ConnectorError as error:
            failed[name] = name
            report("FAIL", name, masker.mask_text(str(error)))
        if check is _datasets:
            await _warn_about_parsing(call, masker)
    return not failed


async def _warn_about_parsing(call: Call, masker: Masker) -> None:
    """Warn about documents that are not parsed. This is not a failure, because the other documents can be searched."""
    with suppress(ConnectorError):
        for dataset in await resolve.datasets(call):
            if dataset.document_count == 0:
                continue
            status = await of_dataset(call, dataset)
            if sentence := status.sentence():
                report("warn", "index", masker.mask_text(f"In {quote(dataset.name)}: {sentence}"))


async def _reach(call: Call) -> str:
    await call.ragflow.check_reach()
    return "The demo backend answers; it is not RAGFlow" if call.settings.demo else f"{call.settings.base_url} answers"


async def _key(call: Call) -> str:
    await call.ragflow.check_key()
    return "The key is accepted"


async def _version(call: Call) -> str:
    version = await call.ragflow.version()
    return quote(version) if version else "Unknown: before 0.24, RAGFlow does not report its version to an API key"


async def _datasets(call: Call) -> str:
    datasets = await resolve.datasets(call)
    unmatched = [quote(entry) for entry in call.settings.datasets if not names.matching(entry, datasets)]
    if unmatched:
        raise Missing(f"In RAGFLOW_DATASETS, {some(unmatched)} matches no dataset. Correct or remove it.")
    by_model = defaultdict[str, list[Dataset]](list)
    with_text, empty = await selection.with_and_without_text(call, datasets)
    for dataset in with_text:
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
        return "No reranker is set" + (f"; RAGFLOW_RERANK_ID can be {some(available)}" if available else "")
    # Pass the reranker explicitly. If the default reranker fails, a search retries without it and hides the failure.
    await _search(call, rerank_id)
    return f"{quote(rerank_id)} works"


async def _chat(call: Call) -> str:
    return f"{quote((await chats.choose(call, call.settings.chat)).name)} is available"


async def _indexed_words(call: Call) -> str:
    """Return words that a working index must find: the start of a chunk, or else a file name, which is indexed too."""
    with_text, _ = await selection.with_and_without_text(call, await resolve.datasets(call))
    if not with_text:
        return ""
    documents = (await call.ragflow.document_page(with_text[0].id, "", 1, call.ragflow.page_size))[0]
    document = next((item for item in documents if item.chunk_count and item.enabled), None)
    if document is None:
        return ""
    listed = await outcome(call.ragflow.chunk_page(document, 1))
    texts = [chunk.content for chunk in listed.chunks if chunk.enabled] if isinstance(listed, ChunkPage) else []
    # The words are printed. Mask first, because a secret is not recognisable once it has been split into words.
    text = Masker(call.settings).mask_text(" ".join([*texts[:1], document.name])).replace(MASK, " ")
    words = re.findall(r"[^\W_]+", text)
    return " ".join(words[:8])[:100]


async def _search(call: Call, rerank_id: str = "none") -> str:
    words = await _indexed_words(call)
    question = words or "introduction"
    arguments, _ = SearchArguments.parse({"question": question, "similarity_threshold": 0, "rerank_id": rerank_id})
    results = await pipeline.search(call, arguments)
    if results.partial:
        raise Refused(" ".join(results.notes))
    if words and not results.hits:
        raise Missing(f"{quote(words)} is in a document but was not found. Check RAGFlow's index, or parse it again.")
    return f"{quote(question)} found {count(results.total, 'hit')}"


# Each entry has a name, a function that returns the text to print, and the name of the check that must pass first.
_CHECKS: tuple[tuple[str, Callable[[Call], Awaitable[str]], str], ...] = (
    ("reach", _reach, ""),
    ("key", _key, "reach"),
    ("version", _version, "key"),
    ("datasets", _datasets, "key"),
    ("search", _search, "datasets"),
    ("reranker", _reranker, "search"),
)
