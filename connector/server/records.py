"""What is noted of a tool call, for the log and the metrics. It holds no question, name or key."""

from typing import NamedTuple

from connector.text import count


class CallRecord(NamedTuple):
    tool: str
    outcome: str  # "ok", "failed" or "cancelled"
    error: str  # The class of the error. Its text may quote the question.
    caller: str
    seconds: float
    requests: int
    cache_hits: int
    cache_misses: int
    size: int
    hits: int | None  # Only a search has these two.
    datasets: int | None

    def line(self) -> str:
        facts = [f"{self.outcome} ({self.error})" if self.error else self.outcome]
        if self.outcome == "ok":
            facts.append(f"{self.size} bytes")
        facts += [f"{self.seconds * 1000:.0f} ms", f"{self.requests} requests"]
        if self.hits is not None:
            facts.append(count(self.hits, "hit"))
        if self.datasets is not None:
            facts.append(count(self.datasets, "dataset"))
        return f"{self.tool} {', '.join(facts)}, caller {self.caller}"
