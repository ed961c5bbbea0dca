"""RAGFlow's replies as our own types. Field names and shapes drift between versions."""

import math
import re
from typing import Any

from connector.errors import ModelFailed
from connector.models import MARK_PREFIX, Answer, Chat, Chunk, Dataset, Document, Json, Picture, Query, Reranker, Window
from connector.ragflow import answer_text, positions
from connector.ragflow.envelope import MODEL_HINT, unexpected
from connector.text import clip, one_line, quote, redact

_STATES = {"UNSTART": "waiting", "CREATED": "parsing", "SCHEDULED": "parsing", "RUNNING": "parsing", "DONE": "done"}
_STATES |= {"COMPLETED": "done", "FAIL": "failed", "CANCEL": "stopped", "STOPPING": "stopped"}
_DETAILS = ("name", "location", "type", "size", "chunk_count", "token_count", "create_date", "update_date")
_LOGGED_ERROR = re.compile(r"\[ERROR\](?:\[Exception\]:)?(.+)")
_REASON_BYTES = 300
_DOCUMENT_NAMES = ("document_keyword", "document_name", "docnm_kwd")
_PICTURES = {b"\x89PNG": "png", b"\xff\xd8\xff": "jpeg", b"GIF8": "gif", b"RIFF....WEBP": "webp"}


def rows(body: Json, name: str) -> tuple[list[Json], int | None]:
    """A list's rows and total. The rows are `data` itself, or lie inside it under `name`."""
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
        description=clip(_text(row, "description"), 500),
        owner=_text(row, "tenant_id"),
        embedding_model=model,
        embedding_model_name=_text(row, "embedding_model_name") or model,
        document_count=_integer(row.get("document_count")),
        chunk_count=_integer(row.get("chunk_count")),
        updated_ms=_integer(row.get("update_time")),
    )


def document(row: Json, dataset_id: str) -> Document:
    named = _text(row, "ingestion_status", "run")
    state = _STATES.get(named) or named.lower()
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
        reason=_reason(_parse_log(row), state, chunk_count),
        size=_integer(row.get("size")),
    )


def _parse_log(row: Json) -> str:
    """A document's parse log. 1.x leaves `progress_msg` empty, and gives only the latest event."""
    event = one_line(_text(_object(row.get("latest_ingestion_event")), "message"))
    return f"{_text(row, 'progress_msg')}\n{event}".strip()


def _reason(log: str, state: str, chunk_count: int | None) -> str:
    """The first error in the parse log. A file that is too large has one, though it counts as done."""
    if state != "failed" and (state != "done" or chunk_count):
        return ""
    error = _LOGGED_ERROR.search(log)
    last_line = log.rpartition("\n")[2] if state == "failed" else ""
    return clip(one_line(redact(error[1] if error else last_line)), _REASON_BYTES)


def document_details(row: Json, dataset_id: str) -> Json:
    """`document_metadata` as RAGFlow's own MCP server shapes it, less any inline thumbnail."""
    thumbnail = _text(row, "thumbnail")
    if _text(row, "location").startswith(MARK_PREFIX):
        row = row | {"location": row.get("name")}
    return {
        "document_id": _id(row),
        **{name: row.get(name) for name in _DETAILS},
        "thumbnail": thumbnail if len(thumbnail) < 1000 else "",
        "dataset_id": dataset_id,
        "meta_fields": _metadata(row.get("meta_fields")),
    }


def chunk(row: Json, dataset_id: str = "", document_id: str = "") -> Chunk:
    name = _text(row, *_DOCUMENT_NAMES)
    metadata = _object(row.get("document_metadata"))
    if name.startswith("./") or MARK_PREFIX in "".join(metadata):
        row = _unmarked(row)
        name, metadata = _text(row, *_DOCUMENT_NAMES), _metadata(metadata)
    boxes = positions.boxes(row.get("positions"))
    pages = positions.real_pages(name, boxes)
    return Chunk(
        id=_text(row, "id", "chunk_id"),
        content=_text(row, "content", "content_with_weight").strip("\r\n"),
        document_id=_text(row, "document_id", "doc_id") or document_id,
        document_name=name,
        dataset_id=next(iter(_dataset_ids(row)), dataset_id),
        similarity=_number(row.get("similarity")) or 0.0,
        page=min(pages) if pages else None,
        position=positions.sort_key(boxes),
        enabled=row.get("available", row.get("available_int")) not in (False, "0"),
        image_id=_text(row, "image_id", "img_id"),
        metadata=metadata,
        raw=row,
        last_page=max(pages) if pages else None,
        term_similarity=_number(row.get("term_similarity")),
        vector_similarity=_number(row.get("vector_similarity")),
        is_compiled=bool(row.get("compile_kwd")),
    )


def _unmarked(row: Json) -> Json:
    """A chunk's row without a sync's marks. It puts ./ before a file name that is taken."""
    changes: Json = {
        field: re.sub(r"^(\./)+", "", row[field]) for field in _DOCUMENT_NAMES if _text(row, field).startswith("./")
    }
    if metadata := row.get("document_metadata"):
        changes["document_metadata"] = _metadata(metadata)
    return row | changes if changes else row


def _metadata(value: Any) -> Json:
    return {key: item for key, item in _object(value).items() if not key.startswith(MARK_PREFIX)}


def listed_in_order(body: Json) -> bool:
    """Whether a chunk list comes from 1.x, which has its own field names, or from an ingestion pipeline."""
    from_pipeline = _listed_document(body).get("pipeline_id")
    return bool(from_pipeline) or any("content_with_weight" in row for row in rows(body, "chunks")[0])


def counted_chunks(body: Json) -> int | None:
    """How many chunks the document of a chunk list has by RAGFlow's own count."""
    return _integer(_listed_document(body).get("chunk_count"))


def lists_disabled_document(body: Json) -> bool:
    return not _is_enabled(_listed_document(body))


def _listed_document(body: Json) -> Json:
    return _object(_object(body.get("data")).get("doc"))


def _is_enabled(document_row: Json) -> bool:
    return document_row.get("status") not in ("0", 0)


def window(body: Json, query: Query, full_from: int) -> Window:
    """The hits that lie within the query: generated rows can slip through RAGFlow's own filters."""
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
        # A page shrinks when child chunks give way to their parent; `total` still counts the children.
        full=max(len(found), total or 0) >= full_from,
        total=total or 0,
    )


def chat(row: Json) -> Chat:
    datasets = next((row[name] for name in ("dataset_ids", "kb_ids", "datasets") if name in row), None)
    ids = tuple(_id(item) if isinstance(item, dict) else str(item) for item in datasets or ())
    return Chat(_id(row), _text(row, "name"), clip(_text(row, "description"), 500), None if datasets is None else ids)


def answer(body: Json, key: str, *secrets: str) -> Answer:
    try:
        message = body["choices"][0]["message"]
        text = _text(message, "content")
        references = message.get("reference") or []
        chunks = [chunk(row) for row in (references.get("chunks", []) if isinstance(references, dict) else references)]
    except (LookupError, TypeError, AttributeError):
        raise unexpected() from None
    text = answer_text.without_reasoning(text)
    if (failure := answer_text.failure(text)) is not None:
        said = quote(redact(failure, key, *secrets), 300)
        raise ModelFailed(f"The assistant's chat model failed: {said}. {MODEL_HINT}")

    text = answer_text.replace_markers(text, _in_todays_style)
    bare = [index for marker in answer_text.markers(text) if marker.style == "bare" for index in marker.indexes]
    return Answer(text, chunks, [index for index in bare if index < len(chunks)])


def _in_todays_style(marker: answer_text.Marker) -> str:
    return f"[ID:{marker.indexes[0]}]" if marker.style == "old" else marker.text


def rerankers(body: Json) -> list[Reranker]:
    return [
        Reranker("@".join(_text(row, part) for part in ("name", "instance_name", "provider_name")), _text(row, "name"))
        for row in rows(body, "models")[0]
        if "rerank" in str(row.get("model_type", "rerank"))
    ]


def legacy_rerankers(body: Json) -> list[Reranker]:
    return [
        Reranker(f"{_text(model, 'name')}@{provider}", _text(model, "name").partition("___")[0])
        for provider, entry in _object(body.get("data")).items()
        for model in _object(entry).get("llm") or []
        if _object(model).get("type") == "rerank"
    ]


def version(body: Json) -> str:
    return _text(_object(body.get("data")), "version") or _text(body, "data")


def picture(data: bytes) -> Picture | None:
    """Typed by its first bytes: older versions label every picture JPEG."""
    kinds = (kind for magic, kind in _PICTURES.items() if re.match(magic, data, re.DOTALL))
    return next((Picture(data, f"image/{kind}") for kind in kinds), None)


def _dataset_ids(row: Json) -> list[str]:
    """The knowledge graph's chunk names all the datasets that were searched."""
    value = row.get("dataset_id") or row.get("kb_id") or []
    return [str(item) for item in value] if isinstance(value, list) else [str(value)]


def _id(row: Json) -> str:
    if not (value := _text(row, "id")):
        raise unexpected()
    return value


def _text(row: Json, *names: str) -> str:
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
