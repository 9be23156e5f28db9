"""Follows points on a subject through a video, also when it is hidden or leaves and returns. It needs no torch."""

from collections.abc import Sequence
from copy import copy
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Picture
from .follower import Follower
from .looks import View

__all__ = ["Tracks", "track_points"]


class Tracks(NamedTuple):
    points: Floats  # (frames, count, 2) in continuous pixels; where a point is hidden, an estimate
    visible: Floats  # (frames, count), boolean


def track_points(frames: Sequence[Picture], points: Floats, start: int = 0) -> Tracks:
    """Follows `points` (count, 2) of frame `start` to both ends of the video.

    The points vouch for each other, and those in view carry the hidden ones, so give one subject's at a time.
    """
    points = np.reshape(points, (-1, 2)).astype(np.float64)
    if not 0 <= start < len(frames):
        raise ValueError(f"start is {start}, but there are {len(frames)} frames.")
    if not np.isfinite(points).all():
        raise ValueError("points must be finite.")
    tracks = Tracks(np.empty((len(frames), len(points), 2)), np.zeros((len(frames), len(points)), bool))
    for order in (range(start, len(frames)), range(start, -1, -1)) if len(points) else ():
        tracks.points[order], tracks.visible[order] = _follow(frames, order, points)
    return tracks


def _follow(frames: Sequence[Picture], order: range, points: Floats) -> Tracks:
    follower = Follower(View(frames[order[0]]), points)
    path, visible = np.empty((len(order), len(points), 2)), np.zeros((len(order), len(points)), bool)
    path[0], visible[0] = follower.points, follower.visible
    for step in range(1, len(order)):
        follower.advance(View(frames[order[step]]))
        path[step], visible[step] = follower.points, follower.visible
        if not follower.found_again:
            continue
        # It takes most of a subject to recognise it, so it has been coming back for a while.
        rewinder = copy(follower)
        for earlier in range(step - 1, 0, -1):
            rewinder.advance(View(frames[order[earlier]]), search=False)
            if rewinder.visible.sum() <= visible[earlier].sum():
                break
            path[earlier], visible[earlier] = rewinder.points, rewinder.visible
    _bridge_gaps(path, visible)
    return Tracks(path, visible)


def _bridge_gaps(path: Floats, visible: Floats) -> None:
    """Joins two sightings with a curve that keeps the speed at each, so that one who left the frame stays outside."""
    sightings = np.flatnonzero(visible.any(axis=1))
    for gap in np.flatnonzero(np.diff(sightings) > 1):
        before, after = sightings[gap : gap + 2]
        length = after - before
        leaving = (path[before] - path[max(before - 1, 0)]).mean(axis=0) * length
        arriving = (path[min(after + 1, len(path) - 1)] - path[after]).mean(axis=0) * length
        t = (np.arange(1, length) / length)[:, None, None]
        eased = path[before] + t * t * (3 - 2 * t) * (path[after] - path[before])
        path[before + 1 : after] = eased + t * (1 - t) * ((1 - t) * leaving - t * arriving)
