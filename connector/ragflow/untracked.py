"""Keeping long lists out of the sight of Python's cycle collector.

A full collection visits every container while the event loop waits: over half a second for the lists that the caches
may hold. Rows come from JSON and hold no cycle, so their reference counts alone free them.
"""

import ctypes
import gc
from typing import TypeVar

T = TypeVar("T")

_untrack = ctypes.PYFUNCTYPE(None, ctypes.py_object)(("PyObject_GC_UnTrack", ctypes.pythonapi))


def untracked(container: T) -> T:
    """The same container. Nothing in it may ever refer back to it, or it would never be freed."""
    if gc.is_tracked(container):
        _untrack(container)
    return container


def untrack_all(rows: object) -> None:
    """`untracked`, for the dicts, lists and tuples at every depth."""
    pending = [rows]
    while pending:
        part = pending.pop()
        if gc.is_tracked(part) and isinstance(part, dict | list | tuple):
            _untrack(part)
            pending += part.values() if isinstance(part, dict) else part
