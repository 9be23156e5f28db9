"""The edit: a scene of its own, with the picked take of each shot as a strip.

A strip in the animator's scene would replace its renders, and AgX would be applied to it a second time. Strips are
made to agree with the disk again after every undo, load and arriving frame; cuts and trims made by hand are kept.
"""

from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

import bpy

from ..compat import all_strips, strip_range, strips
from ..shot.cuts import frame_rate, frame_size
from .library import in_edit, library
from .take import Take, frame_name

# A strip's own properties: whose it is, the frames that it was made for, its pictures' size, and the scale given it.
TAKE, PLACE, SIZE, FIT = "framein_take", "framein_place", "framein_size", "framein_fit"


def find_edit(scene: Any) -> Any:
    key = scene.framein.key
    return next((edit for edit in bpy.data.scenes if key and edit.framein.edit_of == key), None)


def stage_of(edit: Any) -> Any:
    key = edit.framein.edit_of
    return next((scene for scene in bpy.data.scenes if key and scene.framein.key == key), None)


def ensure_edit(scene: Any) -> Any:
    if edit := find_edit(scene):
        return edit
    edit = bpy.data.scenes.new(f"{scene.name} Edit")
    edit.framein.edit_of = scene.framein.key
    edit.view_settings.view_transform, edit.render.dither_intensity = "Standard", 0
    edit.sync_mode = "FRAME_DROP"
    match_format(edit, scene)
    for workspace in bpy.data.workspaces:
        if getattr(workspace, "sequencer_scene", edit) is None:
            workspace.sequencer_scene = edit
    return edit


def match_format(edit: Any, scene: Any) -> None:
    """The frame range only follows the scene's while the animator has not set one by hand."""
    render = edit.render
    (render.resolution_x, render.resolution_y), render.resolution_percentage = frame_size(scene), 100
    for name in ("fps", "fps_base", "pixel_aspect_x", "pixel_aspect_y"):
        setattr(render, name, getattr(scene.render, name))
    current = [edit.frame_start, edit.frame_end]
    if list(edit.get(PLACE, current)) == current:
        edit.frame_start, edit.frame_end = edit[PLACE] = scene.frame_start, scene.frame_end
    for strip in our_strips(edit):
        _fit(strip, edit)


def our_strips(edit: Any) -> list[Any]:
    return [strip for strip in all_strips(edit.sequence_editor) if TAKE in strip] if edit.sequence_editor else []


def lay_out(scene: Any, library_folder: Path | None = None) -> None:
    """`library_folder` is where the takes are about to be, when the file is being saved elsewhere."""
    wanted = [take for take in map(in_edit, library.by_shot(scene).values()) if take]
    edit = ensure_edit(scene) if wanted else find_edit(scene)
    if not edit:
        return
    editor = edit.sequence_editor or edit.sequence_editor_create()
    by_key = {take.record.key: take for take in wanted}
    shown = {strip[TAKE] for strip in our_strips(edit)}
    heirs = {(take.record.first, _length(take, edit)): take for take in wanted if take.record.key not in shown}
    known = {take.record.key for take in library.takes}
    for strip in our_strips(edit):
        # Another take of the same frames inherits the strip, with its place, trims and effects.
        if take := by_key.get(strip[TAKE]) or heirs.get(tuple(strip[PLACE])):
            _show(strip, take, edit, library_folder)
        elif strip[TAKE] in known:
            strips(strip.parent_meta() or editor).remove(strip)
    shown = {strip[TAKE] for strip in our_strips(edit)}
    for take in wanted:
        if take.record.key not in shown:
            _show(_new_strip(editor, take, edit), take, edit, library_folder)


def _length(take: Take, edit: Any) -> int:
    return max(1, round(take.record.frames * frame_rate(edit) / take.record.fps))


def _new_strip(editor: Any, take: Take, edit: Any) -> Any:
    """A strip grows over its neighbours without a word, so its channel must be free for its whole length."""
    first, length = take.record.first, _length(take, edit)
    taken = set()
    for strip in strips(editor):
        frames = strip_range(strip)
        growing = TAKE in strip and len(strip.elements) < strip[PLACE][1]
        if frames.start < first + length and first < (frames.start + strip[PLACE][1] if growing else frames.stop):
            taken.add(strip.channel)
    channel = next(channel for channel in count(1) if channel not in taken)
    # Given a real picture, Blender would decode it here and now, which at UHD is felt.
    strip = strips(editor).new_image(take.name, "//not yet.png", channel, first)
    strip[PLACE] = first, length
    return strip


def _show(strip: Any, take: Take, edit: Any, library_folder: Path | None) -> None:
    record, length = take.record, _length(take, edit)
    if strip.get(TAKE) != record.key:
        strip[TAKE], strip[SIZE], strip.name = record.key, record.size, f"{record.shot}, {take.name}"
        _fit(strip, edit)
    folder = str(library_folder / take.folder.name / "frames") if library_folder else _nearby(take.folder / "frames")
    if Path(strip.directory) != Path(folder):
        strip.directory = folder
    # A strip plays one picture a frame, so pictures are repeated or skipped if the rate has changed since.
    pictures = [index * record.frames // length for index in range(length)]
    names = [frame_name(picture) for picture in pictures if picture < take.arrived]
    elements = strip.elements
    if take.under_way:
        names += names[:1] * (len(elements) - len(names))  # an inherited strip keeps its length, and so its trims
    while len(elements) > len(names):
        elements.pop(-1)
    for element, name in zip(elements, names, strict=False):
        if element.filename != name:
            element.filename = name
    for name in names[len(elements) :]:
        elements.append(name)
    strip[PLACE] = record.first, length


def _fit(strip: Any, edit: Any) -> None:
    """Scales a take of another size to the frame, and leaves any zoom of the animator's on top."""
    (width, height), render = strip[SIZE], edit.render
    fit = min(render.resolution_x / width, render.resolution_y / height)
    if (change := fit / strip.get(FIT, 1.0)) != 1:
        strip.transform.scale_x *= change
        strip.transform.scale_y *= change
        strip[FIT] = fit


def _nearby(folder: Path) -> str:
    """Relative where it can be, so that the project can be moved and the edit opened without this add-on."""
    if bpy.data.filepath:
        with suppress(ValueError):
            return str(bpy.path.relpath(str(folder)))
    return str(folder)
