"""A place where one thing runs at a time: a runner, and the thread that follows it."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Literal, TypeVar

from pydantic import BaseModel

from ..store.records import Lane
from .messages import Runner

# A cancelled worker stops at its next step. One that is loading, compiling or stuck is ended after this long.
CANCEL_SECONDS = 20

Result = TypeVar("Result")
log = logging.getLogger("framein")


class WorkerStatus(BaseModel):
    name: str
    lane: Lane
    state: Literal["idle", "busy", "away"]
    job: str | None
    model: str | None
    pid: int | None


class Slot:
    def __init__(self, runner: Runner, lane: Lane, on_idle: Callable[[], None]) -> None:
        self.runner, self.lane, self._on_idle = runner, lane, on_idle
        self.job: str | None = None
        self.unload_wanted = False
        self._thread = ThreadPoolExecutor(1, runner.name)
        self._lock = threading.Lock()
        self._pending = 0
        self._idle_since = time.monotonic()
        self._cancelled: tuple[str, float] | None = None

    @property
    def idle(self) -> bool:
        return self._pending == 0

    @property
    def status(self) -> WorkerStatus:
        runner = self.runner
        return WorkerStatus(
            name=runner.name,
            lane=self.lane,
            state="busy" if not self.idle else "idle" if runner.available else "away",
            job=self.job,
            model=runner.loaded,
            pid=runner.pid,
        )

    def submit(self, work: Callable[[], Result]) -> Future[Result]:
        with self._lock:
            self._pending += 1
        future = self._thread.submit(work)
        future.add_done_callback(self._release)
        return future

    def cancel(self, job: str) -> None:
        if self.job == job and not (self._cancelled and self._cancelled[0] == job):
            self._cancelled = job, time.monotonic()
            self.runner.cancel(job)

    def tend(self, unload_after: float) -> None:
        """Ends a worker that ignores a cancel, or that holds a GPU which it no longer needs."""
        now, cancelled = time.monotonic(), self._cancelled
        if cancelled and cancelled[0] == self.job and now > cancelled[1] + CANCEL_SECONDS:
            self.runner.stop()
        if self.idle and self.lane == "generative":
            if self.runner.pid and (self.unload_wanted or now > self._idle_since + unload_after):
                log.info("Unloading %s", self.runner.name)
                self.submit(self.runner.stop)
            self.unload_wanted = False

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)
        # A task that had only just begun may start a new worker after the first stop.
        while True:
            self.runner.stop()
            if self.idle:
                return
            time.sleep(0.02)

    def _release(self, _: object) -> None:
        with self._lock:
            self._pending -= 1
            self._idle_since = time.monotonic()
        self._on_idle()
