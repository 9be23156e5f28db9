"""Deletes old takes, if the owner has asked for that."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from .store.queue import Queue
from .workers.dispatcher import Dispatcher

DAY = 86_400

log = logging.getLogger("framein")


@contextmanager
def deleting_after(days: float, queue: Queue, dispatcher: Dispatcher) -> Iterator[None]:
    closing = threading.Event()

    def sweep() -> None:
        while not closing.wait(min(60, max(0.5, days * DAY))):
            try:
                for job in queue.finished(1000, before=time.time() - days * DAY):
                    dispatcher.delete(job.id)
            except Exception:
                log.exception("Old takes cannot be deleted just now")

    thread = threading.Thread(target=sweep, name="retention")
    thread.start()
    try:
        yield
    finally:
        closing.set()
        thread.join()
