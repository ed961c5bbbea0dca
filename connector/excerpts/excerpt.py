"""Track which parts of one hit's text are shown, and compute the cost of showing more."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from functools import cached_property
from itertools import accumulate, groupby

from connector.excerpts import structure
from connector.excerpts.markup import HEADING
from connector.excerpts.units import SHORT_LINE_CHARACTERS, Unit

GAP = "[…]"  # Marks omitted text.
# Returns the size of a text in the result, in bytes. Joined texts must cost no more than the sum of their costs.
Cost = Callable[[str], int]

_HEADING = re.compile(rf"(?: {HEADING} ) \n", re.VERBOSE | re.MULTILINE)


class Excerpt:
    """A text and the indexes of its units that are shown. At first nothing is shown, and the excerpt is one gap."""

    def __init__(self, text: str, cost: Cost) -> None:
        self.text = text
        self.shown: set[int] = set()
        self._cost = cost

    @cached_property
    def _units(self) -> list[Unit]:
        return structure.analyze(self.text)

    @cached_property
    def _offsets(self) -> list[int]:
        """Return the start offset of each unit, followed by the length of the text."""
        return list(accumulate((len(unit.text) for unit in self._units), initial=0))

    def _overlapping(self, start: int, end: int) -> range:
        return range(bisect_right(self._offsets, start) - 1, bisect_left(self._offsets, end))

    def unit_spans(self, start: int, end: int) -> list[tuple[int, int]]:
        """Return the start and end of each unit that overlaps this span of the text."""
        return [(self._offsets[index], self._offsets[index + 1]) for index in self._overlapping(start, end)]

    def missing_units(self, start: int, end: int) -> set[int]:
        """Return the units that must be added to show this span of the text with its context."""
        indexes = self._overlapping(start, end)
        # If the span ends in a lead-in, such as a heading, include the text that the lead-in introduces.
        stop = indexes.stop
        limit = min(stop + structure.MAX_LEAD_INS, len(self._units))
        while stop < limit and self._units[stop - 1].is_lead_in:
            stop += 1
        return structure.with_required(self._units, range(indexes.start, stop)) - self.shown

    def added_cost(self, added: set[int]) -> int:
        """Return the cost of adding these units, including the gap markers that they add or remove."""
        gaps = 0
        for index in added:  # Count as if the units were added one by one, from first to last.
            is_hidden_before = index > 0 and index - 1 not in self.shown and index - 1 not in added
            is_hidden_after = index + 1 < len(self._units) and index + 1 not in self.shown
            gaps += is_hidden_before + is_hidden_after - 1
        return self._cost("".join(self._units[index].text for index in added)) + gaps * self._cost(GAP)

    def render(self) -> str:
        """Return the shown text, with a gap marker for each run of hidden units."""
        if not self.shown:
            return GAP
        parts = []
        for is_shown, run in groupby(range(len(self._units)), self.shown.__contains__):
            parts.append("".join(self._units[index].text for index in run) if is_shown else GAP)
        return "".join(parts)

    def heading(self) -> str:
        """Return the short heading that starts the text. Empty if there is none, or if the heading is all the text."""
        match = _HEADING.match(self.text)
        return match[0] if match and len(match[0]) <= SHORT_LINE_CHARACTERS and match.end() < len(self.text) else ""
