"""Hits with the text around them. Hits whose surroundings overlap share one text."""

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

_SHORTEST_OVERLAP = 30
_LONGEST_OVERLAP = 8000  # Characters. It bounds the work on text that repeats itself.


class Neighborhood(NamedTuple):
    """A hit among its neighbors."""

    hit: Hit
    chunks: list[Chunk]  # In reading order, the hit's own among them.


class HitText(NamedTuple):
    hit: Hit
    pieces: list[Piece]
    joined_to: str = ""  # The id of the better hit whose pieces hold this one's text.
    pages: str = ""  # Such as "3-5", where the pieces lie on more than one page.


async def surround(call: Call, hits: Sequence[Hit], distance: int) -> tuple[list[Neighborhood], list[str]]:
    """Each hit with its neighbors, and notes on those that got none. A failure here never fails the search."""
    if not distance:
        return [Neighborhood(hit, [hit.chunk]) for hit in hits], []
    chunks = [hit.chunk for hit in hits]
    orders = {chunk.document_id: ChunkOrder(call.ragflow, chunk.document) for chunk in chunks}
    found = await together(outcome(orders[chunk.document_id].around(chunk, distance)) for chunk in chunks)
    neighborhoods = []
    problems: dict[str, dict[str, None]] = {}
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
    """One text for each hit, in rank order, with no chunk in more than one."""
    chains: dict[int, list[str]] = {}  # Chunk ids in reading order, under the index of their best hit.
    chunks: dict[str, Chunk] = {}
    roles: dict[str, tuple[int, int]] = {}  # The distance to the nearest hit, and that hit's index.
    for index, run in enumerate(runs):
        chain = [chunk.id for chunk in run.chunks]
        centre = chain.index(run.hit.chunk.id)
        for place, chunk in enumerate(run.chunks):
            chunks.setdefault(chunk.id, chunk)
            role = (abs(place - centre), index)
            roles[chunk.id] = min(roles.get(chunk.id, role), role)
        touched = [other for other, ids in chains.items() if not set(ids).isdisjoint(chain)]
        for other in touched:
            chain = _union(chains.pop(other), chain)
        chains[min(touched, default=index)] = chain

    result = []
    for index, run in enumerate(runs):
        if index not in chains:
            host = next(host for host, ids in chains.items() if run.hit.chunk.id in ids)
            result.append(HitText(run.hit, [], joined_to=runs[host].hit.chunk.id))
            continue
        pieces, previous = [], ""
        for id in chains[index]:
            text = without_noise(chunks[id].content)
            distance, rank = roles[id]
            pieces.append(_piece(_continuation(previous, text), runs[rank].hit, rank, distance))
            previous = text
        pages = {page for id in chains[index] for page in (chunks[id].page, chunks[id].last_page) if page}
        result.append(HitText(run.hit, pieces, pages=f"{min(pages)}-{max(pages)}" if len(pages) > 1 else ""))
    return result


def _piece(text: str, hit: Hit, rank: int, distance: int) -> Piece:
    probabilities = {question: total_probability(scored) for question, scored in hit.passages.items()}
    scored = hit.passages if text == hit.chunk.content and not distance else {}
    return Piece(text, hit.ranks, rank, distance, hit.is_pinned or not rank, probabilities, scored)


def _union(one: list[str], other: list[str]) -> list[str]:
    first, second = (other, one) if one[0] in other[1:] else (one, other)
    return list(dict.fromkeys(first + second))


def _continuation(previous: str, text: str) -> str:
    """What `text` adds to the chunk before it. RAGFlow can start a chunk with the end of the last one."""
    if not previous:
        return text
    earliest = max(len(previous) - min(len(text) - 1, _LONGEST_OVERLAP), 1)
    start = previous.find(text[:_SHORTEST_OVERLAP], earliest) if len(text) > _SHORTEST_OVERLAP else -1
    while start != -1:
        if text.startswith(previous[start:]):
            return text[len(previous) - start :]
        start = previous.find(text[:_SHORTEST_OVERLAP], start + 1)
    return "\n" + text
