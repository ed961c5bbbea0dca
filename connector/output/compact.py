"""A page of hits for a model to read: each source stated once, and all other bytes given to text."""

from dataclasses import replace
from typing import NamedTuple

from connector.call import Call
from connector.excerpts import select
from connector.excerpts.pieces import Piece
from connector.output import page
from connector.output.budget import Budget
from connector.output.formats import LINE_BREAK, ShownHit, View, also_in
from connector.output.sources import location_in_words
from connector.output.tables import with_pipes
from connector.retrieval import neighbors
from connector.retrieval.neighbors import HitText
from connector.retrieval.notes import ABSENT
from connector.retrieval.pipeline import Results
from connector.text import count, one_line, quote, size, to_json

# Our own lines start at the margin and retrieved text never does, so it cannot pass for a source or a note.
_NEW_LINE = "\n\t"
_USUAL_HITS = 10
_LABEL_SHARE = 1 / 2  # If the sources of that many hits take more, metadata and long names give way.


class _Labels(NamedTuple):
    """The lines above a hit's text, each with the line break before it."""

    dataset: str
    document: str
    hit: str


def write(call: Call, results: Results, budget: Budget) -> str:
    hit_texts = [_for_reading(hit_text) for hit_text in neighbors.hit_texts(results.neighborhoods)]
    view = page.whole_view(call, results, hit_texts, budget)
    if page.may_fit(view, budget) and budget.fits(text := _text(page.with_neighbors_note(view))):
        return text
    if not hit_texts:
        return _text(page.notes_alone(view, budget))

    views = page.leaner_views(view, budget)
    view = next((view for view in views if _label_bytes(view) <= budget.share(_LABEL_SHARE)), views[-1])
    advice = page.whole_hit_advice(call, results, _cost, budget)
    frame = replace(page.with_neighbors_note(view), entries=[])
    frame = replace(frame, notes=[*frame.notes, _cut_note(len(hit_texts), advice)])
    # A hit's label ends with the line break before its text.
    labels = [(*lines[:-1], lines.hit + _NEW_LINE) for lines in _labels(view)]
    room = budget.left_after("\n" + _text(frame))
    hits = [hit_text.pieces for hit_text in hit_texts]
    contents = select.fit_labeled(hits, labels, room, _cost, results.arguments.wordings_by_question)

    entries = [ShownHit(hit_text, text, truncated=True) for hit_text, text in zip(hit_texts, contents, strict=True)]
    left_out = sum(not entry.content and not entry.passage.joined_to for entry in entries)
    view = page.with_neighbors_note(replace(view, entries=entries))
    return _text(replace(view, notes=[*view.notes, _cut_note(left_out, advice)]))


def _for_reading(hit_text: HitText) -> HitText:
    return hit_text._replace(pieces=list(map(_with_pipes, hit_text.pieces)))


def _with_pipes(piece: Piece) -> Piece:
    text = with_pipes(piece.text)
    return piece if text == piece.text else piece._replace(text=text, passages={})


def _cut_note(left_out: int, advice: str) -> str:
    weaker = f"Left out: {count(left_out, 'weaker hit')} of this page. " if left_out else ""
    return f"{weaker}For any hit whole, {advice}"


def _text(view: View) -> str:
    datasets: dict[str, dict[str, list[str]]] = {}
    for labels, entry in zip(_labels(view), view.entries, strict=True):
        if entry.content or not entry.truncated:
            text = LINE_BREAK.sub(_NEW_LINE, "\n" + entry.content.rstrip("\n")) if entry.content else ""
            datasets.setdefault(labels.dataset, {}).setdefault(labels.document, []).append(labels.hit + text)
    parts = [f"\nNote: {one_line(note)}" for note in view.notes if note.startswith(ABSENT)]
    for dataset, documents in datasets.items():
        parts.append(dataset)
        for document, hits in documents.items():
            parts += [document, *hits]
    parts += [f"\nNote: {one_line(note)}" for note in view.notes if not note.startswith(ABSENT)]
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
    metadata = chunk.metadata if view.with_metadata else {}
    if url := source.pop("url", ""):
        document.append(f"<{url}>")
        metadata = {key: value for key, value in metadata.items() if key != "url"}
    if metadata:
        document.append(f"metadata {to_json(metadata)}")
    hit = [f"[{rank}] chunk_id {chunk.id}", *location_in_words(source)]
    if hit_text.joined_to:
        hit.append(f"joined to {hit_text.joined_to}")
    if copies := also_in(view, hit_text.hit):
        hit.append(f"also in {to_json(copies)}")
    return _Labels(*("\n" + one_line(", ".join(facts)) for facts in (dataset, document, hit)))


def _label_bytes(view: View) -> int:
    first = replace(view, entries=view.entries[:_USUAL_HITS])
    return sum(map(size, {line for labels in _labels(first) for line in labels}))


def _cost(text: str) -> int:
    return size(text) + len(LINE_BREAK.findall(text))
