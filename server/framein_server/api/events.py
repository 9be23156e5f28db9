"""A job's events as a stream. They are read from the database, so a stream resumes even after a restart."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Header, Request, Response
from fastapi.sse import KEEPALIVE_COMMENT, EventSourceResponse, format_sse_event

from ..errors import NotFound
from ..store.queue import Queue
from ..store.records import UNFINISHED
from ..store.tokens import Tokens
from .gate import bearer_token
from .takes import answers_with

KEEPALIVE_SECONDS = 10  # proxies drop a silent connection


class Streams:
    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        self._listeners: dict[asyncio.Event, tuple[str, asyncio.AbstractEventLoop]] = {}
        self._closing = False
        queue.watchers.append(self._wake)

    def close(self) -> None:
        self._closing = True
        for changed in self._listeners:
            changed.set()

    async def follow(self, job: str, after: int, allowed: Callable[[], object]) -> AsyncIterator[bytes]:
        changed = asyncio.Event()
        self._listeners[changed] = job, asyncio.get_running_loop()
        try:
            while not self._closing and allowed():
                changed.clear()
                over = self._is_over(job)  # asked first, so that no event can slip in behind the answer
                if events := self._queue.events(job, after):
                    after = events[-1].number
                    yield b"".join(format_sse_event(id=str(n), event=name, data_str=data) for n, name, data in events)
                elif over:
                    return
                elif not await _within(KEEPALIVE_SECONDS, changed):
                    yield KEEPALIVE_COMMENT
        finally:
            del self._listeners[changed]

    def _is_over(self, job: str) -> bool:
        try:
            return self._queue.status(job).state not in UNFINISHED
        except NotFound:
            return True

    def _wake(self, job: str) -> None:
        for changed, (followed, loop) in self._listeners.copy().items():
            if followed == job and not self._closing:
                loop.call_soon_threadsafe(changed.set)


async def _within(seconds: float, event: asyncio.Event) -> bool:
    with suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), seconds)
    return event.is_set()


def routes(queue: Queue, streams: Streams, tokens: Tokens) -> APIRouter:
    router = APIRouter(tags=["jobs"])

    @router.get("/v1/jobs/{id}/events", **answers_with("text/event-stream"))
    async def follow_job(
        id: str, request: Request, last_event_id: Annotated[int, Header(ge=0, le=2**53)] = 0
    ) -> Response:
        """Server-sent events, numbered from 1: stage, progress, preview, frame, and last of all end."""
        job, token = queue.status(id), bearer_token(request.headers)
        stream = streams.follow(job.id, last_event_id, lambda: tokens.holder(token))
        return EventSourceResponse(stream, headers={"X-Accel-Buffering": "no"})

    return router
