"""Renders held-out scenes through the engine, as `framein render` does, and scores the takes."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from framein_engine.arrays import Picture
from framein_engine.finish.folder import CANVAS_VIDEO, frame_name
from framein_engine.geometry import Box
from framein_engine.job import Job, prepare
from framein_engine.models.renderer import LoadedModel
from framein_engine.plan.plan import make_plan
from framein_engine.render import render
from framein_engine.settings import Settings
from framein_engine.shot import read_shot
from framein_engine.shot.pictures import read_colour

from ..train.data.sample import read_video
from .scene import Scene
from .scoring import likeness, scored_frames, track_errors

RIVALS = 9
ENTRANTS = ("enter", "stand in")


@dataclass(frozen=True)
class Take:
    pictures: Sequence[Picture]
    shown: Box  # on the canvas
    stand_ins: tuple[int, ...] = ()  # the sprites that were pasted into a first frame


Maker = Callable[[Scene], Take]


@dataclass
class Scores:
    """By what the sprite does: "exit", "return", "enter", or "stand in" for an entrant without the identity frame."""

    errors: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    likenesses: dict[str, list[bool]] = field(default_factory=lambda: defaultdict(list))
    squared_errors: list[float] = field(default_factory=list)  # of each take's pixels in the plate

    def median_error(self, *roles: str) -> float:
        return float(np.median([error for role in roles for error in self.errors[role]]))

    def right_identity(self, *roles: str) -> float:
        return float(np.mean([right for role in roles for right in self.likenesses[role]]))

    @property
    def psnr(self) -> float:
        return float(10 * np.log10(255**2 / max(float(np.mean(self.squared_errors)), 1e-10)))


def score(scenes: Sequence[Scene], make: Maker) -> Scores:
    """An entrant's rivals are the entrants of the scenes that follow."""
    scores = Scores()
    for index, scene in enumerate(scenes):
        take = make(scene)
        rivals = [other.sprites[-1].figure for other in [*scenes[index + 1 :], *scenes[:index]][:RIVALS]]
        for number, sprite in enumerate(scene.sprites):
            role = "stand in" if number in take.stand_ins else sprite.move
            scores.errors[role] += track_errors(scene, sprite, take.pictures, take.shown)
            if sprite.move == "enter" and scored_frames(scene, sprite, take.shown):
                scores.likenesses[role] += list(likeness(scene, sprite, rivals, take.pictures, take.shown))
        plate = Box.of_size(scene.plate_box.size, *np.subtract(scene.plate_box[:2], take.shown[:2]))
        made = np.stack(take.pictures)[:, *plate.slices].astype(float)
        scores.squared_errors.append(float(np.mean((made - truth(scene).pictures) ** 2)))
    return scores


def truth(scene: Scene) -> Take:
    return Take([scene.picture(frame)[scene.plate_box.slices] for frame in range(scene.frames)], scene.plate_box)


def still_plate(scene: Scene) -> Take:
    return Take([scene.picture(0)[scene.plate_box.slices]] * scene.frames, scene.plate_box)


@dataclass(frozen=True)
class Engine:
    """`model`, `limits` and `clips` override the catalog's. With `keep_canvas`, the whole canvas is scored."""

    settings: Settings
    loaded: LoadedModel = field(default_factory=LoadedModel)
    model: dict[str, Any] = field(default_factory=dict)
    limits: dict[str, Any] = field(default_factory=dict)
    clips: dict[str, Any] = field(default_factory=dict)

    def but(self, **settings: Any) -> "Engine":
        return replace(self, settings=self.settings.model_copy(update=settings))

    def __call__(self, scene: Scene) -> Take:
        with TemporaryDirectory() as folder:
            job, out = self._job(scene.write(Path(folder))), Path(folder, "take")
            render(job, out, loaded=self.loaded)
            stand_ins = tuple(actor.index for clip in job.plan.clips for actor in clip.stand_ins)
            frames, size = range(scene.frames), scene.canvas_box.size
            if self.settings.keep_canvas:
                return Take(list(read_video(out / CANVAS_VIDEO, size, 0, frames, size)), scene.canvas_box, stand_ins)
            return Take([read_colour(out / frame_name(n), "frame") for n in frames], scene.plate_box, stand_ins)

    def _job(self, shot_file: Path) -> Job:
        job = prepare(read_shot(shot_file), self.settings)
        assert job.model.limits.clips, "only a generative model is tried"
        limits = replace(job.model.limits, clips=job.model.limits.clips.model_copy(update=self.clips), **self.limits)
        return replace(
            job, model=replace(job.model, limits=limits, **self.model), plan=make_plan(job.shot, limits, self.settings)
        )
