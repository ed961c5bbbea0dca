"""`ragflow-mcp sync`: one run, or one after each change."""

import asyncio
import sys
import threading
from pathlib import Path
from typing import Never

from tqdm import tqdm

from connector.errors import ConnectorError, KeyRejected, SettingsError
from connector.flags import SyncFlags
from connector.ragflow import Ragflow
from connector.ragflow.writes import Denied
from connector.sync.report import Progress, Report
from connector.sync.run import Options, sync
from connector.sync.scan import Scan, is_hidden, locate, scan
from connector.tasks import together
from connector.text import one_line

_FIRST_RETRY_SECONDS = 60
_LONGEST_RETRY_SECONDS = 3600
_WATCHER_READY_MS = 200


class _Bar(Progress):
    """On a terminal only, and only once there is something to do."""

    def __init__(self) -> None:
        self._bar: tqdm[Never] | None = None
        self._total = 0
        tqdm.set_lock(threading.RLock())  # Its own is a semaphore, which our abrupt exit would leak.

    def left(self, files: int) -> None:
        if self._bar is None and files:
            self._total = files
            self._bar = tqdm(total=files, desc="Syncing", unit="file", leave=False, disable=None)
        if self._bar is not None:
            self._bar.n = max(self._total - files, 0)
            self._bar.set_postfix_str("parsing")

    def sent(self, path: str) -> None:
        if self._bar is not None:
            self._bar.set_postfix_str(f"sent {one_line(path)}")

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


async def run(ragflow: Ragflow, flags: SyncFlags) -> bool:
    """Returns whether all is in step. With --watch, only an error or a signal ends it."""
    options = Options(flags.dataset, flags.link_base, flags.dry_run, flags.force, flags.name)
    changed = asyncio.Event()
    if flags.watch:
        await together(
            [_notice_changes(locate(flags.folder), changed), _follow(ragflow, flags.folder, options, changed)]
        )
    return (await _once(ragflow, scan(flags.folder), options, changed)).in_step


async def _notice_changes(root: Path, changed: asyncio.Event) -> None:
    from watchfiles import awatch

    def matters(_: object, path: str) -> bool:
        parts = Path(path).relative_to(root).parts
        return not any(is_hidden(part) and part != ".gitignore" for part in parts)

    # The first sync waits for the watcher's first word, so that no change falls between the two.
    batches = awatch(
        root, watch_filter=matters, rust_timeout=_WATCHER_READY_MS, yield_on_timeout=True, ignore_permission_denied=True
    )
    try:
        await anext(batches)
        changed.set()
        async for batch in batches:
            if batch:
                changed.set()
    except OSError as error:
        raise SettingsError(f"The folder cannot be watched: {error}. Set WATCHFILES_FORCE_POLLING=1.") from None


async def _follow(ragflow: Ragflow, folder: Path, options: Options, changed: asyncio.Event) -> None:
    settled: Scan | None = None  # The folder as it was when it was last in step.
    retry_seconds = _FIRST_RETRY_SECONDS
    await changed.wait()
    while True:
        changed.clear()
        try:
            found = await asyncio.to_thread(scan, folder)
            if found != settled:
                settled = None
                report = await _once(ragflow, found, options, changed)
                settled = found if report.in_step else None
        except (KeyRejected, Denied, SettingsError):
            raise
        except ConnectorError as error:
            print(f"ragflow-mcp: {error}", file=sys.stderr, flush=True)
        options = options._replace(force=False)  # Consent was for the folder as it was at the start.
        try:
            await asyncio.wait_for(changed.wait(), None if settled else retry_seconds)
            retry_seconds = _FIRST_RETRY_SECONDS
        except TimeoutError:
            retry_seconds = min(retry_seconds * 2, _LONGEST_RETRY_SECONDS)


async def _once(ragflow: Ragflow, found: Scan, options: Options, changed: asyncio.Event) -> Report:
    bar = _Bar()
    try:
        report = await sync(ragflow, found, options, bar, hurry=changed.is_set)
    finally:
        bar.close()
    if options.dry_run:
        for path, change in sorted(report.changes.items()):
            print(one_line(f"would be {change}: {path}"))
    for line in report.problems():
        print(line)
    print(f"Dry run. {report.summary()}" if options.dry_run else report.summary(), flush=True)
    return report
