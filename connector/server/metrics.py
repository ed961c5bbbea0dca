"""The `/metrics` route. No label value comes from a request, so callers cannot create new time series."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from connector.server.calls import CallRecord
from connector.server.service import Service

_PREFIX = "ragflow_mcp"
_MEDIA_TYPE = "text/plain; version=0.0.4"
_DURATION_BUCKETS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 25, 50)


class Metrics:
    """An ASGI app that counts the service's calls and serves the counts in Prometheus text format."""

    def __init__(self, service: Service) -> None:
        registry = self._registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, description: str, *labels: str) -> Counter:
            return Counter(f"{_PREFIX}_{name}", description, labels, registry=registry)

        self._calls = counter("calls", "Tool calls.", "tool", "outcome")
        self._errors = counter("errors", "Failed tool calls, by error type.", "tool", "error")
        self._empty_searches = counter("empty_searches", "Searches with no hits.")
        self._requests = counter("ragflow_requests", "Requests that tool calls sent to RAGFlow.")
        self._cache_hits = counter("cache_hits", "Lookups answered from a cache.")
        self._cache_misses = counter("cache_misses", "Lookups that needed a request to RAGFlow.")
        self._duration = Histogram(
            f"{_PREFIX}_call_duration_seconds",
            "Duration of tool calls.",
            ["tool"],
            buckets=_DURATION_BUCKETS,
            registry=registry,
        )
        in_flight = Gauge(f"{_PREFIX}_calls_in_flight", "Calls in flight.", registry=registry)
        in_flight.set_function(lambda: service.calls_in_flight)
        service.calls.listeners.append(self._record)

    def _record(self, call: CallRecord) -> None:
        self._calls.labels(call.tool, call.outcome).inc()
        self._duration.labels(call.tool).observe(call.seconds)
        self._requests.inc(call.requests)
        self._cache_hits.inc(call.cache_hits)
        self._cache_misses.inc(call.cache_misses)
        if call.error:
            self._errors.labels(call.tool, call.error).inc()
        if call.hits == 0:
            self._empty_searches.inc()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await Response(generate_latest(self._registry), media_type=_MEDIA_TYPE)(scope, receive, send)
