"""Decides which worker takes which job, and stops jobs and workers."""

import logging
import sqlite3
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from typing import get_args

from framein_engine.errors import BadInput

from ..downloads import Downloads
from ..errors import Conflict, DiskFull
from ..store.folders import JobFolders
from ..store.queue import Queue
from ..store.records import Lane, Order
from .attempt import attempt, settle
from .messages import Cut, Ended, Runner, WorkerLost
from .process import WorkerProcess
from .slot import Slot

TICK_SECONDS = 0.5

log = logging.getLogger("framein")


class Dispatcher:
    def __init__(
        self,
        queue: Queue,
        folders: JobFolders,
        downloads: Downloads,
        generative: Callable[[], Sequence[Runner]],
        unload_after: float,
    ) -> None:
        """`generative` gives the runners that there are now, which on a cluster come and go."""
        self._queue, self._folders, self._downloads = queue, folders, downloads
        self._generative, self._unload_after = generative, unload_after
        self._woken, self._closing = threading.Event(), threading.Event()
        self._quick = WorkerProcess("quick", card="-1")
        self.slots = [Slot(self._quick, "quick", self.wake)]
        self._placing = threading.Lock()  # a job is never seen as running before its slot knows it
        self._thread = threading.Thread(target=self._loop, name="dispatcher")

    def start(self) -> None:
        for job in self._queue.running():
            settle(self._folders[job], self._queue, "the server went down", retry=True)
        self.slots[0].submit(self._quick.start)
        self._thread.start()

    def close(self) -> None:
        """Jobs that are running go back in line, and this does not count against them."""
        self._closing.set()
        self.wake()
        self._thread.join()
        for slot in self.slots:
            slot.close()
        for running in self._queue.running():
            with self._queue.changing(running, "running") as job:
                if job:
                    job.set(attempts=job.row["attempts"] - 1)
            settle(self._folders[running], self._queue, "the server is stopping", retry=True)

    def wake(self) -> None:
        self._woken.set()

    def cancel(self, job_id: str) -> Slot | None:
        """Returns the slot that is still winding the job up, if any."""
        with self._placing, self._queue.changing(job_id, "queued", "running") as job:
            if job:
                job.end("cancelled")
                log.info("Job %s cancelled", job_id)
        slot = next((slot for slot in self.slots if slot.job == job_id), None)
        if slot:
            slot.cancel(job_id)
        return slot

    def delete(self, job: str) -> None:
        slot, folder = self.cancel(job), self._folders[job]
        folder.condemn()
        self._queue.delete(job)
        if slot:
            slot.submit(folder.remove)
        else:
            folder.remove()
        log.info("Job %s deleted", job)

    def cut(self, task: Cut) -> Future[bytes]:
        """Goes ahead of the quick jobs that are waiting, since someone is looking at the screen."""
        return self.slots[0].submit(partial(self._cut, task))

    def unload(self) -> None:
        """Returns once idle workers have freed their GPUs. A busy one does so when it runs out of jobs."""
        slots = [slot for slot in self.slots if slot.lane == "generative"]
        with self._placing:
            stopping = [slot.submit(slot.runner.stop) for slot in slots if slot.job is None]
            for slot in slots:
                slot.unload_wanted = slot.job is not None
        for future in stopping:
            future.result()

    def _loop(self) -> None:
        while not self._closing.is_set():
            self._woken.clear()
            try:
                self._muster()
                with self._placing:
                    for lane in get_args(Lane):
                        self._place(lane)
                for slot in self.slots:
                    slot.tend(self._unload_after)
            except Exception:
                log.exception("Jobs cannot be started just now")
                self._closing.wait(5)
            self._woken.wait(TICK_SECONDS)

    def _muster(self) -> None:
        runners = self._generative()
        quick, *known = self.slots
        gone = [slot for slot in known if slot.runner not in runners and slot.idle]
        new = [runner for runner in runners if all(slot.runner is not runner for slot in known)]
        kept = [slot for slot in known if slot not in gone]
        self.slots = [quick, *kept, *(Slot(runner, "generative", self.wake) for runner in new)]
        for slot in gone:
            slot.close()

    def _place(self, lane: Lane) -> None:
        while idle := [slot for slot in self.slots if slot.lane == lane and slot.idle and slot.runner.available]:
            if (order := self._queue.next_in_line(lane, self._downloads.active())) is None:
                return
            slot = best_slot(idle, order.model)
            with self._queue.changing(order.id, "queued") as job:
                if job is None:
                    continue
                job.start(slot.runner.name)
            slot.job = order.id
            slot.submit(partial(self._run, slot, order))

    def _run(self, slot: Slot, order: Order) -> None:
        folder = self._folders[order.id]
        error, retry = self._downloads.error(order.awaits), False
        if error is None:
            error, retry = attempt(order, folder, slot.runner, self._queue)
        while not self._closing.is_set():
            try:
                settle(folder, self._queue, error, retry)
                break
            except (DiskFull, OSError, sqlite3.Error) as trouble:
                log.error("Job %s cannot be recorded yet: %s", order.id, trouble)
                time.sleep(1)
        slot.job = None

    def _cut(self, task: Cut) -> bytes:
        try:
            *_, ended = self._quick.run(task)
        except WorkerLost as loss:
            raise Conflict(f"The cut-out was not made: {loss}. Try again.") from None
        assert isinstance(ended, Ended)
        if ended.error:
            raise BadInput(ended.error)
        return ended.mask


def best_slot(idle: Sequence[Slot], model: str) -> Slot:
    """One that holds the model; else one that holds none, so that another's stays warm."""
    return max(idle, key=lambda slot: (slot.runner.loaded == model, slot.runner.loaded is None))
