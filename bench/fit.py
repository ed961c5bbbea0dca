"""Fit the scorer's weights: `python -m bench.fit FILE_OR_FOLDER...` rewrites connector/excerpts/weights.py.

Only the questions whose `split` is "open" are used.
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
from bench.questions import QuestionSet
from connector.evaluation.judge import comparable
from connector.excerpts import passages, weights
from connector.excerpts.scoring import Candidate, Scorer

Array = NDArray[np.float64]

_HITS = 63  # The number of hits that a search requests from RAGFlow.
_WORK_WEIGHT = 3  # Questions on work documents count more, because questions on short facts outnumber them 3 to 1.
_L2_PENALTY = 1.5  # The penalty applies to the weights of the standardized features.


class Example(NamedTuple):
    """A training example: the passages of one search."""

    features: Array  # One row for each passage.
    answer_shares: Array  # The fraction of the answer text that each passage contains.
    weight: int


def open_examples(sets: Sequence[QuestionSet]) -> Iterator[Example]:
    for question_set in sets:
        for item in question_set.questions:
            if item.split == "open":
                for index, part in enumerate(item.parts):
                    hits = candidates(question_set, part)
                    answers = item.answers if len(item.parts) == 1 else [item.answers[index]]
                    shares = [share for hit in hits for share in _answer_shares(hit.text, answers)]
                    if any(shares):
                        features = np.array([*Scorer(part, hits).features().values()]).T
                        yield Example(features, np.array(shares), _WORK_WEIGHT if item.document else 1)


def candidates(question_set: QuestionSet, question: str) -> list[Candidate]:
    """Return the recorded hits for the question, sorted by similarity."""
    hits = []
    for dataset in question_set.datasets:
        for index, similarity, _term, vector in dataset["rankings"][questions.WIDE][question][:_HITS]:
            text, name = dataset["chunks"][index]["content"].strip("\r\n"), dataset["chunks"][index]["document"]
            hits.append(Candidate(text, name, dataset["model"], similarity, vector))
    return sorted(hits, key=lambda hit: -hit.similarity)


def _answer_shares(text: str, answers: Sequence[str]) -> list[float]:
    """Return, for each passage of the text, the fraction of each answer that it contains, summed over the answers."""
    parts = [comparable(text[start:end]) for start, end in passages.split(text)]
    shares = [0.0] * len(parts)
    for answer in filter(None, map(comparable, answers)):
        if (start := "".join(parts).find(answer)) >= 0:
            for index, end in enumerate(accumulate(map(len, parts))):
                overlap = min(end, start + len(answer)) - max(end - len(parts[index]), start)
                shares[index] += max(overlap, 0) / len(answer)
    return shares


def fit(examples: Sequence[Example]) -> dict[str, float]:
    """Fit the weights by maximum likelihood, for a softmax over the passages of each search."""
    features = np.vstack([example.features for example in examples])
    deviations = features.std(axis=0) + 1e-9
    features = (features - features.mean(axis=0)) / deviations
    sizes = [len(example.answer_shares) for example in examples]
    starts = np.cumsum([0, *sizes[:-1]])
    example_weights = np.array([example.weight for example in examples])
    targets = np.concatenate([weight * shares / shares.sum() for _, shares, weight in examples])

    def loss_and_gradient(trial: Array) -> tuple[float, Array]:
        scores = features @ trial
        totals = np.logaddexp.reduceat(scores, starts)
        predicted = np.exp(scores - np.repeat(totals, sizes)) * np.repeat(example_weights, sizes)
        loss = example_weights @ totals - targets @ scores + _L2_PENALTY * trial @ trial
        return loss, (predicted - targets) @ features + 2 * _L2_PENALTY * trial

    best = minimize(loss_and_gradient, np.zeros(len(deviations)), jac=True, method="L-BFGS-B").x / deviations
    return dict(zip(Scorer("", []).features(), best.tolist(), strict=True))


def _source(fitted: dict[str, float]) -> str:
    """Return the source code of weights.py."""
    entries = "".join(f'    "{name}": {round(value, 2)},\n' for name, value in fitted.items())
    docstring = '"""Written by `python -m bench.fit`. docs/architecture.md describes the features."""'
    return f"{docstring}\n\nWEIGHTS = {{\n{entries}}}\n"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", type=Path, nargs="+")
    source = _source(fit(list(open_examples(questions.read(parser.parse_args().paths)))))
    Path(weights.__file__).write_text(source)
    print(source)
