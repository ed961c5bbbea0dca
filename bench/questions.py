"""Question files: questions with their answers, chunks, and RAGFlow's rankings. docs/answers.md has the format."""

import json
import re
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from connector.models import Json

WIDE = "threshold_0_of_126"
_CONTEXT_CHARACTERS = 150
_TABLE_TAG = re.compile(r"</?(?:table|caption|thead|tbody|tr|th|td)\b[^>]*>")
_NOT_A_LETTER = re.compile(r"[\W_]+")


class Question(NamedTuple):
    parts: list[str]  # The question, or its parts with one answer each.
    answers: list[str]
    contexts: list[str]
    kind: str  # What it is counted under.
    split: str  # "open", "held" (kept out of every fit and choice), or empty in a set without halves.
    absent: str  # For a question with no answer, its term that no document holds.
    document: str  # The document that has the answer. Only the sets of work documents record it.
    sent: str  # The query that an assistant would send for this question, if the file has one.
    wordings: list[str]  # The wordings that the assistant would send with that query.


class QuestionSet(NamedTuple):
    name: str
    questions: list[Question]
    datasets: list[Json]


def read(paths: Iterable[Path]) -> list[QuestionSet]:
    """The sets in these files and folders."""
    files = [file for path in paths for file in (sorted(path.glob("*.json")) if path.is_dir() else [path])]
    return [_read(file) for file in files]


def _read(file: Path) -> QuestionSet:
    data = json.loads(file.read_text("utf-8"))
    questions = [
        Question(
            parts=item.get("parts") or [item["question"]],
            answers=item["answers"],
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


def _with_context(answer: str, data: Json) -> str:
    """For the short format, which records none: some characters of the answer's chunk on each side."""
    for chunk in data["chunks"].values():
        text = " ".join(chunk["content"].split())
        if (start := text.find(" ".join(answer.split()))) >= 0:
            return text[max(start - _CONTEXT_CHARACTERS, 0) : start + len(answer) + _CONTEXT_CHARACTERS]
    return answer


def _only_dataset(data: Json) -> Json:
    """From the short format, which has one ranking for each question and one score for each hit."""
    places = {chunk_id: place for place, chunk_id in enumerate(data["chunks"])}
    chunks = [
        {"document": data["documents"][chunk["document_id"]], "content": chunk["content"]}
        for chunk in data["chunks"].values()
    ]
    ranking = {
        question: [[places[chunk_id], score] for chunk_id, score in hits] for question, hits in data["rankings"].items()
    }
    return {"name": "Documentation", "model": "recorded", "chunks": chunks, "rankings": {WIDE: ranking}}


@cache
def letters(text: str) -> str:
    """The form in which an answer is sought: letters and digits only."""
    return _NOT_A_LETTER.sub("", _TABLE_TAG.sub("", text)).lower()


def shows(texts: Sequence[str], spans: Iterable[str]) -> bool:
    """Whether each span stands unbroken in one of the texts."""
    return all(any(letters(span) in letters(text) for text in texts) for span in spans)
