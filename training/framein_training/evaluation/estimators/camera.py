"""Recovers a camera's move from its frames and lenses. A turn is solved apart from travel: it has no parallax."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from framein_engine.arrays import Floats, Picture
from framein_engine.geometry import transform

from ..formulas import NotMeasured

MOST_POINTS, FEWEST_POINTS = 400, 12
AGREES = 1.0  # pixels
SET_SHARE = 0.5  # of the points: the rest may be on actors


class Poses(NamedTuple):
    rotations: Floats  # (frames, 3, 3), from the first camera's space to each frame's
    centres: Floats  # (frames, 3), in the first camera's space and at any scale


def find_camera(frames: Sequence[Picture], lenses: Floats) -> Poses:
    """`lenses` are intrinsics (frames, 3, 3). Some of the first frame must stay in view."""
    rays = transform(np.linalg.inv(lenses), _corners(frames))  # (frames, points, 2), NaN once lost
    tolerance = AGREES / lenses[0, 0, 0]
    turns = [_turn(rays[0], later, tolerance) for later in rays]
    misses = np.array([miss for _, miss in turns])
    if misses.max() < tolerance:
        return Poses(np.array([rotation for rotation, _ in turns]), np.zeros((len(frames), 3)))
    widest = rays[misses.argmax()]
    kept = ~np.isnan(widest[:, 0])
    solutions = [
        solution
        for motion in _motions(rays[0, kept], widest[kept], tolerance)
        if (solution := _solve(rays[:, kept], widest[kept], motion, tolerance))
    ]
    if not solutions:
        raise NotMeasured("no camera move explains its frames")
    return min(solutions, key=lambda solution: solution[0])[1]


def _corners(frames: Sequence[Picture]) -> Floats:
    """The first frame's corners in every frame. These move independently, unlike the points of one subject."""
    greys = [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames]
    points = cv2.goodFeaturesToTrack(greys[0], MOST_POINTS, 0.001, 10)
    paths = np.full((len(frames), 0 if points is None else len(points), 2), np.nan)
    alive = np.arange(paths.shape[1])
    for index, grey in enumerate(greys):
        if index:
            moved, found, _ = cv2.calcOpticalFlowPyrLK(greys[index - 1], grey, points, points.copy())
            back, _, _ = cv2.calcOpticalFlowPyrLK(grey, greys[index - 1], moved, moved.copy())
            returned = np.linalg.norm((back - points).reshape(-1, 2), axis=1) < AGREES / 2
            kept = returned & (found.ravel() > 0)
            alive, points = alive[kept], moved[kept]
        if len(alive) < FEWEST_POINTS:
            raise NotMeasured(f"too little of the first frame can be followed to frame {index}")
        paths[index, alive] = points.reshape(-1, 2) + 0.5
    return paths


def _turn(first: Floats, later: Floats, tolerance: float) -> tuple[Floats, float]:
    """The rotation that best explains the rays, and how far from it the set's points still are."""
    kept = ~np.isnan(later[:, 0])
    before, after = (np.column_stack([rays[kept], np.ones(kept.sum())]) for rays in (first, later))
    before, after = (rays / np.linalg.norm(rays, axis=1, keepdims=True) for rays in (before, after))
    weights = np.ones(len(before))
    for _ in range(20):
        left, _, right = np.linalg.svd((after * weights[:, None]).T @ before)
        rotation = left @ np.diag([1, 1, np.linalg.det(left @ right)]) @ right
        misses = np.linalg.norm(before @ rotation.T - after, axis=1)
        weights = 1 / (1 + (misses / max(tolerance / 4, np.median(misses))) ** 2) ** 2
    return rotation, float(np.quantile(misses, SET_SHARE))


def _motions(first: Floats, later: Floats, tolerance: float) -> Iterator[Floats]:
    """Poses (3, 4) that may explain two views. A flat set needs the homography's, and leaves two in doubt."""
    essential, _ = cv2.findEssentialMat(first, later, np.eye(3), cv2.USAC_ACCURATE, 0.999, tolerance / 2)
    if essential is not None:
        yield np.hstack(cv2.recoverPose(essential[:3], first, later, np.eye(3))[1:3])
    homography, _ = cv2.findHomography(first, later, cv2.RANSAC, tolerance)
    if homography is not None:
        _, rotations, translations, _ = cv2.decomposeHomographyMat(homography, np.eye(3))
        yield from map(np.hstack, zip(rotations, translations, strict=True))


def _solve(rays: Floats, widest: Floats, motion: Floats, tolerance: float) -> tuple[float, Poses] | None:
    """Places the points by one motion, then every frame's camera by the points. Returns the error with the poses."""
    homogeneous = cv2.triangulatePoints(np.eye(3, 4), motion, rays[0].T, widest.T)
    with np.errstate(divide="ignore", invalid="ignore"):
        points = (homogeneous[:3] / homogeneous[3]).T
        sound = (points[:, 2] > 0) & (_misses(points, motion, widest) < tolerance)
    if sound.sum() < FEWEST_POINTS:
        return None
    turn: Floats = np.zeros((3, 1))
    shift: Floats = np.zeros((3, 1))
    poses, error = [], 0.0
    for seen in rays[:, sound]:
        misses = np.where(np.isnan(seen[:, 0]), np.inf, 0)
        for _ in range(2):  # the second time without what moved by itself
            used = np.isfinite(misses) & (misses <= max(tolerance, 2 * np.median(misses[np.isfinite(misses)])))
            if used.sum() < FEWEST_POINTS // 2:
                return None
            turn, shift = cv2.solvePnPRefineLM(points[sound][used], seen[used], np.eye(3), np.zeros(4), turn, shift)
            pose = np.hstack([cv2.Rodrigues(turn)[0], shift])
            if not np.isfinite(misses := _misses(points[sound], pose, seen)).any():
                return None
        poses.append(pose)
        error += float(misses.clip(0, tolerance).sum() + tolerance * (~sound).sum())
    rotations, shifts = np.array(poses)[..., :3], np.array(poses)[..., 3:]
    return error, Poses(rotations, -(rotations.mT @ shifts)[..., 0])


def _misses(points: Floats, pose: Floats, seen: Floats) -> Floats:
    """Infinite for a point that is lost or behind the camera."""
    placed = points @ pose[:, :3].T + pose[:, 3]
    misses = np.linalg.norm(placed[:, :2] / placed[:, 2:] - seen, axis=1)
    return np.asarray(np.where((placed[:, 2] > 0) & ~np.isnan(misses), misses, np.inf))
