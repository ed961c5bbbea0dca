"""A fake RAGFlow for benchmarks. It serves generated prose or recorded chunks, and ranks in almost no time."""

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
_DISTINCT_TEXTS = 101
_SITES = ("indoors", "outdoors")  # Each generated text contains exactly one of these words.


def question(number: int) -> str:
    """Return a different question for each number, so that no server gains from caching results.

    Half of the questions have words that never occur together in one hit, as is common in real questions.
    """
    rng = random.Random(number)
    verb, part, other_part = rng.sample(_VOCABULARY[16:], 3)
    where = rng.choice(("", f", {' and '.join(_SITES)}"))
    return f"When must the operator {verb} the {part} {other_part} of unit {number}{where}?"


def _prose(seed: int, size: int) -> str:
    rng = random.Random(seed)
    text = f"For use {_SITES[seed % 2]}. "
    while len(text) < size:
        sentence = " ".join(rng.choices(_VOCABULARY, k=rng.randint(8, 24)))
        text += sentence.capitalize() + rng.choice((". ", ". ", ". ", ".\n"))
    return text[:size]


class Backend(FakeRagflow):
    """Serves generated documents of one chunk each, and records the hits that it returns."""

    def __init__(self, datasets: int = 1, documents: int = 100, chunk_bytes: int = 2000, models: int = 1) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.replies: dict[str, list[Any]] = {}  # For each question, the hits of each reply.
        self.models = models
        texts = [_prose(seed, chunk_bytes) for seed in range(_DISTINCT_TEXTS)]
        for number in range(datasets):
            # The ids depend on the number of datasets, so a server that outlives a backend sees its cache is stale.
            dataset = self.account.add(f"Dataset {number} of {datasets}", model=f"model-{number % models}@Local")
            for index in range(documents):
                dataset.add(
                    f"manual-{index}.md", [texts[(index + number) % _DISTINCT_TEXTS]], {"year": 2000 + index % 20}
                )
        self.dataset_ids = [dataset.id for dataset in self.account.datasets]

    def rank(self, body: Json, chunks: list[Any]) -> tuple[list[tuple[Any, float]], int]:
        """Return as many hits as were requested, so a server that fetches more than it shows bears the cost."""
        hits = self._hits(body["question"], chunks, body.get("page_size", 30))
        self.replies.setdefault(body["question"], []).append([hit for hit, _ in hits])
        return hits, len(hits)

    def _hits(self, asked: str, chunks: list[Any], count: int) -> list[tuple[Any, float]]:
        first = zlib.crc32(asked.encode())
        return [(chunks[(first + index) % len(chunks)], 0.9 - index / 200) for index in range(min(count, len(chunks)))]

    def answered(self, asked: str, text: str) -> bool:
        """Check that every embedding model was searched and that the result contains a hit.

        This check is needed because some servers report a failure as a success.
        """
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
