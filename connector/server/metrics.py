"""`/metrics`. Labels hold only our own words, so no caller can add a series."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from connector.server.records import CallRecord
from connector.server.service import Service

_PREFIX = "ragflow_mcp"
_MEDIA_TYPE = "text/plain; version=0.0.4"
_SECONDS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 25, 50)


class Metrics:
    def __init__(self, service: Service) -> None:
        registry = self._registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"{_PREFIX}_{name}", meaning, labels, registry=registry)

        self._calls = counter("calls", "Tool calls.", "tool", "outcome")
        self._errors = counter("errors", "Failed tool calls, by kind of error.", "tool", "error")
        self._empty = counter("empty_searches", "Searches with no hit.")
        self._requests = counter("ragflow_requests", "Requests that tool calls sent to RAGFlow.")
        self._cache_hits = counter("cache_hits", "Look-ups that a cache answered.")
        self._cache_misses = counter("cache_misses", "Look-ups that had to ask RAGFlow.")
        self._seconds = Histogram(
            f"{_PREFIX}_call_duration_seconds", "Time a tool call took.", ["tool"], buckets=_SECONDS, registry=registry
        )
        in_flight = Gauge(f"{_PREFIX}_calls_in_flight", "Calls under way.", registry=registry)
        in_flight.set_function(lambda: service.calls_in_flight)
        service.calls.listeners.append(self._count)

    def _count(self, call: CallRecord) -> None:
        self._calls.labels(call.tool, call.outcome).inc()
        self._seconds.labels(call.tool).observe(call.seconds)
        self._requests.inc(call.requests)
        self._cache_hits.inc(call.cache_hits)
        self._cache_misses.inc(call.cache_misses)
        if call.error:
            self._errors.labels(call.tool, call.error).inc()
        if call.hits == 0:
            self._empty.inc()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await Response(generate_latest(self._registry), media_type=_MEDIA_TYPE)(scope, receive, send)
