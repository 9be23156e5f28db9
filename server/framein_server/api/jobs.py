"""Sending jobs in, asking after them, and stopping them."""

import math
from typing import Annotated

from fastapi import APIRouter, Header, Query, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from ..errors import Forbidden
from ..intake import Intake
from ..store.queue import Queue
from ..store.records import UNFINISHED, JobStatus
from ..store.tokens import OWNER
from ..workers.dispatcher import Dispatcher
from .gate import User
from .uploads import documented, read_upload

PARTS = {
    "settings": {"type": "string", "description": "JSON: model, quality, steps, guidance, on_twos, keep_canvas."},
    "name": {"type": "string", "description": "A label for people."},
}
Key = Annotated[str | None, Header(max_length=256, description="Sending the same request again makes no second job.")]


class Accepted(BaseModel):
    id: str


class JobList(BaseModel):
    unfinished: list[JobStatus] = Field(description="Those that are running, then those that wait, in order.")
    unfinished_count: int
    finished: list[JobStatus] = Field(description="The latest first.")


def routes(queue: Queue, intake: Intake, dispatcher: Dispatcher) -> APIRouter:
    router = APIRouter(prefix="/v1/jobs", tags=["jobs"])

    def require_own(job: str, user: str) -> None:
        if user not in (OWNER, sender := queue.status(job).user):
            raise Forbidden(f"This job is {sender}'s. Only they or the server's owner can cancel or delete it.")

    @router.post("", status_code=202, openapi_extra=documented(PARTS))
    async def submit_job(request: Request, user: User, idempotency_key: Key = None) -> Accepted:
        """Answers once the job is on disk."""
        key, address = idempotency_key or None, request.client.host if request.client else ""
        intake.expect(user, key, int(request.headers.get("content-length", 0)))
        async with read_upload(request, PARTS) as upload:
            job = await run_in_threadpool(intake.accept, upload, user, address, key)
        dispatcher.wake()
        return Accepted(id=job)

    @router.get("")
    def list_jobs(
        limit: Annotated[int, Query(ge=1, le=1000, description="Of each list.")] = 50,
        before: Annotated[float | None, Query(description="Only finished jobs that ended before this.")] = None,
    ) -> JobList:
        return JobList(
            unfinished=queue.unfinished(limit),
            unfinished_count=sum(count for (state, _), count in queue.counts().items() if state in UNFINISHED),
            finished=queue.finished(limit, math.inf if before is None else before),
        )

    @router.get("/{id}")
    async def get_job(id: str) -> JobStatus:
        # Not on a thread: this is one indexed read, and must not wait behind uploads for a turn.
        return queue.status(id)

    @router.post("/{id}/cancel")
    def cancel_job(id: str, user: User) -> JobStatus:
        """Its frames so far are kept. A job that has ended stays as it is."""
        require_own(id, user)
        dispatcher.cancel(id)
        return queue.status(id)

    @router.delete("/{id}", status_code=204)
    def delete_job(id: str, user: User) -> None:
        """Cancels it if need be, and deletes its pictures and its take."""
        require_own(id, user)
        dispatcher.delete(id)

    return router
