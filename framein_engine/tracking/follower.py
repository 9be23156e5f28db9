"""One subject's points, from each frame to the next.

Optical flow moves them. Each is then checked against how it first looked, which stops drift, and against how it
lately looked, which lets a subject turn. A point that matches neither is hidden, and moves with the rest.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from .looks import View, as_complex, as_pairs, likeness
from .search import search

RECOGNISED = 0.85  # likeness at which a look is surely the same
FAMILIAR = 0.6  # likeness to a recent look, under which a point is hidden
RENEW_EVERY = 4  # frames; any sooner and a point would learn the look of what slides in front of it
GROWTHS = (1, 0.8, 1.25)  # sizes tried for a lost subject, one a frame in turn
LEVELS = 4  # of the optical flow's pyramid


@dataclass(frozen=True, eq=False)
class Portrait:
    """The subject at a time when it was well seen."""

    view: View
    places: Floats
    pose: complex
    looks: Floats
    shown: Floats  # which points were in view


class Follower:
    """Never changes an array in place, so that a shallow copy can go its own way."""

    def __init__(self, view: View, points: Floats) -> None:
        self._view, self._places, self._pose = view, as_complex(points), 1 + 0j
        self._steps = np.zeros_like(self._places)
        self._recent_looks = view.looks(self._places, self._pose)
        self._known = self.visible = view.holds(self._places)  # a point that starts outside has no look
        self._first = self._latest = Portrait(view, self._places, self._pose, self._recent_looks, self._known)
        self._age = 0
        self.found_again = False

    @property
    def points(self) -> Floats:
        return as_pairs(self._places)

    def advance(self, view: View, search: bool = True) -> None:
        self._age += 1
        places, followed = self._flow(view)
        places, visible, recognised = self._check(view, places, followed)
        self._pose = self._fit_pose(places, visible, recognised)
        if (both := visible & self.visible).any():
            places = np.where(visible, places, self._carried(places, both))
        self._steps = np.where(both | ~visible, places - self._places, _middle((places - self._places)[both]))
        self._places, self.visible, self._view = places, visible, view
        self.found_again = search and self._find_again(recognised)
        if self._age % RENEW_EVERY == 0 or self.found_again:
            self._renew_looks()

    def _renew_looks(self) -> None:
        looks = self._view.looks(self._places, self._pose)
        self._recent_looks = np.where(self.visible[:, None, None], looks, self._recent_looks)
        # Not while it is going out of the frame, or behind something.
        if self._view.holds(self._places[self._known]).all() and self.visible.sum() >= 0.8 * self._latest.shown.sum():
            self._latest = Portrait(self._view, self._places, self._pose, looks, self.visible)

    def _flow(self, view: View) -> tuple[Floats, Floats]:
        """Where each point has gone, and whether that was seen or is only expected."""
        expected = self._places + self._steps
        if not self.visible.any():
            return expected, self.visible
        looks = self._view.looks(self._places, self._pose)

        def best(*options: Floats) -> tuple[Floats, Floats]:
            scores = np.stack([likeness(looks, view.looks(option, self._pose)) for option in options])
            # An earlier option wins a near tie, as on a plain patch, where all are alike.
            choice = (scores - 0.02 * np.arange(len(options))[:, None]).argmax(axis=0)
            return np.choose(choice, options), self.visible & (np.choose(choice, scores) > FAMILIAR)

        far = self._view.flow(view, self._places, expected, LEVELS)
        places, followed = best(far, self._view.flow(view, self._places, expected, 1))
        if not followed.any():
            return expected, followed
        # A coarse level can be misled by the background. The other points know better where to look.
        carried = self._carried(places, followed)
        places, followed = best(view.align(looks, carried, self._pose), view.align(looks, places, self._pose, 1))
        return np.where(followed, places, carried), followed

    def _check(self, view: View, places: Floats, followed: Floats) -> tuple[Floats, Floats, Floats]:
        """The corrected places, which of them are visible, and which look as they first did."""
        snapped, recognised = _recognise(self._first, view, places, self._pose)
        recent = likeness(self._recent_looks, view.looks(places, self._pose))
        visible = recognised | (recent > np.where(followed, FAMILIAR, RECOGNISED))
        if not followed.any() and 2 * visible.sum() <= self._known.sum():
            visible = np.zeros_like(visible)  # with nothing to go by, a few matches are chance
        places = np.where(recognised & visible, snapped, places)
        visible = visible & self._known & view.holds(places)
        return places, visible, recognised & visible

    def _carried(self, places: Floats, leaders: Floats) -> Floats:
        """Where each point would be if it had moved as the leaders did."""
        turn, shift = _motion(self._places[leaders], places[leaders], self._view.radius)
        return np.asarray(self._places * turn + shift)

    def _fit_pose(self, places: Floats, visible: Floats, recognised: Floats) -> complex:
        sure = recognised if recognised.sum() >= 4 else visible
        if sure.sum() < 4:
            return self._pose
        turn, _ = _motion(self._first.places[sure] * self._pose, places[sure], self._view.radius)
        return self._pose * turn if 0.25 < abs(self._pose * turn) < 4 else self._pose

    def _find_again(self, recognised: Floats) -> bool:
        """If the subject may be lost, looks for it in the whole frame, as it first was and as it last was."""
        known, seen = self._known.sum(), self.visible.sum()
        if 2 * recognised.sum() >= known or (seen and self._age % RENEW_EVERY):
            return False
        tries = [(self._first, self._pose), (self._first, complex(GROWTHS[self._age % len(GROWTHS)]))]
        if not seen and self._latest is not self._first and self._latest.shown.sum() >= 3:
            tries.append((self._latest, self._latest.pose))
        # To give up points that are still followed takes better proof, since it may be a lookalike.
        needed = 0.8 if 2 * seen >= known else 0.5
        for portrait, pose in dict.fromkeys(tries):
            places, found, pose = _locate(portrait, self._view, pose)
            if found.sum() > needed * portrait.shown.sum():
                self._places, self.visible, self._pose = places, found, pose
                self._recent_looks = np.where(found[:, None, None], portrait.looks, self._recent_looks)
                self._steps = np.zeros_like(places)
                return True
        return False


def _recognise(portrait: Portrait, view: View, places: Floats, pose: complex) -> tuple[Floats, Floats]:
    """Where near those places the portrait's looks fit best, and which of them fit well."""
    snapped = view.align(portrait.looks, places, pose)
    alike = likeness(portrait.looks, view.looks(snapped, pose)) > RECOGNISED
    return snapped, alike & portrait.shown & view.holds(snapped)


def _locate(portrait: Portrait, view: View, pose: complex) -> tuple[Floats, Floats, complex]:
    """The best place for the subject anywhere in the view, which points are recognised there, and its pose."""
    turn = pose / portrait.pose
    if (shift := search(portrait.view, portrait.places[portrait.shown], view, turn)) is None:
        return portrait.places, np.zeros_like(portrait.shown), pose
    places = portrait.places * turn + shift
    for _ in range(2):
        snapped, found = _recognise(portrait, view, places, pose)
        if not found.any():
            break
        turn, shift = _motion(places[found], snapped[found], view.radius)
        places, pose = places * turn + shift, pose * turn
    return np.where(found, snapped, places), found, pose


def _motion(before: Floats, after: Floats, radius: float) -> tuple[complex, complex]:
    """The turn and shift that most points agree on, such that after = before * turn + shift."""
    spans, new_spans = before[:, None] - before, after[:, None] - after
    wide = np.abs(spans) > 2 * radius  # points that are close say little about a turn
    turn = _middle(new_spans[wide] / spans[wide]) if wide.sum() >= 12 else 1 + 0j
    return turn, _middle(after - before * turn)


def _middle(values: Floats) -> complex:
    return complex(np.median(values.real), np.median(values.imag)) if values.size else 0j
