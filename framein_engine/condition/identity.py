"""The identity frame: one subject, as large as the canvas allows, on black."""

import cv2
import numpy as np

from ..arrays import Picture, Size
from ..geometry import Box, outline


def identity_frame(colour: Picture, mask: Picture, size: Size, widest: float = np.inf) -> Picture:
    """It is stretched by the canvas's aspect, as in training, but by no more than `widest`."""
    width, height = size
    crop = outline(mask).slices
    subject = np.rint(colour[crop] * (mask[crop][..., None] / 255)).astype(np.uint8)
    rows, columns = subject.shape[:2]
    longest, stretched = max(rows, columns), int(min(width, height * widest))
    fitted = max(1, columns * stretched // longest), max(1, rows * height // longest)
    frame = np.zeros((height, width, 3), np.uint8)
    place = Box.of_size(fitted, (width - fitted[0]) // 2, (height - fitted[1]) // 2)
    frame[place.slices] = cv2.resize(subject, fitted, interpolation=cv2.INTER_AREA)
    return frame
