"""How old a cached list may be for one caller."""

import math
import time


class Freshness:
    """A caller takes what is cached until it has a reason to doubt it. Then it takes nothing from before its start."""

    def __init__(self) -> None:
        self.started = time.monotonic()
        self.oldest_accepted = -math.inf
        self.oldest_long_list = -math.inf  # Those take many requests, so a mere doubt only has them checked.
        self.used_old_entry = False

    @property
    def renewed(self) -> bool:
        return self.oldest_accepted == self.started

    def note_use(self, fetched_at: float) -> None:
        self.used_old_entry |= fetched_at < self.started

    def renew(self, long_lists: bool = True) -> None:
        self.oldest_accepted = self.started
        if long_lists:
            self.oldest_long_list = self.started
        self.used_old_entry = False
