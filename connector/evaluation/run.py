"""Search for each question with the code of the search tool, and judge the results."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from connector.call import Call
from connector.errors import ConnectorError, Missing, Refused, SettingsError
from connector.evaluation import baseline
from connector.evaluation.judge import Expectation
from connector.evaluation.misses import Cause, Miss, find_miss
from connector.evaluation.question_file import Question
from connector.models import Dataset, Document
from connector.output import search_result
from connector.ragflow import Connector, Ragflow
from connector.ragflow.session import KEY_SHARE
from connector.retrieval import pipeline
from connector.retrieval.arguments import SearchArguments
from connector.retrieval.fetch import group_queries
from connector.scope import rerankers, resolve
from connector.tasks import for_each, outcome
from connector.text import quote

_COMPARED_BYTES = 16_000


class Configuration(NamedTuple):
    """The settings that can differ between the rows of a comparison."""

    max_bytes: int
    rerank_id: str  # Empty for no reranker.


class Verdict(NamedTuple):
    """The result for one question in one configuration."""

    miss: Miss | None
    found_by_baseline: bool
    seconds: float | None  # None if no search was needed.


Verdicts = dict[Configuration, Verdict]
# The documents that a question's `document` names, or the reason why there are none.
_Lookup = list[Document] | Miss | ConnectorError


class Evaluation(NamedTuple):
    configurations: list[Configuration]  # The first has the user's own settings.
    verdicts: dict[Question, Verdicts]
    errors: dict[Question, ConnectorError]  # These questions have no verdicts.
    concurrency: int = 0  # The number of questions that ran at a time.


async def evaluate(
    connector: Connector, questions: Sequence[Question], compare: bool, on_progress: Callable[[int], None]
) -> Evaluation:
    """Run the questions concurrently. After each search, call `on_progress` with the total number of searches."""
    settings = connector.settings
    call = Call(Ragflow(connector, settings.api_key), settings)  # No call deadline, because lists can be long.
    try:
        datasets = await resolve.datasets(call)  # If RAGFlow is down, only this request has to fail.
        configured = Configuration(settings.max_bytes, await rerankers.resolve(call, settings.rerank_id))
    except SettingsError:
        raise
    except ConnectorError as error:
        return Evaluation([Configuration(settings.max_bytes, settings.rerank_id)], {}, dict.fromkeys(questions, error))

    compared = [configured._replace(max_bytes=_COMPARED_BYTES), configured._replace(rerank_id="")] if compare else []
    configurations = list(dict.fromkeys([configured, *compared]))
    # The groups run one after another, so that a slow reranker does not add to the times without a reranker.
    groups_by_reranker = [list(group) for _, group in groupby(configurations, attrgetter("rerank_id"))]
    lookups = await _look_up_documents(call, questions)
    verdicts: dict[Question, Verdicts] = {question: {} for question in questions}
    errors = {}

    async def run_question(group: list[Configuration], question: Question) -> None:
        try:
            verdicts[question] |= await _judge(connector, question, lookups.get(question, []), group)
        except ConnectorError as error:
            errors[question] = error.with_traceback(None)  # The traceback would keep the hits in memory.
        on_progress(len(groups_by_reranker) * len(questions))

    concurrency = _concurrency(questions, datasets, settings.max_connections)
    for group in groups_by_reranker:
        await for_each(questions, partial(run_question, group), concurrency)
    judged = {question: verdicts[question] for question in questions if question not in errors}
    return Evaluation(configurations, judged, dict(sorted(errors.items())), concurrency)


def _concurrency(questions: Sequence[Question], datasets: Sequence[Dataset], connections: int) -> int:
    """Return how many questions can run at a time without waiting for a connection, which would distort their times."""
    requests_per_search = 1
    if any(not question.dataset for question in questions):
        requests_per_search = max(len(group_queries(baseline.DEFAULT_QUERY, [""], datasets, None)), 1)
    return max(min(len(questions), int(connections * KEY_SHARE), connections // requests_per_search), 1)


async def _look_up_documents(call: Call, questions: Sequence[Question]) -> dict[Question, _Lookup]:
    """Look up the `document` of each question that has one, in the datasets that the question searches."""
    by_dataset = defaultdict[str, list[Question]](list)
    for question in questions:
        if question.document:
            by_dataset[question.dataset].append(question)

    lookups: dict[Question, _Lookup] = {}
    for dataset, group in by_dataset.items():
        try:
            documents = await resolve.all_documents(call, await resolve.datasets(call, group[0].dataset_ids))
        except ConnectorError as error:
            lookups |= dict.fromkeys(group, error)
            continue
        by_name = {name: await _select(name, documents, dataset) for name in {question.document for question in group}}
        lookups |= {question: by_name[question.document] for question in group}
    return lookups


async def _select(name: str, documents: Sequence[Document], dataset: str) -> _Lookup:
    selected = await outcome(resolve.select_documents([name], documents))
    if isinstance(selected, Missing):
        return Miss(Cause.NO_DOCUMENT, f"In the dataset {quote(dataset)}: {selected}" if dataset else str(selected))
    return selected


async def _judge(
    connector: Connector, question: Question, documents: _Lookup, configurations: Sequence[Configuration]
) -> Verdicts:
    """Search once, and judge the result in each of the configurations, which differ only in their budget."""
    if isinstance(documents, ConnectorError):
        raise documents
    if isinstance(documents, Miss):
        return dict.fromkeys(configurations, Verdict(documents, found_by_baseline=False, seconds=None))

    settings, rerank_id = connector.settings, configurations[0].rerank_id
    started = time.monotonic()
    call = Call(Ragflow.for_one_call(connector, settings.api_key), settings)
    results = await _search(call, question, rerank_id)
    search_seconds = time.monotonic() - started

    ragflow = Ragflow.for_one_call(connector, settings.api_key)  # The baseline has its own deadline.
    baseline_hits = await baseline.fetch(ragflow, question.text, list(results.datasets.values()), rerank_id)

    expected = Expectation(question.answer, frozenset(document.id for document in documents))
    verdicts = {}
    for configuration in configurations:
        started = time.monotonic()
        arguments = results.arguments.model_copy(update={"max_bytes": configuration.max_bytes})
        page = await search_result.write(call, replace(results, arguments=arguments))
        seconds = search_seconds + time.monotonic() - started
        found_by_baseline = expected.is_met_by(baseline.first_bytes(baseline_hits, configuration.max_bytes))
        verdicts[configuration] = Verdict(find_miss(expected, documents, results, page), found_by_baseline, seconds)
    return verdicts


async def _search(call: Call, question: Question, rerank_id: str) -> pipeline.Results:
    """Search as the tool does, but raise an error if the reranker or the request for any dataset fails."""
    # A reranker that is named in the arguments is never dropped after a failure.
    given = {"question": question.text, "dataset_ids": question.dataset_ids, "rerank_id": rerank_id or rerankers.OFF}
    arguments, _ = SearchArguments.parse(given)
    results = await pipeline.search(call, arguments)
    if results.partial:
        raise Refused(results.notes[0])  # The first note names the datasets that failed, and the cause.
    return results
