"""Pictures that are drawn through a homography many times: sharp when enlarged, and free of aliasing when shrunk."""

from typing import Self

import cv2
import numpy as np

from ..arrays import Floats, Picture, Size
from ..geometry import Box, box_to_box, resize, transform, translation, warp

SIZES_PER_OCTAVE = 3  # close enough that no step in sharpness shows as a card recedes
PADDING = 2  # the reach of cubic interpolation


class Layer:
    """A picture that covers `box` on some plane, at any resolution. Homographies are from that plane."""

    def __init__(self, picture: Picture, box: Box) -> None:
        self.picture, self.box = picture, box
        self._sized = picture

    def _ready_for(self, homography: Floats) -> tuple[Picture, Floats]:
        """The picture, averaged down to about the size at which it will show, and the homography from its pixels."""
        size = self._size_for(homography)
        if size != self._sized.shape[1::-1]:
            self._sized = resize(self.picture, size)
        return self._sized, homography @ box_to_box(Box.of_size(size), self.box)

    def _size_for(self, homography: Floats) -> Size:
        full = np.array(self.picture.shape[1::-1])
        corners = transform(homography, self.box.corners)
        # The longer of each two opposite sides; unbounded if a corner is behind the camera.
        shown = np.linalg.norm(corners - np.roll(corners, -1, axis=0), axis=1).reshape(2, 2).max(axis=0)
        octaves = np.log2(np.nan_to_num(shown / full, nan=1).clip(1e-6, 1))
        width, height = np.ceil(full * 2 ** (np.ceil(octaves * SIZES_PER_OCTAVE) / SIZES_PER_OCTAVE))
        return int(width), int(height)

    def seen(self, homography: Floats, size: Size) -> Picture:
        """A new picture of it, with its edge pixels repeated outwards."""
        return np.array(warp(*self._ready_for(homography), size, interpolation=cv2.INTER_CUBIC))

    def draw(self, target: Picture, homography: Floats) -> None:
        """Covers its part of `target`."""
        box = self.bounds(homography, target.shape[1::-1])
        if not box.empty:
            into_box = translation(-box.left, -box.top) @ homography
            to_pixels = into_box @ box_to_box(Box.of_size((1, 1)), self.box)
            covered = warp(
                np.ones((1, 1), np.uint8),
                to_pixels,
                box.size,
                interpolation=cv2.INTER_NEAREST,
                border=cv2.BORDER_CONSTANT,
            )
            cv2.copyTo(self.seen(into_box, box.size), covered, target[box.slices])

    def bounds(self, homography: Floats, size: Size) -> Box:
        """The whole pixels that it may touch in a picture of `size`."""
        corners = transform(homography, self.box.corners)
        behind = np.isnan(corners[:, 0])
        if behind.any():
            return Box.of_size((0, 0) if behind.all() else size)
        return Box.around(corners.clip(0, size)).snapped_out()


class Sprite(Layer):
    """A layer in RGBA, with colour multiplied by alpha so that what is transparent cannot bleed into an edge."""

    @classmethod
    def of(cls, colour: Picture, alpha: Picture, box: Box) -> Self:
        weighted = cv2.multiply(colour, cv2.cvtColor(alpha, cv2.COLOR_GRAY2RGB), scale=1 / 255)
        padding = [(PADDING, PADDING), (PADDING, PADDING), (0, 0)]
        return cls(np.pad(np.dstack([weighted, alpha]), padding), box.grown(PADDING, PADDING))

    def draw(self, target: Picture, homography: Floats) -> None:
        """Lays it over `target`. What is behind the camera is left out."""
        box = self.bounds(homography, target.shape[1::-1])
        if box.empty:
            return
        box = box.grown(1, 1).intersection(Box.of_size(target.shape[1::-1]))
        picture, into_box = self._ready_for(translation(-box.left, -box.top) @ homography)
        if not np.linalg.det(into_box):
            return  # seen edge on
        drawn = warp(picture, into_box, box.size, interpolation=cv2.INTER_CUBIC, border=cv2.BORDER_CONSTANT)
        if np.isnan(transform(homography, self.box.corners)).any():
            # A homography also shows, upside down, what lies behind the camera.
            across, down, offset = np.linalg.inv(into_box)[2]
            ahead = np.add.outer(down * np.arange(0.5, box.height), across * np.arange(0.5, box.width)) > -offset
            drawn = drawn * ahead[..., None]
        clear = cv2.cvtColor(cv2.bitwise_not(cv2.extractChannel(drawn, 3)), cv2.COLOR_GRAY2RGB)
        behind = cv2.multiply(target[box.slices], clear, scale=1 / 255)
        target[box.slices] = cv2.add(behind, cv2.cvtColor(drawn, cv2.COLOR_RGBA2RGB))
