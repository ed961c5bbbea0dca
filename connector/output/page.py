"""Fitting a page of hits to its budget, and the steps that the `compact` format shares with the other formats."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from connector import limits
from connector.call import Call
from connector.excerpts import select
from connector.excerpts.excerpt import GAP, Cost
from connector.excerpts.structure import may_continue
from connector.output import formats
from connector.output.budget import Budget, enough_for, largest_count, left_out_note, notes_within
from connector.output.formats import Format, ShownHit, View
from connector.output.sources import look_up_documents
from connector.retrieval import neighbors
from connector.retrieval.neighbors import HitText
from connector.retrieval.pipeline import Results
from connector.text import clip, size

TEXT_SHARE = 1 / 2  # To leave this fraction of the budget for text, metadata is dropped and names are shortened.
_QUESTION_BYTES = 200
_NAME_BYTES = 400
_SHORT_NAME_BYTES = 60
_EMPTY_PAGE_NOTES_SHARE = 1 / 3


class WrittenPage(NamedTuple):
    text: str
    shown: Sequence[ShownHit]  # The hits that `text` contains.


async def write_full(call: Call, results: Results) -> WrittenPage:
    """Write the `full` format, which has no size limit and includes the details of each hit's document."""
    found, error = await look_up_documents(call, (hit.chunk for hit in results.hits), call.settings.timeout)
    notes = [*results.notes, f"Some document_metadata is missing. {error}"] if error else results.notes
    entries = _uncut_entries(neighbors.hit_texts(results.neighborhoods))
    view = View(results, entries, notes, results.arguments.question, _NAME_BYTES, with_metadata=True)
    return WrittenPage(formats.full(view, {document.id: details for document, details in found}), entries)


def _uncut_entries(hit_texts: Iterable[HitText]) -> list[ShownHit]:
    return [ShownHit(hit_text, "".join(piece.text for piece in hit_text.pieces), False) for hit_text in hit_texts]


def uncut_view(call: Call, results: Results, hit_texts: Iterable[HitText], budget: Budget) -> View:
    """Build the view that has the complete text and metadata of every hit."""
    question = clip(results.arguments.question, min(_QUESTION_BYTES, budget.name_bytes))
    entries = _uncut_entries(hit_texts)
    return View(results, entries, results.notes, question, _NAME_BYTES, with_metadata=True, settings=call.settings)


def write_uncut(view: View, budget: Budget, write: Callable[[View], str]) -> WrittenPage | None:
    """Write the view without cutting any hit. Return None if the hits do not fit."""
    # Counting characters first avoids writing a page that is far too large.
    may_fit = sum(len(entry.content) for entry in view.entries) < budget.max_bytes
    if may_fit and budget.fits(text := write(with_neighbors_note(view))):
        return WrittenPage(text, view.entries)
    if not view.entries:  # Without hits, only the notes can have exceeded the budget.
        notes = notes_within(view.notes, budget.share(_EMPTY_PAGE_NOTES_SHARE))
        return WrittenPage(write(replace(view, notes=notes)), [])
    return None


def with_neighbors_note(view: View) -> View:
    """Add a note if a hit's shown text ends in a list, table or code block that may continue in the next chunk."""
    if view.results.arguments.neighbors:
        return view
    ranks = [
        str(rank)
        for rank, entry in enumerate(view.entries, view.results.first_rank)
        if entry.content and not entry.content.endswith(GAP) and may_continue(entry.passage.hit.chunk.content)
    ]
    if not ranks:
        return view
    note = f"A list, table or code block may continue after hit {','.join(ranks)}: repeat with neighbors=1."
    return replace(view, notes=[*view.notes, note])


def reduced_views(view: View, budget: Budget) -> list[View]:
    """Return ever smaller versions of the view: with short notes, then without metadata, then with short names."""
    views = [replace(view, notes=budget.short_notes(view.notes))]
    if any(hit.chunk.metadata for hit in view.results.hits):
        notes = budget.short_notes([*view.notes, "Metadata is left out to fit."])
        views.append(replace(view, with_metadata=False, notes=notes))
    return [*views, replace(views[-1], name_bytes=_SHORT_NAME_BYTES)]


def whole_hit_advice(call: Call, results: Results, cost: Cost, budget: Budget) -> str:
    """Describe the call that returns a single hit uncut, with a `max_bytes` that suits the page's largest hit."""
    hit_bytes = 0
    for neighborhood in results.neighborhoods:
        text_bytes = sum(cost(f"{chunk.content[: limits.LARGEST_BUDGET]}\n") for chunk in neighborhood.chunks)
        hit_bytes = max(hit_bytes, text_bytes + size(str(neighborhood.hit.chunk.metadata)))
    also_in_bytes = max(
        sum(size(copy.document_name) for copy in hit.copies[: formats.MAX_ALSO_IN]) for hit in results.hits
    )
    needed = enough_for(hit_bytes + also_in_bytes + size(str(results.notes)))
    larger_budget = f", with max_bytes={needed}" if needed > budget.max_bytes else ""
    read_hint = call.hint("read", "ragflow_read continues from a hit.")
    return f"repeat with page_size=1 and page=<its rank>{larger_budget}.{read_hint}"


class _MeasuredView(NamedTuple):
    """A view, and the space that its fields and notes leave for the hits' text."""

    view: View
    room: int  # In bytes, for the worst case in which every hit is marked as cut.
    is_enough: bool  # The room allows at least a short excerpt of each hit.


@dataclass(frozen=True)
class HitPage:
    """A page of hits in `json` or `markdown`. These formats list a hit even if none of its text fits."""

    call: Call
    results: Results
    format: Format
    budget: Budget

    def write(self) -> WrittenPage:
        view = uncut_view(self.call, self.results, neighbors.hit_texts(self.results.neighborhoods), self.budget)
        if uncut := write_uncut(view, self.budget, self.format.write):
            return uncut

        view, room, _ = self._choose_view(view)
        hits = [entry.passage.pieces for entry in view.entries]
        contents = select.fit(hits, room, self.format.cost, self.results.arguments.wordings_by_question)
        entries = [
            ShownHit(entry.passage, content, content != entry.content)
            for entry, content in zip(view.entries, contents, strict=True)
        ]
        cut_ranks = [rank for rank, entry in enumerate(entries, self.results.first_rank) if entry.truncated]
        view = replace(view, entries=entries)
        notes = self._notes(view, _format_ranges(cut_ranks))
        return WrittenPage(self.format.write(replace(view, notes=notes)), entries)

    def _choose_view(self, view: View) -> _MeasuredView:
        """Choose the most detailed view that leaves enough room for text. As a last resort, drop the last hits."""
        for measured in map(self._measure, reduced_views(view, self.budget)):
            if measured.is_enough and measured.room >= self.budget.share(TEXT_SHARE):
                break
        if measured.is_enough:
            return measured

        def with_first(count: int) -> _MeasuredView:
            entries = _uncut_entries(neighbors.hit_texts(self.results.neighborhoods[:count]))
            return self._measure(replace(measured.view, entries=entries))

        return with_first(largest_count(len(view.entries), lambda count: with_first(count).is_enough))

    def _measure(self, view: View) -> _MeasuredView:
        """Write the view without any text, to find out how many bytes remain for the text."""
        ranks = range(self.results.first_rank, self.results.first_rank + len(view.entries))
        blank_entries = [ShownHit(entry.passage, "", True) for entry in view.entries]
        longest_notes = self._notes(view, ",".join(map(str, ranks)))
        room = self.budget.left_after(self.format.write(replace(view, entries=blank_entries, notes=longest_notes)))
        pieces = [piece for entry in view.entries for piece in entry.passage.pieces]
        return _MeasuredView(view, room, room >= select.least_room(pieces, self.format.cost))

    @cached_property
    def _advice(self) -> str:
        return whole_hit_advice(self.call, self.results, self.format.cost, self.budget)

    def _notes(self, view: View, cut_ranks: str) -> list[str]:
        """Return the view's notes, followed by the notes about hits that were cut or dropped."""
        notes = list(with_neighbors_note(view).notes)
        if cut_ranks:
            notes.append(f"Hits {cut_ranks} are excerpts. For a hit's full text, {self._advice}")
        if left_out := len(self.results.neighborhoods) - len(view.entries):
            notes.append(left_out_note(left_out, shown=self.results.first_rank - 1 + len(view.entries)))
        return notes


def _format_ranges(numbers: Sequence[int]) -> str:
    """Format ascending numbers such as 1, 2, 3, 5 as "1-3,5"."""
    ranges: list[list[int]] = []
    for number in numbers:
        if ranges and ranges[-1][-1] == number - 1:
            ranges[-1].append(number)
        else:
            ranges.append([number])
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in ranges)
