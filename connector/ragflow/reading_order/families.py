"""Parent and child chunks. RAGFlow lists both, and only their text shows which is which.

A child is a piece of its parent. A parent is listed as disabled, until its document is disabled and enabled again.
"""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import NamedTuple

from connector.models import Chunk

_DELIMITERS = tuple(".,;!?。，；！？")  # A child may have lost the one that it was cut at.
_PREFIX = 12


class Member(NamedTuple):
    chunk: Chunk
    is_parent: bool
    is_read: bool  # Its text is shown when the document is read. A parent stands in for its children.


def alone(chunk: Chunk) -> Member:
    return Member(chunk, is_parent=False, is_read=chunk.enabled)


async def arrange(chunks: Sequence[Chunk], children_of: Callable[[Chunk], Awaitable[list[Chunk]]]) -> list[Member]:
    """Chunks of one position, with each family in order: the children as the parent has them, then the parent.

    A line that occurs under two parents is stored once, so `children_of` must look beyond these chunks.
    """
    members: list[Member] = []
    rest = list(chunks)
    while len(rest) > 1:
        longest = max(reversed(rest), key=lambda chunk: (len(chunk.content), not chunk.enabled))
        parts = _parts(longest, [chunk for chunk in rest if chunk is not longest])
        if not any(part.enabled for part in parts):
            break
        children = await children_of(longest)
        # A parent whose child someone has edited still shows the order of the others.
        if not children and (len(parts) < 2 or sum(len(part.content) for part in parts) < len(longest.content) / 2):
            break
        stands_in = bool(children) and all(child.enabled for child in children)
        members += [Member(part, is_parent=False, is_read=part.enabled and not stands_in) for part in parts]
        members.append(Member(longest, is_parent=True, is_read=stands_in) if children else alone(longest))
        placed = {member.chunk.id for member in members}
        rest = [chunk for chunk in rest if chunk.id not in placed]
    return [*members, *map(alone, rest)]


def _parts(whole: Chunk, others: Sequence[Chunk]) -> list[Chunk]:
    """Those whose text is in `whole`, in its order."""
    rest = whole.content
    found = []
    for chunk in sorted(others, key=lambda chunk: -len(chunk.content)):  # So that "step 1" is not found in "step 12".
        text = chunk.content.strip()
        if text and (offset := rest.find(text)) >= 0:
            found.append((offset, chunk))
            rest = rest.replace(text, "\0" * len(text), 1)
    return [chunk for _, chunk in sorted(found, key=lambda pair: pair[0])]


class Texts:
    """The chunks of a document by their text, to recognise a parent: it says nothing that others do not."""

    def __init__(self) -> None:
        self._chunks = defaultdict[str, list[Chunk]](list)
        self._lengths = defaultdict[str, set[int]](set)  # Of the texts that start alike.

    def add(self, chunk: Chunk) -> None:
        if text := _squeezed(chunk.content):
            self._chunks[text].append(chunk)
            self._lengths[text[:_PREFIX]].add(len(text))

    def children(self, parent: Chunk) -> list[Chunk]:
        """Other chunks that say, one after another, just what `parent` says. Empty if there are no such."""
        text = _squeezed(parent.content)
        reached: dict[int, tuple[int, Chunk]] = {}  # Where a child ends: where it starts, and the child.
        starts = [0]
        while starts and len(text) not in reached:
            start = starts.pop()
            for end, child in self._starting_at(text, start, parent):
                if end not in reached:
                    reached[end] = start, child
                    starts.append(end)
        children, end = [], len(text)
        while end in reached:
            end, child = reached[end]
            children.append(child)
        return children[::-1] if any(child.enabled for child in children) else []

    def _starting_at(self, text: str, start: int, parent: Chunk) -> Iterator[tuple[int, Chunk]]:
        lengths = {*range(1, _PREFIX), *self._lengths.get(text[start : start + _PREFIX], ())}
        for end in sorted(start + length for length in lengths if start + length <= len(text)):
            alike = self._chunks.get(text[start:end])
            # Of chunks that say the same, the first enabled one is the child.
            if alike and (child := max(alike, key=lambda chunk: chunk.enabled)).id != parent.id:
                yield end, child
                if text.startswith(_DELIMITERS, end):
                    yield end + 1, child


def _squeezed(text: str) -> str:
    return "".join(text.split())
