"""Rank and page search results as RAGFlow does, including its paging bugs."""

import math
import re
import zlib


def _noise(*parts):
    return zlib.crc32(repr(parts).encode()) / 2**32


def candidates(question, chunks):
    """Return the chunks that share a word with the question, best first, each with its fraction of the words."""
    words = set(re.findall(r"\w+", question.lower()))
    shares = (
        (chunk, len(words & set(re.findall(r"\w+", chunk.content.lower()))) / len(words or "?")) for chunk in chunks
    )
    found = [(chunk, share) for chunk, share in shares if share and chunk.available]
    return sorted(found, key=lambda pair: (-pair[1], _noise("engine", pair[0].id)))


def page(version, found, body):
    """Return a page of (chunk, score) pairs, and `total`.

    The final scores do not follow the order of the candidates, so a wider window changes the ranking.
    """
    number, size = body.get("page", 1), body.get("page_size", 30)
    scale = 0.15 if body.get("rerank_id") else 1  # A reranker's scores are below the usual threshold.
    if version == "1.0" and not body.get("rerank_id"):  # On Infinity, the words add nothing to the score.
        scale = body.get("vector_similarity_weight", 0.3)
    scored = [(chunk, scale * (0.25 + 0.5 * share + 0.1 * _noise(chunk.id))) for chunk, share in found]

    def passing(pairs):
        return sorted((pair for pair in pairs if pair[1] >= body.get("similarity_threshold", 0.2)), key=lambda p: -p[1])

    width = body.get("rerank_candidates_count", 64) if version == "1.0" else math.ceil(64 / size) * size
    if version == "0.21.1":  # It slices before sorting, and starts a window's last page at a negative index.
        begin = (number % (width // size) - 1) * size if size > 1 else -1
        hits = passing(scored[:width][begin : begin + size])
        return hits, len(hits)
    offset = (number - 1) * size
    hits = passing(scored[offset // width * width :][:width])
    return hits[offset % width :][:size], len(hits)
