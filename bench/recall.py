"""How many answers lie within the size budget: `python -m bench.recall FILE_OR_FOLDER...`.

The real server runs over stdio, against a backend that replays the files' rankings. docs/answers.md has the method.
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
from bench.questions import Question, QuestionSet, letters, shows
from connector.excerpts.excerpt import GAP
from connector.models import Json
from connector.retrieval.notes import ABSENT
from connector.text import to_json

OWN_REPLY = "ragflow"  # In place of a format: the start of RAGFlow's own reply.
_WORK, _FACTS = "All work documents", "All short facts"
_SENT, _WORDINGS = "Open, as an assistant sends them", "Open, the same with `wordings`"
_SUMMARY_ROWS = (_WORK, _FACTS, _SENT, _WORDINGS)
_FORMATS = [OWN_REPLY, "json", "compact"]
_SCORES = ("similarity", "term_similarity", "vector_similarity")
_COMPACT_TEXT = re.compile(r"(?m)(?:^\t.*\n?)+")
_COMPACT_SOURCE = re.compile(r"(?m)^Dataset “(.*)”, dataset_id|^\[\d+\] chunk_id")
_DOUBT = re.compile(rf"{ABSENT}|No hit shares|are weak")


class Result(NamedTuple):
    texts: list[str]
    notes: str = ""
    dataset_names: Sequence[str] = ()  # Of each hit.


def _id(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


class Replay:
    """A RAGFlow that holds one question set at a time."""

    def __init__(self) -> None:
        self.datasets: dict[str, Json] = {}
        self.app = web.Application()
        self.app.add_routes([web.get("/api/v1/datasets", self._list), web.post("/api/v1/retrieval", self._retrieve)])

    def hold(self, question_set: QuestionSet) -> None:
        self.datasets = {_id(dataset["name"]): dataset for dataset in question_set.datasets}

    def hits(self, dataset_id: str, question: str, threshold: float, size: int) -> list[Json]:
        """From the recorded ranking that such a request earns."""
        dataset = self.datasets[dataset_id]
        name = "threshold_0.2_of_64" if threshold >= 0.2 else questions.WIDE if size == 63 else "threshold_0_of_64"
        rankings = dataset["rankings"]
        ranking = rankings.get(name, {}).get(question, rankings[questions.WIDE][question])
        return [
            {
                "content": dataset["chunks"][place]["content"],
                "dataset_id": dataset_id,
                "document_id": _id(dataset_id, dataset["chunks"][place]["document"]),
                "document_keyword": dataset["chunks"][place]["document"],
                "id": _id(dataset_id, place)[:16],
                **dict(zip(_SCORES, scores, strict=False)),
            }
            for place, *scores in ranking[:size]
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
    """The hits of a default request, for as long as they fit. Real rows have more fields, so fewer of them would."""
    hits = [hit for part in item.parts for id in replay.datasets for hit in replay.hits(id, part, 0.2, 30)]
    texts, room = [], max_bytes
    for hit in sorted(hits, key=lambda hit: -hit["similarity"]):
        texts.append(hit["content"].encode()[: max(room, 0)].decode(errors="ignore"))
        room -= len(to_json(hit).encode())
    return Result(texts)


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
    """The dataset of each hit. A dataset's line comes before its hits."""
    dataset = ""
    for name in _COMPACT_SOURCE.findall(text):
        if name:
            dataset = name
        else:
            yield dataset


def _marks(question_set: QuestionSet, item: Question, result: Result) -> Iterator[tuple[str, bool]]:
    if item.absent:
        yield "absent term named", item.absent in result.notes
        return
    unbroken = [part for text in result.texts for part in text.split(GAP)]
    yield "found", (is_found := shows(unbroken, item.answers))
    yield "in context", shows(unbroken, [*item.answers, *item.contexts])
    if is_found and result.dataset_names and item.document:
        yield "found under a doubting note", bool(_DOUBT.search(result.notes))
    if item.kind == "howto":
        answer = letters(item.answers[0])
        right = [d["name"] for d in question_set.datasets if any(answer in letters(c["content"]) for c in d["chunks"])]
        for name in result.dataset_names:
            yield "hits from the wrong dataset", name not in right


Scores = dict[tuple[str, str], dict[str, list[bool]]]  # By questions and measure, and then by format.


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
                replay.hold(question_set)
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
                for mark, passed in _marks(question_set, item, result):
                    scores[name, mark][format].append(passed)


def _cases(question_set: QuestionSet, half: str) -> Iterator[tuple[list[str], Question]]:
    """Each search to run, with the rows of the table that count it."""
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
    for (name, mark), by_format in sorted(scores.items(), key=lambda pair: (pair[0][0] in _SUMMARY_ROWS, pair[0][0])):
        marks = [by_format[format] for format in _FORMATS]
        cells = [
            f"{sum(passed)} of {len(passed)} ({sum(passed) / len(passed):.1%})" if passed else "" for passed in marks
        ]
        lines.append(f"| {' | '.join([name, mark, *cells])} |")
    return "\n".join(lines)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", type=Path, nargs="+")
    parser.add_argument("--half", choices=["held", "open"], default="held", help="of the sets that are split")
    parser.add_argument("--max-bytes", type=int, default=8000)
    options = parser.parse_args()
    print(table(asyncio.run(measure(questions.read(options.paths), options.half, options.max_bytes))))
