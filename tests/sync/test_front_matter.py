"""A file's front matter becomes its document's metadata."""

import pytest

from tests.harness import connect
from tests.sync.site import assert_sync_writes_nothing


def metadata(site, name):
    return {key: value for key, value in site.document(name).metadata.items() if key != "mcp_sync_marks"}


async def test_front_matter_can_be_filtered_by_and_is_written_only_once(site):
    text = '---\n# reviewed yearly\nyear: 2024\ntags: [pump, "seals, shaft"]\ndraft:\n---\npump'
    site.write({"a.md": "\ufeff" + text.replace("\n", "\r\n"), "b.md": "---\nyear: 2020\n---\npump", "c.yaml": text})
    await site.sync()
    assert (set(metadata(site, "a.md")), metadata(site, "c.yaml.txt")) == ({"year", "tags"}, {})
    recent = {"name": "year", "comparison_operator": ">", "value": 2021}
    async with connect(site.backend) as assistant:
        assert await assistant.files(metadata_condition=recent) == {"a.md"}
    await assert_sync_writes_nothing(site)


async def test_front_matter_keys_follow_the_file_and_user_keys_are_kept(site):
    site.write({"a.md": "---\nyear: 2024\ndraft: yes\n---\none"})
    await site.sync()
    site.document("a.md").metadata |= {"owner": "ann", "team": "ops"}
    site.write({"a.md": "---\nyear: 2025\nowner: bob\n---\ntwo"})
    await site.sync()
    assert metadata(site, "a.md") == {"year": "2025", "owner": "ann", "team": "ops"}
    await assert_sync_writes_nothing(site)
    site.write({"a.md": "three"})
    await site.sync()
    assert metadata(site, "a.md") == {"owner": "ann", "team": "ops"}


async def test_front_matter_cannot_overwrite_the_marks_or_replace_a_link_with_a_path(site):
    site.write({"a.md": "---\nmcp_sync_marks: x\nurl: /a/\n---\na", "b.md": "---\nurl: https://example.com/b\n---\nb"})
    await site.sync()
    await site.sync(link_base="https://example.com/docs")
    assert metadata(site, "a.md") == {"url": "https://example.com/docs/a.md"}
    assert metadata(site, "b.md") == {"url": "https://example.com/b"}
    await assert_sync_writes_nothing(site)


async def test_a_value_that_ragflow_refuses_is_reported_and_other_metadata_is_kept(site):
    if site.backend.version == "0.21.1":
        pytest.skip("0.21.1 stores metadata in its database, which accepts any value.")
    site.write({"a.md": "---\ndate: 2024-01-31\n---\none"})
    await site.sync()
    site.document("a.md").metadata["owner"] = "ann"
    site.write({"a.md": "---\nteam: ops\ndate: soon\n---\ntwo"})
    report = await site.sync()
    assert (report.is_synced, metadata(site, "a.md")) == (True, {"team": "ops", "owner": "ann"})
    assert "lacks the front matter “date”" in report.warnings["a.md"]
    await assert_sync_writes_nothing(site)


@pytest.mark.parametrize(
    ("front", "reason"),
    [
        ("title: Pumps: a guide", "not valid YAML"),
        (r'a: "\UFFFFFFFF"', "not valid YAML"),
        (f"a: &a {'x' * 5000}\nb: [{'*a, ' * 50}]", "characters long"),
    ],
    ids=["broken", "escape", "aliases"],
)
async def test_unusable_front_matter_is_reported_and_the_text_is_uploaded(site, front, reason):
    site.write({"a.md": (text := f"---\n{front}\n---\npump")})
    assert reason in (await site.sync()).warnings["a.md"]
    assert (site.texts(), metadata(site, "a.md")) == ({"a.md": text}, {})
