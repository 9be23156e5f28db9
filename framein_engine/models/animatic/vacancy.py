"""The plate as its actors leave it. One who has not moved is still in it, pixel for pixel."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from ...arrays import Floats, Picture
from ...cutout.fill import fill
from ...cutout.layers import Layer
from ...cutout.smooth import distance_to, mix, spread
from ...geometry import Box, resize
from ...shot import Shot
from .cast import Figure, Place

GONE_AFTER = 1.5  # pixels of travel, over which an actor fades from the plate beneath its card
SHADOW_GONE_AFTER = 0.5  # of the actor's longer side
SHADOW_GRID = 96  # cells along the plate, on which it is settled whose shadow is whose
LEVELS = 64  # of fading; between two of them the last picture is used again


class Vacancies:
    def __init__(self, shot: Shot, figures: Sequence[Figure], on_step: Callable[[], None]) -> None:
        self._shot = shot
        self._pictured = [index for index, figure in enumerate(figures) if figure.place]
        self._places = [figure.place for figure in figures if figure.place]
        hole = np.zeros(shot.plate.shape[:2], bool)
        for place in self._places:
            hole[place.box.slices] |= place.covered
        if shot.clean_plate is None or not self._places:
            self.empty = self._shadowed = fill(shot.plate, hole, on_step)
            self._owners = None
        else:
            self.empty = shot.clean_plate
            self._shadowed = _with_shadows(shot.plate, shot.clean_plate, self._places, hole)
            self._owners = _owners(self._places, hole)
        sizes = [max(place.box.size) * SHADOW_GONE_AFTER for place in self._places]
        self._gone_after = np.array([np.full(len(sizes), GONE_AFTER), sizes][: 1 if self._owners is None else 2])
        self._gone = np.zeros_like(self._gone_after)
        self._layer = Layer(shot.plate, shot.plate_box)

    def after(self, travels: Floats) -> Layer:
        """The plate once each figure is that many pixels from where it stood."""
        gone = np.rint((travels[self._pictured] / self._gone_after).clip(0, 1) * LEVELS) / LEVELS
        if not np.array_equal(gone, self._gone):
            self._gone, self._layer = gone, Layer(self._picture(*gone), self._shot.plate_box)
        return self._layer

    def _picture(self, bodies_gone: Floats, shadows_gone: Floats | None = None) -> Picture:
        plate, vacated = self._shot.plate, self._shadowed
        if shadows_gone is not None and self._owners is not None:
            share = cv2.resize((self._owners @ shadows_gone).astype(np.float32), self._shot.size)
            vacated = mix(vacated, self.empty, share.clip(0, 1))
        picture = vacated.copy()
        # Where two places overlap, whoever has gone further has the last word, so that it leaves nothing behind.
        for index in np.argsort(bodies_gone):
            place, gone = self._places[index], bodies_gone[index]
            part = place.box.slices
            faded = cv2.addWeighted(plate[part], 1 - gone, vacated[part], gone, 0)
            cv2.copyTo(faded, place.covered.view(np.uint8), picture[part])
        return picture


def _with_shadows(plate: Picture, clean: Picture, places: Sequence[Place], hole: Picture) -> Picture:
    """The plate without its actors but with their shadows, which carry on across where they stood."""
    picture = plate.copy()
    for place in places:
        part = place.box.grown(4, 4).intersection(Box.of_size(hole.shape[::-1])).slices
        # Where no set shows at all, there is no shadow to go by.
        if hole[part].all():
            picture[part] = clean[part]
            continue
        lit = clean[part].astype(np.float32) + 8
        shaded = lit * spread((plate[part] + np.float32(8)) / lit, ~hole[part]) - 8
        cv2.copyTo(np.rint(shaded).clip(0, 255).astype(np.uint8), hole[part].view(np.uint8), picture[part])
    return picture


def _owners(places: Sequence[Place], hole: Picture) -> Floats:
    """(rows, columns, places) on a coarse grid: each actor's share in the shade there. The nearest has most."""
    scale = min(1, SHADOW_GRID / max(hole.shape))
    rows, columns = (int(np.ceil(side * scale)) for side in hole.shape)
    nearness = []
    for place in places:
        marked = np.zeros((rows, columns), np.uint8)
        box = Box(*np.multiply(place.box, scale)).snapped_out().intersection(Box.of_size((columns, rows)))
        marked[box.slices] = resize(place.covered.view(np.uint8) * 255, box.size)
        nearness.append((1.0 + distance_to(marked).astype(float)) ** -6)
    return np.asarray(np.dstack(nearness) / np.sum(nearness, axis=0)[..., None])
