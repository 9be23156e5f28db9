"""From where an actor was seen to a figure, and a few words for the animator."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from ..arrays import Floats
from ..geometry import transform
from ..plan.cards import Card

OUT, HALF, IN = 0.25, 0.5, 0.6  # shares of an actor in view; between the outer two, it is as it last was
FAIR_MISS = 0.5  # of the actor's size, and of a fifth of the frame's: a frame that misses by this counts for half
FAIR_DELAY = 0.3  # seconds: likewise for an entrance or an exit
LONGEST_LAG = 3.0  # seconds
FOLLOWING = 0.7  # the track's share of the value, where there are entrances or exits
GOOD = 0.8


class Crossing(NamedTuple):
    kind: Literal["enters", "leaves"]
    due: int  # the frame at which half of the actor should be in view
    seen: int | None


@dataclass(frozen=True, eq=False)
class Verdict:
    card: Card
    frames: Floats  # those in which the actor could be judged
    due: Floats  # for each of them, the fields of a `Sighting`
    shown: Floats
    offsets: Floats

    @property
    def judged(self) -> bool:
        return bool(self._counted.any())

    @cached_property
    def value(self) -> float:
        if not self.crossings:
            return self._following
        return FOLLOWING * self._following + (1 - FOLLOWING) * float(np.mean([*map(self._punctuality, self.crossings)]))

    @cached_property
    def crossings(self) -> list[Crossing]:
        seen, crossings = self._crossings(self.shown), []
        for kind, due in self._crossings(self.due):
            nearest = min((each for each in seen if each[0] == kind), key=lambda each: abs(each[1] - due), default=None)
            seen = [each for each in seen if each != nearest]
            crossings.append(Crossing(kind, due, nearest and nearest[1]))
        return crossings

    @cached_property
    def fault(self) -> str | None:
        """The plainest account of what went wrong, to follow its name."""
        worst = min(self.crossings, key=self._punctuality, default=None)
        if self._following >= GOOD and (worst is None or self._punctuality(worst) >= GOOD):
            return None
        if self._stands_still:
            return "stands still"
        if worst and worst.seen is None:
            return f"never {worst.kind}"
        if worst and worst.seen is not None and self._punctuality(worst) < GOOD:
            return f"{worst.kind} {_late(worst.seen - worst.due)}"
        missing, unwanted = (self.due >= HALF) & ~self._found, self._counted & (self.due < OUT) & self._found
        if missing.sum() > (1 - GOOD) * self._counted.sum():
            return f"is missing from {missing.sum()} frames"
        if unwanted.sum() > (1 - GOOD) * self._counted.sum():
            return f"shows in {unwanted.sum()} frames too many"
        if lag := self._lag():
            return f"moves {_late(lag)}"
        return f"strays up to {np.nan_to_num(self._misses).max():.0f} px from its track"

    def describe(self) -> dict[str, Any]:
        misses = self._misses[self._counted & self._found]
        return {
            "index": self.card.actor.index,
            "name": self.card.actor.name,
            "value": round(self.value, 3) if self.judged else None,
            "fault": self.fault if self.judged else None,
            "track_error": round(float(np.median(misses)), 1) if misses.size else None,
            "crossings": [crossing._asdict() for crossing in self.crossings],
        }

    @cached_property
    def _found(self) -> Floats:
        return self.shown > 0

    @cached_property
    def _counted(self) -> Floats:
        """Waiting off screen earns nothing."""
        return np.asarray((self.due >= HALF) | (self.shown >= HALF))

    @cached_property
    def _misses(self) -> Floats:
        return np.asarray(np.linalg.norm(self.offsets, axis=1))

    @cached_property
    def _fair_misses(self) -> Floats:
        corners = transform(self.card.in_view(self.frames), self.card.outline.corners)
        sizes = np.sqrt(np.ptp(corners, axis=1).prod(axis=1))
        frame = float(np.hypot(*self.card.shot.size))
        return np.asarray(FAIR_MISS * np.nan_to_num(sizes).clip(frame / 30, frame / 5))

    @cached_property
    def _following(self) -> float:
        closeness = np.nan_to_num(1 / (1 + (self._misses / self._fair_misses) ** 2))
        return float(closeness[self._counted].mean())

    def _punctuality(self, crossing: Crossing) -> float:
        if crossing.seen is None:
            return 0
        # A frame either way is within what can be told.
        seconds = max(0, abs(crossing.seen - crossing.due) - 1) / self.card.shot.fps
        return 1 / (1 + (seconds / FAIR_DELAY) ** 2)

    def _crossings(self, shares: Floats) -> list[tuple[Literal["enters", "leaves"], int]]:
        crossings: list[tuple[Literal["enters", "leaves"], int]] = []
        inside, since = bool(len(self.due)) and self.due[0] >= HALF, 0
        for index, share in enumerate(shares):
            if (share >= HALF) == inside:
                since = index + 1
            elif share < OUT if inside else share > IN:
                crossings.append(("leaves" if inside else "enters", int(self.frames[since])))
                inside, since = not inside, index + 1
        return crossings

    def _track(self, frames: Floats) -> Floats:
        """On the canvas, where a camera that turns moves nobody."""
        return transform(self.card.on_canvas(frames), [self.card.pivot])[:, 0]

    @cached_property
    def _path(self) -> Floats:
        """Where on the canvas it was, in the frames in which it was found."""
        frames, card = self.frames[self._found], self.card
        in_view = transform(card.in_view(frames), [card.pivot]) + self.offsets[self._found, None]
        return transform(card.on_canvas(frames) @ np.linalg.inv(card.in_view(frames)), in_view)[:, 0]

    @cached_property
    def _stands_still(self) -> bool:
        if self._found.mean() < HALF:
            return False
        went, should_go = _spread(self._path), _spread(self._track(self.frames[self._found]))
        return went < should_go / 4

    def _lag(self) -> int:
        """The delay in frames that explains most of its distance from the track, if one does."""
        frames, most = self.frames[self._found], round(LONGEST_LAG * self.card.shot.fps)
        lags = sorted(range(-most, most + 1), key=abs)
        left = [np.nan_to_num(np.linalg.norm(self._path - self._track(frames - lag), axis=1)).sum() for lag in lags]
        return lags[int(np.argmin(left))] if min(left) < left[0] / 2 else 0


def _spread(points: Floats) -> float:
    return float(np.nanmean(np.linalg.norm(points - np.nanmedian(points, axis=0), axis=1)))


def _late(frames: int) -> str:
    return f"{abs(frames)} frame{'s' * (abs(frames) > 1)} {'late' if frames > 0 else 'early'}"
