"""Documents as MCP resources."""

import re
from urllib.parse import quote

import pytest
from mcp import MCPError, UriTemplate, types

from connector import limits
from tests.harness import connect


async def read(assistant, uri):
    (contents,) = (await assistant.client.read_resource(uri)).contents
    assert (contents.uri, contents.mime_type) == (uri, "text/plain")
    return contents.text


@pytest.mark.parametrize("dataset", ["guides", "R&D / Ops", "手册"])
@pytest.mark.parametrize("name", ["R&D, 2025.md", "guides/setup.md", "燕鸥水泵.md", "C# or 100%?.md", "a+b=c.pdf"])
async def test_any_document_opens_as_text_however_the_client_escapes_it(backend, dataset, name):
    backend.account.add("R&D ")
    document = backend.account.add(dataset).add(name, ["# Title\nOne.", "Two."])
    async with connect(backend, tools="read") as assistant:
        _, template = (await assistant.client.list_resource_templates()).resource_templates
        as_vs_code = "ragflow://text/" + quote(name, safe="/&,%?#+=")
        as_the_sdk = UriTemplate.parse(template.uri_template).expand({"document": f"{dataset}/{name}"})
        all_escaped = f"ragflow://text/{quote(dataset, safe='')}/{quote(name, safe='')}"
        by_id = f"ragflow://text/{document.dataset.id}/{document.id}"
        for uri in (as_vs_code, as_the_sdk, all_escaped, by_id):
            assert await read(assistant, uri) == "# Title\nOne.\n\nTwo.\n"


async def test_each_completion_opens_its_own_document(backend):
    backend.account.add("Old").add("valve.md", ["the old valve"])
    async with connect(backend, tools="read") as assistant:
        _, template = (await assistant.client.list_resource_templates()).resource_templates
        reference = types.ResourceTemplateReference(type="ref/resource", uri=template.uri_template)
        names = (await assistant.client.complete(reference, {"name": "document", "value": "valve"})).completion.values
        texts = {name: await read(assistant, f"ragflow://text/{name}") for name in names}
    assert texts == {"Manuals/valve.md": "pump and valve\n", "Old/valve.md": "the old valve\n"}


async def test_a_huge_document_says_where_it_continues(backend):
    texts = [f"{number} " + "x" * (limits.LARGEST_BUDGET // 4) for number in range(5)]
    backend.account.add("Long").add("a.md", texts)
    async with connect(backend, tools="read") as assistant:
        *first, pointer = (await read(assistant, "ragflow://text/Long/a.md")).split("\n\n")
        rest = await read(assistant, re.search(r"continues at (\S+)\]", pointer)[1])
    assert first + rest.rstrip().split("\n\n") == texts


async def test_a_document_without_text_says_why(backend):
    backend.account.datasets[0].add("new.md")
    async with connect(backend, tools="read") as assistant:
        assert "no chunks" in await read(assistant, "ragflow://text/Manuals/new.md")


@pytest.mark.parametrize("path", ["Manuals", "Manuals/", "Manuals/gone.md", "Secrets/plan.md", "plan.md"])
async def test_a_missing_or_forbidden_document_is_refused(backend, path):
    backend.account.add("Secrets").add("plan.md", ["the plan"])
    async with connect(backend, tools="read", datasets="Manuals") as assistant:
        with pytest.raises(MCPError):
            await read(assistant, f"ragflow://text/{path}")


async def test_the_first_template_returns_json_from_the_named_dataset(backend):
    backend.account.add("Old").add("valve.md", ["the old valve"])
    async with connect(backend, tools="read") as assistant:
        template, _ = (await assistant.client.list_resource_templates()).resource_templates
        uri = UriTemplate.parse(template.uri_template).expand({"dataset": "Old", "document": "valve.md"})
        (contents,) = (await assistant.client.read_resource(uri)).contents
    assert (template.name, contents.mime_type) == ("document", "application/json")
    assert '"content":"the old valve"' in contents.text
