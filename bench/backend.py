"""The fake RAGFlow with generated prose or a question file's chunks, and a ranking that costs next to nothing."""

import random
import zlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from bench.questions import WIDE, QuestionSet
from connector.models import Json
from tests.fake import FakeRagflow

_WORDS = (
    "the of and a to in is for with on each before after when must should pump valve seal shaft bearing motor filter "
    "pressure flow temperature inlet outlet housing gasket coupling impeller sensor alarm operator service interval "
    "hours inspect replace tighten drain clean measure record check start stop leak noise vibration torque limit"
)
_VOCABULARY = _WORDS.split()
_TEXTS = 101
_SITES = ("indoors", "outdoors")  # Each text names one.


def question(number: int) -> str:
    """Every call asks something else, so that no server gains from caching results.

    Half of the questions have words that no one hit holds together, as people's own words do.
    """
    chance = random.Random(number)
    verb, part, place = chance.sample(_VOCABULARY[16:], 3)
    where = chance.choice(("", f", {' and '.join(_SITES)}"))
    return f"When must the operator {verb} the {part} {place} of unit {number}{where}?"


def _prose(seed: int, size: int) -> str:
    chance = random.Random(seed)
    text = f"For use {_SITES[seed % 2]}. "
    while len(text) < size:
        sentence = " ".join(chance.choices(_VOCABULARY, k=chance.randint(8, 24)))
        text += sentence.capitalize() + chance.choice((". ", ". ", ". ", ".\n"))
    return text[:size]


class Backend(FakeRagflow):
    def __init__(self, datasets: int = 1, documents: int = 100, chunk_bytes: int = 2000, models: int = 1) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.replies: dict[str, list[Any]] = {}  # For each question, the hits of each reply.
        self.models = models
        texts = [_prose(seed, chunk_bytes) for seed in range(_TEXTS)]
        for number in range(datasets):
            # Ids differ between sizes, so that a server that outlives a backend sees its cache is stale.
            dataset = self.account.add(f"Dataset {number} of {datasets}", model=f"model-{number % models}@Local")
            for index in range(documents):
                dataset.add(f"manual-{index}.md", [texts[(index + number) % _TEXTS]], {"year": 2000 + index % 20})
        self.dataset_ids = [dataset.id for dataset in self.account.datasets]

    def rank(self, body: Json, chunks: list[Any]) -> tuple[list[tuple[Any, float]], int]:
        """As many hits as were asked for: a server that asks for more than it shows pays for them."""
        hits = self._hits(body["question"], chunks, body.get("page_size", 30))
        self.replies.setdefault(body["question"], []).append([hit for hit, _ in hits])
        return hits, len(hits)

    def _hits(self, asked: str, chunks: list[Any], count: int) -> list[tuple[Any, float]]:
        first = zlib.crc32(asked.encode())
        return [(chunks[(first + index) % len(chunks)], 0.9 - index / 200) for index in range(min(count, len(chunks)))]

    def answered(self, asked: str, text: str) -> bool:
        """Whether every model was asked and the result holds a hit. Some servers report a failure as a success."""
        replies = self.replies.pop(asked, [])
        models = {reply[0].document.dataset.model for reply in replies}
        shown = any(hit.id in text or hit.content[:40] in text for reply in replies for hit in reply)
        return shown and len(models) == self.models


class RecordedBackend(Backend):
    """Serves the first dataset of a question file, with the rankings that RAGFlow gave."""

    def __init__(self, question_set: QuestionSet) -> None:
        super().__init__(documents=0)
        recorded = question_set.datasets[0]
        self._rankings = recorded["rankings"][WIDE]
        texts: dict[str, list[str]] = {}
        for chunk in recorded["chunks"]:
            texts.setdefault(chunk["document"], []).append(chunk["content"])
        dataset = self.account.datasets[0]
        stored = {name: iter(dataset.add(name, contents).chunks) for name, contents in texts.items()}
        self._by_index = [next(stored[chunk["document"]]) for chunk in recorded["chunks"]]

    def _hits(self, asked: str, chunks: list[Any], count: int) -> list[tuple[Any, float]]:
        return [(self._by_index[index], similarity) for index, similarity, *_ in self._rankings[asked][:count]]


@asynccontextmanager
async def serving(
    latency: float = 0, port: int = 0, question_set: QuestionSet | None = None, **sizes: int
) -> AsyncIterator[Backend]:
    backend = RecordedBackend(question_set) if question_set else Backend(**sizes)
    backend.latency = latency  # type: ignore[assignment]
    await backend.start(port)  # type: ignore[no-untyped-call]
    try:
        yield backend
    finally:
        await backend.stop()  # type: ignore[no-untyped-call]
