"""The search for a plate within the canvas that a subject leaves (Frame Out) or enters (Frame In).

Boxes here are arrays whose last axis is left, top, right, bottom.
"""

from typing import NamedTuple

import numpy as np

from framein_engine.arrays import Floats, Size
from framein_engine.geometry import Box, outline

from .cycle import in_view
from .subjects import Subject

# Aspect, weight, and least height as a share of the canvas's.
SHAPES = np.array(
    [
        (16 / 9, 0.35, 0.6),
        (3 / 2, 0.3, 0.6),
        (4 / 3, 0.2, 0.65),
        (5 / 4, 0.13, 0.65),
        (1, 0.01, 0.75),
        (0.8, 0.01, 0.85),
    ]
)
CLEARANCE = 0.02  # of the canvas's shorter side, between the plate and a subject who is outside it
MOST_KEPT = 15
SIDES = ("left", "top", "right", "bottom")


class Course(NamedTuple):
    """A subject's path as two boxes a frame, so that a plate is tested with a few comparisons."""

    extent: Floats  # around all of it, with clearance
    core: Floats  # around the inner half of its points
    seen: Floats  # whether these rest on points in view; a guess proves neither an entrance nor an exit


class Found(NamedTuple):
    """Indices of boxes, the best first."""

    entered: Floats
    left: Floats


def random_boxes(size: Size, count: int, random: np.random.Generator) -> Floats:
    """Each lies anywhere in the canvas with equal chance, on even pixels. An upright canvas gets upright boxes."""
    width, height = size
    if height > width:
        return random_boxes((height, width), count, random)[:, [1, 0, 3, 2]]
    shapes = SHAPES[SHAPES[:, 0] * SHAPES[:, 2] * height <= width]
    aspect, _, least = shapes[random.choice(len(shapes), count, p=shapes[:, 1] / shapes[:, 1].sum())].T
    heights = random.uniform(least * height, np.minimum(height, width / aspect))
    halves = np.column_stack([heights * aspect, heights]).astype(int) // 2
    corners = random.integers(np.array(size) // 2 - halves, endpoint=True)
    return np.asarray(2 * np.hstack([corners, corners + halves]))


def course_of(subject: Subject) -> Course:
    """The start frame's outline is carried along by the points, and grows as they spread."""
    points = subject.points
    distances = np.linalg.norm(points - points.mean(axis=1, keepdims=True), axis=2)
    growth = distances.mean(axis=1, keepdims=True) / max(distances[0].mean(), 1e-6)
    around = _around(points)
    clearance = CLEARANCE * min(subject.mask.shape) * np.array([-1, -1, 1, 1])
    extent = around + (np.array(outline(subject.mask)) - around[0]) * growth + clearance
    inner = distances.argsort(axis=1)[:, : (points.shape[1] + 1) // 2, None]
    return Course(extent, _around(np.take_along_axis(points, inner, axis=1)), in_view(subject.visible))


def search_boxes(boxes: Floats, course: Course) -> Found:
    """The largest boxes that the subject enters from wholly outside, and those that it starts in and wholly leaves."""
    boxes = boxes.astype(np.float32)
    extent, core = course.extent[course.seen].astype(np.float32), course.core[course.seen].astype(np.float32)
    outside = np.flatnonzero(apart(boxes, course.extent[0]))
    inside = np.flatnonzero(holds(boxes, course.core[0]))
    entered = outside[holds(boxes[outside, None], core).any(axis=1)]
    left = inside[apart(boxes[inside, None], extent).any(axis=1)]
    area = (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])
    cropped = ~holds(boxes[left], course.extent[0])  # a plate that shows all of the subject is the better one
    return Found(
        entered[np.argsort(-area[entered], kind="stable")[:MOST_KEPT]],
        left[np.lexsort((-area[left], cropped))[:MOST_KEPT]],
    )


def apart(a: Floats, b: Floats) -> Floats:
    beside = (a[..., 2] <= b[..., 0]) | (b[..., 2] <= a[..., 0])
    return np.asarray(beside | (a[..., 3] <= b[..., 1]) | (b[..., 3] <= a[..., 1]))


def holds(outer: Floats, inner: Floats) -> Floats:
    across = (outer[..., 0] <= inner[..., 0]) & (inner[..., 2] < outer[..., 2])
    return np.asarray(across & (outer[..., 1] <= inner[..., 1]) & (inner[..., 3] < outer[..., 3]))


def side_crossed(plate: Box, subject: Subject) -> str:
    """The side of the plate that the subject's centre first crosses."""
    centre = subject.points.mean(axis=1)
    beyond = np.hstack([plate[:2] - centre, centre - plate[2:]])
    outside = beyond.max(axis=1) > 0
    crossing = int((outside != outside[0]).argmax())
    return SIDES[beyond[max(0, crossing - 1) if outside[0] else crossing].argmax()]


def _around(points: Floats) -> Floats:
    return np.hstack([points.min(axis=1), points.max(axis=1)])
