"""What differs between Blender 4.2 and 5.x."""

from typing import Any

import bpy

# Blender 5 warns about a "//" path without this option, and 4.2 refuses to register a property with it.
PATH_OPTIONS = {"PATH_SUPPORTS_BLEND_RELATIVE"} if bpy.app.version >= (4, 5) else set()


def strips(holder: Any) -> Any:
    """The strips directly in a sequence editor or a meta strip."""
    return holder.strips if hasattr(holder, "strips") else holder.sequences


def all_strips(editor: Any) -> Any:
    return editor.strips_all if hasattr(editor, "strips_all") else editor.sequences_all


def strip_range(strip: Any) -> range:
    if hasattr(strip, "left_handle"):
        return range(strip.left_handle, strip.right_handle)
    return range(strip.frame_final_start, strip.frame_final_end)
