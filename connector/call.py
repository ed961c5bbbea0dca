"""The context of one tool call."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from connector.errors import Missing, Unavailable
from connector.ragflow import Ragflow
from connector.settings import Settings

DEMO_NOTE = "Demo backend: this is keyword search over local files, not RAGFlow."

T = TypeVar("T")


@dataclass(frozen=True)
class Call:
    ragflow: Ragflow
    settings: Settings
    argument_notes: tuple[str, ...] = ()
    progress: Callable[[str], None] = lambda _: None  # Tells the client what a slow call is doing.

    @property
    def notes(self) -> tuple[str, ...]:
        """What the result must say, whichever tool runs."""
        return (*self.argument_notes, DEMO_NOTE) if self.settings.demo else self.argument_notes

    def hint(self, tool: str, text: str) -> str:
        """A sentence that names an optional tool, or nothing while that tool is off."""
        return f" {text}" if tool in self.settings.tools else ""

    async def renewing(self, attempt: Callable[[], Awaitable[T]], doubt: Callable[[T], bool] = lambda _: False) -> T:
        """Run `attempt`, and once more on fresh lists if stale ones could explain a miss or a doubtful result."""
        try:
            result = await attempt()
        except Missing:
            if not self.ragflow.renew(long_lists=False):
                raise
            return await attempt()
        if doubt(result) and self.ragflow.renew(long_lists=False):
            with suppress(Unavailable):
                return await attempt()
        return result
