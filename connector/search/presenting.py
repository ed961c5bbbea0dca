"""`ragflow_retrieval`: a search, its neighbours, and the result fitted to its size budget."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from connector import limits
from connector.errors import ConnectorError
from connector.models import Reply
from connector.search import budget, excerpts, formats, neighbors
from connector.search.arguments import SearchArguments
from connector.search.call import Call
from connector.search.formats import Entry, Format, View
from connector.search.neighbors import Passage, Run
from connector.search.retrieval import Results, search
from connector.tasks import outcome, together
from connector.text import clip, size

_QUESTION_BYTES = 200
_NAME_BYTES = 400
_SHORT_NAME_BYTES = 60
_FRAME_SHARE = 0.5  # Past this share of the budget, metadata and long names give way to the text.


async def retrieval(call: Call, arguments: SearchArguments) -> Reply:
    results = await search(call, arguments)
    runs, notes = await neighbors.surround(call, results.hits, arguments.neighbors)
    results = replace(results, notes=results.notes + notes)
    name = arguments.format or call.settings.format
    if name == "full":
        return Reply(await _full(call, results, neighbors.passages(runs)))
    max_bytes = arguments.max_bytes or call.settings.max_bytes
    return Reply(_Fitter(call, results, runs, formats.BUDGETED[name], max_bytes).text())


async def _full(call: Call, results: Results, passages: list[Passage]) -> str:
    wanted = {(hit.chunk.dataset_id, hit.chunk.document_id) for hit in results.hits if hit.chunk.document_id}
    found = await together(outcome(call.ragflow.document(*ids)) for ids in wanted)
    details = {document.id: row for pairs in found if isinstance(pairs, list) for document, row in pairs}
    failures = [f"Some document_metadata is missing. {error}" for error in found if isinstance(error, ConnectorError)]
    view = View(results, _whole(passages), results.notes + failures[:1], results.arguments.question, _NAME_BYTES, True)
    return formats.full(view, details)


def _whole(passages: Iterable[Passage]) -> list[Entry]:
    return [Entry(passage, "".join(piece.text for piece in passage.pieces), False) for passage in passages]


class _Frame(NamedTuple):
    view: View
    room: int  # The bytes left for text if every hit is marked as cut and the notes are at their longest.
    holds_lines: bool  # That room has a line for each hit.


@dataclass(frozen=True)
class _Fitter:
    call: Call
    results: Results
    runs: list[Run]
    format: Format
    max_bytes: int

    def text(self) -> str:
        passages = neighbors.passages(self.runs)
        question = clip(self.results.arguments.question, min(_QUESTION_BYTES, self.max_bytes // 20))
        view = View(self.results, _whole(passages), self.results.notes, question, _NAME_BYTES, with_metadata=True)
        if sum(len(entry.content) for entry in view.entries) < self.max_bytes and (text := self._if_fits(view)):
            return text
        if not passages:
            return self.format.write(replace(view, notes=budget.notes_within(view.notes, self.max_bytes // 3)))

        frame = self._richest_frame(view)
        if not frame.holds_lines:
            lean = frame.view
            frame = self._first(lean, budget.most(len(passages), lambda count: self._first(lean, count).holds_lines))
        view = frame.view
        contents = excerpts.fit([entry.passage.pieces for entry in view.entries], frame.room, self.format.cost)
        entries = [
            Entry(entry.passage, content, content != entry.content)
            for entry, content in zip(view.entries, contents, strict=True)
        ]
        cut = [rank for rank, entry in enumerate(entries, self.results.first_rank) if entry.truncated]
        return self.format.write(replace(view, entries=entries, notes=self._notes(view, _ranges(cut))))

    def _if_fits(self, view: View) -> str | None:
        text = self.format.write(view)
        return text if size(text) <= self.max_bytes else None

    def _richest_frame(self, view: View) -> _Frame:
        """The richest view whose fields leave enough of the budget to the text."""
        options = [replace(view, notes=self._short(view.notes))]
        if any(hit.chunk.metadata for hit in self.results.hits):
            notes = self._short([*view.notes, "Metadata is left out to fit."])
            options.append(replace(view, with_metadata=False, notes=notes))
        for frame in map(self._frame, options):
            if frame.holds_lines and frame.room >= self.max_bytes * (1 - _FRAME_SHARE):
                return frame
        return self._frame(replace(options[-1], name_bytes=_SHORT_NAME_BYTES))

    def _short(self, notes: Sequence[str]) -> list[str]:
        return budget.short_notes(notes, self.max_bytes)

    def _first(self, view: View, count: int) -> _Frame:
        return self._frame(replace(view, entries=_whole(neighbors.passages(self.runs[:count]))))

    def _frame(self, view: View) -> _Frame:
        ranks = range(self.results.first_rank, self.results.first_rank + len(view.entries))
        blank = [Entry(entry.passage, "", True) for entry in view.entries]
        notes = self._notes(view, ",".join(map(str, ranks)))
        room = self.max_bytes - size(self.format.write(replace(view, entries=blank, notes=notes)))
        pieces = [piece for entry in view.entries for piece in entry.passage.pieces]
        return _Frame(view, room, room >= excerpts.least_room(pieces, self.format.cost))

    @cached_property
    def _budget_for_one(self) -> int:
        """A `max_bytes` that holds any one of the hits whole."""
        largest = max(self.format.cost("\n".join(chunk.content for chunk in run.chunks)) for run in self.runs)
        metadata = max(size(str(run.hit.chunk.metadata)) for run in self.runs)
        return budget.enough_for(largest + metadata + size(str(self.results.notes)))

    def _notes(self, view: View, cut: str) -> list[str]:
        notes = list(view.notes)
        if cut:
            raised = f", with max_bytes={self._budget_for_one}" if self._budget_for_one > self.max_bytes else ""
            read = self.call.hint("read", "ragflow_read reads on from a hit.") if self.max_bytes > 2000 else ""
            notes.append(
                f"Hits {cut} are excerpts. For one of them whole, repeat with page_size=1 and page=<its rank>{raised}."
                + read
            )
        if left_out := len(self.runs) - len(view.entries):
            following = budget.page_after(self.results.first_rank - 1 + len(view.entries), limits.PAGE_SIZE)
            notes.append(f"{left_out} more did not fit: repeat with {following}.")
        return notes


def _ranges(numbers: Sequence[int]) -> str:
    runs = ([number for _, number in run] for _, run in groupby(enumerate(numbers), key=lambda pair: pair[1] - pair[0]))
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
