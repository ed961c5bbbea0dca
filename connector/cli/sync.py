"""The `ragflow-mcp sync` command. It syncs once or, with --watch, after each change."""

import asyncio
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Never

from tqdm import tqdm

from connector.cli.progress import progress_bar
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
_MAX_RETRY_SECONDS = 3600
_LOG_INTERVAL_SECONDS = 15


class _ConsoleProgress(Progress):
    """Prints each deletion, and shows a progress bar. Without a terminal, as in CI, prints a periodic line instead."""

    def __init__(self) -> None:
        self._bar: tqdm[Never] | None = None
        self._total = self._remaining = 0
        self._sent: set[str] = set()
        self._deleted: set[str] = set()
        self._log_task = None if sys.stderr.isatty() else asyncio.create_task(self._log_progress())

    def remaining(self, files: int) -> None:
        self._remaining = files
        if self._bar is None and files:
            self._total = files
            self._bar = progress_bar("Syncing", files, "file")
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
            done = max(self._total - self._remaining, 0)
            counts = f"{len(self._sent)} sent, {done} of {count(self._total, 'file')} done"
            state = counts if self._total else "waiting for RAGFlow"
            print(f"Syncing for {time.monotonic() - started:.0f} s: {state}.", file=sys.stderr)


async def run(ragflow: Ragflow, flags: SyncFlags) -> bool:
    """Run the command, and return whether every file is synced. With --watch, run until an error or a signal."""
    options = Options(flags.dataset, flags.link_base, flags.dry_run, flags.force, flags.name)
    read_folder = partial(scan, flags.folder, Credentials.of(ragflow))
    changed = asyncio.Event()
    if flags.watch:
        from connector.sync.watch import watch_folder  # Imported late, since it loads watchfiles.

        watching = watch_folder(flags.folder, changed)
        await together([watching, _sync_after_each_change(ragflow, read_folder, options, changed)])
    report = await _sync_once(ragflow, read_folder(), options, changed)
    return report.is_synced


async def _sync_after_each_change(
    ragflow: Ragflow, read_folder: Callable[[], Scan], options: Options, changed: asyncio.Event
) -> None:
    """Sync whenever `changed` is set. Retry an incomplete sync with exponential backoff."""
    last_synced: Scan | None = None  # The scan of the latest sync, if that sync was complete.
    retry_seconds = _FIRST_RETRY_SECONDS
    is_first = True
    await changed.wait()
    while True:
        changed.clear()
        try:
            found = await asyncio.to_thread(read_folder)
            if found != last_synced:
                last_synced = None
                report = await _sync_once(ragflow, found, options, changed)
                last_synced = found if report.is_synced else None
        except (KeyRejected, Denied):
            raise
        except ConnectorError as error:
            # A bad folder is fatal only in the first run. Later, it may be missing because it is being rebuilt.
            if isinstance(error, SettingsError) and is_first:
                raise
            print(f"ragflow-mcp: {error}", file=sys.stderr, flush=True)
        is_first = False
        options = options._replace(force=False)  # --force applies only to the first attempt.
        try:
            await asyncio.wait_for(changed.wait(), None if last_synced else retry_seconds)
            retry_seconds = _FIRST_RETRY_SECONDS
        except TimeoutError:
            retry_seconds = min(retry_seconds * 2, _MAX_RETRY_SECONDS)


async def _sync_once(ragflow: Ragflow, found: Scan, options: Options, changed: asyncio.Event) -> Report:
    """Sync and print the report. Stop waiting for parses if `changed` is set, so that the next sync can start."""
    console = _ConsoleProgress()
    try:
        report = await sync(ragflow, found, options, console, stop_waiting=changed.is_set)
    finally:
        console.close()
    if options.dry_run:
        for path, change in sorted(report.changes.items()):
            print(one_line(f"would be {change}: {path}"))
    else:
        for path in report.deleted:  # A deletion whose reply was lost has not been printed yet.
            console.deleted(path)
    for line in report.problems():
        print(line)
    print(f"Dry run. {report.summary()}" if options.dry_run else report.summary(), flush=True)
    return report
