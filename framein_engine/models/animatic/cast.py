"""What the animatic keeps of each actor: no more than the part of its picture that it covers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

from ...arrays import Picture
from ...cutout import cut_out
from ...cutout.layers import Sprite
from ...cutout.smooth import distance_to
from ...geometry import Box
from ...plan.cards import Card
from ...shot import Actor, Shot

# Blur, compression and stray hairs put some of an actor outside its mask. Left in the set, that would be its ghost.
LEAST_FRINGE = 3  # pixels
FRINGE_SHARE = 0.02  # of the actor's longer side


@dataclass(frozen=True, eq=False)
class Place:
    """The pixels of the plate that hold any of an actor."""

    box: Box
    covered: Picture  # bool, the size of the box

    @classmethod
    def around(cls, mask: Picture, outline: Box) -> Self:
        fringe = max(LEAST_FRINGE, round(FRINGE_SHARE * max(outline.size)))
        box = outline.grown(fringe, fringe).intersection(Box.of_size(mask.shape[::-1]))
        return cls(box, distance_to(mask[box.slices]) <= fringe)


@dataclass(frozen=True, eq=False)
class Figure:
    card: Card
    sprite: Sprite
    place: Place | None  # None: it is not in the plate

    @classmethod
    def cut_out(cls, shot: Shot, actor: Actor, device: str) -> Self:
        cutout = cut_out(shot, actor, device)
        place = None if actor.identity else Place.around(cutout.mask, cutout.outline)
        return cls(Card(shot, actor, cutout.outline), cutout.sprite, place)

    @cached_property
    def has_depth(self) -> bool:
        return self.card.actor.depths([0]) is not None
