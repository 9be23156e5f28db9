"""Shows the plate behind the camera's view, so that actors can be placed on it."""

from contextlib import suppress
from typing import Any

import bpy

from .pictures import resolve

OURS = "framein_plate"


def show_plate(camera: Any, plate: str) -> None:
    """Background pictures of the animator's own are left alone."""
    if not camera or camera.type != "CAMERA" or camera.data.library:
        return
    backgrounds = camera.data.background_images
    for background in reversed(backgrounds[:]):
        if background.image and OURS in background.image:
            backgrounds.remove(background)
    if (path := resolve(plate)) and path.is_file():
        with suppress(RuntimeError):  # the panel says what is wrong with it
            image = bpy.data.images.load(str(path))
            image[OURS] = camera.data.show_background_images = True
            background = backgrounds.new()
            background.image, background.alpha, background.frame_method = image, 1, "CROP"
