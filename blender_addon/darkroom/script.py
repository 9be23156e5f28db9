"""What the second Blender runs. Its scene is a snapshot, so this changes whatever it likes.

It stands alone, because the add-on may not be enabled there.
"""

import json
import math
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix, Vector

MOST_PIXELS = 16_000_000  # a larger surround is rendered at this size and enlarged
LIGHTING = {"LIGHT", "LIGHT_PROBE", "CAMERA"}
HANDLERS = ("frame_change_pre", "frame_change_post", "render_init", "render_pre", "render_post", "render_complete")


class Studio:
    """Photographs one scene through a camera of its own, which no key, marker or add-on can move."""

    def __init__(self, scene: Any, layer: str, camera: Any, out: Path) -> None:
        self.scene, self.layer, self.out, self._original = scene, scene.view_layers[layer], out, camera
        self._camera = bpy.data.objects.new("framein camera", camera.data)
        scene.collection.objects.link(self._camera)
        scene.timeline_markers.clear()
        for other in scene.view_layers:
            other.use = other == self.layer

    def render(self, name: str, framing: dict[str, Any], transparent: bool = False, border: Any = None) -> Path:
        scene, render = self.scene, self.scene.render
        scene.frame_set(framing["frame"])
        if bpy.app.autoexec_fail_message.startswith("Driver"):
            raise RuntimeError("Python drivers would freeze. Turn on Auto Run Python Scripts in the preferences.")
        width, height = framing["size"]
        shrink = min(1.0, math.sqrt(MOST_PIXELS / (width * height))) if name == "surround.png" else 1
        with _handlers_muted():
            self._aim(framing, round(width * shrink), round(height * shrink))
            _plain_output(scene, "IMAGE", "PNG")
            render.image_settings.color_mode = "RGBA" if transparent else "RGB"
            render.image_settings.color_depth, render.image_settings.compression = "8", 15
            render.use_sequencer = render.use_stamp = render.use_stamp_filename = render.use_crop_to_border = False
            render.film_transparent, render.use_border = transparent, border is not None
            if border is not None:
                left, top, right, bottom = np.divide(border, (width, height) * 2).clip(0, 1)
                render.border_min_x, render.border_max_x = left, right
                render.border_min_y, render.border_max_y = 1 - bottom, 1 - top
            bpy.ops.render.render(scene=scene.name)
        path = self.out / name
        bpy.data.images["Render Result"].save_render(str(path), scene=scene)
        if shrink < 1:
            convert(path, path, (width, height))
        return path

    def depth_of_set(self, framing: dict[str, Any]) -> float:
        """The median depth of what the frame shows, or 0 if it shows only sky."""
        self.scene.frame_set(framing["frame"])
        placement, (fx, fy, cx, cy), (width, height) = Matrix(framing["placement"]), framing["lens"], framing["size"]
        depths = []
        for across, down in np.mgrid[0.05:1:0.1, 0.05:1:0.1].reshape(2, -1).T:
            ray = placement.to_3x3() @ Vector(((across * width - cx) / fx, (cy - down * height) / fy, -1))
            hit, place, *_ = self.scene.ray_cast(self.layer.depsgraph, placement.translation, ray.normalized())
            if hit:
                depths.append(-(placement.inverted() @ place).z)
        return float(np.median(depths)) if depths else 0

    def _aim(self, framing: dict[str, Any], width: int, height: int) -> None:
        render, (fx, fy, cx, cy), (left, top, right, bottom) = self.scene.render, framing["lens"], framing["box"]
        # The animator's lens as it is on this frame, with its focus and clipping; only the sensor is changed.
        lens = self._camera.data = self._original.data.copy()
        evaluated = self._original.evaluated_get(self.layer.depsgraph).data
        lens.animation_data_clear()
        lens.lens, lens.dof.focus_distance = evaluated.lens, evaluated.dof.focus_distance
        lens.sensor_fit, lens.ortho_scale = "HORIZONTAL", (right - left) / fx
        lens.sensor_width = max(1.0, lens.lens * lens.ortho_scale)  # Blender allows no smaller sensor
        lens.lens = lens.sensor_width / lens.ortho_scale
        lens.shift_x = ((left + right) / 2 - cx) / (right - left)
        lens.shift_y = (cy - (top + bottom) / 2) / (right - left) * fx / fy
        self._camera.matrix_world, self.scene.camera = Matrix(framing["placement"]), self._camera
        render.resolution_x, render.resolution_y, render.resolution_percentage = width, height, 100
        aspect = ((right - left) / fx / width) / ((bottom - top) / fy / height)
        render.pixel_aspect_x, render.pixel_aspect_y = max(1, aspect), max(1, 1 / aspect)


def photograph(studio: Studio, job: dict[str, Any]) -> dict[str, Any]:
    """The plate and the set without its actors, a mask of each actor in the plate, and an identity of each other."""
    by_name = {thing.name_full: thing for thing in studio.scene.objects}
    actors, plate = job["actors"], job["plate"]
    bodies = {actor["index"]: [by_name[name] for name in actor["objects"]] for actor in actors}
    everyone = {thing for body in bodies.values() for thing in body}
    pictured = [actor for actor in actors if actor["in_plate"]]
    fields: dict[str, Any] = {}
    found: dict[int, Any] = {}
    if limit := job["seconds"]:
        studio.scene.cycles.time_limit = min(studio.scene.cycles.time_limit or limit, limit)
    if plate:
        # Those who enter later must leave no shadow or reflection behind in the plate.
        with _without(everyone.difference(*(bodies[actor["index"]] for actor in pictured))):
            studio.render("plate.png", plate)
            with _silhouettes(studio):
                found = {actor["index"]: _mask(studio, plate, actor, bodies[actor["index"]]) for actor in pictured}
        with _without(everyone):
            if pictured:
                fields["clean_plate"] = studio.render("clean-plate.png", plate).name
            if job["surround"]:
                fields["surround"] = studio.render("surround.png", job["surround"]).name
            if job["least_depth"]:
                fields["plate_depth"] = max(job["least_depth"], studio.depth_of_set(plate))
    for actor in actors:
        index, shown_by_photograph = actor["index"], actor["in_plate"] and not plate
        if not (found.get(index) or actor["has_identity"] or shown_by_photograph):
            others = {thing for thing in by_name.values() if thing.type not in LIGHTING}.difference(bodies[index])
            with _without(others):
                path = studio.render(f"identity-{index}.png", actor["portrait"], transparent=True)
            found[index] = {"identity": path.name, "blank": not _read(path)[..., 3].any()}
    return {"fields": fields, "actors": found}


def _mask(studio: Studio, plate: dict[str, Any], actor: dict[str, Any], body: list[Any]) -> dict[str, Any]:
    """Nothing, if the set hides the actor wholly."""
    for thing in studio.scene.objects:
        thing.is_holdout = thing not in body
    border = np.add(actor["portrait"]["box"], (-4, -4, 4, 4))
    path = studio.render(f"mask-{actor['index']}.png", plate, transparent=True, border=border)
    covered = _read(path)[..., 3] > 0.5
    if not covered.any():
        path.unlink()
        return {}
    _write(path, np.dstack([covered] * 3 + [np.ones_like(covered)]))
    (height, width), rows = covered.shape, np.flatnonzero(covered.any(axis=1))
    seen = [bool(0 <= x < width and 0 <= y < height and covered[int(y), int(x)]) for x, y in actor["points"]]
    return {"mask": path.name, "height": int(rows[-1] - rows[0] + 1), "points_seen": seen}


@contextmanager
def _silhouettes(studio: Studio) -> Iterator[None]:
    """Cycles at its cheapest. It needs no display, and unlike Workbench it sees through leaves and hidden lamps."""
    scene, cycles = studio.scene, studio.scene.cycles
    changes = [
        (scene.render, {"engine": "CYCLES", "use_persistent_data": True}),
        (cycles, {"samples": 4, "max_bounces": 0, "use_denoising": False, "filter_width": 1, "device": "CPU"}),
        *((thing, {"is_holdout": thing.is_holdout}) for thing in scene.objects),
    ]
    before = [(owner, {name: getattr(owner, name) for name in values}) for owner, values in changes]
    _assign(changes)
    yield
    _assign(before)


def _assign(changes: list[tuple[Any, dict[str, Any]]]) -> None:
    for owner, values in changes:
        for name, value in values.items():
            setattr(owner, name, value)


@contextmanager
def _without(objects: set[Any]) -> Iterator[None]:
    """Hidden from renders, whatever their keys say. They still move their children and drive constraints."""
    curves = [curve for thing in objects for curve in _curves(thing) if curve.data_path == "hide_render"]
    before = [(curve, {"mute": curve.mute}) for curve in curves]
    before += [(thing, {"hide_render": thing.hide_render}) for thing in objects]
    _assign([(curve, {"mute": True}) for curve in curves] + [(thing, {"hide_render": True}) for thing in objects])
    yield
    _assign(before)


def _curves(thing: Any) -> list[Any]:
    animation = thing.animation_data
    if not animation or not (action := animation.action):
        return list(animation.drivers) if animation else []
    if hasattr(action, "fcurves"):
        return [*animation.drivers, *action.fcurves]
    bags = [strip.channelbag(animation.action_slot) for layer in action.layers for strip in layer.strips]
    return [*animation.drivers, *(curve for bag in bags if bag for curve in bag.fcurves)]


@contextmanager
def _handlers_muted() -> Iterator[None]:
    """Camera add-ons use them to put their own resolution and camera back."""
    held = [(handlers, handlers[:]) for handlers in (getattr(bpy.app.handlers, name) for name in HANDLERS)]
    for handlers, _ in held:
        handlers.clear()
    yield
    for handlers, functions in held:
        handlers.extend(functions)


def _plain_output(scene: Any, media: str, file_format: str) -> None:
    render = scene.render
    render.use_compositing = render.use_multiview = False
    if hasattr(render.image_settings, "media_type"):
        render.image_settings.media_type = media
    render.image_settings.file_format, render.image_settings.color_management = file_format, "FOLLOW_SCENE"


def convert(source: Path, target: Path, size: Any) -> None:
    """As an sRGB PNG; with a size, scaled to fill it and cropped, as the camera shows its background."""
    pixels = _read(source, size)
    if size:
        left, top = (pixels.shape[1] - size[0]) // 2, (pixels.shape[0] - size[1]) // 2
        pixels = pixels[top : top + size[1], left : left + size[0]]
    _write(target, pixels)


def _read(path: Path, cover: Any = None) -> Any:
    """(rows from the top, columns, RGBA) in sRGB."""
    image = bpy.data.images.load(str(path))
    if cover:
        zoom = max(np.divide(cover, image.size))
        image.scale(*(max(least, round(side * zoom)) for least, side in zip(cover, image.size, strict=True)))
    pixels = np.empty((image.size[1], image.size[0], 4), np.float32)
    image.pixels.foreach_get(pixels.ravel())
    if image.is_float:
        linear = (pixels[..., :3] / pixels[..., 3:].clip(1e-6)).clip(0, 1)
        pixels[..., :3] = np.where(linear < 0.0031308, linear * 12.92, 1.055 * linear ** (1 / 2.4) - 0.055)
    bpy.data.images.remove(image)
    return pixels[::-1]


def _write(path: Path, pixels: Any) -> None:
    image = bpy.data.images.new("framein", pixels.shape[1], pixels.shape[0], alpha=bool(pixels[..., 3].min() < 1))
    image.pixels.foreach_set(np.ascontiguousarray(pixels[::-1], np.float32).ravel())
    image.file_format = "PNG"
    image.save(filepath=str(path))
    bpy.data.images.remove(image)


def film(scene: Any, job: dict[str, Any], out: Path) -> None:
    """The edit as an MP4, with each shot's name and the frame number burnt in."""
    render = scene.render
    scene.timeline_markers.clear()
    for frame, name in job["titles"]:
        scene.timeline_markers.new(name, frame=frame)
    for option in render.bl_rna.properties.keys():  # noqa: SIM118 (iterating it would give the properties)
        if option.startswith("use_stamp_"):
            setattr(render, option, option in ("use_stamp_marker", "use_stamp_frame"))
    render.use_stamp = render.use_sequencer = True
    render.stamp_font_size, render.stamp_background = max(10, min(64, render.resolution_y // 28)), (0, 0, 0, 0.6)
    render.stamp_foreground = (1, 1, 1, 1)
    # H.264 needs even sides.
    render.resolution_x -= render.resolution_x % 2
    render.resolution_y -= render.resolution_y % 2
    _plain_output(scene, "VIDEO", "FFMPEG")
    render.ffmpeg.format, render.ffmpeg.codec, render.ffmpeg.constant_rate_factor = "MPEG4", "H264", "HIGH"
    render.ffmpeg.audio_codec = "AAC" if job["sound"] else "NONE"
    render.filepath, render.use_file_extension = str(out / job["name"]), False
    with _handlers_muted():
        bpy.ops.render.render(animation=True, scene=scene.name)


def work(order: dict[str, Any]) -> dict[str, Any]:
    out, found = Path(order["out"]), {}
    if "blend" in order:
        bpy.ops.wm.open_mainfile(filepath=order["blend"], load_ui=False, use_scripts=order["trusted"])
        window = bpy.context.window_manager.windows[0]
        window.scene = bpy.data.scenes[order["scene"]]
        window.view_layer = window.scene.view_layers[order["layer"]]
    for job in order["jobs"]:
        if job["do"] == "convert":
            convert(Path(job["source"]), out / job["name"], job["size"])
        elif job["do"] == "film":
            film(bpy.data.scenes[order["scene"]], job, out)
        else:
            studio = Studio(bpy.data.scenes[order["scene"]], order["layer"], bpy.data.objects[job["camera"]], out)
            found = photograph(studio, job)
    return found


def main() -> None:
    order = json.loads(Path(sys.argv[-1]).read_bytes())
    try:
        found = work(order)
    except RuntimeError as error:  # how Blender's operators fail
        found = {"error": str(error).removeprefix("Error: ").strip()}
    Path(order["answer"]).write_text(json.dumps(found))
    os._exit(0)  # Blender 4 can hang as it exits, if a script in the file has left a handler behind


if __name__ == "__main__":
    main()
