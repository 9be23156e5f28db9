"""The rough picture of the take that is forming, as an icon for the panel."""

import tempfile
from pathlib import Path
from typing import Any

import bpy
import bpy.utils.previews

from .. import pictures
from ..errors import Trouble
from ..takes.library import library
from ..takes.take import Take

SIZE = 256

_icons: Any = None
_shown: tuple[str, bytes] = ("", b"")


def icon_of(take: Take) -> int:
    """0 if it has none."""
    return int(_icons["take"].icon_id) if _icons and _shown[0] == take.record.key else 0


def update() -> None:
    """Not for a panel's `draw`, where no picture may be loaded."""
    global _icons, _shown
    take = next((take for take in library.takes if take.under_way and take.preview), None)
    if not take or (wanted := (take.record.key, take.preview)) == _shown:
        return
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "preview.jpg").write_bytes(wanted[1])
        try:
            pixels = pictures.read_small(Path(folder, "preview.jpg"), SIZE)
        except Trouble:
            return
    if _icons is None:
        _icons = bpy.utils.previews.new()
    icon = _icons.get("take") or _icons.new("take")
    icon.image_size, _shown = pixels.shape[1::-1], wanted
    icon.image_pixels_float.foreach_set(pixels.ravel())


def forget() -> None:
    global _icons, _shown
    if _icons is not None:
        bpy.utils.previews.remove(_icons)
    _icons, _shown = None, ("", b"")
