"""Edges. A pixel on one is a mix of the actor's colour and the background's, and both are known from close by."""

import cv2
import numpy as np

from ..arrays import Floats, Picture
from .smooth import distance_to, mix, spread

LEAST_CONTRAST = 20.0  # levels between actor and background, under which colour says little about an edge
WIDEST_MIX = 1.2  # pixels to either side of a hard mask's edge


def snap_to_edges(picture: Picture, rough: Picture, doubt: float) -> Picture:
    """A soft mask that follows the picture, from a hard one whose edge may be out by `doubt` pixels."""
    inside = rough > 0
    depth = np.where(inside, distance_to(~inside) - 0.5, 0.5 - distance_to(inside))
    front, back = _colours(picture, inside, depth > doubt, depth < -doubt)
    contrast, seen = front - back, picture - back
    strength = _dot(contrast, contrast)
    alpha = (_dot(seen, contrast) / (strength + 1e-3)).clip(0, 1)
    # A colour that is no mix of the two is a detail of one of them: there the rough mask knows better.
    misfit = seen - alpha[..., None] * contrast
    belief = (strength / (LEAST_CONTRAST**2 + 8 * _dot(misfit, misfit)) - 1).clip(0, 1)
    belief *= (doubt + 0.5 - np.abs(depth)).clip(0, 1)
    # Noise in the picture would otherwise leave a faint veil all along the edge.
    alpha = ((alpha - 0.1) / 0.8).clip(0, 1)
    softened = cv2.GaussianBlur(inside.astype(np.float32), (3, 3), 0.6)
    return np.asarray(np.rint(255 * (softened + belief * (alpha - softened))), np.uint8)


def lift(picture: Picture, mask: Picture) -> tuple[Picture, Picture]:
    """The actor's own colour and its alpha, with the old background taken out of its edge."""
    if not ((mask > 0) & (mask < 255)).any():
        mask = snap_to_edges(picture, mask, WIDEST_MIX)
    front, back = _colours(picture, mask > 127, distance_to(mask < 255) > 1, mask == 0)
    alpha = mask.astype(np.float32) / 255
    unmixed = picture + (1 - alpha[..., None]) * (front - back)
    return np.rint(mix(front, unmixed, alpha**2)).clip(0, 255).astype(np.uint8), mask


def _colours(picture: Picture, inside: Picture, surely_in: Picture, surely_out: Picture) -> tuple[Floats, Floats]:
    """The actor's colour and the background's, everywhere. A part too thin to be sure of counts for a little."""
    return spread(picture, np.maximum(surely_in, 0.02 * inside)), spread(picture, surely_out)


def _dot(first: Floats, second: Floats) -> Floats:
    return np.asarray(np.einsum("...c,...c", first, second))
