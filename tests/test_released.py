"""Programs written against a release keep working."""

import asyncio
import importlib
import inspect
import re
from functools import reduce
from pathlib import Path

import pytest

from connector.ragflow import Connector, Ragflow
from connector.settings import Settings
from tests.fake import KEY
from tests.harness import run

LINES = re.findall(r"(?m)^[^#\n].*", Path(__file__).with_name("released.txt").read_text("utf-8"))


@pytest.mark.parametrize("line", LINES)
def test_a_released_name_imports_from_its_old_path_and_takes_its_old_calls(line):
    module, name, parameters = re.fullmatch(r"([\w.]+):([\w.]+)(?:\((.*)\))?", line).groups()
    found = reduce(getattr, name.split("."), importlib.import_module(module))
    if parameters is None:
        return
    signature = inspect.signature(found)
    names = re.findall(r"\w+", parameters)
    required = re.findall(r"\w+\b(?!=)", parameters)
    assert list(signature.bind(*names).arguments) == names
    signature.bind(**dict.fromkeys(names))
    signature.bind(*required)


async def test_the_server_does_not_load_the_old_names():
    _, _, imports = await run(env={"PYTHONVERBOSE": "1", "RAGFLOW_TOOLS": "all"})
    assert "connector.tools.read" in imports
    assert "connector.search" not in imports


async def test_a_program_on_the_old_modules_still_searches(backend):
    from connector.search.arguments import SearchArguments
    from connector.search.call import Call

    from connector.search import presenting, retrieval

    connector = Connector(Settings(base_url=backend.url, api_key=KEY))
    call = Call(Ragflow(connector, KEY), connector.settings)
    arguments, _ = SearchArguments.parse({"question": "valve"})
    try:
        assert [hit.chunk.content for hit in (await retrieval.search(call, arguments)).hits] == ["pump and valve"]
        assert "pump and valve" in (await presenting.retrieval(call, arguments)).text
    finally:
        await connector.close()


async def test_a_long_lived_ragflow_works_after_the_timeout_has_passed(backend):
    connector = Connector(Settings(base_url=backend.url, api_key=KEY, timeout=1))
    ragflow = Ragflow(connector, KEY)
    try:
        await ragflow.datasets()
        await asyncio.sleep(1.1)
        backend.account.add("New")
        ragflow.renew()
        assert [dataset.name for dataset in await ragflow.datasets()] == ["Manuals", "New"]
    finally:
        await connector.close()
