"""A job's pictures and videos."""

import io
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Path, Query, Response
from fastapi.responses import FileResponse
from PIL import Image

from framein_engine.finish.folder import CANVAS_VIDEO, VIDEO

from ..errors import NotFound
from ..pictures import to_jpeg
from ..store.folders import JobFolders
from ..store.queue import Queue


def answers_with(*media_types: str) -> dict[str, Any]:
    """A route's OpenAPI description, where its answer is not JSON."""
    return {"response_class": Response, "responses": {200: {"content": {kind: {} for kind in media_types}}}}


def routes(queue: Queue, folders: JobFolders) -> APIRouter:
    router = APIRouter(prefix="/v1/jobs/{id}", tags=["takes"])

    @router.get("/frames/{n}", **answers_with("image/png", "image/jpeg"))
    def get_frame(
        id: str,
        n: Annotated[int, Path(ge=0)],
        format: Annotated[Literal["png", "jpeg"], Query(description="JPEG suits a slow link.")] = "png",
        width: Annotated[int | None, Query(ge=1, le=16384, description="Shrinks a JPEG to this.")] = None,
    ) -> Response:
        """As soon as it exists, and also after its job has failed or was cancelled."""
        job = queue.status(id)
        if n >= job.frames_ready or (png := folders[job.id].take.read_frame(n)) is None:
            raise NotFound(f"There is no such frame. The job is {job.state}, with {job.frames_ready} of {job.frames}.")
        if format == "png":
            return Response(png, media_type="image/png")
        return Response(to_jpeg(Image.open(io.BytesIO(png)), width), media_type="image/jpeg")

    @router.get("/preview", **answers_with("image/jpeg"))
    def get_preview(id: str) -> Response:
        """The latest rough picture of the take that is forming."""
        try:
            return Response(folders[queue.status(id).id].preview.read_bytes(), media_type="image/jpeg")
        except FileNotFoundError:
            raise NotFound("This job has made no preview.") from None

    def video(id: str, name: str) -> Response:
        job = queue.status(id)
        if job.state != "done":
            raise NotFound(f"{name} is there only when the job is done, and it is {job.state}.")
        if not (path := folders[job.id].take.path / name).is_file():
            raise NotFound(f"This take has no {name}.")
        return FileResponse(path, media_type="video/mp4")

    @router.get(f"/{VIDEO}", **answers_with("video/mp4"))
    def get_video(id: str) -> Response:
        return video(id, VIDEO)

    @router.get(f"/{CANVAS_VIDEO}", **answers_with("video/mp4"))
    def get_canvas_video(id: str) -> Response:
        """The whole canvas, if the job's settings had keep_canvas."""
        return video(id, CANVAS_VIDEO)

    return router
