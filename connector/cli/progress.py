"""The progress bar of a long command."""

import threading
from typing import Never

from tqdm import tqdm

# tqdm's default lock is a multiprocessing semaphore, which would leak because the process exits abruptly.
tqdm.set_lock(threading.RLock())


def progress_bar(description: str, total: int, unit: str) -> "tqdm[Never]":
    """Return a bar that is drawn on stderr only if that is a terminal, and is erased when it is closed."""
    return tqdm(total=total, desc=description, unit=unit, leave=False, disable=None)
