"""Scores frames as they stream by. It keeps four numbers for each actor and frame, and no picture."""

import logging
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Picture
from ..cutout import cut_out
from ..errors import BadInput
from ..finish.folder import frame_name
from ..shot import Actor, Shot
from ..shot.pictures import read_colour
from .likeness import Likeness
from .search import Search
from .spotter import Sighting
from .verdict import Verdict

MOST_WAITING = 8  # frames
MOST_FAULTS_NAMED = 2


class Scorer:
    """`masks` are outlines that have been found where the shot gives none. An opaque identity needs one."""

    def __init__(self, shot: Shot, masks: Mapping[Actor, Picture] | None = None) -> None:
        self._likenesses = [Likeness.of(shot, each, (masks or {}).get(each, each.given_mask)) for each in shot.actors]
        self._search = Search(shot, self._likenesses) if shot.actors else None
        self._sightings = np.full((shot.frames, len(shot.actors), len(Sighting._fields)), np.nan, np.float32)

    def add(self, frame: int, view: Picture) -> None:
        if self._search:
            self._sightings[frame] = self._search.sightings(view, frame)

    def result(self) -> dict[str, Any] | None:
        """What `take.json` holds as its score. None if no actor is ever in view."""
        verdicts = []
        for likeness, sightings in zip(self._likenesses, self._sightings.swapaxes(0, 1), strict=True):
            frames = np.flatnonzero(~np.isnan(sightings[:, 0]))
            seen = sightings[frames]
            verdicts.append(Verdict(likeness.card, frames, seen[:, 0], seen[:, 1], seen[:, 2:]))
        if not (judged := sorted((each for each in verdicts if each.judged), key=lambda each: each.value)):
            return None
        faults = [f"{_name(each.card.actor)} {each.fault}" for each in judged if each.fault]
        if len(faults) > MOST_FAULTS_NAMED:
            faults[MOST_FAULTS_NAMED:] = [f"{len(faults) - MOST_FAULTS_NAMED} more"]
        return {
            "value": round(float(np.mean([each.value for each in judged])), 3),
            "summary": "; ".join(faults) or "On track and on time",
            "actors": [each.describe() for each in verdicts],
        }


class BackgroundScorer(ThreadPoolExecutor):
    """A `Scorer` on its own thread. If that fails there is no score, and the take goes on."""

    def __init__(self, shot: Shot, masks: Mapping[Actor, Picture]) -> None:
        super().__init__(1)
        self._waiting: deque[Future[Any]] = deque()
        self._scorer = self.submit(Scorer, shot, masks)
        self._failure: Exception | None = None

    def add(self, frame: int, view: Picture) -> None:
        self._waiting.append(self.submit(self._attempt, lambda scorer: scorer.add(frame, view)))
        if len(self._waiting) > MOST_WAITING:
            self._waiting.popleft().result()

    def result(self) -> dict[str, Any] | None:
        return self.submit(self._attempt, Scorer.result).result()

    def _attempt(self, step: Callable[[Scorer], dict[str, Any] | None]) -> dict[str, Any] | None:
        try:
            return None if self._failure else step(self._scorer.result())
        except Exception as error:
            self._failure = error
            logging.getLogger(__name__).warning("The take has no score: %r", error)
            return None


def score_folder(shot: Shot, take: Path) -> dict[str, Any] | None:
    """Scores the frames of a take that is on disk."""
    if not (take / frame_name(shot.frames - 1)).is_file() or (take / frame_name(shot.frames)).exists():
        raise BadInput(f"{take} is not a take of this shot: it must hold frames/, with {shot.frames} pictures.")
    # SAM 2 runs only for an opaque identity, as it did for the take.
    scorer = Scorer(shot, {actor: cut_out(shot, actor, "cpu").mask for actor in shot.actors if actor.identity})
    for frame in range(shot.frames):
        path = take / frame_name(frame)
        view = read_colour(path, str(path))
        if (size := view.shape[1::-1]) != shot.size:
            raise BadInput(f"{path} is {size[0]} x {size[1]}, but the plate is {shot.size[0]} x {shot.size[1]}.")
        scorer.add(frame, view)
    return scorer.result()


def _name(actor: Actor) -> str:
    return " ".join(actor.name.split()) or f"Actor {actor.index + 1}"
