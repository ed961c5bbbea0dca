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
    argument_notes: tuple[str, ...] = ()  # Notes on arguments that were corrected or ignored.
    progress: Callable[[str], None] = lambda _: None  # Tells the client what a slow call is doing.

    @property
    def notes(self) -> tuple[str, ...]:
        """The notes that every tool adds to its result."""
        return (*self.argument_notes, DEMO_NOTE) if self.settings.demo else self.argument_notes

    def hint(self, tool: str, text: str) -> str:
        """Return `text` with a leading space if the optional `tool` is enabled, and otherwise an empty string."""
        return f" {text}" if tool in self.settings.tools else ""

    async def renewing(self, attempt: Callable[[], Awaitable[T]], doubt: Callable[[T], bool] = lambda _: False) -> T:
        """Run `attempt`, and retry it once on fresh data if stale cached data may have caused a bad outcome.

        A bad outcome is a `Missing` error, or a result for which `doubt` returns True.
        """
        try:
            result = await attempt()
        except Missing as error:
            if not self.ragflow.lists.renew_after(error):
                raise
            return await attempt()
        if doubt(result) and self.ragflow.renew(long_lists=False):
            with suppress(Unavailable):  # The first result is better than an error.
                return await attempt()
        return result
