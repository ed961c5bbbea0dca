"""Recognize parent chunks by their text, and sort each family: a parent and its children.

The package docstring explains what parents and children are.
"""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import NamedTuple

from connector.models import Chunk

_DELIMITERS = tuple(".,;!?。，；！？")  # A child may lack the delimiter at which RAGFlow split its parent.
_PREFIX_LENGTH = 12  # The number of leading characters by which ChunkTextIndex looks up a text.


class ArrangedChunk(NamedTuple):
    """A chunk and its role in the document."""

    chunk: Chunk
    is_parent: bool
    is_shown: bool  # Reading the document shows this chunk. A parent is shown in place of its children.


def standalone(chunk: Chunk) -> ArrangedChunk:
    """Treat the chunk as neither a parent nor a child."""
    return ArrangedChunk(chunk, is_parent=False, is_shown=chunk.enabled)


async def arrange(
    chunks: Sequence[Chunk], children_of: Callable[[Chunk], Awaitable[list[Chunk]]]
) -> list[ArrangedChunk]:
    """Sort chunks that share a position. In each family, the children come in text order, followed by the parent.

    A line that occurs in two parents is stored once, so `children_of` must also search outside these chunks.
    """
    arranged: list[ArrangedChunk] = []
    rest = list(chunks)
    while len(rest) > 1:
        longest = max(reversed(rest), key=lambda chunk: (len(chunk.content), not chunk.enabled))
        contained = _contained_chunks(longest, [chunk for chunk in rest if chunk is not longest])
        if not any(part.enabled for part in contained):
            break
        children = await children_of(longest)
        # If a user has edited a child, the children no longer add up to the parent. The parent still gives the order
        # of the other children, provided that there are several and that they make up half of its text.
        contained_length = sum(len(part.content) for part in contained)
        if not children and (len(contained) < 2 or contained_length < len(longest.content) / 2):
            break
        replaces_children = bool(children) and all(child.enabled for child in children)
        for part in contained:
            arranged.append(ArrangedChunk(part, is_parent=False, is_shown=part.enabled and not replaces_children))
        if children:
            arranged.append(ArrangedChunk(longest, is_parent=True, is_shown=replaces_children))
        else:
            arranged.append(standalone(longest))
        arranged_ids = {entry.chunk.id for entry in arranged}
        rest = [chunk for chunk in rest if chunk.id not in arranged_ids]
    return [*arranged, *map(standalone, rest)]


def _contained_chunks(whole: Chunk, others: Sequence[Chunk]) -> list[Chunk]:
    """Return the chunks whose text occurs in `whole`, in the order of occurrence."""
    rest = whole.content
    found = []
    # Match the longest texts first and blank them out, so that "step 1" is not found in "step 12".
    for chunk in sorted(others, key=lambda chunk: -len(chunk.content)):
        text = chunk.content.strip()
        if text and (offset := rest.find(text)) >= 0:
            found.append((offset, chunk))
            rest = rest.replace(text, "\0" * len(text), 1)
    return [chunk for _, chunk in sorted(found, key=lambda pair: pair[0])]


class ChunkTextIndex:
    """A document's chunks, indexed by text. Recognizes a parent, whose text is a concatenation of other chunks."""

    def __init__(self) -> None:
        self._chunks_by_text = defaultdict[str, list[Chunk]](list)
        self._lengths_by_prefix = defaultdict[str, set[int]](set)  # The lengths of the texts with each prefix.

    def add(self, chunk: Chunk) -> None:
        if text := _without_whitespace(chunk.content):
            self._chunks_by_text[text].append(chunk)
            self._lengths_by_prefix[text[:_PREFIX_LENGTH]].add(len(text))

    def children(self, parent: Chunk) -> list[Chunk]:
        """Return other chunks whose texts, joined in order, equal the text of `parent`. Whitespace is ignored.

        The list is empty if there are no such chunks, or if all of them are disabled.
        """
        text = _without_whitespace(parent.content)
        # Search for a chain of chunks from the start of the text to its end, and then follow the chain backwards.
        reached: dict[int, tuple[int, Chunk]] = {}  # Maps a child's end offset to its start offset and the child.
        starts = [0]
        while starts and len(text) not in reached:
            start = starts.pop()
            for end, child in self._matches_at(text, start, parent):
                if end not in reached:
                    reached[end] = start, child
                    starts.append(end)
        children, end = [], len(text)
        while end in reached:
            end, child = reached[end]
            children.append(child)
        return children[::-1] if any(child.enabled for child in children) else []

    def _matches_at(self, text: str, start: int, parent: Chunk) -> Iterator[tuple[int, Chunk]]:
        """Yield each chunk other than `parent` that matches `text` at `start`, with the end offset of the match."""
        prefix = text[start : start + _PREFIX_LENGTH]
        lengths = {*range(1, _PREFIX_LENGTH), *self._lengths_by_prefix.get(prefix, ())}
        for end in sorted(start + length for length in lengths if start + length <= len(text)):
            same_text = self._chunks_by_text.get(text[start:end])
            # If several chunks have this text, the first enabled chunk is the child.
            if same_text and (child := max(same_text, key=lambda chunk: chunk.enabled)).id != parent.id:
                yield end, child
                if text.startswith(_DELIMITERS, end):
                    yield end + 1, child


def _without_whitespace(text: str) -> str:
    return "".join(text.split())
