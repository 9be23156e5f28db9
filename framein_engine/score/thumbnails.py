"""The small copies in which actors are looked for, and the colour statistics of their pixels."""

import math

import cv2
import numpy as np

from ..arrays import Floats, Picture, Size

PIXELS = 160 * 90
SAMPLES = 4  # along each side of a thumbnail's pixel
LEVELS = 16  # of each channel, in a palette
COLOURS = LEVELS**3
# A palette is spread over neighbouring colours, since light changes and an identity comes from another picture.
_SPREAD = np.exp(-0.5 * (np.subtract.outer(np.arange(LEVELS), np.arange(LEVELS)) / 0.8) ** 2)
_SPREAD /= _SPREAD.sum(axis=1, keepdims=True)


def thumbnail_size(size: Size) -> Size:
    scale = min(1, math.sqrt(PIXELS / (size[0] * size[1])))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def shrink(picture: Picture, size: Size) -> Picture:
    """It reads a fixed number of pixels, so a 4K frame costs little more than a small one."""
    if (samples := min(SAMPLES, picture.shape[1] // size[0])) > 1:
        picture = cv2.resize(picture, (size[0] * samples, size[1] * samples), interpolation=cv2.INTER_LINEAR)
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA if samples > 1 else cv2.INTER_LINEAR)


def colour_numbers(picture: Picture) -> Picture:
    """Each pixel's place in a palette."""
    levels = (picture // (256 // LEVELS)).astype(np.intp)
    return np.asarray((levels[..., 0] * LEVELS + levels[..., 1]) * LEVELS + levels[..., 2])


def palette(picture: Picture, weights: Floats) -> Floats:
    """How likely each colour is among the weighted pixels, as a multiple of the chance of a random colour."""
    counts = np.bincount(colour_numbers(picture).ravel(), weights.ravel(), COLOURS).reshape(LEVELS, LEVELS, LEVELS)
    for _ in range(3):
        counts = np.tensordot(counts, _SPREAD, (0, 0))
    return np.asarray(counts.ravel() * COLOURS / max(counts.sum(), 1e-9), np.float32)
