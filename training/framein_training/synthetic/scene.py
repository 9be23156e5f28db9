"""A synthetic scene, as footage and as the shot that describes it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from framein_engine.arrays import Floats, Picture, Size
from framein_engine.condition.spread import spread_points
from framein_engine.finish.folder import CANVAS_VIDEO
from framein_engine.finish.video import VideoWriter
from framein_engine.geometry import Box, resize, translation, warp

from .paint import paint_background, paint_figure
from .paths import Move, draw_path, lay_out

FPS = 12
HEIGHTS = 0.16, 0.42  # of a sprite, as shares of the canvas's


@dataclass(frozen=True, eq=False)
class Sprite:
    move: Move
    figure: Picture  # RGBA
    centres: Floats  # (frames, 2) on the canvas
    heights: Floats  # (frames,)

    def points(self, count: int) -> Floats:
        """(frames, 1 + count, 2): its centre, then points spread over it."""
        alpha = self.figure[..., 3]
        offsets = spread_points(alpha, count) - np.divide(alpha.shape[::-1], 2) if count else np.empty((0, 2))
        scales = self.heights[:, None, None] / len(alpha)
        return np.asarray(self.centres[:, None] + np.vstack([(0, 0), offsets]) * scales)

    def layer(self, frame: int, within: Box) -> tuple[Box, Picture]:
        """The pixels that it covers, and their RGBA."""
        figure = Box.of_size(self.figure.shape[1::-1])
        size = np.multiply(figure.size, self.heights[frame] / figure.height)
        place = Box(*self.centres[frame] - size / 2, *self.centres[frame] + size / 2)
        box = place.snapped_out().intersection(within)
        if box.empty:
            return box, np.zeros((*box.size[::-1], 4), np.uint8)
        small = resize(self.figure, (round(size[0]) + 1, round(size[1]) + 1))
        scale = np.diag([size[0] / small.shape[1], size[1] / small.shape[0], 1])
        onto_box = translation(place.left - box.left, place.top - box.top) @ scale
        layer = warp(small, onto_box, box.size)
        layer[..., 3] = warp(np.ascontiguousarray(small[..., 3]), onto_box, box.size, border=cv2.BORDER_CONSTANT)
        return box, layer


@dataclass(frozen=True, eq=False)
class Scene:
    background: Picture  # the whole canvas
    plate_box: Box
    sprites: tuple[Sprite, ...]  # from back to front
    frames: int
    fps: float = FPS

    @property
    def canvas_box(self) -> Box:
        return Box.of_size(self.background.shape[1::-1])

    def picture(self, frame: int) -> Picture:
        picture = self.background.copy()
        for sprite in self.sprites:
            box, layer = sprite.layer(frame, self.canvas_box)
            alpha = layer[..., 3:] / np.float32(255)
            picture[box.slices] = picture[box.slices] * (1 - alpha) + layer[..., :3] * alpha + 0.5
        return picture

    def opening(self, share: float) -> "Scene":
        """The first part of the action, slowed down to fill the same frames."""
        frames = np.arange(self.frames)

        def slowed(values: Floats) -> Floats:
            return np.apply_along_axis(lambda column: np.interp(frames * share, frames, column), 0, values)

        sprites = (replace(s, centres=slowed(s.centres), heights=slowed(s.heights)) for s in self.sprites)
        return replace(self, sprites=tuple(sprites))

    def write(self, folder: Path, seed: int = 0) -> Path:
        """A sample in the layout of `framein curate`, with one track for each actor. Returns its shot file."""
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(self.picture(0)[self.plate_box.slices]).save(folder / "plate.png")
        video = VideoWriter(folder / CANVAS_VIDEO, self.canvas_box.size, self.fps)
        for frame in range(self.frames):
            video.add(self.picture(frame))
        video.close()
        margins = (round(abs(inner - outer)) for inner, outer in zip(self.plate_box, self.canvas_box, strict=True))
        shot = {"plate": "plate.png", "frames": self.frames, "fps": self.fps, "seed": seed}
        shot["expand"] = dict(zip(Box._fields, margins, strict=True))
        shot["actors"] = [self._write_actor(sprite, folder / f"{n}.png") for n, sprite in enumerate(self.sprites)]
        (folder / "shot.json").write_text(json.dumps(shot))
        return folder / "shot.json"

    def _write_actor(self, sprite: Sprite, file: Path) -> dict[str, Any]:
        picture = sprite.figure
        if sprite.move != "enter":
            box, layer = sprite.layer(0, self.canvas_box)
            mask = np.zeros(self.background.shape[:2], np.uint8)
            mask[box.slices] = layer[..., 3]
            picture = mask[self.plate_box.slices]
        Image.fromarray(picture).save(file)
        frames = np.arange(self.frames)
        return {
            "name": sprite.move,
            "identity" if sprite.move == "enter" else "mask": file.name,
            "tracks": [np.column_stack([frames, sprite.centres]).tolist()],
            "height": np.column_stack([frames, sprite.heights]).tolist(),
        }


def draw_scene(random: Generator, size: Size, frames: int, moves: Sequence[Move], margins: bool = True) -> Scene:
    """One sprite for each of `moves`. Without `margins`, the plate is the whole canvas."""
    background, canvas = paint_background(random, size), Box.of_size(size)
    plate = lay_out(random, size) if margins else canvas
    sprites: list[Sprite] = []
    for move in moves:
        figure = paint_figure(random, np.array(cv2.mean(background)[:3]))
        height = size[1] * np.exp(random.uniform(*np.log(HEIGHTS)))
        heights = np.geomspace(height, height * (random.uniform(0.7, 1.4) if random.random() < 0.3 else 1), frames)
        body = np.multiply(figure.shape[1::-1], heights.max() / len(figure))
        # Sprites may cross, but should not begin on top of each other.
        for _ in range(8):
            centres = draw_path(random, move, plate, canvas, body, frames)
            if all(np.linalg.norm(centres[0] - s.centres[0]) > (height + s.heights[0]) / 2.2 for s in sprites):
                break
        sprites.append(Sprite(move, figure, centres, heights))
    return Scene(background, plate, tuple(sprites), frames)
