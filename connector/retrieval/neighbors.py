"""Add the neighboring chunks to hits. Hits whose neighbors overlap are merged into one text."""

from collections.abc import Sequence
from typing import NamedTuple

from connector.call import Call
from connector.excerpts.markup import without_noise
from connector.excerpts.passages import total_probability
from connector.excerpts.pieces import Piece
from connector.models import Chunk
from connector.ragflow.reading_order.chunk_order import UNKNOWN_ORDER, ChunkOrder, Surroundings
from connector.retrieval.rescore import Hit
from connector.tasks import outcome, together
from connector.text import clip, quote, some

# The range, in characters, of an overlap between adjacent chunks. The maximum limits the work on repetitive text.
_MIN_OVERLAP = 30
_MAX_OVERLAP = 8000


class Neighborhood(NamedTuple):
    """A hit and its neighboring chunks."""

    hit: Hit
    chunks: list[Chunk]  # In reading order, including the hit's own chunk.


class HitText(NamedTuple):
    """The text to show for a hit."""

    hit: Hit
    pieces: list[Piece]
    joined_to: str = ""  # If the text was merged into that of a higher-ranked hit, the chunk id of that hit.
    pages: str = ""  # A range such as "3-5", if the pieces span several pages.


async def surround(call: Call, hits: Sequence[Hit], distance: int) -> tuple[list[Neighborhood], list[str]]:
    """Fetch up to `distance` neighbors on each side of each hit. Problems become notes and never fail the search."""
    if not distance:
        return [Neighborhood(hit, [hit.chunk]) for hit in hits], []
    chunks = [hit.chunk for hit in hits]
    orders = {chunk.document_id: ChunkOrder(call.ragflow, chunk.document) for chunk in chunks}
    found = await together(outcome(orders[chunk.document_id].around(chunk, distance)) for chunk in chunks)
    neighborhoods = []
    problems: dict[str, dict[str, None]] = {}  # Maps each problem to the file names that have it, in order.
    for hit, around in zip(hits, found, strict=True):
        if isinstance(around, Surroundings):
            neighborhoods.append(Neighborhood(hit, [*around.before, hit.chunk, *around.after]))
            problem = around.caveat
        else:
            neighborhoods.append(Neighborhood(hit, [hit.chunk]))
            problem = f"Neighbors could not be read. {clip(str(around), 250)}" if around else UNKNOWN_ORDER
        if problem:
            problems.setdefault(problem, {})[quote(hit.chunk.document_name)] = None
    return neighborhoods, [f"For hits in {some(files, 3)}: {problem}" for problem, files in problems.items()]


def hit_texts(runs: Sequence[Neighborhood]) -> list[HitText]:
    """Build the text of each hit, in rank order. No chunk appears in more than one text."""
    # A chain is a list of chunk ids in reading order. Its key is the index of its highest-ranked hit.
    chains: dict[int, list[str]] = {}
    chunks: dict[str, Chunk] = {}
    nearest_hits: dict[str, tuple[int, int]] = {}  # For each chunk id, the distance and index of the nearest hit.
    for index, run in enumerate(runs):
        chain = [chunk.id for chunk in run.chunks]
        hit_offset = chain.index(run.hit.chunk.id)
        for offset, chunk in enumerate(run.chunks):
            chunks.setdefault(chunk.id, chunk)
            candidate = (abs(offset - hit_offset), index)
            nearest_hits[chunk.id] = min(nearest_hits.get(chunk.id, candidate), candidate)
        overlapping = [other for other, ids in chains.items() if not set(ids).isdisjoint(chain)]
        for other in overlapping:
            chain = _merge_chains(chains.pop(other), chain)
        chains[min(overlapping, default=index)] = chain

    result = []
    for index, run in enumerate(runs):
        if index not in chains:
            host = next(host for host, ids in chains.items() if run.hit.chunk.id in ids)
            result.append(HitText(run.hit, [], joined_to=runs[host].hit.chunk.id))
            continue
        pieces, previous = [], ""
        for chunk_id in chains[index]:
            text = without_noise(chunks[chunk_id].content)
            distance, rank = nearest_hits[chunk_id]
            pieces.append(_piece(_without_overlap(previous, text), runs[rank].hit, rank, distance))
            previous = text
        result.append(HitText(run.hit, pieces, pages=_page_range([chunks[chunk_id] for chunk_id in chains[index]])))
    return result


def _page_range(chunks: Sequence[Chunk]) -> str:
    """Return a range such as "3-5", or an empty string if the chunks do not span several pages."""
    pages = {page for chunk in chunks for page in (chunk.page, chunk.last_page) if page}
    return f"{min(pages)}-{max(pages)}" if len(pages) > 1 else ""


def _piece(text: str, hit: Hit, rank: int, distance: int) -> Piece:
    probabilities = {question: total_probability(scored) for question, scored in hit.passages.items()}
    # The search's scores apply only to the hit's own chunk, and only if its text is unchanged.
    passages = hit.passages if text == hit.chunk.content and not distance else {}
    return Piece(text, hit.ranks, rank, distance, hit.is_pinned or rank == 0, probabilities, passages)


def _merge_chains(chain: list[str], other: list[str]) -> list[str]:
    """Merge two overlapping lists of chunk ids, keeping the reading order."""
    first, second = (other, chain) if chain[0] in other[1:] else (chain, other)
    return list(dict.fromkeys(first + second))


def _without_overlap(previous: str, text: str) -> str:
    """Return the text to append after `previous`. RAGFlow can repeat the end of a chunk at the start of the next."""
    if not previous:
        return text
    earliest = max(len(previous) - min(len(text) - 1, _MAX_OVERLAP), 1)
    start = previous.find(text[:_MIN_OVERLAP], earliest) if len(text) > _MIN_OVERLAP else -1
    while start != -1:
        if text.startswith(previous[start:]):
            return text[len(previous) - start :]
        start = previous.find(text[:_MIN_OVERLAP], start + 1)
    return "\n" + text
