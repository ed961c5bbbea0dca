"""MCP_LOG_QUESTIONS."""

import pytest

from connector import log
from tests.fake import KEY, faults
from tests.harness import connect


@pytest.fixture
def logged(caplog):
    """A function that returns the lines as the log's formatter writes them."""
    caplog.set_level("INFO", "connector")
    caplog.handler.setFormatter(log._OneLineFormatter())
    return lambda: caplog.text.splitlines()


async def test_the_question_and_the_document_are_not_logged_by_default(backend, logged):
    async with connect(backend) as assistant:
        await assistant.search("valve")
    assert logged()[0].endswith("1 hit, 1 dataset, caller local")


async def test_the_line_ends_with_the_question_and_the_first_document(backend, logged):
    async with connect(backend, MCP_LOG_QUESTIONS="true", tools="list_datasets") as assistant:
        await assistant.search("valve")
        await assistant.search("zebra")
        await assistant.call("list_datasets")
        backend.faults.append(faults.on("/retrieval", faults.reply(status=500)))
        await assistant.error(question="pump")
    endings = [line.partition("caller local")[2] for line in logged()]
    assert endings == [", question “valve”, first hit “valve.md”", ", question “zebra”", "", ", question “pump”"]


async def test_a_question_or_a_name_cannot_add_a_line_or_a_field(backend, logged):
    backend.account.datasets[0].add("gasket\r\nERROR forged\x1b[2J.md", ["gasket"])
    async with connect(backend, MCP_LOG_QUESTIONS="true") as assistant:
        await assistant.search("gasket\nINFO forged\u2028”, first hit “other %s")
    (line,) = logged()
    assert line.endswith('question “gasket INFO forged ", first hit “other %s”, first hit “gasket ERROR forged [2J.md”')


async def test_a_long_question_leaves_room_for_the_document_and_never_shows_part_of_the_key(backend, logged):
    backend.account.datasets[0].add("名" * 200, ["gasket"])
    async with connect(backend, MCP_LOG_QUESTIONS="true") as assistant:
        await assistant.search("gasket " * 83 + KEY + " gasket" * 500)
    (line,) = logged()
    assert "[masked]" in line
    assert KEY[:10] not in line
    assert line.endswith("名…”")
