"""Stands a cut-out in a picture."""

from ..arrays import Floats, Picture
from . import Cutout


def paste(target: Picture, cutout: Cutout, homography: Floats) -> None:
    """In place. `homography` is from the cut-out's picture to `target`, with a last row that gives depth."""
    cutout.sprite.draw(target, homography)
