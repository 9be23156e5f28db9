"""Which of SAM 2's masks is the actor."""

from typing import NamedTuple

import cv2
import numpy as np

from ..arrays import Picture
from ..models.weights import Weights
from .matte import snap_to_edges

Points = tuple[tuple[float, float], ...]


class Hints(NamedTuple):
    keep: Points
    drop: Points
    neighbours: Points


def find_subject(picture: Picture, hints: Hints, weights: Weights, device: str) -> Picture:
    from .sam import Segmenter

    size = picture.shape[1::-1]
    points = np.array(hints.keep + hints.drop) / size if hints.keep else np.array([(0.0, 0.0), (1, 1)])
    labels = [1] * len(hints.keep) + [0] * len(hints.drop) if hints.keep else [2, 3]
    logits, scores = Segmenter(picture, weights.folder(), device).ask(points, labels)
    best = max(range(3), key=lambda index: (scores[index] > 0.7 * scores.max(), (logits[index] > 0).sum()))
    return snap_to_edges(picture, (cv2.resize(logits[best], size) > 0).astype(np.uint8) * 255, 3)
