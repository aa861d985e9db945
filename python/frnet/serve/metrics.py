"""What `/metrics` reports. No label's value comes from a client, so the series stay few."""

import time

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from frnet.serve.limits import Queue
from frnet.serve.predict import Answer

# From a card's stages to a CPU's full queue.
SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)


class Metrics:
    def __init__(self, queue: Queue) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter(
            "frnet_requests", "Requests to /predict", ["status"], registry=registry
        )
        self.request_seconds = Histogram(
            "frnet_request_seconds",
            "From a successful request's head to the start of its answer",
            buckets=SECONDS,
            registry=registry,
        )
        self.stage_seconds = Histogram(
            "frnet_stage_seconds",
            "The engine's stages",
            ["stage"],
            buckets=SECONDS,
            registry=registry,
        )
        self.points = Counter("frnet_points", "Points in the labelled clouds", registry=registry)
        self.warned = Counter("frnet_warned_answers", "Answers with a warning", registry=registry)
        queued = Gauge("frnet_queue_length", "Requests in hand", registry=registry)
        queued.set_function(lambda: queue.length)

    def count(self, answer: Answer) -> None:
        self.points.inc(answer.points)
        self.warned.inc(answer.has_warnings)
        for stage, milliseconds in answer.timing_ms.items():
            self.stage_seconds.labels(stage).observe(milliseconds / 1000)


class CountRequests:
    """Middleware, so that it also sees the requests that are refused before they are read."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self.app = app
        self.metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not scope.get("path", "").endswith("/predict"):
            return await self.app(scope, receive, send)
        start = time.perf_counter()

        async def count_and_send(message: Message) -> None:
            if message["type"] == "http.response.start":
                self.metrics.requests.labels(message["status"]).inc()
                if message["status"] == 200:
                    self.metrics.request_seconds.observe(time.perf_counter() - start)
            await send(message)

        await self.app(scope, receive, count_and_send)
