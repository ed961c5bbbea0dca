"""Limits that callers with different keys share, so that one key cannot block the others."""

from collections import Counter


class Quota:
    """Counts how much of a resource each key is using.

    The capacity is twice the limit, and a key is refused once its use would exceed the amount that is still free. So a
    key on its own gets the whole limit, a second key then gets half of the limit, a third a quarter, and so on.
    """

    def __init__(self, limit: int) -> None:
        self.total = 0
        self._limit = limit
        self._used = Counter[str]()

    def acquire(self, key: str, amount: int = 1) -> bool:
        """Add `amount` to the key's use. Return False, and add nothing, if the key has reached its share."""
        free = 2 * self._limit - self.total
        if self._used[key] + amount > free:
            return False
        self._used[key] += amount
        self.total += amount
        return True

    def release(self, key: str, amount: int = 1) -> None:
        self.total -= amount
        self._used[key] -= amount
        if not self._used[key]:
            del self._used[key]
