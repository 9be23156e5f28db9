"""Writes a shot's folder. `draft_of` reads the scene; the rest may run on any thread."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from .. import pictures
from ..darkroom import Darkroom
from ..errors import Trouble
from . import document
from .canvas import canvas_box, keep_margins
from .checks import refuse_unexportable
from .cuts import frame_rate
from .motion import Motion, Survey
from .view import Box, View

SHOT_FILE = "shot.json"
IDENTITY_SIZES = (512, 1536)  # least and most pixels on the longer side of a rendered identity


@dataclass(frozen=True, eq=False)
class Draft:
    survey: Survey
    canvas: Box
    fields: dict[str, Any]  # those of the shot file that need no picture
    clicks: dict[int, list[dict[str, Any]]]  # by actor
    misfits: frozenset[Path]  # pictures that Blender must convert or resize first
    render_seconds: float | None = None  # the most that Cycles may spend on one picture

    @property
    def needs_scene(self) -> bool:
        """Whether anything is to be rendered."""
        return not self.survey.plate or any(map(_needs_portrait, self.survey.motions))


def draft_of(scene: Any, survey: Survey) -> Draft:
    refuse_unexportable(survey)
    settings, shot, size = scene.framein, survey.shot, survey.view.size
    canvas = canvas_box(keep_margins(scene, survey), size)
    left, top, right, bottom = np.abs(np.subtract(canvas, (0, 0, *size))).tolist()
    # The beat that is under way at the shot's start counts as starting there.
    beats = {
        max(0, beat.frame - shot.first): beat.prompt
        for beat in sorted(settings.beats, key=lambda beat: beat.frame)
        if beat.frame <= shot.last
    }
    fields = {
        "version": 1,
        "prompt": settings.prompt,
        "frames": len(shot.frames),
        "fps": frame_rate(scene),
        "seed": settings.seed,
        "expand": {"left": left, "top": top, "right": right, "bottom": bottom},
        "beats": [{"frame": frame, "prompt": prompt} for frame, prompt in beats.items()] or None,
        "pixel_aspect": survey.pixel_aspect,
    }
    clicks = {motion.index: _clicks(settings.actors[motion.index], motion, survey) for motion in survey.motions}
    files = filter(None, [survey.plate, *(motion.identity for motion in survey.motions)])
    misfits = {path for path in files if not pictures.is_portable(path)}
    if survey.plate and pictures.size_of(survey.plate) != size:
        misfits.add(survey.plate)
    return Draft(survey, canvas, fields, clicks, frozenset(misfits))


def picture_of(motion: Motion, survey: Survey) -> Path | None:
    """The animator's file that shows this actor, if one does."""
    return motion.identity or (survey.plate if motion.in_plate else None)


def write_shot(draft: Draft, folder: Path, darkroom: Darkroom) -> None:
    """The shot file is written last, so that a folder that has one is whole."""
    survey, view = draft.survey, draft.survey.view
    folder.mkdir(parents=True, exist_ok=True)
    jobs: list[dict[str, Any]] = []

    def bring(path: Path, stem: str, size: tuple[int, int] | None = None) -> str:
        if path in draft.misfits:
            jobs.append({"do": "convert", "source": str(path), "name": f"{stem}.png", "size": size})
            return f"{stem}.png"
        suffix, content = pictures.without_metadata(path)
        (folder / f"{stem}{suffix}").write_bytes(content)
        return f"{stem}{suffix}"

    fields: dict[str, Any] = {"plate": bring(survey.plate, "plate", view.size) if survey.plate else "plate.png"}
    identities = {m.index: bring(m.identity, f"identity-{m.index}") for m in survey.motions if m.identity}
    if draft.needs_scene:
        jobs.append(_photography(draft))
    found = darkroom.run(jobs, folder)
    actors = [_actor(motion, draft, identities.get(motion.index), found) for motion in survey.motions]
    fields |= draft.fields | found.get("fields", {}) | {"actors": actors, "camera": document.camera_field(survey)}
    present = {name: value for name, value in fields.items() if value is not None}
    (folder / SHOT_FILE).write_text(json.dumps(present, separators=(",", ":"), check_circular=False), encoding="utf-8")


def _clicks(actor: Any, motion: Motion, survey: Survey) -> list[dict[str, Any]]:
    picture = picture_of(motion, survey)
    if not picture or not actor.clicks:
        return []
    width, height = pictures.size_of(picture) if motion.identity else survey.view.size
    return [
        {"x": click.at[0] * width, "y": click.at[1] * height, "keep": click.keep}
        for click in actor.clicks
        if click.picture == picture.name
    ]


def _needs_portrait(motion: Motion) -> bool:
    return bool(motion.body and not motion.identity and not motion.in_plate)


def _actor(motion: Motion, draft: Draft, identity: str | None, found: dict[str, Any]) -> dict[str, Any]:
    view = draft.survey.view
    rendered = found.get("actors", {}).get(str(motion.index), {})
    if rendered.get("blank"):
        raise Trouble(f"“{motion.name}” shows nothing in a render. Enable it for renders, or give it an identity.")
    if identity := identity or rendered.get("identity"):
        looks = {"identity": identity, "anchor": motion.anchor} | document.height_field(motion, view)
    elif "mask" in rendered:
        # A point that the set hides on the first frame would drag the set along.
        if any(rendered["points_seen"]):
            motion = replace(motion, points=motion.points[:, rendered["points_seen"]])
        looks = {"mask": rendered["mask"]} | document.height_field(motion, view, rendered["height"])
    else:
        looks = document.scale_field(motion, view) if motion.in_plate else document.height_field(motion, view)
    clicks = {"clicks": draft.clicks[motion.index]} if draft.clicks[motion.index] else {}
    return {"name": motion.name} | looks | clicks | document.track_fields(motion, view, draft.canvas[:2])


def _photography(draft: Draft) -> dict[str, Any]:
    """What the darkroom is to render. See darkroom/script.py."""
    survey, view = draft.survey, draft.survey.view
    travel = view.start.to_camera(view.positions[None])[..., 2].max()
    return {
        "do": "photograph",
        "camera": survey.shot.camera,
        "seconds": draft.render_seconds,
        "plate": None if survey.plate else _framing(survey, 0, (0, 0, *view.size), view.size),
        "surround": _framing(survey, 0, draft.canvas, _size(draft.canvas)) if view.moves else None,
        "least_depth": max(survey.depth, 1.5 * travel) if view.travels and not view.orthographic else None,
        "actors": [_sitter(motion, survey) for motion in survey.motions if motion.body],
    }


def _sitter(motion: Motion, survey: Survey) -> dict[str, Any]:
    assert motion.body
    outline = motion.body.outline
    extent = outline[2:] - outline[:2]
    left, top, right, bottom = outline + extent.max() * 0.04 * np.array([-1, -1, 1, 1])
    shape = np.array([(right - left) * survey.pixel_aspect, bottom - top])  # an identity has square pixels
    longest = np.clip(1.5 * shape.max(), *IDENTITY_SIZES)
    size = np.rint(shape / shape.max() * longest).clip(4).astype(int).tolist()
    return {
        "index": motion.index,
        "objects": motion.body.objects,
        "in_plate": motion.in_plate,
        "has_identity": bool(motion.identity),
        "points": survey.view.start.project(motion.points[:1])[0, :, :2].tolist(),
        "portrait": _framing(survey, motion.body.pictured_at, (left, top, right, bottom), size),
    }


def _framing(survey: Survey, index: int, box: Box, size: Any) -> dict[str, Any]:
    """A picture of `size` pixels that shows `box` of the frame at `index`."""
    view: View = survey.view
    return {
        "frame": survey.shot.first + index,
        "placement": view.placements[index].tolist(),
        "lens": view.lenses[index].tolist(),
        "box": box,
        "size": size,
    }


def _size(box: Box) -> tuple[int, int]:
    return round(box[2] - box[0]), round(box[3] - box[1])
