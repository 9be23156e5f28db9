"""Prometheus metrics."""

import time
from collections.abc import Iterator
from itertools import product
from typing import get_args

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..store.disk import free_bytes
from ..store.folders import JobFolders
from ..store.queue import Queue
from ..store.records import Lane, State
from ..workers.attempt import ATTEMPT_SECONDS
from ..workers.dispatcher import Dispatcher
from .takes import answers_with

REQUEST_SECONDS = Histogram(
    "framein_request_seconds", "Time until an answer begins.", ["route", "status"], registry=None
)


class TimeRequests:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()

        async def send_timed(message: Message) -> None:
            if message["type"] == "http.response.start":
                # The route's name and never the path, which is the client's text.
                route = getattr(scope.get("route"), "name", "none")
                REQUEST_SECONDS.labels(route, message["status"]).observe(time.perf_counter() - started)
            await send(message)

        await self._app(scope, receive, send_timed)


class _Present(Collector):
    """What is true at the moment of asking."""

    def __init__(self, queue: Queue, folders: JobFolders, dispatcher: Dispatcher) -> None:
        self._queue, self._folders, self._dispatcher = queue, folders, dispatcher

    def collect(self) -> Iterator[Metric]:
        jobs = GaugeMetricFamily("framein_jobs", "Jobs that are stored.", labels=["state", "lane"])
        counts = self._queue.counts()
        for labels in product(get_args(State), get_args(Lane)):
            jobs.add_metric(labels, counts.get(labels, 0))
        busy = GaugeMetricFamily("framein_worker_busy", "1 while it works.", labels=["worker"])
        loaded = GaugeMetricFamily("framein_worker_loaded", "1 while it holds a model.", labels=["worker"])
        for slot in self._dispatcher.slots:
            busy.add_metric([slot.runner.name], not slot.idle)
            loaded.add_metric([slot.runner.name], slot.runner.loaded is not None)
        free = GaugeMetricFamily(
            "framein_disk_free_bytes", "On the data folder's disk.", free_bytes(self._folders.path)
        )
        yield from (jobs, busy, loaded, free)


def routes(queue: Queue, folders: JobFolders, dispatcher: Dispatcher) -> APIRouter:
    router, registry = APIRouter(tags=["server"]), CollectorRegistry()
    ProcessCollector(registry=registry)
    for collector in (REQUEST_SECONDS, ATTEMPT_SECONDS, _Present(queue, folders, dispatcher)):
        registry.register(collector)

    @router.get("/metrics", **answers_with("text/plain"))
    def get_metrics() -> Response:
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    return router
