"""Cuts actors out of their pictures, and fills in what they leave behind. Only SAM 2 needs torch."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats, Picture
from ..errors import BadInput
from ..geometry import Box, outline
from ..models.weights import Weights
from ..shot import Actor, Shot
from .layers import Sprite
from .matte import lift
from .subject import Hints, find_subject

SEGMENTER = Weights(repo="facebook/sam2.1-hiera-small", size=184_000_000, terms="Apache-2.0.", needs_consent=False)


@dataclass(frozen=True, eq=False)
class Cutout:
    """Both pictures have the size of the actor's own: its identity if it has one, else the plate."""

    colour: Picture
    mask: Picture
    on_background: bool = False  # its edge pixels are mixed with what stood behind it

    @cached_property
    def outline(self) -> Box:
        return outline(self.mask)

    @cached_property
    def sprite(self) -> Sprite:
        """The actor alone, ready to draw. It holds on to neither picture."""
        box = self.outline.grown(4, 4).intersection(Box.of_size(self.mask.shape[::-1]))
        colour, alpha = self.colour[box.slices], self.mask[box.slices]
        return Sprite.of(*(lift(colour, alpha) if self.on_background else (colour, alpha)), box)


def cut_out(shot: Shot, actor: Actor, device: str) -> Cutout:
    """A mask or an alpha that the shot gives is passed on untouched. Otherwise SAM 2 finds the actor."""
    if actor.identity and actor.identity.alpha is not None:
        return Cutout(actor.identity.colour, actor.identity.alpha)
    picture = actor.identity.colour if actor.identity else shot.plate
    mask = actor.mask
    if mask is None:
        mask = find_subject(picture, _hints(shot, actor), SEGMENTER, device)
    if not mask.any():
        raise BadInput(
            f"{actor.label}: found no subject in its identity. Add clicks on it, or give the picture an alpha channel."
            if actor.identity
            else f"{actor.label}: found nothing to cut out where its tracks start. "
            "Start a track on it, add clicks on it, or give it a mask."
        )
    return Cutout(picture, mask, on_background=True)


def _hints(shot: Shot, actor: Actor) -> Hints:
    bounds = Box.of_size(actor.identity.colour.shape[1::-1] if actor.identity else shot.size)

    def within(points: ArrayLike) -> Floats:
        flat = np.reshape(points, (-1, 2))
        return np.asarray(flat[bounds.holds(flat)] / bounds.size)

    others = [] if actor.identity else [other for other in shot.actors if other is not actor]
    return Hints(
        starts=within(_starts(shot, actor)),
        keep=within([(click.x, click.y) for click in actor.clicks if click.keep]),
        drop=within([(click.x, click.y) for click in actor.clicks if not click.keep]),
        neighbours=within([point for other in others for point in _starts(shot, other)]),
    )


def _starts(shot: Shot, actor: Actor) -> Floats:
    """Where its tracks are on the plate at frame 0."""
    return np.empty((0, 2)) if actor.identity else actor.points([0])[0] - shot.plate_box[:2]
