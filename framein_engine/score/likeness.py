"""What an actor looks like: a silhouette and a palette, which outlast changes of pose as a template would not."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from ..arrays import Floats, Picture
from ..geometry import Box, box_to_box, outline, transform
from ..plan.cards import Card
from ..shot import Actor, Shot
from .thumbnails import COLOURS, palette, shrink, thumbnail_size

SILHOUETTE = (48, 48)
SOLID = 200  # of 255: pixels on the outline are mixed with what is behind


@dataclass(frozen=True, eq=False)
class Likeness:
    card: Card
    silhouette: Floats  # 0 to 1, stretched over the card's outline
    palette: Floats
    home: Picture  # what it covers in a thumbnail of the plate

    @classmethod
    def of(cls, shot: Shot, actor: Actor, mask: Picture | None) -> Self:
        """`mask` is its outline in its own picture, which an identity needs."""
        nowhere = np.zeros(thumbnail_size(shot.size)[::-1], np.uint8)
        picture = actor.identity.colour if actor.identity else shot.plate
        if mask is None and shot.plate_box.holds(actor.points([0])).any():
            mask = _rough_mask(shot, actor)
        if mask is None:
            # The model invents it from the prompt, so anything new will do.
            blob = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, SILHOUETTE).astype(np.float32)
            return cls(Card.estimated(shot, actor), blob, np.full(COLOURS, 4, np.float32), nowhere)
        box = outline(mask)
        colour, cover = (shrink(each[box.slices], SILHOUETTE) for each in (picture, mask))
        colours = palette(colour, cover * np.where(cover >= SOLID, 1, 0.05))
        home = nowhere if actor.identity else shrink(mask, thumbnail_size(shot.size))
        return cls(Card(shot, actor, box), cover.astype(np.float32) / 255, colours, home)


def _rough_mask(shot: Shot, actor: Actor) -> Picture:
    """GrabCut, from where the tracks start on the plate."""
    small = Box.of_size(thumbnail_size(shot.size))
    guess = Card.estimated(shot, actor).outline.mapped(box_to_box(Box.of_size(shot.size), small))
    starts = transform(box_to_box(shot.plate_box, small), actor.points([0])[0])
    labels = np.full(small.size[::-1], cv2.GC_BGD, np.uint8)
    labels[guess.grown(guess.width / 2, guess.height / 2).intersection(small.grown(-1, -1)).slices] = cv2.GC_PR_BGD
    labels[guess.grown(-guess.width / 4, -guess.height / 4).snapped_out().intersection(small).slices] = cv2.GC_PR_FGD
    for x, y in starts[small.holds(starts)].astype(int).tolist():
        cv2.circle(labels, (x, y), 1, (cv2.GC_FGD,), -1)
    inside = labels & 1
    if not inside.all():
        cv2.setRNGSeed(0)
        models = np.zeros((2, 1, 65))
        cv2.grabCut(
            shrink(shot.plate, small.size), labels, (0, 0, 0, 0), models[0], models[1], 2, cv2.GC_INIT_WITH_MASK
        )
        inside = labels & 1 if (labels & 1).any() else inside
    return cv2.resize(inside * 255, shot.size, interpolation=cv2.INTER_NEAREST)
