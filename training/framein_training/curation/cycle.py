"""Tracks that can be trusted: followed forward and then back, they come home."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from framein_engine.arrays import Floats, Picture, Size
from framein_engine.geometry import Box
from framein_engine.tracking import Tracks

from .records import Rejected
from .settings import Settings

FEWEST_KEPT = 3
EDGE = 0.04  # of the frame's shorter side; a point that is lost this near the edge has left


class Cycle(NamedTuple):
    points: Floats
    visible: Floats
    errors: Floats  # how far from its start each point came back


def track_cycle(frames: Sequence[Picture], points: Floats, tracker: Callable[..., Tracks]) -> Cycle:
    """It turns back late, at a frame with many points in view, since the subject may be gone by the last one."""
    forward = tracker(frames, points, 0)
    counts, last = forward.visible.sum(axis=1), _last_seen(forward.visible)
    turn = max(range(last * 2 // 3, last + 1), key=lambda frame: (counts[frame], frame))
    seen = forward.visible[turn]
    errors = np.full(len(points), float(max(frames[0].shape)))
    errors[seen] = np.linalg.norm(
        tracker(frames[: turn + 1], forward.points[turn, seen], turn).points[0] - points[seen], axis=1
    )
    return Cycle(forward.points.round(2), forward.visible, errors)


def trusted(cycle: Sequence[Any], size: Size, fps: float, settings: Settings) -> Tracks:
    """The points that came home, for as long as the subject's place is known."""
    points, visible, errors = map(np.asarray, cycle)
    kept = errors <= settings.most_cycle_error * min(size)
    if kept.sum() < FEWEST_KEPT or 1 - kept.mean() > settings.most_lost:
        raise Rejected("tracking", f"only {kept.sum()} of its {len(kept)} points came back when tracked in reverse")
    points, visible = points[:, kept], visible[:, kept]
    known = _known_frames(points, visible, size)
    if known < round(settings.shortest * fps):
        raise Rejected("tracking", f"it was lost from view after {known / fps:.1f} s, without leaving the frame")
    return Tracks(points[:known], visible[:known])


def check_motion(tracks: Tracks, size: Size, fps: float, settings: Settings) -> None:
    """Travel is the farthest that it gets from its start, so a round trip counts."""
    centre = tracks.points.mean(axis=1) / min(size)
    if (travel := np.linalg.norm(centre - centre[0], axis=1).max()) < settings.least_travel:
        raise Rejected("motion", f"it hardly moves: {travel:.0%} of the frame, under {settings.least_travel:.0%}")
    seen = in_view(tracks.visible)[1:]
    speeds = np.linalg.norm(np.diff(centre, axis=0), axis=1)[seen] * fps
    if speeds.size and (speed := np.percentile(speeds, 90)) > settings.most_speed:
        raise Rejected("motion", f"it is too fast: {speed:.1f} frame heights a second, over {settings.most_speed:g}")


def in_view(visible: Floats) -> Floats:
    """By frame. Limbs come and go, so a subject is seen as long as a few of its points are."""
    return np.asarray(visible.sum(axis=1) >= max(2, visible.shape[1] / 4))


def _last_seen(visible: Floats) -> int:
    return int(np.flatnonzero(in_view(visible)).max(initial=0))


def _known_frames(points: Floats, visible: Floats, size: Size) -> int:
    """Up to the last frame in which it is seen. If it then leaves the frame, all of them."""
    last = _last_seen(visible)
    edge = EDGE * min(size)
    accounted = visible | ~Box.of_size(size).grown(-edge, -edge).holds(points)
    lost = np.flatnonzero(accounted[last + 1 :].mean(axis=1) < 0.5)
    return last + 1 + int(lost[0]) if lost.size else len(points)
