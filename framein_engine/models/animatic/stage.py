"""Draws frames: the set, then the cards from back to front."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ...arrays import Floats, Picture, Size
from ...geometry import Box, transform, translation
from ...plan.cards import Card
from ...shot import Shot
from .backdrop import Backdrop
from .cast import Figure
from .vacancy import Vacancies

BATCH = 64  # frames placed at once: enough to hide the cost of a call, and no more memory for a longer shot
AT_REST = 0.01  # pixels
SAME_DEPTH = 4  # decimals of a metre


@dataclass(frozen=True, eq=False)
class Stage:
    shot: Shot
    figures: Sequence[Figure]
    vacancies: Vacancies
    backdrop: Backdrop

    def views(self, moments: range) -> Iterator[Picture]:
        return self._pictures(moments, self.shot.size, self.shot.views, Card.in_view)

    def canvases(self, moments: range) -> Iterator[Picture]:
        """As the first frame's camera would see it all."""
        return self._pictures(
            moments, self.shot.canvas_size, lambda frames: np.tile(np.eye(3), (len(frames), 1, 1)), Card.on_canvas
        )

    def _pictures(
        self, moments: range, size: Size, place_set: Callable[[range], Floats], place: Callable[[Card, range], Floats]
    ) -> Iterator[Picture]:
        for start in range(0, len(moments), BATCH):
            frames = moments[start : start + BATCH]
            cards = np.reshape([place(figure.card, frames) for figure in self.figures], (-1, len(frames), 3, 3))
            for index, view in enumerate(place_set(frames)):
                yield self._picture(size, view, cards[:, index])

    def _picture(self, size: Size, view: Floats, cards: Floats) -> Picture:
        """`view` is from the canvas, and each of `cards` from a figure's own picture."""
        plate_view = view @ translation(*self.shot.plate_box[:2])
        outlines = np.reshape([figure.card.outline.corners for figure in self.figures], (-1, 4, 2))
        corners = transform(cards, outlines)
        # Measured on the plate, where a camera that only turns moves nobody.
        shifts = transform(np.linalg.inv(plate_view), corners) - outlines
        travels = np.nan_to_num(np.linalg.norm(shifts, axis=-1).max(axis=1), nan=1e9)
        picture = self.backdrop.seen(self.vacancies.after(travels), view, size)

        moved = [figure.place for figure, travel in zip(self.figures, travels, strict=True) if travel > AT_REST]
        disturbed = [place.box.mapped(plate_view) for place in moved if place]
        for index in self._back_to_front(cards, corners):
            figure, bounds = self.figures[index], self.figures[index].sprite.bounds(cards[index], size)
            # An actor at rest is in the set already, better than any cut-out, unless something has come over it.
            if not figure.place or travels[index] > AT_REST or _overlaps(bounds, disturbed):
                figure.sprite.draw(picture, cards[index])
                disturbed.append(bounds)
        return picture

    def _back_to_front(self, cards: Floats, corners: Floats) -> Floats:
        """By depth where it is given; else whoever stands lower is nearer."""
        pivots = np.reshape([(*figure.card.pivot, 1) for figure in self.figures], (-1, 3))
        depths = np.vecdot(cards[:, 2], pivots).round(SAME_DEPTH)
        feet = np.nan_to_num(corners[..., 1].max(axis=1))
        order = np.argsort(feet, kind="stable")
        # Those with a depth swap places among themselves; the rest keep the places that their feet gave them.
        deep = np.array([self.figures[index].has_depth for index in order], bool)
        order[deep] = order[deep][np.argsort(-depths[order[deep]], kind="stable")]
        return order


def _overlaps(box: Box, others: Sequence[Box]) -> bool:
    edges = np.reshape(others, (-1, 4))
    return bool((~((edges[:, :2] >= box[2:]) | (edges[:, 2:] <= box[:2])).any(axis=1)).any())
