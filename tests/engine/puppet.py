"""A model that obeys its conditions, with a real one's bad habits, to test all that lies around the network.

Random weights follow no track. This draws a disc on each actor's track, coloured as the first frame shows it there, or
else as the identity. Like Wan it softens the picture, shimmers, and drifts in colour through each clip.
"""

import cv2
import numpy as np
import torch

from framein_engine.condition.clip import ADDED_POINTS
from framein_engine.models.renderer import LoadedModel

DRIFT = np.array([0.5, -0.2, 0.35])  # levels a frame
MARGIN = (110, 130, 110)


class Puppeteer(LoadedModel):
    def __init__(self, radius):
        super().__init__()
        self.radius, self.shown = radius, []

    def renderer_for(self, job):
        renderer = super().renderer_for(job)
        family = renderer.rig.family
        encode = type(family).encode

        def remember(pictures, generator):
            self.shown.append(pictures)
            return encode(family, pictures, generator)

        family.encode, family.decode = remember, self._perform
        return renderer

    def _perform(self, latents, crop):
        pictures, random = self.shown[-1], np.random.default_rng(len(self.shown))
        first, paths = pictures.first_frame, pictures.points[:, :: ADDED_POINTS + 1]
        colours = [self._colour(pictures, start) for start in paths[0]]
        hole = np.zeros(first.shape[:2], np.uint8)
        for start in paths[0]:
            self._disc(hole, start, 255, self.radius + 3)
        empty_set = cv2.inpaint(np.where(first.any(axis=2, keepdims=True), first, np.uint8(MARGIN)), hole, 3, 1)
        for index, points in enumerate(paths):
            frame = empty_set.copy() if index else first
            for point, colour in zip(points, colours, strict=True) if index else ():
                self._disc(frame, point, colour, self.radius)
            frame = cv2.GaussianBlur(frame, (0, 0), 0.6) + DRIFT * (index + 6) + random.normal(0, 1.5, frame.shape)
            yield torch.from_numpy(frame[crop.slices] / 127.5 - 1).permute(2, 0, 1)[:, None]

    @staticmethod
    def _colour(pictures, start):
        height, width = pictures.identity.shape[:2]
        x, y = np.clip(start, 0, (width - 1, height - 1)).astype(int)
        given = cv2.medianBlur(pictures.first_frame, 5)[y, x]  # one pixel's shimmer would build up over a chain
        return (given if given.any() else pictures.identity[height // 2, width // 2]).tolist()

    @staticmethod
    def _disc(frame, point, colour, radius):
        centre = np.rint((point - 0.5) * 16).astype(int).tolist()
        cv2.circle(frame, centre, round(radius * 16), colour, -1, cv2.LINE_AA, shift=4)
