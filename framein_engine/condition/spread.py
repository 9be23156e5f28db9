"""Points spread evenly over an actor, as the models saw them in training."""

import cv2
import numpy as np

from ..arrays import Floats, Picture

MOST_SAMPLES = 4000


def spread_points(mask: Picture, count: int) -> Floats:
    """Up to `count` (x, y): the k-means centres of the mask, each moved to its nearest pixel inside it."""
    pixels = np.argwhere(mask > mask.max() // 2)[:, ::-1]
    samples = (pixels[:: max(1, len(pixels) // MOST_SAMPLES)] + 0.5).astype(np.float32)
    count = min(count, len(samples))
    if count == len(samples):
        return samples.astype(np.float64)
    # Starting from slices along the longer side needs no random draw, so the points are the same in every take.
    labels = (samples[:, np.ptp(samples, axis=0).argmax()].argsort().argsort() * count // len(samples)).astype(np.int32)
    stop = (cv2.TERM_CRITERIA_MAX_ITER + cv2.TERM_CRITERIA_EPS, 30, 0.1)
    centres = cv2.kmeans(samples, count, labels[:, None], stop, 1, cv2.KMEANS_USE_INITIAL_LABELS)[2]
    return np.asarray(samples[np.linalg.norm(samples - centres[:, None], axis=2).argmin(axis=1)], dtype=np.float64)
