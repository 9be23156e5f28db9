"""The settings that made a take: remembered with it, and put back on request."""

from typing import Any

from ..settings import SIDES
from ..shot.canvas import set_margins
from ..shot.cuts import Shot, ensure_staging

PLAIN = ("prompt", "plate", "seed", "quality", "model", "steps", "guidance", "on_twos")


def recipe_of(scene: Any, shot: Shot) -> dict[str, Any]:
    settings, staging = scene.framein, ensure_staging(scene, shot)
    return {name: getattr(settings, name) for name in PLAIN} | {
        "beats": [[beat.frame, beat.prompt] for beat in settings.beats if beat.frame in shot.frames],
        "margins": [getattr(staging, side) for side in SIDES],
        "by_hand": staging.by_hand,
        "own_plate": staging.plate,
        "identities": {actor.name: actor.identity for actor in settings.actors},
    }


def restore(scene: Any, shot: Shot, recipe: dict[str, Any]) -> None:
    """Other shots keep their beats."""
    settings, staging = scene.framein, ensure_staging(scene, shot)
    for name in PLAIN:
        setattr(settings, name, recipe[name])
    for index in reversed(range(len(settings.beats))):
        if settings.beats[index].frame in shot.frames:
            settings.beats.remove(index)
    for frame, prompt in recipe["beats"]:
        beat = settings.beats.add()
        beat.frame, beat.prompt = frame, prompt
    set_margins(staging, recipe["margins"])
    staging.by_hand, staging.plate = recipe["by_hand"], recipe["own_plate"]
    for actor in settings.actors:
        actor.identity = recipe["identities"].get(actor.name, actor.identity)


def request_of(settings: Any, model: str, generative: bool) -> dict[str, Any]:
    """What the engine is asked for."""
    request = {"model": model, "on_twos": settings.on_twos}
    if not generative:
        return request
    tuning = {name: value for name in ("steps", "guidance") if (value := getattr(settings, name))}
    return request | {"quality": settings.quality} | tuning
