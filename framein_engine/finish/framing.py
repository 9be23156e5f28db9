"""From working pixels to the take's: the camera, the scale, and the plate's own detail where nothing has changed."""

from collections.abc import Iterable
from functools import reduce

import cv2
import numpy as np

from ..arrays import Picture
from ..geometry import Box, resample, transform, translation, warp
from ..plan.cards import Card
from ..plan.plan import Plan
from ..shot import Shot
from .retime import Body
from .steady import blend, sameness

RUN_OFF = 32  # working pixels beyond the view, from which an in-between can bring in what is entering


class Framing:
    """`set_picture` is the plate and surround at the working size; with None, frames are scaled but not touched."""

    def __init__(self, shot: Shot, plan: Plan, keep_canvas: bool, set_picture: Picture | None) -> None:
        self._shot, self._plan = shot, plan
        window = plan.window
        whole = Box.of_size(window.size)
        run_off = 0 if plan.stride == 1 and shot.camera is None else RUN_OFF
        needed = [
            window.pixels(plan.seen).grown(run_off, run_off),
            *(window.pixels(c.rectangle) for c in plan.clips[1:]),
        ]
        # Only this much of each frame is decoded, and every frame that this class takes is cropped to it.
        self.crop = whole if keep_canvas else reduce(Box.union, needed).intersection(whole)
        self.from_canvas = translation(-self.crop.left, -self.crop.top) @ window.from_canvas
        self._to_canvas = np.linalg.inv(self.from_canvas)
        self._set = None if set_picture is None else set_picture[self.crop.slices]
        self._resampled = shot.camera is not None or window.pixels(shot.plate_box).size != shot.size
        self._sharp_set = shot.plate
        if shot.surround is not None:
            self._sharp_set = shot.surround[plan.known.slices].copy()
            self._sharp_set[shot.plate_box.mapped(translation(-plan.known.left, -plan.known.top)).slices] = shot.plate

    def pixels(self, box: Box) -> Box:
        """A box of the canvas, in the crop."""
        return self._plan.window.pixels(box).intersection(self.crop).mapped(translation(*np.negative(self.crop[:2])))

    def bodies(self, cards: Iterable[Card], moment: float) -> list[Body]:
        places = [(card, self.from_canvas @ card.on_canvas([moment])[0]) for card in cards]
        return [Body(card.outline.mapped(place), transform(place, [card.pivot])[0]) for card, place in places]

    def view(self, frame: Picture, moment: int) -> Picture:
        shot, known = self._shot, self._plan.known
        if self._set is not None and moment == 0:
            return shot.plate
        view = shot.views([moment])[0]
        picture = resample(frame, view @ self._to_canvas, shot.size)
        if self._set is None or not self._resampled:
            return picture
        same = warp(sameness(frame, [self._set], self.pixels(known)), view @ self._to_canvas, shot.size)
        return blend(picture, resample(self._sharp_set, view @ translation(known.left, known.top), shot.size), same)

    def canvas(self, frame: Picture) -> Picture:
        """Black where the model did not work."""
        shot = self._shot
        picture = resample(frame, self._to_canvas, shot.canvas_size)
        slack = 2 * self._to_canvas[0, 0]  # the window was nudged to put the plate on whole pixels
        covered = self._plan.window.box.grown(slack, slack).snapped_out().intersection(shot.canvas_box)
        mask = np.zeros(picture.shape[:2], np.uint8)
        mask[covered.slices] = 1
        return cv2.bitwise_and(picture, picture, mask=mask)
