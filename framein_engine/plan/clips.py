"""Cuts a shot into clips, and decides how each actor gets into each. Time here is in model frames."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from ..arrays import Floats
from ..geometry import Box
from ..shot import Actor, Shot
from .cards import Card
from .limits import ClipLimits
from .timing import clip_length
from .window import Window

ARRIVED = 0.9  # the share of an actor that must have been in view for a later clip to know it
KEPT = 0.6  # the share of an actor that must be on the canvas for a later clip to carry on from it
RUN_UP = 4  # frames that an entrant spends off screen at the start of its clip


@dataclass(frozen=True, eq=False)
class Clip:
    first: int  # the last frame that is kept of the clip before
    last: int  # the last frame that is kept of this one
    length: int  # the frames that are generated, which may run on past `last`
    prompt: str
    rectangle: Box  # the filled part of its first frame, on the canvas
    actors: tuple[Actor, ...]  # whose tracks are drawn
    identity: Actor | None = None
    stand_ins: tuple[Actor, ...] = ()  # entrants who are pasted into its first frame, off screen


class Role:
    """One actor's comings and goings."""

    def __init__(self, card: Card, moments: Floats, window: Box, seen: Box, outlined: bool) -> None:
        self.card, self.actor, self._window, self._seen = card, card.actor, window, seen
        self._visible = card.visible(moments)
        shown = np.flatnonzero(self._visible)
        self._last_shown = moments[shown[-1]] if shown.size else -1
        self._moments = moments
        self._strays = not window.holds(self.actor.points(moments[moments < self._last_shown])).all()
        on_plate = self.actor.mask is not None or card.shot.plate_box.holds(self.actor.points([0])).any()
        self.pictured = outlined and (on_plate or self.actor.identity is not None)
        self.in_plate = self.pictured and not self.actor.identity

    def parking(self, moments: Floats) -> Floats:
        """(moments, 2): the shift that makes an actor who strays off the canvas, but comes back, wait at its edge."""
        bodies = self.card.bodies(moments)
        low, high, size = bodies[:, :2], bodies[:, 2:], bodies[:, 2:] - bodies[:, :2]
        # Never so near that it shows: where the margin is too thin, the actor hangs over the canvas's edge.
        least = np.minimum(self._window[:2], np.subtract(self._seen[:2], size))
        most = np.maximum(self._window[2:], np.add(self._seen[2:], size))
        shift = np.nan_to_num(np.maximum(0, least - low) - np.maximum(0, high - most))
        return np.asarray(shift * self._strays * (moments < self._last_shown)[:, None])

    def body(self, frame: int) -> Box:
        moment = self._moments[frame : frame + 1]
        return Box(*np.nan_to_num(self.card.bodies(moment)[0] + np.tile(self.parking(moment)[0], 2), nan=-1e9))

    def entry(self, first: int, last: int) -> int | None:
        shown = np.flatnonzero(self._visible[first : last + 1])
        return first + int(shown[0]) if shown.size else None

    def arrived(self, first: int, last: int) -> bool:
        return bool(self._visible[first : last + 1].max() >= ARRIVED * self._visible[first:].max())

    def returns_after(self, frame: int) -> bool:
        return bool(self._last_shown >= self._moments[frame])

    def is_kept(self, frame: int) -> bool:
        """Whether the canvas holds enough of it at `frame` to carry on from."""
        body = self.body(frame)
        part = body.intersection(self._window)
        return self._visible[frame] > 0 or part.width * part.height > KEPT * body.width * body.height

    def stands_in(self, rectangle: Box, frame: int) -> bool:
        return bool(rectangle.holds(self.body(frame).corners.mean(axis=0)))


def cut_into_clips(
    shot: Shot,
    roles: Sequence[Role],
    moments: Floats,
    window: Window,
    filled: Box,
    limits: ClipLimits,
    identities: bool,
) -> Iterator[Clip]:
    """`moments` is each model frame's time in the shot, and `filled` the part of the canvas that has a picture."""
    first, present = 0, [role for role in roles if role.in_plate]
    while True:
        absent = [role for role in roles if role.pictured and role not in present]
        last = _choose_last(first, len(moments) - 1, absent, limits)
        # What the camera has seen stays, so that it is the same when the camera comes back to it.
        rectangle = reduce(
            Box.union, [role.body(first) for role in present if first and role.returns_after(first)], filled
        )
        entrants = [role for role in absent if role.entry(first, last) is not None]
        entrants.sort(key=lambda role: role.entry(first, last) or 0)
        identity, stand_ins, rectangle = _cast(entrants, rectangle, first, identities, window.box)
        # One who has left for good, and is outside the rectangle, would be a track with nobody on it.
        present = [r for r in present if not first or not r.body(first).intersection(rectangle).empty] + entrants
        yield Clip(
            first=first,
            last=last,
            length=clip_length(last - first, limits, as_trained=True),
            prompt=shot.prompt_between(moments[first], moments[last]),
            rectangle=rectangle,
            actors=tuple(role.actor for role in roles if role in present or not role.pictured),
            identity=identity.actor if identity else None,
            stand_ins=tuple(role.actor for role in stand_ins),
        )
        if last == len(moments) - 1:
            return
        filled = filled.union(Box.around(shot.footprints(moments[first : last + 1])))
        first, present = last, [role for role in present if role.is_kept(last)]


def _choose_last(first: int, end: int, absent: Sequence[Role], limits: ClipLimits) -> int:
    """Clips of even length, cut early where that gives an entrance a clip of its own or keeps it in one piece."""
    step, longest = limits.frame_step, limits.frames[1] - 1
    clips_left = max(1, math.ceil((end - first) / longest))
    last = min(end, first + math.ceil((end - first) / clips_left / step) * step)
    entries = [(entry, role) for role in absent if (entry := role.entry(first, last)) is not None]
    entries.sort(key=lambda pair: pair[0])
    # A shorter clip costs as much as the shortest trained one, so more than half of it would be wasted.
    soonest = first + max(1, limits.frames[0] // 2)
    for order, (entry, role) in enumerate(entries):
        cut = entry - RUN_UP
        wanted = order > 0 or (last < end and not role.arrived(first, last))
        if wanted and cut >= soonest and all(other.arrived(first, cut) for _, other in entries[:order]):
            return cut
    return last


def _cast(
    entrants: Sequence[Role], rectangle: Box, frame: int, identities: bool, window: Box
) -> tuple[Role | None, list[Role], Box]:
    """Gives one entrant the identity picture, and widens the rectangle to stand the others in it."""
    # Pasting suits least an actor who is already in view, or for whom the canvas has no room.
    in_view = [role for role in entrants if role.entry(frame, frame) is not None]
    for candidate in [*in_view, *sorted(entrants, key=lambda role: role.is_kept(frame)), None]:
        if candidate and not identities:
            continue
        others = [role for role in entrants if role is not candidate]
        widened = reduce(Box.union, [role.body(frame) for role in others], rectangle).intersection(window)
        # In training, an identity's points always began outside the first frame.
        if candidate is None or candidate in in_view or not candidate.stands_in(widened, frame):
            break
    return candidate, others, widened
