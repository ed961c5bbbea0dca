"""Convert RAGFlow's replies to the types in `connector.models`. Field names and shapes vary between versions."""

import json
import math
import re
from typing import Any

from connector.errors import ModelFailed
from connector.models import (
    MARK_PREFIX,
    MARKS_KEY,
    Answer,
    Chat,
    Chunk,
    Dataset,
    Document,
    Json,
    Picture,
    Query,
    Reranker,
    Window,
    without_dot_slash,
)
from connector.ragflow import answer_text
from connector.ragflow.envelope import MODEL_HINT, unexpected
from connector.text import clip, one_line, quote, redact

_STATES = {
    "UNSTART": "waiting",
    "CREATED": "parsing",
    "SCHEDULED": "parsing",
    "RUNNING": "parsing",
    "DONE": "done",
    "COMPLETED": "done",
    "FAIL": "failed",
    "CANCEL": "stopped",
    "STOPPING": "stopped",
}
_DETAIL_FIELDS = ("name", "location", "type", "size", "chunk_count", "token_count", "create_date", "update_date")
_LOGGED_ERROR = re.compile(r"\[ERROR\](?:\[Exception\]:)?(.+)")
_ERROR_BYTES = 300  # The limit on an error message that is taken from a reply.
_DESCRIPTION_BYTES = 500
_DOCUMENT_NAME_FIELDS = ("document_keyword", "document_name", "docnm_kwd")
_PICTURE_SIGNATURES = {b"\x89PNG": "png", b"\xff\xd8\xff": "jpeg", b"GIF8": "gif", b"RIFF....WEBP": "webp"}
_PAGED_SUFFIXES = (".pdf", ".ppt", ".pptx")
_MAX_COORDINATE = 1e9

# An entry of a chunk's `positions`: page, left, right, top and bottom. Outside PDFs and slides it is a chunk counter.
_Box = list[float]


def rows(body: Json, name: str) -> tuple[list[Json], int | None]:
    """Return the rows of a list reply and its total. The rows are either `data` or `data[name]`."""
    data = body.get("data")
    total = body.get("total_datasets", body.get("total"))
    if isinstance(data, dict) and name in data:
        total = data.get("total", data.get("total_datasets", total))
        data = data[name] or []
    if not isinstance(data, list) or not all(isinstance(row, dict) for row in data):
        raise unexpected()
    return data, _integer(total)


def dataset(row: Json) -> Dataset:
    model = _text(row, "embedding_model", "embd_id")
    return Dataset(
        id=_id(row),
        name=_text(row, "name"),
        description=clip(_text(row, "description"), _DESCRIPTION_BYTES),
        owner=_text(row, "tenant_id"),
        embedding_model=model,
        embedding_model_name=_text(row, "embedding_model_name") or model,
        document_count=_integer(row.get("document_count")),
        chunk_count=_integer(row.get("chunk_count")),
        updated_ms=_integer(row.get("update_time")),
    )


def document(row: Json, dataset_id: str) -> Document:
    marks = _marks(_object(row.get("meta_fields")))
    raw_state = _text(row, "ingestion_status", "run")
    state = _STATES.get(raw_state) or raw_state.lower()
    chunk_count = _integer(row.get("chunk_count"))
    return Document(
        id=_id(row),
        name=_text(row, "name"),
        dataset_id=_text(row, "dataset_id") or dataset_id,
        metadata=_metadata(row.get("meta_fields")),
        state=state,
        enabled=_is_enabled(row),
        chunk_count=chunk_count,
        updated_ms=_integer(row.get("update_time")),
        reason=_failure_reason(_parse_log(row), state, chunk_count),
        size=_integer(row.get("size")),
        synced_path=_text(marks, "path"),
        sync_name=_text(marks, "folder"),
    )


def _marks(metadata: Json) -> Json:
    """Return a sync's marks, or no fields if the marks are absent or damaged."""
    try:
        return _object(json.loads(_text(metadata, MARKS_KEY) or "{}"))
    except (ValueError, RecursionError):
        return {}


def _parse_log(row: Json) -> str:
    """Return a document's parse log. 1.x leaves `progress_msg` empty, and gives only the latest event."""
    event = one_line(_text(_object(row.get("latest_ingestion_event")), "message"))
    return f"{_text(row, 'progress_msg')}\n{event}".strip()


def _failure_reason(log: str, state: str, chunk_count: int | None) -> str:
    """Return the first error in the log of a failed parse, or the log's last line if no error is marked.

    RAGFlow reports a file that is too large as done, so a done document without chunks is checked for an error too.
    """
    if state != "failed" and (state != "done" or chunk_count):
        return ""
    error = _LOGGED_ERROR.search(log)
    last_line = log.rpartition("\n")[2] if state == "failed" else ""
    return clip(one_line(redact(error[1] if error else last_line)), _ERROR_BYTES)


def document_details(row: Json, dataset_id: str) -> Json:
    """Build `document_metadata` in the shape of RAGFlow's own MCP server, but without an inline thumbnail."""
    thumbnail = _text(row, "thumbnail")
    if _text(row, "location").startswith(MARK_PREFIX):
        row = row | {"location": row.get("name")}
    return {
        "document_id": _id(row),
        **{name: row.get(name) for name in _DETAIL_FIELDS},
        "thumbnail": thumbnail if len(thumbnail) < 1000 else "",
        "dataset_id": dataset_id,
        "meta_fields": _metadata(row.get("meta_fields")),
    }


def chunk(row: Json, dataset_id: str = "", document_id: str = "") -> Chunk:
    """Convert a chunk from a search, a chunk list or an answer. The ids are defaults for a row that lacks them."""
    name = _text(row, *_DOCUMENT_NAME_FIELDS)
    metadata = _object(row.get("document_metadata"))
    if name.startswith("./") or MARK_PREFIX in "".join(metadata):
        row = _without_sync_marks(row)
        name, metadata = _text(row, *_DOCUMENT_NAME_FIELDS), _metadata(metadata)
    boxes = _boxes(row.get("positions"))
    pages = _page_numbers(name, boxes)
    return Chunk(
        id=_text(row, "id", "chunk_id"),
        content=_text(row, "content", "content_with_weight").strip("\r\n"),
        document_id=_text(row, "document_id", "doc_id") or document_id,
        document_name=name,
        dataset_id=next(iter(_dataset_ids(row)), dataset_id),
        similarity=_number(row.get("similarity")) or 0.0,
        page=min(pages) if pages else None,
        position=_sort_key(boxes),
        enabled=row.get("available", row.get("available_int")) not in (False, "0"),
        image_id=_text(row, "image_id", "img_id"),
        metadata=metadata,
        raw=row,
        last_page=max(pages) if pages else None,
        term_similarity=_number(row.get("term_similarity")),
        vector_similarity=_number(row.get("vector_similarity")),
        is_compiled=bool(row.get("compile_kwd")),
    )


def _boxes(positions: Any) -> list[_Box]:
    """Return the well-formed boxes in a chunk's `positions`."""
    try:
        return [box for box in positions or () if len(box) == 5 and sum(map(abs, box)) < _MAX_COORDINATE]
    except (TypeError, OverflowError):
        return []


def _sort_key(boxes: list[_Box]) -> float | None:
    """Return a number that sorts chunks as Elasticsearch does: by mean page, then by mean top offset."""
    if not boxes:
        return None
    return sum(page + top / _MAX_COORDINATE for page, _, _, top, _ in boxes) / len(boxes)


def _page_numbers(file_name: str, boxes: list[_Box]) -> list[int]:
    """Return the page of each box, skipping the boxes that are only chunk counters."""
    if not has_pages(file_name):
        return []
    # The box of a first slide is identical to the first counter, so page 1 is always accepted.
    return [int(box[0]) for box in boxes if box[0] == 1 or (box[0] > 1 and not _is_counter(box))]


def has_pages(file_name: str) -> bool:
    """Return whether RAGFlow records page numbers for this type of file."""
    return file_name.lower().endswith(_PAGED_SUFFIXES)


def has_counter_position(chunk: Chunk) -> bool:
    """Return whether the chunk's `positions` contain a chunk counter."""
    return any(map(_is_counter, _boxes(chunk.raw.get("positions"))))


def _is_counter(box: _Box) -> bool:
    """Return whether the box has the form [i + 1, i, i, i, i], which RAGFlow gives to the chunk with index i."""
    return box[1:] == [box[0] - 1] * 4


def _without_sync_marks(row: Json) -> Json:
    """Remove what a sync adds to a chunk's row: its metadata keys, and the ./ before a duplicate file name."""
    changes: Json = {}
    for field in _DOCUMENT_NAME_FIELDS:
        if _text(row, field).startswith("./"):
            changes[field] = without_dot_slash(row[field])
    if metadata := row.get("document_metadata"):
        changes["document_metadata"] = _metadata(metadata)
    return row | changes


def _metadata(value: Any) -> Json:
    """Return a document's metadata without the keys that a sync adds."""
    return {key: item for key, item in _object(value).items() if not key.startswith(MARK_PREFIX)}


def listed_in_order(body: Json) -> bool:
    """Return whether a chunk list is in reading order, as it is from 1.x and from an ingestion pipeline."""
    from_pipeline = _listed_document(body).get("pipeline_id")
    # Only 1.x lists chunks with the field `content_with_weight`.
    return bool(from_pipeline) or any("content_with_weight" in row for row in rows(body, "chunks")[0])


def counted_chunks(body: Json) -> int | None:
    """Return the `chunk_count` of the document in a chunk list reply. It excludes parent chunks."""
    return _integer(_listed_document(body).get("chunk_count"))


def lists_disabled_document(body: Json) -> bool:
    """Return whether a chunk list reply belongs to a disabled document."""
    return not _is_enabled(_listed_document(body))


def _listed_document(body: Json) -> Json:
    return _object(_object(body.get("data")).get("doc"))


def _is_enabled(document_row: Json) -> bool:
    return document_row.get("status") not in ("0", 0)


def window(body: Json, query: Query, full_from: int) -> Window:
    """Convert a search reply. The window counts as full if RAGFlow found at least `full_from` hits.

    Hits outside the query's datasets and documents are dropped, because generated rows can bypass RAGFlow's filters.
    """
    found, total = rows(body, "chunks")
    datasets, documents = set(query.dataset_ids), set(query.document_ids)
    only_dataset = query.dataset_ids[0] if len(datasets) == 1 else ""
    hits = [chunk(row, only_dataset) for row in found if datasets.issuperset(_dataset_ids(row))]
    # 1.x on Infinity ignores the words, and gives the vector weight times the cosine as all three scores.
    weight = query.vector_similarity_weight
    if all(hit.similarity == hit.term_similarity == hit.vector_similarity and hit.similarity <= weight for hit in hits):
        hits = [hit._replace(max_similarity=weight) for hit in hits]
    return Window(
        [hit for hit in hits if not documents or hit.document_id in documents],
        # A page shrinks when RAGFlow replaces child chunks with their parent. `total` still counts the children.
        full=max(len(found), total or 0) >= full_from,
        total=total or 0,
    )


def chat(row: Json) -> Chat:
    datasets = next((row[name] for name in ("dataset_ids", "kb_ids", "datasets") if name in row), None)
    ids = tuple(_id(item) if isinstance(item, dict) else str(item) for item in datasets or ())
    description = clip(_text(row, "description"), _DESCRIPTION_BYTES)
    return Chat(_id(row), _text(row, "name"), description, None if datasets is None else ids)


def answer(body: Json, key: str, *secrets: str) -> Answer:
    """Convert a chat completion. Raises ModelFailed, with `key` and `secrets` masked, if its text is an error."""
    try:
        message = body["choices"][0]["message"]
        text = _text(message, "content")
        references = message.get("reference") or []
        chunks = [chunk(row) for row in (references.get("chunks", []) if isinstance(references, dict) else references)]
    except (LookupError, TypeError, AttributeError):
        raise unexpected() from None
    text = answer_text.without_reasoning(text)
    if (failure := answer_text.failure(text)) is not None:
        detail = quote(redact(failure, key, *secrets), _ERROR_BYTES)
        raise ModelFailed(f"The assistant's chat model failed: {detail}. {MODEL_HINT}")

    text = answer_text.replace_markers(text, _in_id_style)
    bare = [index for marker in answer_text.markers(text) if marker.style == "bare" for index in marker.indexes]
    return Answer(text, chunks, [index for index in bare if index < len(chunks)])


def _in_id_style(marker: answer_text.Marker) -> str:
    """Rewrite an old citation marker, ##2$$, as [ID:2]."""
    return f"[ID:{marker.indexes[0]}]" if marker.style == "old" else marker.text


def rerankers(body: Json) -> list[Reranker]:
    return [
        Reranker("@".join(_text(row, part) for part in ("name", "instance_name", "provider_name")), _text(row, "name"))
        for row in rows(body, "models")[0]
        if "rerank" in str(row.get("model_type", "rerank"))
    ]


def legacy_rerankers(body: Json) -> list[Reranker]:
    """Convert the older model list, which is grouped by provider."""
    return [
        Reranker(f"{_text(model, 'name')}@{provider}", _text(model, "name").partition("___")[0])
        for provider, entry in _object(body.get("data")).items()
        for model in _object(entry).get("llm") or []
        if _object(model).get("type") == "rerank"
    ]


def version(body: Json) -> str:
    return _text(_object(body.get("data")), "version") or _text(body, "data")


def picture(data: bytes) -> Picture | None:
    """Detect a picture's type from its first bytes, because older versions label every picture as JPEG."""
    for signature, subtype in _PICTURE_SIGNATURES.items():
        if re.match(signature, data, re.DOTALL):
            return Picture(data, f"image/{subtype}")
    return None


def _dataset_ids(row: Json) -> list[str]:
    """Return the ids of a chunk's datasets. A knowledge graph chunk lists all the datasets that were searched."""
    value = row.get("dataset_id") or row.get("kb_id") or []
    return [str(item) for item in value] if isinstance(value, list) else [str(value)]


def _id(row: Json) -> str:
    if not (value := _text(row, "id")):
        raise unexpected()
    return value


def _text(row: Json, *names: str) -> str:
    """Return the first of these fields that is a non-empty string."""
    for name in names:
        if isinstance(value := row.get(name), str) and value:
            return value
    return ""


def _object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _number(value: Any) -> float | None:
    try:
        return number if math.isfinite(number := float(value)) else None
    except (TypeError, ValueError, OverflowError):
        return None


def _integer(value: Any) -> int | None:
    return None if (number := _number(value)) is None else int(number)
