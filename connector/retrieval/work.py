"""Keeping long work on text from stalling other calls."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from connector.text import size

_FEW_BYTES = 50_000  # A usual search cuts fewer into units, which takes some milliseconds.
_USUAL_QUESTION = 150  # Bytes. A longer one has more terms to look for.

T = TypeVar("T")


async def off_the_loop(work: Callable[[], T], text_bytes: int, question: str) -> T:
    """Do `work`, in a thread if it costs as much as scoring a long text for the question."""
    if text_bytes * max(size(question) / _USUAL_QUESTION, 1) > _FEW_BYTES:
        return await asyncio.to_thread(work)
    await asyncio.sleep(0)  # Other calls get a turn between the stages of this one.
    return work()
