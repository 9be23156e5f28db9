"""How far the camera moves, told from the background. Travel shows as pan or zoom."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from framein_engine.arrays import Floats, Picture
from framein_engine.geometry import Box, transform

from .footage import shrunk

SIDE = 384  # the longer one, while measuring
CELLS = 12  # along each side
CHECKS_A_SECOND = 8
AGREEMENT = 0.7  # pixels
STILL_SHARE = 0.35  # if this many corners all over the frame stand still, so does the camera
LEAST_CORNERS = 8


class CameraMotion(NamedTuple):
    """The farthest that it gets from the first frame."""

    pan: float  # as a share of the frame's longer side; tilt counts too
    roll: float  # degrees
    zoom: float  # 0.1 for a tenth larger or smaller


def measure_camera(frames: Sequence[Picture], fps: float) -> CameraMotion:
    chosen = frames[:: max(1, round(fps / CHECKS_A_SECOND))]
    greys = [shrunk(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), SIDE) for frame in chosen]
    size = greys[0].shape[::-1]
    # Each frame is compared with an anchor that is moved on only when it must be, since a creep is too slow to see
    # from one frame to the next.
    anchor, path = 0, [np.eye(3)]
    for index in range(1, len(greys)):
        step = _background_motion(greys[anchor], greys[index])
        if step is None and anchor < index - 1:
            anchor, step = index - 1, _background_motion(greys[index - 1], greys[index])
        path.append(path[-1] if step is None else step @ path[anchor])
        if step is None or index - anchor >= CHECKS_A_SECOND or np.abs(step[:2, 2]).max() > 4:
            anchor = index
    poses, centre = np.stack(path), np.divide([size], 2)
    turns = poses[:, 0, 0] + 1j * poses[:, 1, 0]
    return CameraMotion(
        pan=float(np.linalg.norm(transform(poses, centre) - centre, axis=-1).max() / max(size)),
        roll=float(np.abs(np.angle(turns, deg=True)).max()),
        zoom=float(np.expm1(np.abs(np.log(np.abs(turns))).max())),
    )


def _background_motion(before: Picture, after: Picture) -> Floats | None:
    """A similarity, or None if no background can be followed."""
    corners = _corners(before)
    if len(corners) < LEAST_CORNERS:
        return None
    moved, found, _ = cv2.calcOpticalFlowPyrLK(before, after, corners, corners.copy(), winSize=(15, 15), maxLevel=4)
    back, _, _ = cv2.calcOpticalFlowPyrLK(after, before, moved, moved.copy(), winSize=(15, 15), maxLevel=4)
    sound = (found[:, 0] > 0) & (np.linalg.norm(back - corners, axis=1) < AGREEMENT)
    corners, moved = corners[sound], moved[sound]
    still = np.linalg.norm(moved - corners, axis=1) < AGREEMENT / 2
    if still.sum() >= STILL_SHARE * len(still) and _fills(corners[still], before):
        return np.eye(3)
    if len(corners) < LEAST_CORNERS:
        return None
    motion, agree = cv2.estimateAffinePartial2D(corners, moved, ransacReprojThreshold=2 * AGREEMENT)
    if motion is None or not _fills(corners[agree[:, 0] > 0], before):
        return None  # they are on a subject, before a plain backdrop
    return np.vstack([motion, (0, 0, 1)])


def _corners(grey: Picture) -> Floats:
    """They are kept apart, so that a richly textured subject cannot outvote the background."""
    spacing = float(np.sqrt(grey.size)) / CELLS / 1.5
    corners = cv2.goodFeaturesToTrack(grey, 0, 0.002, spacing, blockSize=5)
    return np.empty((0, 2), np.float32) if corners is None else corners.reshape(-1, 2)


def _fills(corners: Floats, grey: Picture) -> bool:
    if len(corners) < LEAST_CORNERS:
        return False
    spread = np.divide(Box.around(corners).size, grey.shape[::-1])
    return bool(spread[0] > 0.65 and spread[1] > 0.25)
