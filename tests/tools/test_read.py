import base64
import json
import re

import pytest
from mcp import MCPError, types

from connector import limits
from tests.fake import faults
from tests.harness import connect, notes

PNG = b"\x89PNG\r\n\x1a\n" + bytes(20)


@pytest.mark.parametrize("max_bytes", [1000, 8000, 100_000])
async def test_the_next_calls_give_every_enabled_chunk_once(ragflow, max_bytes):
    texts = [f'Paragraph {number} "水泵"\n' * (400 if number == 7 else number % 9 + 1) for number in range(260)]
    document = ragflow.account.add("长" * 128).add("长" * 80 + ".txt", texts)
    for number in (0, 40, *range(99, 202), 259):
        document.chunks[number].available = False
    ids, arguments = [], {"document_id": document.name}
    async with connect(ragflow, tools="read", max_bytes=max_bytes) as assistant:
        while arguments:
            text = await assistant.text("read", **arguments, reason="x")
            assert len(text.encode()) <= max_bytes
            result = json.loads(text)
            assert result["chunks"]
            ids += [chunk["id"] for chunk in result["chunks"]]
            arguments = dict(re.findall(r"(\w+)=(\w+)", result["notes"][-1]))
    assert ids == [chunk.id for chunk in document.chunks if chunk.available]
    assert result["notes"][-1] == "End of the document."


async def test_a_new_server_reads_a_hit_without_being_given_its_dataset(ragflow):
    ragflow.account.add("Other").add("other.md", ["text"])
    ragflow.account.add("Manuals").add("log.txt", [f"step{number}" for number in range(260)])
    async with connect(ragflow, tools="read") as assistant:
        (hit,) = (await assistant.search("step200"))["chunks"]
    async with connect(ragflow, tools="read") as assistant:
        result = await assistant.call("read", document_id=hit["document_id"], chunk_id=hit["id"])
        alone = await assistant.call("read", document_id=hit["document_id"], chunk_id=hit["id"], neighbors=0)
    assert [chunk["content"] for chunk in result["chunks"]] == ["step199", "step200", "step201"]
    assert [chunk["content"] for chunk in alone["chunks"]] == ["step200"]


async def test_a_cut_result_suggests_a_budget_that_is_large_enough(backend):
    document = backend.account.add("Long").add("a.md", [f"{number} " * 5000 for number in range(3)])
    arguments = {"document_id": "a.md", "chunk_id": document.chunks[1].id}
    async with connect(backend, tools="read") as assistant:
        cut = await assistant.call("read", **arguments)
        assert [chunk.get("truncated") for chunk in cut["chunks"]] == [True]
        whole = await assistant.call("read", **arguments, max_bytes=re.findall(r"max_bytes=(\d+)", notes(cut))[-1])
    assert [chunk["content"] for chunk in whole["chunks"]] == [chunk.content for chunk in document.chunks]


async def test_wrong_ids_get_clear_errors(ragflow):
    dataset = ragflow.account.add("Manuals")
    document, other = dataset.add("a.md", ["one", "two"]), dataset.add("b.md", ["three"])
    dataset.add("unparsed.md")
    ragflow.account.add("Archive").add("b.md", ["four"])
    document.chunks[1].available = False
    async with connect(ragflow, tools="read") as assistant:
        for chunk_id in ("0" * 16, "../..?x=1", other.chunks[0].id):
            assert "search again" in await assistant.error("read", document_id="a.md", chunk_id=chunk_id)
        assert "disabled" in await assistant.error("read", document_id="a.md", chunk_id=document.chunks[1].id)
        assert other.id in await assistant.error("read", document_id="b.md")
        assert "No document" in await assistant.error("read", document_id=document.id, dataset_id="Archive")
        assert "not parsed" in notes(await assistant.call("read", document_id="unparsed.md"))
        assert "lists 2 in all" in notes(await assistant.call("read", document_id="a.md", start=500))


@pytest.mark.parametrize("bucket", [None, "imagetemps"])
async def test_a_picture_comes_as_image_content_within_a_limit(ragflow, bucket):
    dataset = ragflow.account.add("Manuals")
    (chunk,) = dataset.add("a.md", ["Figure"]).chunks
    chunk.image_id = f"{bucket or dataset.id}-{chunk.id}"
    async with connect(ragflow, tools="read") as assistant:

        async def read(picture):
            ragflow.pictures = {chunk.image_id: picture} if picture else {}
            return (
                await assistant.client.call_tool("ragflow_read", {"document_id": "a.md", "chunk_id": chunk.id})
            ).content

        _, image = await read(PNG)
        assert (image.mime_type, base64.b64decode(image.data)) == ("image/png", PNG)
        for picture in (PNG + bytes(limits.PICTURE_BYTES), b"<svg/>", None):
            (block,) = await read(picture)
            assert "picture is left out" in block.text
            assert "Figure" in block.text


async def test_documents_are_resources_with_completion(backend):
    backend.account.add("R&D / Ops").add("Über 100%?.md", ["one", "two"])
    async with connect(backend, tools="read") as assistant:
        client = assistant.client
        template, _ = (await client.list_resource_templates()).resource_templates
        reference = types.ResourceTemplateReference(type="ref/resource", uri=template.uri_template)

        async def complete(name, value, **context):
            return (await client.complete(reference, {"name": name, "value": value}, context)).completion.values

        assert await complete("dataset", "r&") == ["R&D / Ops"]
        assert await complete("document", "", dataset="Manuals") == ["pump.md", "valve.md"]
        assert await complete("document", "über") == ["Über 100%?.md"]
        uri = "ragflow://documents/R%26D%20%2F%20Ops/%C3%9Cber%20100%25%3F.md"
        for suffix, expected in (("", ["one", "two"]), ("?start=2", ["two"])):
            (contents,) = (await client.read_resource(uri + suffix)).contents
            assert [chunk["content"] for chunk in json.loads(contents.text)["chunks"]] == expected
        for wrong in ("ragflow://documents/Manuals/gone.md", "file:///a"):
            with pytest.raises(MCPError) as error:
                await client.read_resource(wrong)
            assert error.value.code == types.INVALID_PARAMS


async def test_a_parent_without_a_position_is_read_and_a_disabled_chunk_is_not(backend):
    texts = ["alpha one.", "beta two.", "alpha one. beta two.", "Withdrawn, though it says alpha one."]
    document = backend.account.add("Long").add("a.pdf", texts, positions=lambda i: [])
    *_, parent, disabled = document.chunks
    parent.available = disabled.available = False
    async with connect(backend, tools="read") as assistant:
        assert parent.content in await assistant.text("read", document_id="a.pdf", chunk_id=parent.id)
        assert "disabled" in await assistant.error("read", document_id="a.pdf", chunk_id=disabled.id)


async def test_a_disabled_chunk_is_refused_without_reading_the_whole_document(ragflow):
    texts = ["Header" + " " * number if number % 2 else f"step{number}" for number in range(1000)]
    document = ragflow.account.add("Long").add("a.md", ["Header. The old torque is 90 Nm.", *texts])
    document.chunks[0].available = False
    async with connect(ragflow, tools="read") as assistant:
        assert "disabled" in await assistant.error("read", document_id="a.md", chunk_id=document.chunks[0].id)
    assert len(ragflow.sent("/chunks")) <= 3


async def test_a_failing_engine_is_not_mistaken_for_a_stale_id_or_the_end(backend):
    document = backend.account.add("Long").add("a.md", [f"step{number}" for number in range(10_050)])
    failure = faults.reply({"code": 100, "message": "BadRequestError('search_phase_execution_exception')"})
    backend.faults.append(faults.on("/chunks", failure, when=lambda seen: seen.query.get("page", "101") == "101"))
    async with connect(backend, tools="read") as assistant:
        assert "step7" in await assistant.text("read", document_id="a.md", chunk_id=document.chunks[7].id)
        result = await assistant.call("read", document_id="a.md", start=9990)
        assert (len(result["chunks"]), result["next_start"]) == (10, 10_000)
        assert "only the first 10,000" in await assistant.error("read", document_id="a.md", start=10_001)


async def test_a_disabled_chunk_that_extends_an_enabled_chunk_is_not_a_parent(ragflow):
    step = "Tighten the four bolts of the housing crosswise."
    document = ragflow.account.add("Manuals").add("a.md", [step, f"{step} Use 90 Nm."])
    document.chunks[1].available = False
    async with connect(ragflow, tools="read") as assistant:
        assert "disabled" in await assistant.error("read", document_id="a.md", chunk_id=document.chunks[1].id)
