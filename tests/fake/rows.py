"""Objects as each version writes them."""

_STATES_OF_1_0 = {"DONE": "COMPLETED", "FAIL": "FAILED"}


def dataset(item, version):
    return {
        "id": item.id,
        "name": item.name,
        "description": None,
        "avatar": None,
        "tenant_id": item.owner,
        "embedding_model": item.model,
        "document_count": len(item.documents),
        "chunk_count": sum(len(document.chunks) for document in item.documents),
        **({} if version == "0.21.1" else {"embedding_model_name": ""}),
    }


def document(item, version):
    return {
        "id": item.id,
        "name": item.name,
        "location": item.name,
        "dataset_id": item.dataset.id,
        "type": "doc",
        "size": 325,
        "chunk_count": len(item.chunks),
        "token_count": 40,
        "status": "1",
        "thumbnail": "",
        "meta_fields": item.metadata,
        "create_date": "2026-12-25T09:10:46",
        "update_date": "2026-12-25T09:12:59",
        "update_time": 1798189979753,
        **(
            {"ingestion_status": _STATES_OF_1_0.get(item.state, item.state)}
            if version == "1.0"
            else {"run": item.state}
        ),
    }


def _chunk(item):
    return {
        "id": item.id,
        "content": item.content,
        "document_id": item.document.id,
        "dataset_id": item.document.dataset.id,
        "image_id": item.image_id,
        "important_keywords": [],
        "positions": item.positions,
    }


def listed_chunk(item, version):
    row = _chunk(item) | {"docnm_kwd": item.document.name, "available": item.available}
    if version == "1.0":
        row |= {"chunk_id": row.pop("id"), "content_with_weight": row.pop("content")}
        del row["dataset_id"]
    return row


def hit(item, score, body, version):
    row = _chunk(item) | {"document_keyword": item.document.name, "content_ltks": item.content.lower()}
    row |= {"similarity": score, "term_similarity": score / 2, "vector_similarity": score}
    if body.get("highlight") or version == "0.21.1":
        row["highlight"] = item.content
    if body.get("reference_metadata") and version == "0.27.0" and item.document.metadata:
        row["document_metadata"] = item.document.metadata
    return row


def reference(item):
    return _chunk(item) | {"document_name": item.document.name, "similarity": None, "url": None}


def chat(item, version):
    row = {"id": item.id, "name": item.name, "description": "A helpful Assistant"}
    if version == "0.21.1":
        return row | {"datasets": [{"id": dataset.id, "name": dataset.name} for dataset in item.datasets]}
    return row | {"dataset_ids": [dataset.id for dataset in item.datasets]}
