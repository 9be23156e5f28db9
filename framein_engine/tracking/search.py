"""Finds a lost subject anywhere in a frame."""

import cv2
import numpy as np

from ..arrays import Floats, Picture
from ..geometry import Box, resample, resize, translation
from .looks import View, as_pairs

THUMBNAIL = 20  # pixels across the subject while searching
WIDEST_SEARCH = 320  # pixels across the frame


def search(first: View, places: Floats, view: View, pose: complex) -> complex | None:
    """The shift at which `places` of the first view, times `pose`, best fit this one. None if they are too large."""
    posed = places * pose
    box = Box.around(as_pairs(posed)).grown(first.radius, first.radius)
    scale = min(1, THUMBNAIL / np.sqrt(box.width * box.height), WIDEST_SEARCH / view.box.width)
    size = max(3, round(box.width * scale)), max(3, round(box.height * scale))
    small = resize(view.picture, (max(1, round(view.box.width * scale)), max(1, round(view.box.height * scale))))
    if size[0] > small.shape[1] or size[1] > small.shape[0]:
        return None
    turn = np.array([[pose.real, -pose.imag, 0], [pose.imag, pose.real, 0], [0, 0, 1]])
    thumbnail = resample(first.picture, np.diag([scale, scale, 1]) @ translation(-box.left, -box.top) @ turn, size)
    corner = complex(box.left, box.top)
    mask = _hull((posed - corner) * scale, size, first.radius * scale)
    x, y = cv2.minMaxLoc(cv2.matchTemplate(small, thumbnail, cv2.TM_SQDIFF, mask=mask))[2]
    return complex(x * view.box.width / small.shape[1], y * view.box.height / small.shape[0]) - corner


def _hull(places: Floats, size: tuple[int, int], margin: float) -> Picture:
    """Only what lies between the points is sure to be the subject."""
    mask = np.zeros(size[::-1], np.uint8)
    hull = cv2.convexHull(as_pairs(places).astype(np.int32))
    cv2.fillConvexPoly(mask, hull, 1)
    reach = 2 * round(margin * (1 if len(places) < 3 else 0.5)) + 1
    return cv2.dilate(mask, np.ones((reach, reach), np.uint8))
