"""One attempt at a job: a worker's reports go into the database, and the job ends or goes back in line."""

import logging
import time

from prometheus_client import Histogram

from framein_engine.errors import FrameinError
from framein_engine.events import Progress
from framein_engine.finish.folder import RECORD, write_whole

from ..errors import NO_SPACE, DiskFull
from ..store.disk import require_room
from ..store.folders import JobFolder
from ..store.queue import Change, Queue
from ..store.records import Order
from .messages import Ended, FrameMade, PreviewMade, Render, Report, Runner, WorkerLost

MOST_ATTEMPTS = 3
ATTEMPT_SECONDS = Histogram(
    "framein_attempt_seconds",
    "Time that a worker spent on a job, by the state in which that left the job.",
    ["lane", "state"],
    buckets=(1, 3, 10, 30, 100, 300, 1000, 3000),
    registry=None,
)

log = logging.getLogger("framein")


def attempt(order: Order, folder: JobFolder, runner: Runner, queue: Queue) -> tuple[str | None, bool]:
    """Returns what went wrong, if anything, and whether another attempt could help."""
    error = None
    try:
        require_room(folder.path)
        for report in runner.run(Render(order.id, folder.inputs, folder.take.path, order.settings, order.reason)):
            if isinstance(report, Ended):
                error = report.error
            elif not _record(report, folder, queue):
                runner.cancel(order.id)
        if error:
            require_room(folder.path)  # whatever the worker met first, this is the cause
    except WorkerLost as loss:
        return str(loss), True
    except Exception as fault:
        runner.stop()  # it is in the middle of a task that nobody is following
        return _explain(fault), False
    return error, False


def settle(folder: JobFolder, queue: Queue, error: str | None, retry: bool) -> None:
    """Ends a running job, or puts it back in line."""
    with queue.changing(folder.id, "running") as job:
        if job is None:
            return
        seconds = time.time() - job.row["started"]
        if folder.take.finished:
            state = "done"
            log.info("Job %s done in %.1f s on %s", folder.id, seconds, job.row["worker"])
            _finish(job, folder)
        elif retry and job.row["attempts"] < MOST_ATTEMPTS:
            state = "queued"
            log.warning("Job %s will run again: %s", folder.id, error)
            job.requeue()
        else:
            state = "failed"
            error = f"The job was stopped {MOST_ATTEMPTS} times. The last time, {error}." if retry else error
            log.warning("Job %s failed: %r", folder.id, error)
            job.end("failed", error)
    ATTEMPT_SECONDS.labels(job.row["lane"], state).observe(seconds)


def _finish(job: Change, folder: JobFolder) -> None:
    # After a crash, the take may be further on than its record.
    for index in range(job.row["frames_ready"], job.row["frames"]):
        job.announce("frame", index=index)
    job.set(take=(folder.take.path / RECORD).read_text("utf-8"), frames_ready=job.row["frames"], fraction=1)
    job.end("done")


def _record(report: Report, folder: JobFolder, queue: Queue) -> bool:
    """False if the job is no longer wanted."""
    require_room(folder.path)
    with queue.changing(folder.id, "running") as job:
        if job is None:
            return False
        match report:
            case Progress(stage, fraction, seconds_left):
                job.enter(stage)
                job.set(fraction=fraction, seconds_left=seconds_left)
                job.announce("progress", stage=stage, fraction=fraction, seconds_left=seconds_left)
            case PreviewMade(jpeg):
                try:
                    write_whole(folder.preview, jpeg)
                except PermissionError:
                    return True  # Windows will not replace a file that is being read, and another preview follows
                job.set(previews=job.row["previews"] + 1)
                job.announce("preview", previews=job.row["previews"] + 1)
            case FrameMade(index):
                job.set(frames_ready=index + 1)
                job.announce("frame", index=index)
    return True


def _explain(fault: Exception) -> str:
    if isinstance(fault, OSError) and fault.errno in NO_SPACE:
        return str(DiskFull())
    if isinstance(fault, FrameinError):
        return str(fault)
    log.error("A job met an unexpected fault", exc_info=fault)
    return f"A fault in the server: {fault!r}. Its log has the details."
