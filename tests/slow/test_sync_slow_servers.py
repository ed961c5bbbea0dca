"""A slow or rate-limited server delays a sync, but no file is lost."""

import asyncio
import itertools

import pytest

from connector import limits
from connector.errors import ConnectorError
from connector.ragflow import rate_limit
from connector.sync import apply
from tests.fake import faults
from tests.sync.site import SHORT_TIMEOUT, open_site

FILES = {f"{number}.md": f"text {number}" for number in range(40)}


@pytest.fixture
async def site(tmp_path, monkeypatch):
    monkeypatch.setattr(rate_limit, "_FIRST_PAUSE", 0.001)
    async with open_site("1.0", tmp_path / "docs") as site:
        yield site


def is_upload(seen):
    return seen.method == "POST" and seen.path.endswith("/documents")


async def test_upload_requests_are_sent_one_at_a_time(site, monkeypatch):
    monkeypatch.setattr(apply, "_BATCH_BYTES", 1)
    in_flight, max_in_flight = 0, 0

    async def count(request):
        nonlocal in_flight, max_in_flight
        in_flight += 1
        max_in_flight = max(max_in_flight, in_flight)
        await asyncio.sleep(0.02)
        in_flight -= 1

    site.write(dict(itertools.islice(FILES.items(), 9)))
    site.backend.faults.append(faults.on("", count, when=is_upload))
    assert ((await site.sync()).is_synced, len(site.backend.uploads), max_in_flight) == (True, 9, 1)


async def test_an_upload_that_keeps_moving_may_take_longer_than_the_timeout(site):
    async def read_slowly(request):
        for _ in range(12):
            await request.content.readexactly(4 * limits.MIB)
            await asyncio.sleep(0.25)
        return await faults.reply(status=413)(request)

    site.write({"a.pdf": b"x" * 64 * limits.MIB})
    site.backend.faults.append(faults.on("", read_slowly, times=1, when=is_upload))
    site.backend.faults.append(faults.on("", faults.reply(status=413), when=is_upload))
    await site.sync({"timeout": 2})
    assert not next(filter(is_upload, site.backend.requests)).cancelled


@pytest.mark.parametrize("status", [429, 503])
async def test_all_files_are_uploaded_despite_a_rate_limit(site, status):
    requests = itertools.count()
    site.write(FILES)
    site.backend.faults.append(faults.on("", faults.reply(status=status), when=lambda seen: next(requests) % 5))
    assert (await site.sync()).is_synced
    assert (site.texts(), len(site.uploaded())) == (FILES, len(FILES))


async def test_a_permanent_rate_limit_ends_the_run(site):
    site.write(FILES)
    site.backend.faults.append(faults.on("", faults.reply(status=429), when=lambda seen: bool(site.documents)))
    with pytest.raises(ConnectorError, match="limiting requests"):
        await site.sync(SHORT_TIMEOUT)


async def test_a_file_that_is_too_large_for_a_proxy_names_the_limit(site):
    async def limit(request):
        return await faults.reply("<html>", 413)(request) if request.content_length > 5000 else None

    site.write({"a.md": "a", "large.md": "x" * 5000})
    site.backend.faults.append(faults.on("", limit, when=is_upload))
    report = await site.sync()
    assert (list(report.failed), site.texts()) == (["large.md"], {"a.md": "a"})
    assert "client_max_body_size" in report.failed["large.md"]


async def test_a_long_queue_is_not_a_stall(site, monkeypatch):
    monkeypatch.setattr(apply, "_STALL_TIMEOUTS", 0.1)
    site.write({"a.md": "a"})
    site.backend.queue_listings = 10
    site.backend.parse_listings = 0
    assert (await site.sync(SHORT_TIMEOUT)).is_synced


async def test_a_parse_that_keeps_reporting_events_is_not_a_stall(site, monkeypatch):
    async def report_progress(request):
        for document in site.documents:
            document.progress_msg += "\nParser: next page"

    monkeypatch.setattr(apply, "_STALL_TIMEOUTS", 0.1)
    site.write({"a.md": "a"})
    site.backend.parse_listings = 10
    site.backend.faults.append(faults.on("/documents", report_progress))
    assert (await site.sync(SHORT_TIMEOUT)).is_synced


async def test_an_upload_that_a_gateway_stores_and_then_refuses_leaves_one_document(site):
    async def store_and_refuse(request):
        await request.match_info.handler(request)
        return await faults.reply(status=503)(request)

    site.write({"a.md": "a"})
    site.backend.faults.append(faults.on("", store_and_refuse, times=1, when=is_upload))
    assert ((await site.sync()).is_synced, site.texts()) == (True, {"a.md": "a"})
