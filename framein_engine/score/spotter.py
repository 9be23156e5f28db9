"""Finds one actor, frame after frame, in the evidence of a thumbnail's pixels."""

from typing import NamedTuple

import cv2
import numpy as np

from ..arrays import Floats
from ..geometry import Box, box_to_box, transform, translation, warp
from .likeness import Likeness

CONVINCING = 0.12  # mean evidence over a silhouette
LEAST_SHOWN = 0.2  # of an actor, for it to be recognised
# What a match is worth by where it lies, against 1 where the actor should be. An extra may look just like it.
WHERE_IT_WAS, ELSEWHERE = 0.6, 0.25
PULL = 0.15  # towards where it should be, which settles ties within a body larger than the silhouette


class Sighting(NamedTuple):
    """Shares are of the silhouette. All is NaN where others should hide the actor."""

    due: float  # the share that should be in view
    shown: float  # the share that is: 0 if it was not found
    right: float = np.nan  # how far it is from where it should be, in the take's pixels
    down: float = np.nan


class Pose(NamedTuple):
    """An actor's silhouette, somewhere on the thumbnail's plane."""

    box: Box
    cover: Floats


class Spotter:
    def __init__(self, likeness: Likeness, view: Box) -> None:
        self.likeness, self._view = likeness, view
        card, frames = likeness.card, range(likeness.card.shot.frames)
        self._own = Box.of_size(likeness.silhouette.shape[::-1])
        self._to_small = box_to_box(Box.of_size(card.shot.size), view)
        self._places = self._to_small @ card.in_view(frames) @ box_to_box(self._own, card.outline)
        self._centres = transform(self._places, self._own.corners).mean(axis=1)
        self._due_frames = np.flatnonzero(card.visible(frames) >= 0.5)
        steps = np.linalg.norm(np.diff(self._centres, axis=0, prepend=np.nan), axis=1)
        self._top_speed = float(np.nan_to_num(steps[self._due_frames]).max(initial=0))
        self._last_seen: Floats | None = None

    def pose(self, frame: int) -> Pose | None:
        """Where it should be. None if that is behind the camera, or it is both vast and far out of view."""
        place, view = self._places[frame], self._view
        if not np.isfinite(corners := transform(place, self._own.corners)).all():
            return None
        box = Box.around(corners).snapped_out()
        if box.width > 2 * view.width or box.height > 2 * view.height:
            box = box.intersection(view.grown(view.width // 2, view.height // 2))
        if box.empty or not np.linalg.det(place):
            return None
        into_box = translation(-box.left, -box.top) @ place
        cover = warp(self.likeness.silhouette, into_box, box.size, border=cv2.BORDER_CONSTANT)
        return Pose(box, cover) if cover.any() else None

    def in_view(self, pose: Pose | None) -> Floats:
        if pose is None or pose.box.intersection(self._view).empty:
            return np.zeros(self._view.size[::-1], np.float32)
        place = translation(pose.box.left, pose.box.top)
        return warp(pose.cover, place, self._view.size, interpolation=cv2.INTER_NEAREST, border=cv2.BORDER_CONSTANT)

    def locate(self, frame: int, pose: Pose, evidence: Floats) -> Sighting:
        """Slides the silhouette over the evidence. Beyond the frame there is none, for or against."""
        width, height = pose.box.size
        whole = min(float(pose.cover.sum()), evidence.size)
        due = self._area_in_view(pose) / whole
        padded = cv2.copyMakeBorder(evidence, height, height, width, width, cv2.BORDER_CONSTANT)
        support = cv2.matchTemplate(padded, pose.cover, cv2.TM_CCORR)
        worth = self._worth(frame, pose.box, due, support.shape)
        _, best, _, (x, y) = cv2.minMaxLoc(support * worth)
        box = Box.of_size(pose.box.size, x - width, y - height)
        shown = self._area_in_view(Pose(box, pose.cover)) / whole
        if best <= 0 or shown < LEAST_SHOWN or support[y, x] < CONVINCING * max(shown, 0.5) * whole:
            return Sighting(due, 0)
        # One who is on the way out as told is not looked for there again.
        self._last_seen = None if max(due, shown) < 0.7 else box.corners.mean(axis=0)
        right, down = np.subtract(box[:2], pose.box[:2]) / self._to_small.diagonal()[:2]
        return Sighting(due, shown, right, down)

    def _area_in_view(self, pose: Pose) -> float:
        part = pose.box.intersection(self._view)
        top, left = round(part.top - pose.box.top), round(part.left - pose.box.left)
        return 0 if part.empty else float(pose.cover[top:, left:][: part.size[1], : part.size[0]].sum())

    def _worth(self, frame: int, box: Box, due: float, shape: tuple[int, ...]) -> Floats:
        """For each place of the silhouette. Nobody jumps, so one who should be off screen is not sought everywhere."""
        down, across = (np.arange(count, dtype=np.float32) for count in shape)

        def distances(centre: Floats) -> Floats:
            x, y = np.add(centre, (box.width / 2, box.height / 2)).astype(np.float32)
            return np.asarray(np.sqrt((across - x) ** 2 + (down[:, None] - y) ** 2))

        size, from_track = (box.width * box.height) ** 0.5, distances(box.corners.mean(axis=0))
        worth = np.full(shape, ELSEWHERE if due >= 0.5 else 0, np.float32)
        upcoming = self._due_frames[np.searchsorted(self._due_frames, frame) :][: due < 0.5]
        for centre in [*self._centres[upcoming], *([] if self._last_seen is None else [self._last_seen])]:
            worth[distances(centre) < size / 2 + 2 * self._top_speed] = WHERE_IT_WAS
        worth[from_track < size / 2] = 1
        return np.asarray(worth * (1 - PULL * from_track / (from_track + size)))
