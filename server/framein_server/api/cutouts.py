"""Shows what would be cut out of a picture, so that a click can correct it before any job is sent."""

import asyncio

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import contextmanager_in_threadpool

from framein_engine.cutout import SEGMENTER
from framein_engine.errors import BadInput

from ..downloads import Downloads
from ..errors import QueueFull
from ..intake import Intake
from ..workers.dispatcher import Dispatcher
from ..workers.messages import Cut
from .takes import answers_with
from .uploads import documented, read_upload

MOST_WAITING = 16
PARTS = {"actor": {"type": "integer", "minimum": 0, "description": "An index into the shot's actors."}}


def routes(intake: Intake, downloads: Downloads, dispatcher: Dispatcher) -> APIRouter:
    router = APIRouter(tags=["takes"])
    places = asyncio.Semaphore(MOST_WAITING)

    @router.post("/v1/cutouts", openapi_extra=documented(PARTS, "actor"), **answers_with("image/png"))
    async def cut_out(request: Request) -> Response:
        """One actor's mask, the size of its identity if it has one, else of the plate."""
        if places.locked():
            raise QueueFull(f"{MOST_WAITING} cut-outs are waiting already. Try again in a moment.")
        async with (
            places,
            read_upload(request, PARTS) as upload,
            contextmanager_in_threadpool(intake.borrow(upload)) as (shot, inputs),
        ):
            index = upload.fields.get("actor", b"")
            if not (index.isdigit() and int(index) < len(shot.actors)):
                raise BadInput(f"actor: give an index, from 0, into the shot's {len(shot.actors)} actors.")
            if not shot.actors[int(index)].has_cutout:
                intake.awaited([SEGMENTER], "A cut-out")
                while SEGMENTER.repo in downloads.active():
                    await asyncio.sleep(0.2)
            mask = await asyncio.wrap_future(dispatcher.cut(Cut(inputs, int(index))))
        return Response(mask, media_type="image/png")

    return router
