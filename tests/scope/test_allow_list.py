"""Nothing outside RAGFLOW_DATASETS is searched, read, listed or named."""

from types import SimpleNamespace

import pytest
from mcp import MCPError, types

from tests.fake import rows
from tests.harness import connect

PNG = b"\x89PNG\r\n\x1a\n" + bytes(20)


@pytest.fixture
async def library(ragflow):
    public, hidden = ragflow.account.add("Public"), ragflow.account.add("Classified")
    manual = public.add("manual.md", ["pump manual"], {"year": 2024})
    secret = hidden.add("classified.md", ["pump classified"], {"classified": "yes"})
    return SimpleNamespace(ragflow=ragflow, public=public, hidden=hidden, manual=manual, secret=secret)


def connect_with_allow_list(library):
    return connect(library.ragflow, datasets="public", tools="all")


async def test_searches_lists_and_suggestions_never_name_a_hidden_dataset(library):
    library.ragflow.account.add_chat("Classified helper", [library.public, library.hidden])
    leak = rows.hit(library.secret.chunks[0], 1, {}, "0.27.0")
    library.ragflow.extra_hits = [leak, leak | {"dataset_id": [library.public.id, library.hidden.id]}]
    unmatched = {"name": "year", "comparison_operator": "=", "value": 1}
    async with connect_with_allow_list(library) as assistant:
        texts = [await assistant.text(question="pump", format=format) for format in ("json", "markdown", "full")]
        assert all("manual.md" in text for text in texts)
        texts += [
            await assistant.text(question="fresco"),
            await assistant.text(question="a", metadata_condition=unmatched),
        ]
        texts += [await assistant.text(tool) for tool in ("list_datasets", "list_chats")]
        for reference in ("Clasified", library.hidden.id):
            texts.append(await assistant.error(question="pump", dataset_ids=reference))
            texts.append(await assistant.error("list_documents", dataset_id=reference))
        for reference in ("clasified.md", library.secret.id):
            texts.append(await assistant.error(question="pump", document_ids=reference))
            texts.append(await assistant.error("read", document_id=reference))
        texts.append(await assistant.error("answer", question="Why?", chat="helper"))
        template = types.ResourceTemplateReference(
            type="ref/resource", uri="ragflow://documents/{dataset}/{document}{?start}"
        )
        for name in ("dataset", "document"):
            texts += (await assistant.client.complete(template, {"name": name, "value": ""})).completion.values
        with pytest.raises(MCPError, match="No dataset"):
            await assistant.client.read_resource("ragflow://documents/Classified/classified.md")
    assert [text for text in texts if "classified" in text.lower()] == []
    assert not any(library.hidden.id in f"{seen.path}{seen.body}" for seen in library.ragflow.requests)


async def test_a_hidden_chunk_or_picture_is_withheld_even_if_ragflow_would_serve_it(library):
    library.manual.chunks[0].image_id = image_id = f"{library.hidden.id}-figure"
    library.ragflow.pictures[image_id] = PNG
    async with connect_with_allow_list(library) as assistant:
        assert "has no chunk" in await assistant.error(
            "read", document_id="manual.md", chunk_id=library.secret.chunks[0].id
        )
        result = await assistant.client.call_tool(
            "ragflow_read", {"document_id": "manual.md", "chunk_id": library.manual.chunks[0].id}
        )
    (block,) = result.content
    assert "picture is left out" in block.text
    assert library.ragflow.sent(image_id) == []


async def test_an_assistant_that_uses_hidden_datasets_is_refused(library):
    chat = library.ragflow.account.add_chat("Helper", [library.public], references=library.manual.chunks)
    async with connect_with_allow_list(library) as assistant:
        assert (await assistant.call("answer", question="Why?"))["answer"] == "An answer."
        chat.references = library.secret.chunks
        assert "outside RAGFLOW_DATASETS" in await assistant.error("answer", question="Why?")
        chat.datasets.append(library.hidden)
        library.ragflow.requests.clear()
        assert "outside RAGFLOW_DATASETS" in await assistant.error("answer", question="Why?", chat="helper")
    assert library.ragflow.sent("/completions") == []


async def test_an_allow_list_that_matches_nothing_allows_nothing(backend):
    async with connect(backend, datasets="Manual") as assistant:
        message = await assistant.error(question="pump")
    assert "RAGFLOW_DATASETS" in message
    assert "Manuals" not in message
