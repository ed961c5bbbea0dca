"""Search for each question with the code of the search tool, and judge the results."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from connector.call import Call
from connector.errors import ConnectorError, Missing, Refused, SettingsError
from connector.evaluation import baseline
from connector.evaluation.judge import Expectation
from connector.evaluation.misses import Cause, Miss, find_miss
from connector.evaluation.question_file import Question
from connector.models import Document
from connector.output import search_result
from connector.ragflow import Connector, Ragflow
from connector.retrieval import pipeline
from connector.retrieval.arguments import SearchArguments
from connector.scope import rerankers, resolve
from connector.tasks import outcome, together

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


class Evaluation(NamedTuple):
    configurations: list[Configuration]  # The first has the user's own settings.
    outcomes: dict[Question, Verdicts | ConnectorError]


async def evaluate(
    connector: Connector, questions: Sequence[Question], compare: bool, on_question_done: Callable[[], object]
) -> Evaluation:
    """Run the questions concurrently. If any request for a question fails, its outcome is that error."""
    settings = connector.settings
    call = Call(Ragflow(connector, settings.api_key), settings)  # Long lists may take longer than one tool call.
    try:
        await resolve.datasets(call)  # If RAGFlow is down, this avoids waiting for every question to fail.
        configured = Configuration(settings.max_bytes, await rerankers.resolve(call, settings.rerank_id))
    except SettingsError:
        raise
    except ConnectorError as error:
        return Evaluation([Configuration(settings.max_bytes, "")], dict.fromkeys(questions, error))

    compared = [configured._replace(max_bytes=_COMPARED_BYTES), configured._replace(rerank_id="")] if compare else []
    configurations = list(dict.fromkeys([configured, *compared]))
    documents = await _expected_documents(call, questions)
    outcomes: dict[Question, Verdicts | ConnectorError] = {}
    remaining = iter(questions)

    async def worker() -> None:
        for question in remaining:
            found = documents.get(question, [])
            if isinstance(found, list):
                outcomes[question] = await outcome(_judge(connector, question, found, configurations))
            elif isinstance(found, Miss):
                outcomes[question] = dict.fromkeys(configurations, Verdict(found, False, None))
            else:
                outcomes[question] = found
            on_question_done()

    await together(worker() for _ in questions[: settings.max_connections])
    return Evaluation(configurations, {question: outcomes[question] for question in questions})


async def _expected_documents(
    call: Call, questions: Sequence[Question]
) -> dict[Question, list[Document] | Miss | ConnectorError]:
    """Look up the `document` of each question that has one, in the datasets that the question searches."""
    by_dataset = defaultdict[str, list[Question]](list)
    for question in questions:
        if question.document:
            by_dataset[question.dataset].append(question)

    found: dict[Question, list[Document] | Miss | ConnectorError] = {}
    for group in by_dataset.values():
        try:
            documents = await resolve.all_documents(call, await resolve.datasets(call, group[0].dataset_ids))
        except ConnectorError as error:
            found |= dict.fromkeys(group, error)
            continue
        by_name = {name: await _select(name, documents) for name in {question.document for question in group}}
        found |= {question: by_name[question.document] for question in group}
    return found


async def _select(name: str, documents: Sequence[Document]) -> list[Document] | Miss | ConnectorError:
    selected = await outcome(resolve.select_documents([name], documents))
    return Miss(Cause.NO_DOCUMENT, str(selected)) if isinstance(selected, Missing) else selected


async def _judge(
    connector: Connector, question: Question, documents: list[Document], configurations: Sequence[Configuration]
) -> Verdicts:
    """Search once with each reranker setting. Configurations that differ only in their budget share the search."""
    settings = connector.settings
    expected = Expectation(question.answer, frozenset(document.id for document in documents))
    verdicts = {}
    for rerank_id in dict.fromkeys(configuration.rerank_id for configuration in configurations):
        started = time.monotonic()
        call = Call(Ragflow.for_one_call(connector, settings.api_key), settings)
        results = await _search(call, question, rerank_id)
        search_seconds = time.monotonic() - started

        baseline_ragflow = Ragflow.for_one_call(connector, settings.api_key)
        baseline_hits = await baseline.fetch(baseline_ragflow, question.text, [*results.datasets.values()], rerank_id)

        for configuration in configurations:
            if configuration.rerank_id == rerank_id:
                started = time.monotonic()
                arguments = results.arguments.model_copy(update={"max_bytes": configuration.max_bytes})
                page = await search_result.write(call, replace(results, arguments=arguments))
                seconds = search_seconds + time.monotonic() - started
                found_by_baseline = expected.is_met_by(baseline.first_bytes(baseline_hits, configuration.max_bytes))
                miss = find_miss(expected, documents, results, page)
                verdicts[configuration] = Verdict(miss, found_by_baseline, seconds)
    return verdicts


async def _search(call: Call, question: Question, rerank_id: str) -> pipeline.Results:
    """Search as the tool does, but raise an error wherever the tool would fall back to a lesser result."""
    # A reranker that is named in the arguments is never dropped after a failure.
    given = {"question": question.text, "dataset_ids": question.dataset_ids, "rerank_id": rerank_id or rerankers.OFF}
    arguments, _ = SearchArguments.parse(given)
    results = await pipeline.search(call, arguments)
    if results.partial:
        raise Refused(results.notes[0])  # The first note names the datasets that failed, and the cause.
    return results
