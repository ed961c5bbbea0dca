"""A page of hits, fitted to its size budget."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from connector import limits
from connector.call import Call
from connector.errors import ConnectorError
from connector.excerpts import select
from connector.excerpts.excerpt import GAP, Cost
from connector.excerpts.structure import may_continue
from connector.output import formats
from connector.output.budget import Budget, enough_for, largest_count, left_out_note, notes_within
from connector.output.formats import Format, ShownHit, View
from connector.retrieval import neighbors
from connector.retrieval.neighbors import HitText
from connector.retrieval.pipeline import Results
from connector.tasks import outcome, together
from connector.text import clip, size

_QUESTION_BYTES = 200
_NAME_BYTES = 400
_SHORT_NAME_BYTES = 60
_TEXT_SHARE = 0.5  # Metadata and long names give way before the text gets less.
_NOTES_ALONE_SHARE = 1 / 3  # With no hits to show.
_SMALL_BUDGET = 2000  # Up to here, no room goes to a hint.


async def write_full(call: Call, results: Results) -> str:
    hit_texts = neighbors.hit_texts(results.neighborhoods)
    wanted = {(hit.chunk.dataset_id, hit.chunk.document_id) for hit in results.hits if hit.chunk.document_id}
    found = await together(outcome(call.ragflow.document(*ids)) for ids in wanted)
    details = {document.id: row for pairs in found if isinstance(pairs, list) for document, row in pairs}
    failures = [f"Some document_metadata is missing. {error}" for error in found if isinstance(error, ConnectorError)]
    view = View(results, _whole(hit_texts), results.notes + failures[:1], results.arguments.question, _NAME_BYTES, True)
    return formats.full(view, details)


def _whole(hit_texts: Iterable[HitText]) -> list[ShownHit]:
    return [ShownHit(hit_text, "".join(piece.text for piece in hit_text.pieces), False) for hit_text in hit_texts]


def whole_view(call: Call, results: Results, hit_texts: Iterable[HitText], budget: Budget) -> View:
    question = clip(results.arguments.question, min(_QUESTION_BYTES, budget.name_bytes))
    return View(results, _whole(hit_texts), results.notes, question, _NAME_BYTES, True, call.settings)


def may_fit(view: View, budget: Budget) -> bool:
    """A quick test that saves writing a page that is far too large."""
    return sum(len(entry.content) for entry in view.entries) < budget.max_bytes


def with_neighbors_note(view: View) -> View:
    """The view with a note on the hits whose text is shown up to where RAGFlow may have cut a list."""
    if view.results.arguments.neighbors:
        return view
    ranks = [
        str(rank)
        for rank, entry in enumerate(view.entries, view.results.first_rank)
        if entry.content and not entry.content.endswith(GAP) and may_continue(entry.passage.hit.chunk.content)
    ]
    if not ranks:
        return view
    note = f"A list, table or listing may go on after hit {','.join(ranks)}: repeat with neighbors=1."
    return replace(view, notes=[*view.notes, note])


def notes_alone(view: View, budget: Budget) -> View:
    return replace(view, notes=notes_within(view.notes, budget.share(_NOTES_ALONE_SHARE)))


def leaner_views(view: View, budget: Budget) -> list[View]:
    """Ever leaner: with short notes, without metadata, and with short names."""
    views = [replace(view, notes=budget.short_notes(view.notes))]
    if any(hit.chunk.metadata for hit in view.results.hits):
        notes = budget.short_notes([*view.notes, "Metadata is left out to fit."])
        views.append(replace(view, with_metadata=False, notes=notes))
    return [*views, replace(views[-1], name_bytes=_SHORT_NAME_BYTES)]


def whole_hit_advice(call: Call, results: Results, cost: Cost, budget: Budget) -> str:
    """How to get any one hit of the page whole."""
    largest = max(
        sum(cost(f"{chunk.content[: limits.LARGEST_BUDGET]}\n") for chunk in around.chunks)
        + size(str(around.hit.chunk.metadata))
        for around in results.neighborhoods
    )
    copies = max(sum(size(copy.document_name) for copy in hit.copies[: formats.MOST_COPIES]) for hit in results.hits)
    needed = enough_for(largest + copies + size(str(results.notes)))
    raised = f", with max_bytes={needed}" if needed > budget.max_bytes else ""
    read = call.hint("read", "ragflow_read reads on from a hit.") if budget.max_bytes > _SMALL_BUDGET else ""
    return f"repeat with page_size=1 and page=<its rank>{raised}.{read}"


class _Frame(NamedTuple):
    view: View
    room: int  # The bytes left for text if every hit is marked as cut and the notes are at their longest.
    is_enough: bool  # That room has some bytes for each hit.


@dataclass(frozen=True)
class Page:
    """In a format that shows every hit."""

    call: Call
    results: Results
    format: Format
    budget: Budget

    def write(self) -> str:
        view = whole_view(self.call, self.results, neighbors.hit_texts(self.results.neighborhoods), self.budget)
        if may_fit(view, self.budget) and self.budget.fits(text := self.format.write(with_neighbors_note(view))):
            return text
        if not view.entries:
            return self.format.write(notes_alone(view, self.budget))

        frame = self._richest_frame(view)
        if not frame.is_enough:
            lean = frame.view
            count = largest_count(len(lean.entries), lambda count: self._first(lean, count).is_enough)
            frame = self._first(lean, count)
        view = frame.view
        hits = [entry.passage.pieces for entry in view.entries]
        contents = select.fit(hits, frame.room, self.format.cost, self.results.arguments.wordings_by_question)
        entries = [
            ShownHit(entry.passage, content, content != entry.content)
            for entry, content in zip(view.entries, contents, strict=True)
        ]
        cut = [rank for rank, entry in enumerate(entries, self.results.first_rank) if entry.truncated]
        view = replace(view, entries=entries)
        return self.format.write(replace(view, notes=self._notes(view, _ranges(cut))))

    def _richest_frame(self, view: View) -> _Frame:
        """The richest view whose fields leave enough of the budget to the text."""
        for frame in map(self._frame, leaner_views(view, self.budget)):
            if frame.is_enough and frame.room >= self.budget.share(_TEXT_SHARE):
                break
        return frame

    def _first(self, view: View, count: int) -> _Frame:
        return self._frame(replace(view, entries=_whole(neighbors.hit_texts(self.results.neighborhoods[:count]))))

    def _frame(self, view: View) -> _Frame:
        ranks = range(self.results.first_rank, self.results.first_rank + len(view.entries))
        blank = [ShownHit(entry.passage, "", True) for entry in view.entries]
        notes = self._notes(view, ",".join(map(str, ranks)))
        room = self.budget.left_after(self.format.write(replace(view, entries=blank, notes=notes)))
        pieces = [piece for entry in view.entries for piece in entry.passage.pieces]
        return _Frame(view, room, room >= select.least_room(pieces, self.format.cost))

    @cached_property
    def _advice(self) -> str:
        return whole_hit_advice(self.call, self.results, self.format.cost, self.budget)

    def _notes(self, view: View, cut: str) -> list[str]:
        notes = list(with_neighbors_note(view).notes)
        if cut:
            notes.append(f"Hits {cut} are excerpts. For one of them whole, {self._advice}")
        if left_out := len(self.results.neighborhoods) - len(view.entries):
            notes.append(left_out_note(left_out, shown=self.results.first_rank - 1 + len(view.entries)))
        return notes


def _ranges(numbers: Sequence[int]) -> str:
    """1,2,3,5 as "1-3,5"."""
    ranges: list[list[int]] = []
    for number in numbers:
        if ranges and ranges[-1][-1] == number - 1:
            ranges[-1].append(number)
        else:
            ranges.append([number])
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in ranges)
