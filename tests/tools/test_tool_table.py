"""The tool definitions, prompts and server details that a client receives, and the files generated from them."""

import base64
import re

import pytest
from mcp import MCPError

from connector.settings import OPTIONAL_TOOLS
from scripts.generate import generated
from tests.harness import ROOT, connect


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_the_default_list_is_one_small_flat_tool(backend, mode):
    async with connect(backend, mode) as assistant:
        listed = await assistant.client.list_tools()
    text = listed.model_dump_json(by_alias=True, exclude_none=True)
    (tool,) = listed.tools
    assert len(text.encode()) <= 5000
    assert not re.search(r'"(anyOf|\$ref|const|additionalProperties|outputSchema)"', text)
    assert (tool.annotations.read_only_hint, tool.annotations.open_world_hint) == (True, False)
    assert tool.input_schema["required"] == ["question"]
    assert " ".join(tool.input_schema["properties"]) == (
        "question dataset_ids document_ids page page_size similarity_threshold vector_similarity_weight top_k keyword "
        "rerank_id force_refresh format max_bytes metadata_condition extra_questions wordings neighbors "
        "max_per_document cross_languages use_kg toc_enhance"
    )
    assert tool.input_schema["properties"]["page_size"] == {
        "type": "integer",
        "minimum": 0,
        "maximum": 100,
        "default": 10,
        "description": "Hits per page. 1 to 100, default 10.",
    }


async def test_the_schema_shows_configured_defaults(backend):
    async with connect(backend, format="markdown", max_bytes=4000) as assistant:
        properties = (await assistant.client.list_tools()).tools[0].input_schema["properties"]
    assert (properties["format"]["default"], properties["max_bytes"]["default"]) == ("markdown", 4000)


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ("", []),
        ("ALL", OPTIONAL_TOOLS),
        (" ragflow_Read, list-documents ", ["read", "list_documents"]),
        ("answer", ["answer"]),
    ],
)
async def test_only_enabled_tools_are_listed_callable_or_named(backend, setting, expected):
    backend.account.add("Long").add("a.md", [f"pump {number} " * 300 for number in range(10)])
    async with connect(backend, tools=setting) as assistant:
        client = assistant.client
        listed = await client.list_tools()
        assert [tool.name for tool in listed.tools] == [f"ragflow_{key}" for key in ("retrieval", *expected)]
        assert (client.server_capabilities.resources is not None) == ("read" in expected)
        for key in set(OPTIONAL_TOOLS) - set(expected):
            with pytest.raises(MCPError, match="no tool"):
                await client.call_tool(f"ragflow_{key}", {})
        prompt = (await client.get_prompt("research", {"question": "Why?"})).messages[0].content.text
        hints = [client.instructions, prompt, await assistant.text(question="pump"), await assistant.text(question="x")]
    assert set(re.findall(r"ragflow_(\w+)", f"{hints}{listed}")) <= {"retrieval", *expected}
    assert ("ragflow_read" in hints[2]) == ("read" in expected)


async def test_the_operators_guidance_ends_the_search_tools_description(backend):
    async with connect(backend, guidance="Pump manuals, in German.", tools="read") as assistant:
        search, read = (await assistant.client.list_tools()).tools
    assert search.description.endswith("\n\nPump manuals, in German.")
    assert "German" not in read.description


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_the_server_has_a_title_and_an_icon(backend, mode):
    async with connect(backend, mode) as assistant:
        info = assistant.client.server_info
    assert info.title == "RAGFlow"
    assert base64.b64decode(info.icons[0].src.removeprefix("data:image/svg+xml;base64,")).startswith(b"<svg")


async def test_the_research_prompt(backend):
    async with connect(backend) as assistant:
        assert [prompt.name for prompt in (await assistant.client.list_prompts()).prompts] == ["research"]
        (message,) = (await assistant.client.get_prompt("research", {"question": "Why {x}?"})).messages
        with pytest.raises(MCPError, match="question"):
            await assistant.client.get_prompt("research", {})
    assert message.content.text.endswith("Question: Why {x}?")
    assert backend.requests == []


def test_generated_files_are_current():
    stale = [path.name for path, text in generated().items() if path.read_text("utf-8") != text]
    assert stale == [], "Run make generate."
    reference = (ROOT / "docs/arguments.md").read_text("utf-8")
    assert all(f"## ragflow_{key}\n" in reference for key in ("retrieval", *OPTIONAL_TOOLS))
