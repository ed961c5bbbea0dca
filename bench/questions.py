"""Read question files, which contain questions, answers, chunks and RAGFlow's rankings. See docs/benchmarks.md."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from connector.models import Json
from connector.text import UNSPACED_SCRIPTS

WIDE = "threshold_0_of_126"  # The key of the longest recorded ranking, which has no similarity threshold.
_CONTEXT_CHARACTERS = 150


class Question(NamedTuple):
    parts: list[str]  # The question, or its parts with one answer each.
    answers: list[str]
    contexts: list[str]
    kind: str  # The category under which the question is reported.
    split: str  # "open", "held" (never used for fitting or tuning), or empty if the set is not split.
    absent: str  # For a question with no answer, the term that no document contains.
    document: str  # The document that has the answer. Only the sets of work documents record it.
    sent: str  # The query that an assistant would send for this question, if the file has one.
    wordings: list[str]  # The wordings that the assistant would send with that query.


class QuestionSet(NamedTuple):
    name: str
    questions: list[Question]
    datasets: list[Json]


def read(paths: Iterable[Path]) -> list[QuestionSet]:
    """Read the question sets in these files and folders."""
    files = [file for path in paths for file in (sorted(path.glob("*.json")) if path.is_dir() else [path])]
    return [_read(file) for file in files]


def _read(file: Path) -> QuestionSet:
    data = json.loads(file.read_text("utf-8"))
    questions = [
        Question(
            parts=item.get("parts") or [item["question"]],
            answers=[_with_whole_words(answer, item.get("contexts", [])) for answer in item["answers"]],
            contexts=item.get("contexts") or [_with_context(answer, data) for answer in item["answers"]],
            kind="" if "split" in item else item.get("kind") or ("two-part" if item.get("parts") else "single"),
            split=item.get("split", ""),
            absent=item.get("absent", ""),
            document=item.get("document", ""),
            sent=item.get("sent", ""),
            wordings=item.get("wordings", []),
        )
        for item in data["questions"]
    ]
    return QuestionSet(file.stem, questions, data.get("datasets") or [_only_dataset(data)])


def _with_whole_words(answer: str, contexts: list[str]) -> str:
    """Widen an answer that starts or ends inside a word or number, because the judge compares whole words."""
    rest_of_word = rf"(?:[^\W_{UNSPACED_SCRIPTS}]|[.,])*"
    match = re.search(rest_of_word + re.escape(answer) + rest_of_word, "\n".join(contexts))
    return match[0] if match else answer


def _with_context(answer: str, data: Json) -> str:
    """Return the answer with the text around it in its chunk. The short format records no contexts."""
    for chunk in data["chunks"].values():
        text = " ".join(chunk["content"].split())
        if (start := text.find(" ".join(answer.split()))) >= 0:
            return text[max(start - _CONTEXT_CHARACTERS, 0) : start + len(answer) + _CONTEXT_CHARACTERS]
    return answer


def _only_dataset(data: Json) -> Json:
    """Build the dataset of a file in the short format, which has one ranking per question and one score per hit."""
    indexes = {chunk_id: index for index, chunk_id in enumerate(data["chunks"])}
    chunks = [
        {"document": data["documents"][chunk["document_id"]], "content": chunk["content"]}
        for chunk in data["chunks"].values()
    ]
    ranking = {
        question: [[indexes[chunk_id], score] for chunk_id, score in hits]
        for question, hits in data["rankings"].items()
    }
    return {"name": "Documentation", "model": "recorded", "chunks": chunks, "rankings": {WIDE: ranking}}
