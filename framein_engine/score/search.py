"""Weighs each pixel of a frame: is it an actor's, or the set's?"""

from collections.abc import Sequence

import cv2
import numpy as np

from ..arrays import Floats, Picture
from ..geometry import Box, box_to_box, warp
from ..shot import Shot
from .likeness import Likeness
from .spotter import Sighting, Spotter
from .thumbnails import colour_numbers, palette, shrink, thumbnail_size

# Likelihoods, as multiples of the chance of a random colour. This one is by levels of difference from the plate.
UNCHANGED = (3000 * np.exp(-0.5 * (np.arange(256) / 7) ** 2)).astype(np.float32)
SET_MOVES = 0.3  # how readily a changed pixel is put down to the set, if it has one of the set's colours
STAYS = 0.001  # how readily an unchanged pixel of its place in the plate is put down to an actor
DOUBT = 0.4  # a pixel speaks for an actor when it is likelier than this to be that actor's
MOST_HIDDEN = 0.6  # of an actor, by others, for a frame to count
MOST_DRIFT = 20  # levels


class Search:
    def __init__(self, shot: Shot, likenesses: Sequence[Likeness]) -> None:
        self._size = thumbnail_size(shot.size)
        small = Box.of_size(self._size)
        self._spotters = [Spotter(each, small) for each in likenesses]
        to_small = box_to_box(Box.of_size(shot.size), small)
        self._views = to_small @ shot.views(range(shot.frames)) @ box_to_box(small, shot.plate_box)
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
        poses = [spotter.pose(frame) for spotter in self._spotters]
        covers = [spotter.in_view(pose) for spotter, pose in zip(self._spotters, poses, strict=True)]
        crowd, found = np.sum(covers, axis=0), []
        for spotter, pose, cover in zip(self._spotters, poses, covers, strict=True):
            clear = (1 - crowd + cover).clip(0, 1)
            if pose is None:
                found.append(Sighting(0, 0))
            elif (cover * (1 - clear)).sum() > MOST_HIDDEN * cover.sum() + 1:
                found.append(Sighting(np.nan, np.nan))
            else:
                of_actor = spotter.likeness.palette[colours]
                of_actor *= 1 + unchanged * (self._from_plate(spotter.likeness.home, frame) > 127) * STAYS
                found.append(spotter.locate(frame, pose, (of_actor / (of_actor + of_set) - DOUBT) * clear))
        return found

    def _from_plate(self, layer: Picture, frame: int) -> Picture:
        return warp(layer, self._views[frame], self._size, border=cv2.BORDER_CONSTANT)

    def _unchanged(self, picture: Picture, frame: int, bare: Floats) -> Floats:
        change = cv2.subtract(picture, self._from_plate(self._plate, frame), dtype=cv2.CV_16S)
        sampled = change[::4, ::4][bare[::4, ::4] == 1]
        drift = np.median(sampled, axis=0).clip(-MOST_DRIFT, MOST_DRIFT) if len(sampled) else np.zeros(3)
        red, green, blue = cv2.split(cv2.convertScaleAbs(change - drift.astype(np.int16)))
        return cv2.LUT(cv2.max(cv2.max(red, green), blue), UNCHANGED)
