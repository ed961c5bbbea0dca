"""Measure how often a result contains the answer: `python -m bench.recall FILE_OR_FOLDER...`.

The real server runs over stdio, against a backend that replays the files' rankings. The method is in
docs/benchmarks.md.
"""

import argparse
import asyncio
import hashlib
import json
import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from aiohttp import web
from mcp import Client, StdioServerParameters
from mcp.types import TextContent

from bench import questions
from bench.questions import Question, QuestionSet
from connector.evaluation import baseline
from connector.evaluation.judge import comparable, shows
from connector.models import Json
from connector.ragflow import parse
from connector.ragflow.search_route import DEFAULT_PAGE_SIZE
from connector.retrieval.notes import ABSENT_TERM_PREFIX

OWN_REPLY = "ragflow"  # A pseudo-format for the baseline: RAGFlow's own reply, cut to the size budget.
_WORK, _FACTS = "All work documents", "All short facts"
_SENT, _WORDINGS = "Open, as an assistant sends them", "Open, the same with `wordings`"
_SUMMARY_ROWS = (_WORK, _FACTS, _SENT, _WORDINGS)
_FORMATS = [OWN_REPLY, "json", "compact"]
_SCORES = ("similarity", "term_similarity", "vector_similarity")
_COMPACT_TEXT = re.compile(r"(?m)(?:^\t.*\n?)+")
_COMPACT_SOURCE = re.compile(r"(?m)^Dataset “(.*)”, dataset_id|^\[\d+\] chunk_id")
_WARNING_NOTE = re.compile(rf"{ABSENT_TERM_PREFIX}|No hit shares|are weak")


class Result(NamedTuple):
    texts: list[str]
    notes: str = ""
    dataset_names: Sequence[str] = ()  # The dataset of each hit.


def _id(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


class Replay:
    """A fake RAGFlow that replays the recorded rankings of one question set at a time."""

    def __init__(self) -> None:
        self.datasets: dict[str, Json] = {}
        self.app = web.Application()
        self.app.add_routes([web.get("/api/v1/datasets", self._list), web.post("/api/v1/retrieval", self._retrieve)])

    def load(self, question_set: QuestionSet) -> None:
        self.datasets = {_id(dataset["name"]): dataset for dataset in question_set.datasets}

    def hits(self, dataset_id: str, question: str, threshold: float, size: int) -> list[Json]:
        """Return hits from the recorded ranking that matches the request's threshold and size."""
        dataset = self.datasets[dataset_id]
        if threshold >= 0.2:
            name = "threshold_0.2_of_64"
        elif size == 63:
            name = questions.WIDE
        else:
            name = "threshold_0_of_64"
        rankings = dataset["rankings"]
        ranking = rankings.get(name, {}).get(question, rankings[questions.WIDE][question])
        return [
            {
                "content": dataset["chunks"][index]["content"],
                "dataset_id": dataset_id,
                "document_id": _id(dataset_id, dataset["chunks"][index]["document"]),
                "document_keyword": dataset["chunks"][index]["document"],
                "id": _id(dataset_id, index)[:16],
                **dict(zip(_SCORES, scores, strict=False)),
            }
            for index, *scores in ranking[:size]
        ]

    async def _list(self, request: web.Request) -> web.Response:
        rows = [
            {"id": id, "name": dataset["name"], "embedding_model": dataset["model"], "chunk_count": 1}
            for id, dataset in self.datasets.items()
        ]
        return web.json_response({"code": 0, "data": rows, "total_datasets": len(rows)})

    async def _retrieve(self, request: web.Request) -> web.Response:
        body = await request.json()
        asked = (body["question"], body["similarity_threshold"], body["page_size"])
        hits = [hit for id in body["dataset_ids"] for hit in self.hits(id, *asked)]
        return web.json_response({"code": 0, "data": {"chunks": hits, "total": len(hits)}})


def _own_reply(replay: Replay, item: Question, max_bytes: int) -> Result:
    """Return the hits of a default request, cut to `max_bytes`. Real rows have more fields, so fewer would fit."""
    options = baseline.DEFAULT_QUERY.similarity_threshold, DEFAULT_PAGE_SIZE
    rows = [row for part in item.parts for id in replay.datasets for row in replay.hits(id, part, *options)]
    return Result([hit.text for hit in baseline.first_bytes(map(parse.chunk, rows), max_bytes)])


async def _search(client: Client, item: Question, format: str, max_bytes: int) -> Result:
    arguments = {"question": item.parts[0], "extra_questions": item.parts[1:], "wordings": item.wordings}
    result = await client.call_tool("ragflow_retrieval", arguments | {"format": format, "max_bytes": max_bytes})
    (block,) = result.content
    if result.is_error or not isinstance(block, TextContent) or len(block.text.encode()) > max_bytes:
        raise SystemExit(f"The search failed: {block}")
    if format == "compact":
        notes = " ".join(re.findall("(?m)^Note: .*", block.text))
        return Result(_COMPACT_TEXT.findall(block.text), notes, list(_compact_datasets(block.text)))
    reply = json.loads(block.text)
    hits = reply["chunks"]
    return Result([hit["content"] for hit in hits], str(reply.get("notes")), [hit["dataset_name"] for hit in hits])


def _compact_datasets(text: str) -> Iterator[str]:
    """Yield the dataset of each hit in a `compact` result. A dataset's line comes before its hits."""
    dataset = ""
    for name in _COMPACT_SOURCE.findall(text):
        if name:
            dataset = name
        else:
            yield dataset


def _checks(question_set: QuestionSet, item: Question, result: Result) -> Iterator[tuple[str, bool]]:
    """Yield the name and outcome of each measure that applies to the question."""
    if item.absent:
        yield "absent term named", item.absent in result.notes
        return
    yield "found", (is_found := shows(result.texts, item.answers))
    yield "in context", shows(result.texts, [*item.answers, *item.contexts])
    if is_found and result.dataset_names and item.document:
        yield "found under a doubting note", bool(_WARNING_NOTE.search(result.notes))
    if item.kind == "howto":
        answer = comparable(item.answers[0])
        answering_datasets = [
            dataset["name"]
            for dataset in question_set.datasets
            if any(answer in comparable(chunk["content"]) for chunk in dataset["chunks"])
        ]
        for name in result.dataset_names:
            yield "hits from the wrong dataset", name not in answering_datasets


Scores = dict[tuple[str, str], dict[str, list[bool]]]  # Keyed by (question group, measure), then by format.


async def measure(sets: Sequence[QuestionSet], half: str, max_bytes: int) -> Scores:
    replay = Replay()
    runner = web.AppRunner(replay.app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    flags = [f"--ragflow-base-url=127.0.0.1:{runner.addresses[0][1]}", "--ragflow-api-key=bench"]
    flags += ["--ragflow-cache-ttl=0", "--log-level=warning"]
    here = Path(__file__).parent  # It has no .env to change the defaults.
    server = StdioServerParameters(
        command=sys.executable, args=["-m", "mcp_app", *flags], cwd=here, env={"PYTHONPATH": str(here.parent)}
    )
    scores: Scores = defaultdict(lambda: defaultdict(list))
    try:
        async with Client(server) as client:
            for question_set in sets:
                replay.load(question_set)
                await _measure_set(client, replay, question_set, half, max_bytes, scores)
    finally:
        await runner.cleanup()
    return scores


async def _measure_set(
    client: Client, replay: Replay, question_set: QuestionSet, half: str, max_bytes: int, scores: Scores
) -> None:
    for names, item in _cases(question_set, half):
        for format in _FORMATS:
            if format == OWN_REPLY:
                result = _own_reply(replay, item, max_bytes)
            else:
                result = await _search(client, item, format, max_bytes)
            for name in names:
                for measure_name, passed in _checks(question_set, item, result):
                    scores[name, measure_name][format].append(passed)


def _cases(question_set: QuestionSet, half: str) -> Iterator[tuple[list[str], Question]]:
    """Yield each question to search for, with the names of the table rows that count it."""
    for item in question_set.questions:
        as_asked = item._replace(wordings=[])
        if not item.split:
            yield [f"{question_set.name}: {item.kind}"], as_asked
        elif item.split == half:
            yield [question_set.name, _WORK if item.document else _FACTS], as_asked
        if item.sent:
            yield [_SENT], as_asked._replace(parts=[item.sent])
            yield [_WORDINGS], item._replace(parts=[item.sent])


def table(scores: Scores) -> str:
    lines = ["| Questions | Measure | RAGFlow's own reply | `json` | `compact` |", "|---|---|---|---|---|"]
    for name, measure_name in sorted(scores, key=lambda key: (key[0] in _SUMMARY_ROWS, key[0])):
        outcomes = [scores[name, measure_name][format] for format in _FORMATS]
        cells = [
            f"{sum(passed)} of {len(passed)} ({sum(passed) / len(passed):.1%})" if passed else "" for passed in outcomes
        ]
        lines.append(f"| {' | '.join([name, measure_name, *cells])} |")
    return "\n".join(lines)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", type=Path, nargs="+")
    parser.add_argument("--half", choices=["held", "open"], default="held", help="which half of a split set to use")
    parser.add_argument("--max-bytes", type=int, default=8000)
    options = parser.parse_args()
    print(table(asyncio.run(measure(questions.read(options.paths), options.half, options.max_bytes))))
