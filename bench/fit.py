"""Fit the scorer's weights: `python -m bench.fit FILE_OR_FOLDER...` rewrites connector/excerpts/weights.py.

Questions that are marked as held are never read.
"""

import argparse
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from bench import questions
from bench.questions import QuestionSet, letters
from connector.excerpts import weights
from connector.excerpts.evidence import SHORTLIST, Weights
from connector.excerpts.features import Candidate, HitFeatures, Question, UnitFeatures
from connector.excerpts.units import Unit, split

Array = NDArray[np.float64]

# Questions in the asker's own words are the commonest in use and the rarest in the sets.
_OWN_WORDS = dict.fromkeys(("howto", "two-part", "second"), 4)
_PENALTY = 1.5  # On the square of each weight, in standard deviations of its feature.


class Search(NamedTuple):
    question: Question
    hits: list[Candidate]
    answers: list[str]
    importance: int


class Choice(NamedTuple):
    """The options of one search, and how much of the answer each holds."""

    features: Array
    answer: Array
    importance: int


def open_searches(sets: Sequence[QuestionSet]) -> Iterator[Search]:
    for question_set in sets:
        for item in question_set.questions:
            for place, part in enumerate(item.parts if item.answers and not item.held else ()):
                hits = candidates(question_set, part)
                answers = item.answers if len(item.parts) == 1 else [item.answers[place]]
                yield Search(Question(part, hits), hits, list(map(letters, answers)), _OWN_WORDS.get(item.kind, 1))


def candidates(question_set: QuestionSet, question: str) -> list[Candidate]:
    hits = []
    for dataset in question_set.datasets:
        for place, *scores in dataset["rankings"][questions.WIDE][question]:
            chunk = dataset["chunks"][place]
            hits.append(Candidate(chunk["content"].strip("\r\n"), chunk["document"], dataset["model"], *scores))
    return sorted(hits, key=lambda hit: -hit.similarity)


def fit(searches: Sequence[Search]) -> Weights:
    first_look = _fit([_among_hits(search) for search in searches if search.hits])
    closer = _fit([_among_units(search, first_look) for search in searches if search.hits])
    hit, unit = np.split(closer, [len(HitFeatures._fields)])
    return Weights(HitFeatures(*first_look.tolist()), HitFeatures(*hit.tolist()), UnitFeatures(*unit.tolist()))


def _among_hits(search: Search) -> Choice:
    held = [sum(answer in letters(hit.text) for answer in search.answers) for hit in search.hits]
    return Choice(np.array(search.question.hit_features), np.array(held), search.importance)


def _among_units(search: Search, first_look: Array) -> Choice:
    hits = search.question.hit_features
    features, answer = [], []
    for place in np.argsort(-np.array(hits) @ first_look)[:SHORTLIST]:
        text = search.hits[place].text
        units = split(text)
        features += [(*hits[place], *unit) for unit in zip(*search.question.unit_features(text, units), strict=True)]
        answer += _overlaps(units, search.answers)
    return Choice(np.array(features), np.array(answer), search.importance)


def _overlaps(units: Sequence[Unit], answers: Sequence[str]) -> list[float]:
    """How much of the answers lies in each unit."""
    texts = [letters(unit.text) for unit in units]
    overlaps = [0.0] * len(units)
    for answer in answers:
        if (start := "".join(texts).find(answer)) >= 0:
            for place, end in enumerate(accumulate(map(len, texts))):
                shared = min(end, start + len(answer)) - max(end - len(texts[place]), start)
                overlaps[place] += max(shared, 0) / len(answer)
    return overlaps


def _fit(choices: Sequence[Choice]) -> Array:
    """The weights under which a softmax over each search's options makes its answers likeliest."""
    choices = [choice for choice in choices if choice.answer.any()]
    features = np.vstack([choice.features for choice in choices])
    spread = features.std(axis=0) + 1e-9
    features = (features - features.mean(axis=0)) / spread
    sizes = [len(choice.answer) for choice in choices]
    starts = np.cumsum([0, *sizes[:-1]])
    importance = np.array([choice.importance for choice in choices])
    wanted = np.concatenate([choice.importance * choice.answer / choice.answer.sum() for choice in choices])

    def loss(trial: Array) -> tuple[float, Array]:
        scores = features @ trial
        totals = np.logaddexp.reduceat(scores, starts)
        given = np.exp(scores - np.repeat(totals, sizes)) * np.repeat(importance, sizes)
        value = importance @ totals - wanted @ scores + _PENALTY * trial @ trial
        return value, (given - wanted) @ features + 2 * _PENALTY * trial

    best: Array = minimize(loss, np.zeros(len(spread)), jac=True, method="L-BFGS-B").x / spread
    return best


def _source(fitted: Weights) -> str:
    lines = ['"""Written by `python -m bench.fit`. features.py says what each weight is for."""']
    for group, values in fitted._asdict().items():
        entries = [f'    "{name}": {round(value, 2)},' for name, value in values._asdict().items()]
        lines += ["", f"{group.upper()} = {{", *entries, "}"]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", type=Path, nargs="+")
    source = _source(fit(list(open_searches(questions.read(parser.parse_args().paths)))))
    Path(weights.__file__).write_text(source)
    print(source)
