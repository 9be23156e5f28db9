"""Reads multipart requests. FastAPI would read the whole body before a route could refuse it."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

from fastapi import Request

from framein_engine.errors import BadInput, TooLarge
from framein_engine.shot.format import MOST_ACTORS, MOST_FILE_BYTES

from ..intake import Upload

MOST_FILES = 2 * MOST_ACTORS
MOST_FIELD_BYTES = {"shot": MOST_FILE_BYTES, "settings": 2**14, "name": 1024, "actor": 8}
COMMON_PARTS = {
    "shot": {"type": "string", "description": "The shot file's JSON."},
    "files": {
        "type": "array",
        "items": {"type": "string", "format": "binary"},
        "description": "One part for each picture, under the file name that the shot uses.",
    },
}


def documented(parts: Mapping[str, Any], *required: str) -> dict[str, Any]:
    """The OpenAPI description of a request with a shot, its pictures and `parts`."""
    schema = {"type": "object", "properties": {**COMMON_PARTS, **parts}, "required": ["shot", "files", *required]}
    return {"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": schema}}}}


@asynccontextmanager
async def read_upload(request: Request, parts: Mapping[str, Any]) -> AsyncIterator[Upload]:
    async with request.form(max_files=MOST_FILES, max_fields=8, max_part_size=MOST_FILE_BYTES) as form:
        files, fields = [], {}
        for name, part in form.multi_items():
            if name == "files" and not isinstance(part, str):
                files.append((part.filename or "", part.file))
            elif name == "files":
                raise BadInput("files: each part needs a file name, the one that the shot uses.")
            elif name in fields or not (name == "shot" or name in parts):
                raise BadInput(f"{name[:60]}: unknown or repeated. The parts are {', '.join([*COMMON_PARTS, *parts])}.")
            else:
                most = MOST_FIELD_BYTES[name]
                fields[name] = part.encode() if isinstance(part, str) else await part.read(most + 1)
                if len(fields[name]) > most:
                    raise TooLarge(f"{name}: is over the limit of {most:,} bytes.")
        if "shot" not in fields:
            raise BadInput("shot: is required. Send multipart/form-data, with the shot's JSON in a part named shot.")
        yield Upload(fields.pop("shot"), files, fields)
