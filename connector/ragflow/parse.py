"""RAGFlow's replies as our own types. Field names and shapes drift between versions."""

import math
import re
from typing import Any

from connector.errors import ModelFailed
from connector.models import Answer, Chat, Chunk, Dataset, Document, Json, Picture, Query, Reranker, Window
from connector.ragflow.envelope import MODEL_HINT, unexpected
from connector.text import clip, quote, redact

_STATES = {"UNSTART": "waiting", "CREATED": "waiting", "SCHEDULED": "waiting", "RUNNING": "parsing", "DONE": "done"}
_STATES |= {"COMPLETED": "done", "FAIL": "failed", "CANCEL": "stopped", "STOPPING": "stopped"}
_DETAILS = ("name", "location", "type", "size", "chunk_count", "token_count", "create_date", "update_date")
# Some models omit the opening tag, and a reply that is cut short lacks the closing one.
_REASONING = re.compile(r"(?s)<think>.*?</think>|\A\s*<think>.*|\A(?:(?!<think>).)*?(?<! )</think>")
# Beside [ID:n], RAGFlow cites as ##n$$, and from 0.27 as a bare [n]. Code and subscripts are no citations.
_OTHER_MARKERS = re.compile(r"(?as)```.*?```|`[^`\n]*`|##(?P<old>\d{1,6})\$\$|(?P<bare>(?<![\w\]])(?:\[\d{1,6}\])+)")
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
    )


def document(row: Json, dataset_id: str) -> Document:
    state = _text(row, "ingestion_status", "run")
    return Document(
        id=_id(row),
        name=_text(row, "name"),
        dataset_id=_text(row, "dataset_id") or dataset_id,
        metadata=_object(row.get("meta_fields")),
        state=_STATES.get(state) or state.lower(),
        enabled=row.get("status") not in ("0", 0),
        chunk_count=_integer(row.get("chunk_count")),
        updated_ms=_integer(row.get("update_time")),
    )


def document_details(row: Json, dataset_id: str) -> Json:
    """`document_metadata` as RAGFlow's own MCP server shapes it, less any inline thumbnail."""
    thumbnail = _text(row, "thumbnail")
    return {
        "document_id": _id(row),
        **{name: row.get(name) for name in _DETAILS},
        "thumbnail": thumbnail if len(thumbnail) < 1000 else "",
        "dataset_id": dataset_id,
        "meta_fields": _object(row.get("meta_fields")),
    }


def chunk(row: Json, dataset_id: str = "", document_id: str = "") -> Chunk:
    name = _text(row, "document_keyword", "document_name", "docnm_kwd")
    boxes = _boxes(row.get("positions"))
    return Chunk(
        id=_text(row, "id", "chunk_id"),
        content=_text(row, "content", "content_with_weight").strip("\r\n"),
        document_id=_text(row, "document_id", "doc_id") or document_id,
        document_name=name,
        dataset_id=next(iter(_dataset_ids(row)), dataset_id),
        similarity=_number(row.get("similarity")) or 0.0,
        page=_real_page(name, boxes[0]) if boxes else None,
        # As Elasticsearch sorts: by the mean page, then by the mean top offset.
        position=sum(box[0] + box[3] / 1e9 for box in boxes) / len(boxes) if boxes else None,
        enabled=row.get("available", row.get("available_int")) not in (False, "0"),
        image_id=_text(row, "image_id", "img_id"),
        metadata=_object(row.get("document_metadata")),
        raw=row,
    )


def counted_chunks(body: Json) -> int | None:
    """How many chunks the document of a chunk list has by RAGFlow's own count."""
    return _integer(_object(_object(body.get("data")).get("doc")).get("chunk_count"))


def window(body: Json, query: Query, full_from: int) -> Window:
    """The hits that lie within the query: generated rows can slip through RAGFlow's own filters."""
    found, total = rows(body, "chunks")
    datasets, documents = set(query.dataset_ids), set(query.document_ids)
    only_dataset = query.dataset_ids[0] if len(datasets) == 1 else ""
    hits = [chunk(row, only_dataset) for row in found if datasets.issuperset(_dataset_ids(row))]
    return Window(
        [hit for hit in hits if not documents or hit.document_id in documents],
        # A page shrinks when child chunks give way to their parent; `total` still counts the children.
        full=max(len(found), total or 0) >= full_from,
    )


def chat(row: Json) -> Chat:
    datasets = next((row[name] for name in ("dataset_ids", "kb_ids", "datasets") if name in row), None)
    ids = tuple(_id(item) if isinstance(item, dict) else str(item) for item in datasets or ())
    return Chat(_id(row), _text(row, "name"), clip(_text(row, "description"), 500), None if datasets is None else ids)


def answer(body: Json, key: str) -> Answer:
    try:
        message = body["choices"][0]["message"]
        text = _text(message, "content")
        references = message.get("reference") or []
        chunks = [chunk(row) for row in (references.get("chunks", []) if isinstance(references, dict) else references)]
    except (LookupError, TypeError, AttributeError):
        raise unexpected() from None
    if failed := re.search(r"(?s)(?:\A\s*\*\*ERROR\*\*:?|\*\*ERROR\*\*:)(.*)", text):
        raise ModelFailed(f"The assistant's chat model failed: {quote(redact(failed[1], key), 300)}. {MODEL_HINT}")

    text = _REASONING.sub("", text).strip()
    bare = [int(index) for match in _OTHER_MARKERS.finditer(text) for index in re.findall(r"\d+", match["bare"] or "")]
    text = _OTHER_MARKERS.sub(lambda match: f"[ID:{match['old']}]" if match["old"] else match[0], text)
    return Answer(text, chunks, [index for index in bare if index < len(chunks)])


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


def _real_page(file_name: str, box: list[float]) -> int | None:
    """Outside PDFs and slides, a position is a chunk counter of the form [i+1, i, i, i, i]."""
    counter = box[0] > 1 and box[1:] == [box[0] - 1] * 4
    paged = file_name.lower().endswith((".pdf", ".ppt", ".pptx"))
    return int(box[0]) if paged and box[0] >= 1 and not counter else None


def _boxes(positions: Any) -> list[list[float]]:
    try:
        return [box for box in positions or () if len(box) == 5 and sum(map(abs, box)) < 1e9]
    except (TypeError, OverflowError):
        return []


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
