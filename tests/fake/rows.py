"""Serialize the fake's objects as each RAGFlow version does."""

from tests.fake import order


def dataset(item, version):
    chunk_count = item.stuck_chunk_count
    if chunk_count is None:
        chunk_count = sum(document.chunk_count for document in item.documents)
    return {
        "id": item.id,
        "name": item.name,
        "description": None,
        "avatar": None,
        "tenant_id": item.owner,
        "embedding_model": item.model,
        "document_count": len(item.documents),
        "chunk_count": chunk_count,
        "update_time": item.updated_ms,
        **({} if version == "0.21.1" else {"embedding_model_name": ""}),
    }


def _parse_state(item, version):
    if version != "1.0":
        return {"run": order.state(item, version), "progress_msg": item.progress_msg}
    latest = item.progress_msg.rpartition("\n")[2]
    event = {"id": len(item.progress_msg), "event_type": 1, "message": latest} if latest else None
    return {"ingestion_status": order.state(item, version), "progress_msg": "", "latest_ingestion_event": event}


def document(item, version):
    return {
        "id": item.id,
        "name": item.name,
        "location": item.location or item.name,
        "dataset_id": item.dataset.id,
        "type": "doc",
        "size": item.size,
        "chunk_count": item.chunk_count,
        "token_count": 40,
        "status": "1" if item.enabled else "0",
        "chunk_method": item.chunk_method,
        "parser_config": item.parser_config,
        "thumbnail": "",
        "meta_fields": item.metadata,
        "create_date": "2026-12-25T09:10:46",
        "update_date": "2026-12-25T09:12:59",
        "update_time": item.updated_ms,
        **_parse_state(item, version),
    }


def _chunk(item, version):
    lacks_positions = version == "1.0" and item.document.has_counters and not item.document.parsed_before_1_0
    return {
        "id": item.id,
        "content": item.content,
        "document_id": item.document.id,
        "dataset_id": item.document.dataset.id,
        "image_id": item.image_id,
        "important_keywords": [],
        "positions": [] if lacks_positions else item.positions,
    }


def listed_chunk(item, version):
    row = _chunk(item, version) | {"docnm_kwd": item.document.name, "available": item.available}
    if version == "1.0":
        row |= {"chunk_id": row["id"], "content_with_weight": row["content"]}
        del row["dataset_id"]
    return row


def hit(item, score, body, version):
    name = item.document.parsed_as if version == "0.21.1" and item.document.parsed_as else item.document.name
    row = _chunk(item, version) | {"document_keyword": name, "content_ltks": item.content.lower()}
    row |= {"similarity": score, "term_similarity": score / 2, "vector_similarity": score}
    if version == "1.0" and not body.get("rerank_id"):  # On Infinity, the three scores are equal.
        row["term_similarity"] = score
    if body.get("highlight") or version == "0.21.1":
        row["highlight"] = item.content
    if body.get("reference_metadata") and version == "0.27.0" and item.document.metadata:
        row["document_metadata"] = item.document.metadata
    return row


def reference(item, version):
    """A source of an answer. Its `url` and `document_metadata` are null even if the document has metadata."""
    row = _chunk(item, version) | {"document_name": item.document.name, "similarity": None, "url": None}
    return row if version == "0.21.1" else row | {"document_metadata": None}


def chat(item, version):
    row = {"id": item.id, "name": item.name, "description": "A helpful Assistant"}
    if version == "0.21.1":
        return row | {"datasets": [{"id": dataset.id, "name": dataset.name} for dataset in item.datasets]}
    return row | {"dataset_ids": [dataset.id for dataset in item.datasets]}
