"""The chance of each hit, and of each unit in it, of being the answer: a linear softmax over all the units."""

import math
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

from connector.excerpts import weights
from connector.excerpts.features import Candidate, HitFeatures, Question, UnitFeatures, dot
from connector.excerpts.terms import narrowed
from connector.excerpts.units import Unit, split

SHORTLIST = 12  # The hits that are cut into units. A first look at whole hits chooses them.


class Weights(NamedTuple):
    first_look: HitFeatures
    hit: HitFeatures
    unit: UnitFeatures[float]


FITTED = Weights(HitFeatures(**weights.FIRST_LOOK), HitFeatures(**weights.HIT), UnitFeatures(**weights.UNIT))


class Reading(NamedTuple):
    units: list[Unit]
    shares: list[float]  # Each unit's share of the text's chance.
    score: float  # Of all its units together.


class Evidence:
    """What the hits of one question say for it. They come in RAGFlow's order."""

    def __init__(self, question: str, hits: Sequence[Candidate], weights: Weights = FITTED) -> None:
        self.question = Question(question, hits)
        self._texts = [hit.text for hit in hits]
        self._weights = weights
        self._readings: dict[str, Reading] = {}

    def chances(self) -> list[float]:
        """One for each hit, adding up to 1."""
        features = self.question.hit_features
        chances, _ = softmax([dot(hit, self._weights.first_look) for hit in features])
        shortlist = sorted(range(len(chances)), key=lambda place: -chances[place])[:SHORTLIST]
        texts = [narrowed(self._texts[place], [self.question.terms]) for place in shortlist]
        scores = [
            dot(features[place], self._weights.hit) + self.read(text).score
            for place, text in zip(shortlist, texts, strict=True)
        ]
        together = sum(chances[place] for place in shortlist)
        for place, share in zip(shortlist, softmax(scores)[0], strict=True):
            chances[place] = together * share
        return chances

    def read(self, text: str) -> Reading:
        if text not in self._readings:
            units = split(text)
            self._readings[text] = Reading(units, *softmax(self.scores(text, units)))
        return self._readings[text]

    def scores(self, text: str, units: Sequence[Unit]) -> list[float]:
        scores = [0.0] * len(units)
        for weight, values in zip(self._weights.unit, self.question.unit_features(text, units), strict=True):
            for place in compress(range(len(units)), values):  # Most values are 0.
                scores[place] += weight * values[place]
        return scores


def softmax(scores: Sequence[float]) -> tuple[list[float], float]:
    """The share of each score, and the one score that is worth as much as all of them."""
    best = max(scores, default=0)
    odds = [math.exp(score - best) for score in scores]
    total = sum(odds) or 1
    return [value / total for value in odds], best + math.log(total)


def chance_at(rank: int) -> float:
    """A hit's chance where the order is not ours. The chances of all ranks add up to 1."""
    return 1 / (rank * (rank + 1))
