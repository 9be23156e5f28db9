"""The set beyond the plate: the surround as far as it goes, and filled in past that."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...arrays import Floats, Picture, Size
from ...cutout.fill import fill
from ...cutout.layers import Layer
from ...geometry import Box, box_to_box, transform
from ...shot import Shot
from .vacancy import Vacancies

MOST_PIXELS = 6_000_000  # of a filled-in backdrop; a larger one is made at a lower resolution
STEP = 64  # pixels; it grows in steps, so that nudging the camera finds the last take's fill


@dataclass(frozen=True, eq=False)
class Backdrop:
    plate_box: Box
    layers: tuple[Layer, ...]  # on the canvas; each lies within the one before it

    @classmethod
    def of(cls, shot: Shot) -> "Backdrop":
        return cls(shot.plate_box, () if shot.surround is None else (Layer(shot.surround, shot.canvas_box),))

    def widened(self, wanted: Box, vacancies: Vacancies, on_step: Callable[[], None]) -> "Backdrop":
        known = self.layers[0].box if self.layers else self.plate_box
        beyond = (np.subtract(wanted, known) * (-1, -1, 1, 1) - 0.5).clip(0)
        if not beyond.any():
            return self
        box = Box(*(known + np.ceil(beyond / STEP) * STEP * (-1, -1, 1, 1)))
        scale = min(1, math.sqrt(MOST_PIXELS / (box.width * box.height)))
        pixels = Box.of_size((math.ceil(box.width * scale), math.ceil(box.height * scale)))
        to_pixels = box_to_box(box, pixels)
        picture = self.seen(Layer(vacancies.empty, self.plate_box), to_pixels, pixels.size)
        hole = np.ones(picture.shape[:2], bool)
        hole[known.mapped(to_pixels).snapped_out().slices] = False
        return Backdrop(self.plate_box, (Layer(fill(picture, hole, on_step), box), *self.layers))

    def seen(self, plate: Layer, homography: Floats, size: Size) -> Picture:
        """A new picture of the whole set, with `plate` in its place. `homography` is from the canvas."""
        layers = [*self.layers, plate]
        corners = transform(np.linalg.inv(homography), Box.of_size(size).corners)
        covering = [index for index, layer in enumerate(layers) if layer.box.grown(0.5, 0.5).holds(corners).all()]
        first, *rest = layers[max(covering, default=0) :]
        picture = first.seen(homography, size)
        for layer in rest:
            layer.draw(picture, homography)
        return picture
