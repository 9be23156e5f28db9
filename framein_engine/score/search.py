"""Finds the actors in one frame. Each frame stands alone, so an actor who leaves and returns is never lost."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ..arrays import Floats, Picture
from ..geometry import Box, box_to_box, transform, translation, warp
from ..shot import Shot
from .likeness import Likeness
from .thumbnails import colour_numbers, palette, shrink, thumbnail_size

# Likelihoods, as multiples of the chance of a random colour. This one is by levels of difference from the plate.
UNCHANGED = (3000 * np.exp(-0.5 * (np.arange(256) / 7) ** 2)).astype(np.float32)
SET_MOVES = 0.3  # how readily a changed pixel is put down to the set, if it has one of the set's colours
DOUBT = 0.4  # a pixel speaks for an actor when it is likelier than this to be that actor's
CONVINCING = 0.12  # mean evidence over a silhouette
LEAST_SHOWN = 0.2  # of an actor, for it to be recognised
PULL = 0.15  # towards where it should be, which settles ties between lookalikes and within a larger body
MOST_HIDDEN = 0.6
MOST_DRIFT = 20  # levels


class Sighting(NamedTuple):
    """Shares are of the silhouette. All is NaN where others should hide the actor."""

    due: float  # the share that should be in view
    shown: float  # the share that is: 0 if it was not found
    right: float = np.nan  # how far it is from where it should be, in the take's pixels
    down: float = np.nan


class _Pose(NamedTuple):
    """An actor's silhouette where it should be, in a thumbnail."""

    box: Box
    cover: Floats


class Search:
    def __init__(self, shot: Shot, likenesses: Sequence[Likeness]) -> None:
        self._likenesses, self._size = likenesses, thumbnail_size(shot.size)
        self._box, frames = Box.of_size(self._size), range(shot.frames)
        self._to_small = box_to_box(Box.of_size(shot.size), self._box)
        self._places = [
            self._to_small
            @ each.card.in_view(frames)
            @ box_to_box(Box.of_size(each.silhouette.shape[::-1]), each.card.outline)
            for each in likenesses
        ]
        self._views = self._to_small @ shot.views(frames) @ box_to_box(self._box, shot.plate_box)
        self._plate = shrink(shot.plate, self._size)
        taken = cv2.dilate(np.max([each.home for each in likenesses], axis=0), np.ones((3, 3), np.uint8))
        self._bare = 255 - taken
        self._set_palette = palette(self._plate, self._bare)

    def sightings(self, view: Picture, frame: int) -> list[Sighting]:
        picture = shrink(view, self._size)
        colours = colour_numbers(picture)
        bare = self._from_plate(self._bare, frame).astype(np.float32) / 255
        unchanged = self._unchanged(picture, frame, bare)
        # Where the plate does not show the set, colour is all that there is to go by.
        of_set = 1 + unchanged * bare + self._set_palette[colours] * (1 - (1 - SET_MOVES) * bare)
        poses = [self._pose(each, places[frame]) for each, places in zip(self._likenesses, self._places, strict=True)]
        covers = [self._in_view(pose) for pose in poses]
        crowd, found = np.sum(covers, axis=0), []
        for likeness, pose, cover in zip(self._likenesses, poses, covers, strict=True):
            clear = (1 - crowd + cover).clip(0, 1)
            if pose is None:
                found.append(Sighting(0, 0))
            elif (cover * (1 - clear)).sum() > MOST_HIDDEN * cover.sum() + 1:
                found.append(Sighting(np.nan, np.nan))
            else:
                of_actor = likeness.palette[colours]
                of_actor *= 1 + unchanged * (self._from_plate(likeness.home, frame) > 127) / 1000
                found.append(self._locate(pose, (of_actor / (of_actor + of_set) - DOUBT) * clear, float(cover.sum())))
        return found

    def _from_plate(self, layer: Picture, frame: int) -> Picture:
        return warp(layer, self._views[frame], self._size, border=cv2.BORDER_CONSTANT)

    def _unchanged(self, picture: Picture, frame: int, bare: Floats) -> Floats:
        change = cv2.subtract(picture, self._from_plate(self._plate, frame), dtype=cv2.CV_16S)
        sampled = change[::4, ::4][bare[::4, ::4] == 1]
        drift = np.median(sampled, axis=0).clip(-MOST_DRIFT, MOST_DRIFT) if len(sampled) else np.zeros(3)
        red, green, blue = cv2.split(cv2.convertScaleAbs(change - drift.astype(np.int16)))
        return cv2.LUT(cv2.max(cv2.max(red, green), blue), UNCHANGED)

    def _pose(self, likeness: Likeness, place: Floats) -> _Pose | None:
        """None for an actor who is behind the camera, or is both vast and far out of view."""
        corners = transform(place, Box.of_size(likeness.silhouette.shape[::-1]).corners)
        if not np.isfinite(corners).all():
            return None
        box = Box.around(corners).snapped_out()
        if box.width > 2 * self._box.width or box.height > 2 * self._box.height:
            box = box.intersection(self._box.grown(self._size[0] // 2, self._size[1] // 2))
        if box.empty or not np.linalg.det(place):
            return None
        cover = warp(likeness.silhouette, translation(-box.left, -box.top) @ place, box.size, border=0)
        return _Pose(box, cover) if cover.any() else None

    def _in_view(self, pose: _Pose | None) -> Floats:
        if pose is None or pose.box.intersection(self._box).empty:
            return np.zeros(self._size[::-1], np.float32)
        return warp(pose.cover, translation(*pose.box[:2]), self._size, interpolation=cv2.INTER_NEAREST, border=0)

    def _locate(self, pose: _Pose, evidence: Floats, due: float) -> Sighting:
        """Slides the silhouette over the evidence. Beyond the frame there is none, for or against."""
        width, height = pose.box.size
        whole = min(float(pose.cover.sum()), evidence.size)
        padded = cv2.copyMakeBorder(evidence, height, height, width, width, cv2.BORDER_CONSTANT)
        support = cv2.matchTemplate(padded, pose.cover, cv2.TM_CCORR)
        rights = np.arange(support.shape[1], dtype=np.float32) - width - pose.box.left
        downs = np.arange(support.shape[0], dtype=np.float32) - height - pose.box.top
        distance = np.sqrt(rights**2 + downs[:, None] ** 2)
        # In proportion, or an actor who is wrongly at the edge of the view would lose to a match with nothing.
        *_, (x, y) = cv2.minMaxLoc(support * (1 - PULL * distance / (distance + whole**0.5)))
        shown = float(self._in_view(_Pose(Box.of_size(pose.box.size, x - width, y - height), pose.cover)).sum())
        if shown < LEAST_SHOWN * whole or support[y, x] < CONVINCING * max(shown, whole / 2):
            return Sighting(due / whole, 0)
        return Sighting(due / whole, shown / whole, rights[x] / self._to_small[0, 0], downs[y] / self._to_small[1, 1])
