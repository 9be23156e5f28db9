"""What the add-on costs Blender's interface: python -m benchmarks.addon [export] [stream]

export  writes a shot of 250 frames and 10 actors, beside merely stepping through those frames, in `bpy`.
stream  times every timer tick and overlay redraw in a real window while a UHD take arrives from a real engine.

This file starts Blender, and is also the script that runs in it.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parent.parent
FRAMES, ACTORS, REPEATS = 250, 10, 9
STREAMED_FRAMES = 96


def main(parts):
    from framein_server.addon import build_zip
    from tests.addon.blenders import bpy_python, window_blender
    from tests.addon.engines import engine
    from tests.addon.test_window import run_in_window

    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        (work / "framein.zip").write_bytes(build_zip())
        draw_pictures(work)
        environment = os.environ | {"WORK": folder, "BLENDER_USER_RESOURCES": folder, "FRAMEIN_HOME": folder}
        if "export" in parts:
            subprocess.run([bpy_python("4.5"), __file__], env=environment | {"PART": "export"}, check=True)
        if "stream" in parts:
            with engine(work):
                status, printed = run_in_window(window_blender(), __file__, environment | {"PART": "stream"}, 900)
            print(printed if status else "\n".join(line for line in printed.splitlines() if "|" in line))


def draw_pictures(work):
    from PIL import Image

    from tests.support import BLUE, disc, scenery

    Image.fromarray(scenery(1920, 1080)).save(work / "hd.jpg")
    Image.fromarray(scenery(3840, 2160)).save(work / "uhd.jpg")
    Image.fromarray(disc(512, BLUE)).save(work / "identity.png")


def stage(plate, size, frames, make_actor):
    """Ten actors who start in the frame and walk out of it."""
    import bpy

    bpy.ops.wm.read_homefile(use_empty=True)
    scene = bpy.context.scene
    (scene.render.resolution_x, scene.render.resolution_y), scene.frame_end = size, frames
    scene.framein.plate = str(Path(os.environ["WORK"], plate))
    bpy.ops.object.camera_add(location=(0, -30, 1), rotation=(1.5708, 0, 0))
    scene.camera, actors = bpy.context.view_layer.objects.active, []
    for index in range(ACTORS):
        actors.append(actor := make_actor(frames))
        for frame, x in ((1, index - 8), (frames, index + 12)):
            actor.location = x, index, index - 5
            actor.keyframe_insert("location", frame=frame)
    for thing in scene.objects:
        thing.select_set(thing in actors)
    bpy.ops.framein.add_actor()
    return scene


def empty(frames):
    import bpy

    bpy.ops.object.empty_add()
    return bpy.context.view_layer.objects.active


def character(frames):
    """A mesh of 5,000 vertices, bent by a chain of 20 keyed bones."""
    import bpy

    bpy.ops.mesh.primitive_uv_sphere_add(segments=100, ring_count=51)
    body = bpy.context.object
    bpy.ops.object.armature_add()
    rig = bpy.context.object
    bpy.ops.object.mode_set(mode="EDIT")
    bpy.ops.armature.select_all(action="SELECT")
    bpy.ops.armature.subdivide(number_cuts=19)
    bpy.ops.object.mode_set(mode="OBJECT")
    body.parent = body.modifiers.new("Rig", "ARMATURE").object = rig
    for index, bone in enumerate(rig.pose.bones):
        body.vertex_groups.new(name=bone.name).add(range(index, len(body.data.vertices), 10), 0.5, "REPLACE")
        for frame, bend in ((1, 0), (frames, 0.02)):
            bone.rotation_quaternion.x = bend
            bone.keyframe_insert("rotation_quaternion", frame=frame)
    return rig


def milliseconds(work):
    started = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - started)


def time_export():
    import bpy

    print(f"| {ACTORS} actors, {FRAMES} frames, bpy {bpy.app.version_string} | stepping, ms | export, ms | ratio |")
    for name, make_actor in (("rigged characters", character), ("bare empties", empty)):
        scene = stage("hd.jpg", (1920, 1080), FRAMES, make_actor)
        pairs = [
            (
                milliseconds(lambda scene=scene: [scene.frame_set(frame + 1) for frame in range(FRAMES)]),
                milliseconds(lambda: bpy.ops.framein.export_shot(directory=str(Path(os.environ["WORK"], "shot")))),
            )
            for _ in range(REPEATS)
        ]
        stepping, export = map(statistics.median, zip(*pairs, strict=True))
        print(f"| {name} | {stepping:.1f} | {export:.1f} | {export / stepping:.2f} |")


def time_stream():
    import bpy
    from bl_ext.user_default.framein.runtime import runtime
    from bl_ext.user_default.framein.shot.live import live
    from bl_ext.user_default.framein.takes.library import library
    from bl_ext.user_default.framein.ui import overlay
    from hands import area, in_viewport, region, until

    scene = stage("uhd.jpg", (3840, 2160), STREAMED_FRAMES, empty)
    for actor in scene.framein.actors:
        actor.identity = str(Path(os.environ["WORK"], "identity.png"))
    yield 1
    with in_viewport():
        area().spaces.active.show_region_ui = True
    yield 1
    region("UI").active_panel_category = "Framein"
    with in_viewport():
        bpy.ops.framein.view_stage()
    yield 2
    yield from until(lambda: not live.busy)
    ticks, redraws = watch(runtime, "tick"), watch(overlay, "draw")
    with in_viewport():
        pressing = milliseconds(bpy.ops.framein.block)
    while not library.takes or library.takes[0].under_way:
        assert not runtime.notice, runtime.notice
        area().tag_redraw()
        yield 0.5
    yield 0.5
    assert library.takes[0].arrived == STREAMED_FRAMES, library.takes[0].record.error
    print(f"| ms, UHD, Blender {bpy.app.version_string} | count | median | longest | median CPU | most CPU |")
    for name, calls in (("timer tick", ticks), ("overlay redraw", redraws)):
        waits, work = zip(*calls, strict=True)
        figures = (f"{measure(times):.1f}" for times in (waits, work) for measure in (statistics.median, max))
        print(f"| {name} | {len(calls)} | {' | '.join(figures)} |")
    print(f"| pressing Block | 1 | {pressing:.1f} | {pressing:.1f} | | |", flush=True)


def watch(owner, name):
    """Returns a list that gains the milliseconds of each call: by the clock, and of the main thread's CPU."""
    function, calls = getattr(owner, name), []

    def timed(*arguments):
        clock, cpu = time.perf_counter(), time.thread_time()
        result = function(*arguments)
        calls.append((1000 * (time.perf_counter() - clock), 1000 * (time.thread_time() - cpu)))
        return result

    setattr(owner, name, timed)
    return calls


def inside_blender(part):
    import bpy

    package = str(Path(os.environ["WORK"], "framein.zip"))
    bpy.ops.extensions.package_install_files(filepath=package, repo="user_default", enable_on_install=True)
    if part == "export":
        return time_export()
    sys.path.append(str(ROOT / "tests/addon/inside"))
    from hands import perform

    return perform(time_stream())


if __name__ == "__main__":
    inside_blender(os.environ["PART"]) if "PART" in os.environ else main(sys.argv[1:] or ["export", "stream"])
