"""Nothing outside RAGFLOW_DATASETS is searched, read, listed or named."""

from types import SimpleNamespace

import pytest
from mcp import MCPError, types

from tests.fake import rows
from tests.harness import connect

PNG = b"\x89PNG\r\n\x1a\n" + bytes(20)


@pytest.fixture
async def world(ragflow):
    public, hidden = ragflow.account.add("Public"), ragflow.account.add("Classified")
    manual = public.add("manual.md", ["pump manual"], {"year": 2024})
    secret = hidden.add("classified.md", ["pump classified"], {"classified": "yes"})
    return SimpleNamespace(ragflow=ragflow, public=public, hidden=hidden, manual=manual, secret=secret)


def limited(world):
    return connect(world.ragflow, datasets="public", tools="all")


async def test_searches_lists_and_suggestions(world):
    world.ragflow.account.add_chat("Classified helper", [world.public, world.hidden])
    leak = rows.hit(world.secret.chunks[0], 1, {}, "0.27.0")
    world.ragflow.extra_hits = [leak, leak | {"dataset_id": [world.public.id, world.hidden.id]}]
    unmatched = {"name": "year", "comparison_operator": "=", "value": 1}
    async with limited(world) as assistant:
        texts = [await assistant.text(question="pump", format=format) for format in ("json", "markdown", "full")]
        assert all("manual.md" in text for text in texts)
        texts += [
            await assistant.text(question="fresco"),
            await assistant.text(question="a", metadata_condition=unmatched),
        ]
        texts += [await assistant.text(tool) for tool in ("list_datasets", "list_chats")]
        for reference in ("Clasified", world.hidden.id):
            texts.append(await assistant.error(question="pump", dataset_ids=reference))
            texts.append(await assistant.error("list_documents", dataset_id=reference))
        for reference in ("clasified.md", world.secret.id):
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
    assert not any(world.hidden.id in f"{seen.path}{seen.body}" for seen in world.ragflow.requests)


async def test_a_chunk_or_picture_that_ragflow_would_serve(world):
    world.manual.chunks[0].image_id = image_id = f"{world.hidden.id}-figure"
    world.ragflow.pictures[image_id] = PNG
    async with limited(world) as assistant:
        assert "has no chunk" in await assistant.error(
            "read", document_id="manual.md", chunk_id=world.secret.chunks[0].id
        )
        result = await assistant.client.call_tool(
            "ragflow_read", {"document_id": "manual.md", "chunk_id": world.manual.chunks[0].id}
        )
    (block,) = result.content
    assert "picture is left out" in block.text
    assert world.ragflow.sent(image_id) == []


async def test_an_assistant_that_draws_on_other_datasets(world):
    chat = world.ragflow.account.add_chat("Helper", [world.public], references=world.manual.chunks)
    async with limited(world) as assistant:
        assert (await assistant.call("answer", question="Why?"))["answer"] == "An answer."
        chat.references = world.secret.chunks
        assert "outside RAGFLOW_DATASETS" in await assistant.error("answer", question="Why?")
        chat.datasets.append(world.hidden)
        world.ragflow.requests.clear()
        assert "outside RAGFLOW_DATASETS" in await assistant.error("answer", question="Why?", chat="helper")
    assert world.ragflow.sent("/completions") == []


async def test_a_list_that_matches_nothing_allows_nothing(backend):
    async with connect(backend, datasets="Manual") as assistant:
        message = await assistant.error(question="pump")
    assert "RAGFLOW_DATASETS" in message
    assert "Manuals" not in message
