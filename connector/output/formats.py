"""Writing a page of hits as `json`, `markdown` or `full`."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from connector.excerpts.excerpt import Cost
from connector.models import Chunk, Json
from connector.output.budget import non_empty, pagination
from connector.output.sources import Sources, location_in_words, own_url
from connector.retrieval.neighbors import HitText
from connector.retrieval.pipeline import Results
from connector.retrieval.rescore import Hit
from connector.settings import Settings
from connector.text import clip, json_size, one_line, size, to_json

MAX_ALSO_IN = 20
_NAME_BYTES_PER_ALSO_IN = 20  # A view with a lower limit on names also lists fewer `also_in` documents.
_INDENT = " " * 4
LINE_BREAK = re.compile("[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")
_MARKUP = re.compile(
    r"""
    [\\`*\[\]<&\#~]
    | (?<![^\W_]) _ | _ (?![^\W_])  # An underscore marks emphasis only at the start or end of a word.
    """,
    re.VERBOSE,
)


class ShownHit(NamedTuple):
    """A hit, and the part of its text that the result shows."""

    passage: HitText  # The hit with all of its text. Despite the name, this is not an `excerpts.Passage`.
    content: str
    truncated: bool


@dataclass(frozen=True)
class View:
    """The content of one search result, independent of its format."""

    results: Results
    entries: Sequence[ShownHit]
    notes: Sequence[str]
    question: str
    name_bytes: int  # The limit for each dataset and document name.
    with_metadata: bool
    settings: Settings = field(default_factory=Settings)

    @property
    def sources(self) -> Sources:
        return Sources(self.settings, self.results.datasets.values(), self.name_bytes)

    @property
    def has_more(self) -> bool:
        return self.results.has_more or len(self.entries) < len(self.results.hits)


class Format(NamedTuple):
    write: Callable[[View], str]
    cost: Cost  # Returns the bytes that a hit's text takes in this format.


def also_in(view: View, hit: Hit) -> list[str]:
    """Return the names of the other documents that contain the same text as the hit."""
    if not hit.copies:
        return []
    others = {copy.document_id: copy.document_name for copy in hit.copies if copy.document_id != hit.chunk.document_id}
    limit = min(view.name_bytes // _NAME_BYTES_PER_ALSO_IN, MAX_ALSO_IN)
    names = [clip(name, view.name_bytes) for name in islice(others.values(), limit)]
    return [*names, f"and {len(others) - limit} more"] if len(others) > limit else names


def metadata_to_print(view: View, chunk: Chunk, source: Json) -> Json:
    """Return the metadata for a plain-text format, without its `url` if the source fields already show that URL."""
    if not view.with_metadata:
        return {}
    shows_own_url = source.get("url") == own_url(chunk.document)
    return {key: value for key, value in chunk.metadata.items() if not (key == "url" and shows_own_url)}


def _json(view: View) -> str:
    sources = view.sources
    chunks = []
    for hit_text, content, truncated in view.entries:
        chunk = hit_text.hit.chunk
        chunks.append(
            {
                "id": chunk.id,
                "content": content,
                "similarity": round(chunk.similarity, 2),
                **sources.of_chunk(chunk, hit_text.pages),
                # Programs read both `url` and `metadata.url`, so the URL stays in both.
                **non_empty(metadata=view.with_metadata and chunk.metadata),
                **non_empty(also_in=also_in(view, hit_text.hit), joined_to=hit_text.joined_to, truncated=truncated),
            }
        )
    return _envelope(view, chunks)


def full(view: View, details: Mapping[str, Json]) -> str:
    """Write every field of RAGFlow's hits. `details` has the `document_metadata` for each document id."""
    chunks = [
        {
            **hit_text.hit.chunk.raw,
            **({"content": content} if len(hit_text.pieces) != 1 else {}),
            "dataset_name": view.results.dataset_name(hit_text.hit),
            "document_name": hit_text.hit.chunk.document_name,
            "document_metadata": details.get(hit_text.hit.chunk.document_id, {}),
            **non_empty(joined_to=hit_text.joined_to),
        }
        for hit_text, content, _ in view.entries
    ]
    return _envelope(view, chunks)


def _envelope(view: View, chunks: list[Json]) -> str:
    """Wrap the hits in the fields that RAGFlow's own MCP server returns, and add the notes."""
    results, arguments = view.results, view.results.arguments
    return to_json(
        {
            "chunks": chunks,
            "pagination": pagination(arguments.page, arguments.page_size, results.total, view.has_more, "total_chunks"),
            "query_info": {
                "question": view.question,
                "similarity_threshold": results.threshold,
                "vector_weight": arguments.vector_similarity_weight,
                "keyword_search": arguments.keyword,
                "dataset_count": len(results.datasets),
            },
            **non_empty(notes=view.notes),
        }
    )


def _markdown(view: View) -> str:
    blocks = [_markdown_hit(view, rank, hit) for rank, hit in enumerate(view.entries, view.results.first_rank)]
    notes = [f"- {_inline(note)}" for note in view.notes]
    if view.results.has_more and len(view.entries) == len(view.results.hits):
        notes.append(f"- For more hits, repeat with page={view.results.arguments.page + 1}.")
    if notes:
        blocks.append("\n".join(["## Notes", *notes]))
    return "\n\n".join(blocks)


def _markdown_hit(view: View, rank: int, hit: ShownHit) -> str:
    chunk = hit.passage.hit.chunk
    source = view.sources.of_chunk(chunk, hit.passage.pages)
    name = _inline(source["document_keyword"].replace("”", '"'), view.name_bytes)
    heading = [f"“{name}”", *location_in_words(source), f"relevance {min(max(chunk.similarity, 0), 1):.0%}"]
    if hit.truncated:
        heading.append("truncated")
    details = [
        f"id {_inline(chunk.id)}",
        f"document_id {_inline(source['document_id'])}",
        f"dataset_id {_inline(source['dataset_id'])} ({_inline(source['dataset_name'], view.name_bytes)})",
    ]
    if metadata := metadata_to_print(view, chunk, source):
        details.append(f"metadata {_inline(to_json(metadata))}")
    if copies := also_in(view, hit.passage.hit):
        details.append(f"also in {_inline(to_json(copies))}")
    if hit.passage.joined_to:
        details.append(f"joined to {_inline(hit.passage.joined_to)}")
    # Markdown treats indented text as literal, so retrieved text cannot end its block or imitate a heading or note.
    text = _INDENT + LINE_BREAK.sub("\n" + _INDENT, hit.content)
    return f"## {rank}. {', '.join(heading)}\n{', '.join(details)}\n\n{text}"


def _inline(text: str, limit: int | None = None) -> str:
    """Put untrusted text on one line, escape its Markdown syntax, and cut it to `limit` bytes."""
    escaped = _MARKUP.sub(r"\\\g<0>", one_line(text))
    return clip(escaped, limit) if limit else escaped


def _indented_size(text: str) -> int:
    return size(text) + len(_INDENT) * len(LINE_BREAK.findall(text))


# The formats that `page.HitPage` fits to a budget.
BUDGETED = {"json": Format(_json, json_size), "markdown": Format(_markdown, _indented_size)}
