"""What the picture looks like around a point, and where it looks like that again.

A pose is a complex number: how a subject has turned and grown since it was first seen.
"""

from functools import cached_property

import cv2
import numpy as np

from ..arrays import Floats, Picture
from ..geometry import Box

SIDE = 13  # samples across a look
NOISE = 30.0  # the variance, in 8-bit levels, under which a look counts as plain
COLOUR_TOLERANCE = 60.0  # levels
OUTLIER = 20.0  # a sample that differs by this many levels has half a vote

_axis = np.linspace(-1, 1, SIDE)
GRID = _axis[None, :] + 1j * _axis[:, None]
WEIGHTS = np.exp(-(np.abs(GRID) ** 2)).astype(np.float32).reshape(-1, 1)
WEIGHTS /= WEIGHTS.sum()


def as_complex(points: Floats) -> Floats:
    return np.asarray(points[..., 0] + 1j * points[..., 1])


def as_pairs(points: Floats) -> Floats:
    return np.stack([points.real, points.imag], axis=-1)


class View:
    """One frame. Places are complex numbers, x + iy."""

    def __init__(self, picture: Picture) -> None:
        self.picture = np.ascontiguousarray(picture if picture.ndim == 3 else np.dstack([picture] * 3))
        self.box = Box.of_size(picture.shape[1::-1])
        self.radius = float(np.clip(min(self.box.size) / 45, 4, 14))  # of a look, in pixels

    @cached_property
    def grey(self) -> Picture:
        return cv2.cvtColor(self.picture, cv2.COLOR_RGB2GRAY)

    @cached_property
    def _smooth(self) -> Picture:
        return cv2.GaussianBlur(self.picture, (5, 5), max(0.7, self.radius / 10))

    def holds(self, places: Floats) -> Floats:
        return self.box.holds(as_pairs(places))

    def looks(self, places: Floats, pose: complex) -> Floats:
        """(count, samples, 3), turned back by the pose."""
        where = places[:, None] + GRID.ravel() * self.radius * pose - (0.5 + 0.5j)
        x, y = where.real.astype(np.float32), where.imag.astype(np.float32)
        return cv2.remap(self._smooth, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE).astype(np.float32)

    def flow(self, to: "View", places: Floats, guesses: Floats, levels: int) -> Floats:
        """Pyramidal Lucas-Kanade. Where a look is too plain for the finest level, a coarser one's answer stands."""
        source, guessed = (as_pairs(each - (0.5 + 0.5j)).astype(np.float32) for each in (places, guesses))
        side = 2 * round(self.radius) + 1
        found = cv2.calcOpticalFlowPyrLK(
            self.grey,
            to.grey,
            source,
            guessed,
            winSize=(side, side),
            maxLevel=levels,
            flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        )[0]
        return as_complex(found.reshape(-1, 2).astype(np.float64)) + (0.5 + 0.5j)

    def align(self, looks: Floats, places: Floats, pose: complex, rounds: int = 3) -> Floats:
        """Nudges each place to where its look fits best. Along an edge or on a plain patch it stays put."""
        down, across = np.gradient(looks.reshape(-1, SIDE, SIDE, 3), axis=(1, 2))
        slopes = np.stack([across, down], axis=-1).reshape(len(looks), -1, 2)
        for _ in range(rounds):
            errors = looks - self.looks(places, pose)
            # The median takes out a change of light; the votes, background that shows at the subject's edge.
            errors -= np.median(errors[:, ::4], axis=1, keepdims=True)
            votes = WEIGHTS / (1 + (errors**2).mean(axis=2, keepdims=True) / OUTLIER**2) ** 2
            voted = (slopes * np.repeat(votes, 3, axis=1)).mT
            step = np.linalg.solve(voted @ slopes + np.eye(2), voted @ errors.reshape(len(looks), -1, 1))
            places = places + as_complex(step[..., 0].clip(-2, 2)) * pose * self.radius * 2 / (SIDE - 1)
        return places


def likeness(first: Floats, second: Floats) -> Floats:
    """Up to 1, for looks with the same pattern and colour. Two plain looks of one colour are alike."""
    means = [(WEIGHTS * look).sum(axis=1, keepdims=True) for look in (first, second)]
    a, b = first - means[0], second - means[1]
    pattern = (2 * _mean(a * b) + NOISE) / (_mean(a * a + b * b) + NOISE)
    return np.asarray(pattern * np.exp(-((means[0] - means[1]) ** 2).mean(axis=(1, 2)) / COLOUR_TOLERANCE**2))


def _mean(values: Floats) -> Floats:
    return np.asarray((WEIGHTS * values).sum(axis=(1, 2)) / 3)
