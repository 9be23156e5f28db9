"""Small shots of coloured discs, and their frames without the files."""

import cv2
import numpy as np

from framein_engine.events import Reporter
from framein_engine.job import prepare
from framein_engine.models.animatic import Animatic
from framein_engine.settings import Settings
from framein_engine.shot import read_shot
from tests.support import BLUE, RED, disc, scenery, write_shot

SIZE = (160, 120)
SET = scenery(*SIZE)
DISCS = {"plate.png": SET, "red.png": disc(64, RED), "blue.png": disc(64, BLUE)}


def stream(shot_file, listener=None, **settings):
    job = prepare(read_shot(shot_file), Settings(model="animatic", device="cpu", **settings))
    return Animatic().frames(job, Reporter(listener), None)


def views(folder, pictures, *actors, **fields):
    return [frame.view for frame in stream(write_shot(folder, pictures, actors=list(actors), **fields))]


def entering(colour, *keys, height=20, **fields):
    return {"identity": f"{colour}.png", "tracks": [list(keys)], "height": [[0, height]], **fields}


def with_disc(plate, x, y, colour=RED, radius=14):
    """The plate with a soft-edged disc in it, and the hard mask that an animator might paint for it."""
    large = np.zeros(np.multiply(plate.shape[:2], 8), np.uint8)
    large[(y - radius) * 8 : (y + radius) * 8, (x - radius) * 8 : (x + radius) * 8] = disc(16 * radius, RED)[..., 3]
    alpha = cv2.resize(large, plate.shape[1::-1], interpolation=cv2.INTER_AREA)[..., None] / 255
    return np.uint8(np.rint(alpha * colour + (1 - alpha) * plate)), np.uint8(alpha[..., 0] > 0.5) * 255


def coloured(picture, colour):
    return np.abs(picture.astype(int) - colour).max(axis=2) < 60


def extent(picture, colour):
    """Width and height of what has that colour."""
    return cv2.boundingRect(coloured(picture, colour).view(np.uint8))[2:]
