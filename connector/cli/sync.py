"""`ragflow-mcp sync`: one run, or one after each change."""

import asyncio
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Never

from tqdm import tqdm

from connector.errors import ConnectorError, KeyRejected, SettingsError
from connector.flags import SyncFlags
from connector.ragflow import Ragflow
from connector.ragflow.writes import Denied
from connector.sync.credentials import Credentials
from connector.sync.report import Progress, Report
from connector.sync.run import Options, sync
from connector.sync.scan import Scan, scan
from connector.tasks import together
from connector.text import count, one_line

_FIRST_RETRY_SECONDS = 60
_LONGEST_RETRY_SECONDS = 3600
_LOG_INTERVAL_SECONDS = 15


class _Console(Progress):
    """Prints each deletion. Shows a bar on a terminal, and elsewhere a line at intervals, for the log of a CI job."""

    def __init__(self) -> None:
        self._bar: tqdm[Never] | None = None
        self._total = self._left = 0
        self._sent: set[str] = set()
        self._deleted: set[str] = set()
        tqdm.set_lock(threading.RLock())  # Its own is a semaphore, which our abrupt exit would leak.
        self._log_task = None if sys.stderr.isatty() else asyncio.create_task(self._log_progress())

    def left(self, files: int) -> None:
        self._left = files
        if self._bar is None and files:
            self._total = files
            self._bar = tqdm(total=files, desc="Syncing", unit="file", leave=False, disable=None)
        if self._bar is not None:
            self._bar.n = max(self._total - files, 0)
            self._bar.set_postfix_str("parsing")

    def sent(self, path: str) -> None:
        self._sent.add(path)
        if self._bar is not None:
            self._bar.set_postfix_str(f"sent {one_line(path)}")

    def deleted(self, path: str) -> None:
        if path not in self._deleted:
            self._deleted.add(path)
            tqdm.write(one_line(f"deleted {path}"))
            sys.stdout.flush()

    def close(self) -> None:
        if self._log_task:
            self._log_task.cancel()
        if self._bar is not None:
            self._bar.close()

    async def _log_progress(self) -> None:
        started = time.monotonic()
        while True:
            await asyncio.sleep(_LOG_INTERVAL_SECONDS)
            done = max(self._total - self._left, 0)
            counts = f"{len(self._sent)} sent, {done} of {count(self._total, 'file')} done"
            state = counts if self._total else "waiting for RAGFlow"
            print(f"Syncing for {time.monotonic() - started:.0f} s: {state}.", file=sys.stderr)


async def run(ragflow: Ragflow, flags: SyncFlags) -> bool:
    """Returns whether all is in step. With --watch, only an error or a signal ends it."""
    options = Options(flags.dataset, flags.link_base, flags.dry_run, flags.force, flags.name)
    read_folder = partial(scan, flags.folder, Credentials.of(ragflow))
    changed = asyncio.Event()
    if flags.watch:
        from connector.sync.watch import notice_changes  # Imported late, since it loads watchfiles.

        await together([notice_changes(flags.folder, changed), _follow(ragflow, read_folder, options, changed)])
    return (await _once(ragflow, read_folder(), options, changed)).in_step


async def _follow(ragflow: Ragflow, read_folder: Callable[[], Scan], options: Options, changed: asyncio.Event) -> None:
    settled: Scan | None = None  # The folder as it was when it was last in step.
    retry_seconds = _FIRST_RETRY_SECONDS
    is_first = True
    await changed.wait()
    while True:
        changed.clear()
        try:
            found = await asyncio.to_thread(read_folder)
            if found != settled:
                settled = None
                report = await _once(ragflow, found, options, changed)
                settled = found if report.in_step else None
        except (KeyRejected, Denied):
            raise
        except ConnectorError as error:
            if isinstance(error, SettingsError) and is_first:  # Later, the folder may be missing only for a rebuild.
                raise
            print(f"ragflow-mcp: {error}", file=sys.stderr, flush=True)
        is_first = False
        options = options._replace(force=False)  # Consent was for the folder as it was at the start.
        try:
            await asyncio.wait_for(changed.wait(), None if settled else retry_seconds)
            retry_seconds = _FIRST_RETRY_SECONDS
        except TimeoutError:
            retry_seconds = min(retry_seconds * 2, _LONGEST_RETRY_SECONDS)


async def _once(ragflow: Ragflow, found: Scan, options: Options, changed: asyncio.Event) -> Report:
    console = _Console()
    try:
        report = await sync(ragflow, found, options, console, hurry=changed.is_set)
    finally:
        console.close()
    if options.dry_run:
        for path, change in sorted(report.changes.items()):
            print(one_line(f"would be {change}: {path}"))
    else:
        for path in report.deleted:  # Those whose reply was lost have not been printed yet.
            console.deleted(path)
    for line in report.problems():
        print(line)
    print(f"Dry run. {report.summary()}" if options.dry_run else report.summary(), flush=True)
    return report
