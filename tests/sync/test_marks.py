"""The marks that a sync stores in its documents' metadata."""

import pytest

from connector.errors import ConnectorError
from tests.harness import connect
from tests.sync.site import SHORT_TIMEOUT, assert_sync_writes_nothing


async def test_version_1_marks_are_read_as_written(site):
    site.write({"guides/pump.md": "pump", "valve.md": "valve"})
    dataset = site.backend.account.add("docs")
    marks = (
        '{"version":1,"folder":"docs","path":"guides/pump.md","digest":"0b203c464bb32a27e8621a5cfcfae0f8",'
        '"generation":3,"link_base":"","repository":"","place":"0123456789abcdef"}'
    )
    dataset.add("guides/pump.md", ["pump"], {"mcp_sync_marks": marks})
    unmarked = dataset.add(
        "mcp_sync_1-46b42b4229cd7a39-3940d7e9acddc788-c9af477d19b132dbcda4ebbaa61c923d-1-0a1b2c3d.md"
    )
    unmarked.state, unmarked.data = "UNSTART", b"valve"
    report = await site.sync()
    assert (report.changes, site.uploaded()) == ({"valve.md": "added"}, [])
    assert site.texts() == {"guides/pump.md": "pump", "valve.md": "valve"}


async def test_newer_marks_stop_only_their_own_folder(site):
    site.write({"a.md": "a"})
    dataset = site.backend.account.add("docs")
    dataset.add("b.md", ["b"], {"mcp_sync_marks": '{"version":2,"folder":"code"}'})
    assert (await site.sync()).is_synced
    dataset.add("c.md", ["c"], {"mcp_sync_marks": '{"version":2,"folder":"docs"}'})
    site.write({"a.md": "edited"})
    with pytest.raises(ConnectorError, match=r"version 2.*Upgrade"):
        await site.sync(force=True)
    assert site.texts() == {"a.md": "a", "b.md": "b", "c.md": "c"}


async def test_a_document_whose_marks_were_erased_is_still_recognized(site):
    site.write({"a.md": "a", "b.md": "b"})
    await site.sync()
    site.document("a.md").metadata = {}
    await assert_sync_writes_nothing(site, env=SHORT_TIMEOUT)
    site.document("b.md").metadata = {"owner": "ann"}
    await site.sync(SHORT_TIMEOUT)
    assert set(site.document("b.md").metadata) == {"owner", "mcp_sync_marks"}
    assert len(site.uploaded()) == 2


async def test_tool_results_never_show_the_marks(site):
    site.write({"a.md": "pump"})
    await site.sync()
    async with connect(site.backend, tools="all") as assistant:
        assert "mcp_sync" not in await assistant.text(question="*", dataset_ids=["docs"])
        for form in ("json", "compact", "markdown", "full"):
            assert "mcp_sync" not in await assistant.text(question="pump", format=form)
        assert "mcp_sync" not in await assistant.text("list_documents", dataset_id="docs")
