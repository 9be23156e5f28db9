"""Where the plate lies on the canvas, and how a sprite moves in relation to it."""

from typing import Literal

import numpy as np
from numpy.random import Generator

from framein_engine.arrays import Floats, Size
from framein_engine.geometry import Box
from framein_engine.plan.window import LEAST_AREA_SHARE, LEAST_HEIGHT_SHARE

Move = Literal["stay", "exit", "return", "enter"]


def lay_out(random: Generator, size: Size) -> Box:
    """A plate with margins of any kind: on all sides, on some, or hardly any."""
    height = min(1, random.uniform(LEAST_HEIGHT_SHARE - 0.05, 1.1))
    width = random.uniform(max(0.45, LEAST_AREA_SHARE / height), 1 if height < 0.8 else 0.85)
    plate = np.rint(np.multiply(size, (width, height)))
    left, top = np.rint((size - plate) * random.uniform(-0.2, 1.2, 2).clip(0, 1))
    return Box(left, top, left + plate[0], top + plate[1])


def draw_path(random: Generator, move: Move, plate: Box, canvas: Box, body: Floats, frames: int) -> Floats:
    """(frames, 2): the centre of a sprite whose width and height are `body`."""
    start, end = (_inside(random, plate, body) for _ in range(2))
    outside = _outside(random, plate, canvas, body)
    if move == "return":
        turn = min(max(1, round(frames * random.uniform(0.35, 0.55))), frames - 1)
        there, back = _leg(random, start, outside, turn + 1), _leg(random, outside, end, frames - turn)
        return np.concatenate([there, back[1:]])
    if move == "stay" and random.random() < 0.15:
        end = start
    return _leg(random, outside if move == "enter" else start, outside if move == "exit" else end, frames)


def _inside(random: Generator, plate: Box, body: Floats) -> Floats:
    room = np.maximum(0, np.subtract(plate.size, body))
    return np.asarray(np.mean(plate.corners, axis=0) + room * random.uniform(-0.5, 0.5, 2))


def _outside(random: Generator, plate: Box, canvas: Box, body: Floats) -> Floats:
    """Wholly out of the plate, more often where the margin is wide. In a thin one it hangs over the canvas's edge."""
    margins = np.abs(np.subtract(plate, canvas))
    side = random.choice(4, p=(margins + 0.1) ** 2 / ((margins + 0.1) ** 2).sum())
    axis, place = side % 2, _inside(random, plate, body)
    clear = body[axis] * 0.55 + random.uniform(0, max(0, margins[side] - body[axis] * 0.8))
    place[axis] = plate[side] + clear * (1 if side > 1 else -1)
    return place


def _leg(random: Generator, start: Floats, end: Floats, frames: int) -> Floats:
    """Straight or curved, even or eased, perhaps with a wait at either end."""
    waits = random.uniform(0, 0.3, 2) * (random.random(2) < 0.25)
    time = ((np.linspace(0, 1, frames) - waits[0]) / (1 - waits.sum())).clip(0, 1)[:, None]
    eased = (time, time**2, 1 - (1 - time) ** 2, time**2 * (3 - 2 * time))[random.integers(4)]
    bulge = (end - start)[::-1] * (1, -1) * random.normal(0, 0.5) * (random.random() < 0.6)
    return np.asarray(start + (end - start) * eased + bulge * eased * (1 - eased))
