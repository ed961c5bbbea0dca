"""The part of one hit's text that is shown, and what it costs to show more."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from functools import cached_property
from itertools import accumulate, groupby

from connector.excerpts import structure
from connector.excerpts.markup import HEADING
from connector.excerpts.units import Unit

GAP = "[…]"  # Stands for text that is left out.
Cost = Callable[[str], int]  # The bytes that a text takes in the result. A whole costs no more than its parts.

_MAX_HEADING = 160  # Characters
_HEADING = re.compile(rf"(?: {HEADING} ) \n", re.VERBOSE | re.MULTILINE)


class Excerpt:
    """An excerpt starts as one gap, and grows by sets of unit indexes."""

    def __init__(self, text: str, cost: Cost) -> None:
        self.text = text
        self.shown: set[int] = set()
        self._cost = cost

    @cached_property
    def _units(self) -> list[Unit]:
        return structure.analyze(self.text)

    @cached_property
    def _offsets(self) -> list[int]:
        """Where each unit starts, and then where the text ends."""
        return list(accumulate((len(unit.text) for unit in self._units), initial=0))

    def _overlapping(self, start: int, end: int) -> range:
        return range(bisect_right(self._offsets, start) - 1, bisect_left(self._offsets, end))

    def unit_spans(self, start: int, end: int) -> list[tuple[int, int]]:
        """The start and end of each unit that overlaps this span of the text."""
        return [(self._offsets[index], self._offsets[index + 1]) for index in self._overlapping(start, end)]

    def needed_for(self, start: int, end: int) -> set[int]:
        """The units to add so that this span of the text is shown whole, with the lines that govern it."""
        indexes = self._overlapping(start, end)
        stop, limit = indexes.stop, min(indexes.stop + structure.MAX_LEAD_INS, len(self._units))
        while stop < limit and self._units[stop - 1].is_lead_in:
            stop += 1
        return structure.with_required(self._units, range(indexes.start, stop)) - self.shown

    def price(self, added: set[int]) -> int:
        """The bytes that adding these units takes, with the gaps that they open or close."""
        gaps = 0
        for index in added:  # As if the units were added from first to last.
            is_hidden_before = index > 0 and index - 1 not in self.shown and index - 1 not in added
            is_hidden_after = index + 1 < len(self._units) and index + 1 not in self.shown
            gaps += is_hidden_before + is_hidden_after - 1
        return self._cost("".join(self._units[index].text for index in added)) + gaps * self._cost(GAP)

    def write(self) -> str:
        if not self.shown:
            return GAP
        runs = groupby(range(len(self._units)), self.shown.__contains__)
        return "".join("".join(self._units[index].text for index in run) if shown else GAP for shown, run in runs)

    def heading(self) -> str:
        """The short heading that the text starts with, if there is one."""
        match = _HEADING.match(self.text)
        return match[0] if match and len(match[0]) <= _MAX_HEADING and match.end() < len(self.text) else ""
