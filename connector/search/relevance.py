"""How much each line of a page bears on its questions, by their words alone."""

import math
import re
from collections.abc import Sequence
from itertools import accumulate

from connector.search.lines import Line, Piece
from connector.text import fold, keywords

Part = tuple[Piece, list[Line]]

# Tuned with `make recall`: see docs/performance.md.
_OWN_LINE = 2  # A word's weight on its own line, against 1 right beside it.
_REACH_AFTER = 150  # Bytes at which that weight halves. An explanation mostly follows its subject.
_REACH_BEFORE = 80
_MATCH_POWER = 2.5  # How much a hit gains by matching better than the others.
_HALF_RANK = 6  # The rank at which a hit's weight has halved.
_NEIGHBOR_WEIGHT = 0.4

_MOST_TERMS = 40
_LONGEST_ROW = 800
_SUFFIX = re.compile(r"(?<=\w{3})(ation|ing|ies|ied|ed|es|ly|e|y|(?<!s)s)$")
_NO_PUNCTUATION = "".join(letter if letter.isalnum() else " " for letter in map(chr, range(128)))
_WORD_START = re.compile(r"(?<=[^ -~])(?=[a-z0-9])")
_MARKDOWN_RULE = re.compile(r"[ |:]{1,9}-{3}")


def terms(question: str) -> list[str]:
    """Rough stems of the question's words."""
    return list(dict.fromkeys(_SUFFIX.sub("", word)[:7] for word in keywords(question)))[:_MOST_TERMS]


def weigh(parts: Sequence[Part], stems: dict[str, list[str]]) -> None:
    """Value each line by the rare words of a question in it and near it, and by the rank of its hit."""
    texts = [[_spaced(line.text) for line in lines] for _, lines in parts]
    line_count = sum(map(len, texts))
    for question, question_stems in stems.items():
        starts = [f" {stem}" if stem.isascii() else stem for stem in question_stems]
        # For each part and stem, the places of the lines in which a word starts with it.
        uses = [[[at for at, text in enumerate(part) if start in text] for start in starts] for part in texts]
        rarities = [math.log(1 + line_count / (sum(map(len, stem_uses)) or 1)) for stem_uses in zip(*uses, strict=True)]
        own = [(*part, part_uses) for part, part_uses in zip(parts, uses, strict=True) if question in part[0].questions]
        scores = [_nearness(lines, part_uses, rarities) for _, lines, part_uses in own]
        best_of_all = max(map(max, scores), default=1)
        ranks = sorted({piece.questions[question] for piece, _, _ in own})
        for (piece, lines, _), line_scores in zip(own, scores, strict=True):
            best, rank = max(line_scores), ranks.index(piece.questions[question]) + 1
            weight = (best / best_of_all) ** _MATCH_POWER / (1 + (rank / _HALF_RANK) ** 2)
            weight *= _NEIGHBOR_WEIGHT**piece.distance
            for line, score in zip(lines, line_scores, strict=True):
                # Answers also use other words, so the worst line is worth half of the best.
                if (value := weight * (1 + score / best)) > line.value:
                    line.value = value
    for piece, lines in parts:
        if "</tr>" in piece.text or "|\n" in piece.text:
            _level_rows(lines)


def _spaced(text: str) -> str:
    """Folded, with a space before each word and each part of an identifier."""
    if text.isascii():
        return " " + text.lower().translate(_NO_PUNCTUATION)
    return " " + _WORD_START.sub(" ", fold(text).translate(_NO_PUNCTUATION))


def _nearness(lines: Sequence[Line], uses: Sequence[list[int]], rarities: Sequence[float]) -> list[float]:
    """For each line, the sum over the question's words of their rarity, faded by the distance to their nearest use."""
    middles = [end - line.cost / 2 for line, end in zip(lines, accumulate(line.cost for line in lines), strict=True)]
    scores = [1e-9] * len(lines)  # Where no word matches, lines tie, and so are kept from the start on.
    for places, rarity in zip(uses, rarities, strict=True):
        if not places:
            continue
        first, last_use = 0, -math.inf
        for use in (*places, len(lines)):
            next_use = middles[use] if use < len(lines) else math.inf
            for place in range(first, use):
                after, before = (middles[place] - last_use) / _REACH_AFTER, (next_use - middles[place]) / _REACH_BEFORE
                scores[place] += rarity / (1 + (after if after < before else before))
            first, last_use = use + 1, next_use
        for use in places:
            scores[use] += rarity * _OWN_LINE
    return scores


def _level_rows(lines: Sequence[Line]) -> None:
    """Half a table row means little, and so does a row without the names of its columns."""
    rows: list[list[Line]] = [[]]
    for line in lines:
        rows[-1].append(line)
        if line.text.rstrip().endswith("</tr>") or line.text.endswith("\n"):
            rows.append([])
    best = max(line.value for line in lines)
    for row, following in zip(rows, [*rows[1:], []], strict=True):
        text = "".join(line.text for line in row)
        if len(text) <= _LONGEST_ROW and ("</t" in text or "|" in text):
            is_head = "</th>" in text or (following and _MARKDOWN_RULE.match(following[0].text))
            least = best * 0.98 if is_head else max(line.value for line in row) * 0.99
            for line in row:
                line.value = max(line.value, least)
