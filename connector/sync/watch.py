"""Watches a folder for changes that need a sync."""

import asyncio
import os
from contextlib import aclosing, suppress
from pathlib import Path

from watchfiles import Change, awatch

from connector.errors import SettingsError
from connector.folders.exclusions import IGNORE_FILES, Exclusions
from connector.folders.ignore_file import UnreadableRules
from connector.sync.scan import locate

_QUIET_MS = 500  # Wait until there is no change for this long, so that a rebuild is not synced halfway through.
_MAX_DELAY_MS = 30_000  # Report changes after this long even if they have not stopped.


async def watch_folder(folder: Path, changed: asyncio.Event) -> None:
    """Set `changed` once the watcher is ready, and after each change. Keep watching if the folder is replaced."""
    locate(folder)  # Raises an error if the folder is missing at the start.
    while True:
        try:
            with suppress(FileNotFoundError):
                await _watch_until_replaced(folder, changed)
        except OSError as error:
            raise SettingsError(f"The folder cannot be watched: {error}. Set WATCHFILES_FORCE_POLLING=1.") from None
        await asyncio.sleep(_QUIET_MS / 1000)
        if not os.path.isdir(os.path.expanduser(folder)):
            changed.set()  # The sync reports the missing folder.
            while not os.path.isdir(os.path.expanduser(folder)):
                await asyncio.sleep(_QUIET_MS / 1000)


async def _watch_until_replaced(folder: Path, changed: asyncio.Event) -> None:
    """Set `changed` after each change. Return when the watcher must be restarted, as when the folder is replaced."""
    folder = Path(os.path.expanduser(folder))
    root, watched = folder.resolve(), folder.stat()
    batches = awatch(
        root,
        watch_filter=None,
        step=_QUIET_MS,
        debounce=_MAX_DELAY_MS,
        rust_timeout=_QUIET_MS,
        yield_on_timeout=True,
        ignore_permission_denied=True,
    )
    exclusions = Exclusions(root)
    is_first = True  # The first sync waits for a batch, so that no change is missed while the watcher starts.
    async with aclosing(batches):
        while True:
            try:
                batch = await anext(batches)
            except ExceptionGroup as error:  # watchfiles fails on a new file whose name is not UTF-8.
                if is_first:  # Restarting the watcher would fail in the same way.
                    raise OSError(error.exceptions[0]) from None
                return
            current = folder.stat()
            # A new folder can reuse the inode of a deleted folder, so also check for the deletion event.
            if not os.path.samestat(watched, current) or (Change.deleted, str(root)) in batch:
                return
            if watched.st_nlink and not current.st_nlink:
                raise SettingsError(
                    "The mounted folder was deleted on the host. Restart the container to mount it again."
                )
            if is_first or any(_needs_sync(change, Path(name), root, exclusions) for change, name in batch):
                exclusions = Exclusions(root)  # The ignore files may have changed too.
                changed.set()
            is_first = False


def _needs_sync(change: Change, path: Path, root: Path, exclusions: Exclusions) -> bool:
    is_folder = os.path.isdir(path)
    if is_folder and change is Change.modified:  # Polling reports the folder of each new or deleted file.
        return False
    if path.name in IGNORE_FILES:
        path, is_folder = path.parent, True
    try:
        return path == root or not exclusions.excludes(path, is_folder)
    except UnreadableRules:
        return True
