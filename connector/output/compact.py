"""The `compact` format, for language models. Each source is named once, which leaves more bytes for text."""

from dataclasses import replace
from typing import NamedTuple

from connector.call import Call
from connector.excerpts import select
from connector.excerpts.pieces import Piece
from connector.output import page
from connector.output.budget import Budget
from connector.output.formats import LINE_BREAK, ShownHit, View, also_in, metadata_to_print
from connector.output.sources import location_in_words
from connector.output.tables import with_pipes
from connector.retrieval import neighbors
from connector.retrieval.notes import ABSENT_TERM_PREFIX
from connector.retrieval.pipeline import Results
from connector.text import count, one_line, quote, size, to_json

# Retrieved text is always indented and our own lines never are, so retrieved text cannot imitate a source or a note.
_NEW_LINE = "\n\t"
_TYPICAL_HITS = 10  # Only this many hits are counted when deciding whether the labels take too much space.


class _Labels(NamedTuple):
    """The lines above a hit's text. Each starts with a line break."""

    dataset: str
    document: str
    hit: str


def write(call: Call, results: Results, budget: Budget) -> page.WrittenPage:
    """Write a page of hits. Hits with no room for a passage are omitted and counted in a note."""
    hit_texts = [
        hit_text._replace(pieces=[_with_markdown_tables(piece) for piece in hit_text.pieces])
        for hit_text in neighbors.hit_texts(results.neighborhoods)
    ]
    view = page.uncut_view(call, results, hit_texts, budget)
    if uncut := page.write_uncut(view, budget, _render):
        return uncut

    views = page.reduced_views(view, budget)
    label_limit = budget.share(1 - page.TEXT_SHARE)
    view = next((view for view in views if _label_bytes(view) <= label_limit), views[-1])
    advice = page.whole_hit_advice(call, results, _cost, budget)

    # Reserve space for the longest possible notes. The rest is shared by the labels and the text.
    longest_notes = [*page.with_neighbors_note(view).notes, _cut_note(len(hit_texts), advice)]
    room = budget.left_after("\n" + _render(replace(view, entries=[], notes=longest_notes)))
    # The line break before a hit's text is counted as part of its label.
    labels = [(lines.dataset, lines.document, lines.hit + _NEW_LINE) for lines in _labels(view)]
    hits = [hit_text.pieces for hit_text in hit_texts]
    contents = select.fit_labeled(hits, labels, room, _cost, results.arguments.wordings_by_question)

    # Even a whole hit is marked as truncated, which only tells `_render` to skip the hits that have no text.
    entries = [ShownHit(hit_text, text, truncated=True) for hit_text, text in zip(hit_texts, contents, strict=True)]
    left_out = sum(not entry.content and not entry.passage.joined_to for entry in entries)
    view = page.with_neighbors_note(replace(view, entries=entries))
    text = _render(replace(view, notes=[*view.notes, _cut_note(left_out, advice)]))
    return page.WrittenPage(text, [entry for entry in entries if entry.content])


def _with_markdown_tables(piece: Piece) -> Piece:
    """Convert the piece's HTML tables. If the text changes, its passages are cleared so that they are scored again."""
    text = with_pipes(piece.text)
    return piece if text == piece.text else piece._replace(text=text, passages={})


def _cut_note(left_out: int, advice: str) -> str:
    omitted = f"Left out: {count(left_out, 'weaker hit')} of this page. " if left_out else ""
    return f"{omitted}For a hit's full text, {advice}"


def _render(view: View) -> str:
    """Write the hits grouped by dataset and document, and the notes."""
    datasets: dict[str, dict[str, list[str]]] = {}
    for labels, entry in zip(_labels(view), view.entries, strict=True):
        if entry.content or not entry.truncated:
            text = LINE_BREAK.sub(_NEW_LINE, "\n" + entry.content.rstrip("\n")) if entry.content else ""
            documents = datasets.setdefault(labels.dataset, {})
            documents.setdefault(labels.document, []).append(labels.hit + text)
    # The warning that no hit contains a search term goes above the hits. All other notes go below them.
    parts = [f"\nNote: {one_line(note)}" for note in view.notes if note.startswith(ABSENT_TERM_PREFIX)]
    for dataset, documents in datasets.items():
        parts.append(dataset)
        for document, hits in documents.items():
            parts += [document, *hits]
    parts += [f"\nNote: {one_line(note)}" for note in view.notes if not note.startswith(ABSENT_TERM_PREFIX)]
    if view.results.has_more:
        parts.append(f"\nFor more hits, repeat with page={view.results.arguments.page + 1}.")
    return "".join(parts).removeprefix("\n")


def _labels(view: View) -> list[_Labels]:
    return [_labels_of(view, rank, entry) for rank, entry in enumerate(view.entries, view.results.first_rank)]


def _labels_of(view: View, rank: int, entry: ShownHit) -> _Labels:
    hit_text, chunk = entry.passage, entry.passage.hit.chunk
    source = view.sources.of_chunk(chunk, hit_text.pages)
    dataset = [f"Dataset {quote(source['dataset_name'], view.name_bytes)}", f"dataset_id {chunk.dataset_id}"]
    document = [f"Document {quote(chunk.document_name, view.name_bytes)}", f"document_id {chunk.document_id}"]
    metadata = metadata_to_print(view, chunk, source)
    if url := source.pop("url", ""):
        document.append(f"<{url}>")
    if metadata:
        document.append(f"metadata {to_json(metadata)}")
    hit = [f"[{rank}] chunk_id {chunk.id}", *location_in_words(source)]
    if hit_text.joined_to:
        hit.append(f"joined to {hit_text.joined_to}")
    if copies := also_in(view, hit_text.hit):
        hit.append(f"also in {to_json(copies)}")
    return _Labels(*("\n" + one_line(", ".join(parts)) for parts in (dataset, document, hit)))


def _label_bytes(view: View) -> int:
    """Measure the labels of the first hits. A line that several hits share is counted once."""
    first = replace(view, entries=view.entries[:_TYPICAL_HITS])
    return sum(map(size, {line for labels in _labels(first) for line in labels}))


def _cost(text: str) -> int:
    """Return the size of the text, including the tab after each line break."""
    return size(text) + len(LINE_BREAK.findall(text))
