"""Making takes, choosing among them, and watching and exporting the edit."""

import math
import shutil
import time
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import bpy
from bpy.props import BoolProperty, StringProperty

from ..compat import PATH_OPTIONS, all_strips, strip_range
from ..darkroom import Darkroom
from ..errors import Trouble
from ..pictures import resolve
from ..runtime import runtime
from ..shot.cuts import Shot, current_shot, shots_of
from ..shot.live import live
from ..shot.survey import SLICE, finish
from ..takes import edit
from ..takes.library import in_edit, library, next_pick
from ..takes.orders import place_order
from ..takes.recipe import restore
from ..takes.take import Take
from .base import BrowsingOperator, Operator, show_scene

FIRST_SLICES = 0.05  # seconds; a light shot is ordered within its own undo step, and refused at once
EDIT_WORKSPACE = "Video Editing"


def _wait() -> Any:
    return BoolProperty(name="Wait", description="Return only when it is done", options={"HIDDEN", "SKIP_SAVE"})


class Order(Operator):
    generative: ClassVar[bool]

    def run(self, context: Any, scene: Any) -> None:
        shots = shots_of(scene) if self.all_shots else [current_shot(scene)]
        live.interrupt()
        if self.wait or bpy.app.background:
            takes = finish(place_order(scene, shots, self.generative, math.inf))
            return runtime.wait_for(takes) if self.wait else None
        order, deadline = place_order(scene, shots, self.generative, SLICE), time.perf_counter() + FIRST_SLICES
        for _ in order:
            if time.perf_counter() > deadline:
                return runtime.orders.append(order)
        return None


class Block(Order):
    """Move the actors as cut-outs, in seconds, to judge staging and timing"""

    bl_idname = "framein.block"
    bl_label = "Block"
    generative = False

    wait: _wait()
    all_shots: BoolProperty(name="All Shots", options={"SKIP_SAVE"})


class Generate(Order):
    """Have the model act the shot out"""

    bl_idname = "framein.generate"
    bl_label = "Generate"
    generative = True

    wait: _wait()
    all_shots: BoolProperty(name="All Shots", options={"SKIP_SAVE"})


class Cancel(Operator):
    """Stop the takes that are under way. Frames that have arrived are kept"""

    bl_idname = "framein.cancel"
    bl_label = "Cancel"
    bl_options: ClassVar = set()

    def run(self, context: Any, scene: Any) -> None:
        runtime.cancel(scene)


def _shot_with(scene: Any, take: Take) -> tuple[Shot, list[Take]]:
    for shot, takes in library.by_shot(scene).items():
        if take in takes:
            return shot, takes
    raise Trouble(f"{take.name} belongs to another scene.")


class PickTake(Operator):
    """Put this take in the edit, or take it out"""

    bl_idname = "framein.pick_take"
    bl_label = "Pick Take"

    take: StringProperty()

    def run(self, context: Any, scene: Any) -> None:
        take = library.find(self.take)
        _, rivals = _shot_with(scene, take)
        if take is in_edit(rivals):
            for rival in rivals:
                rival.update(picked=0)
        else:
            take.update(picked=next_pick(rivals))
        runtime.lay_out()


class RestoreTake(Operator):
    """Bring back the prompt, seed, quality, canvas and pictures that made this take. Keys are left as they are"""

    bl_idname = "framein.restore_take"
    bl_label = "Restore Settings"

    take: StringProperty()

    def run(self, context: Any, scene: Any) -> None:
        take = library.find(self.take)
        restore(scene, _shot_with(scene, take)[0], take.record.recipe)


class DeleteTake(Operator):
    """Delete this take from the disk. Undo cannot bring it back"""

    bl_idname = "framein.delete_take"
    bl_label = "Delete Take"
    bl_options: ClassVar = set()

    take: StringProperty()

    def invoke(self, context: Any, event: Any) -> Any:
        if not any(take.arrived for take in library.takes if take.record.key == self.take):
            return self.execute(context)
        return context.window_manager.invoke_confirm(self, event, message=self.__doc__, confirm_text="Delete")

    def run(self, context: Any, scene: Any) -> None:
        library.find(self.take).delete()
        runtime.lay_out()


def _edit_with_strips(scene: Any) -> Any:
    runtime.lay_out()
    if not (cut := edit.find_edit(scene)) or not edit.our_strips(cut):
        raise Trouble("The edit is empty. Block or Generate first, or pick a take.")
    return cut


class Watch(Operator):
    """Open the edit in the Video Editing workspace. Your own workspace keeps this scene"""

    bl_idname = "framein.watch"
    bl_label = "Watch"
    bl_options: ClassVar = set()

    def run(self, context: Any, scene: Any) -> None:
        if not library.of_scene(scene):
            raise Trouble("There is no take yet. Block or Generate first.")
        cut = edit.ensure_edit(scene)
        cut.frame_current = scene.frame_current
        templates = (Path(folder, "Video_Editing", "startup.blend") for folder in bpy.utils.app_template_paths())
        if workspace := bpy.data.workspaces.get(EDIT_WORKSPACE):
            context.window.workspace = workspace
        elif template := next((path for path in templates if path.is_file()), None):
            bpy.ops.workspace.append_activate(idname=EDIT_WORKSPACE, filepath=str(template))
        else:
            raise Trouble(f"Open a Video Sequencer and choose the scene “{cut.name}”.")
        # The workspace changes only once this operator has returned.
        bpy.app.timers.register(partial(_show_edit, cut.name), first_interval=0.05)


def _show_edit(name: str) -> None:
    for window in bpy.context.window_manager.windows:
        if window.workspace.name == EDIT_WORKSPACE and (cut := bpy.data.scenes.get(name)):
            if hasattr(window.workspace, "sequencer_scene"):
                window.workspace.sequencer_scene = cut
            else:
                window.workspace.use_pin_scene, window.scene = True, cut
            bpy.app.timers.register(_frame_edit, first_interval=0.1)


def _frame_edit() -> None:
    for window in bpy.context.window_manager.windows:
        for area in (area for area in window.screen.areas if area.type == "SEQUENCE_EDITOR"):
            for region in area.regions:
                fit = {"PREVIEW": bpy.ops.sequencer.view_all_preview, "WINDOW": bpy.ops.sequencer.view_all}
                with bpy.context.temp_override(window=window, area=area, region=region):
                    if region.type in fit and region.width > 1 and fit[region.type].poll():
                        fit[region.type]()


class BackToStage(Operator):
    """Go back to the scene that these takes came from"""

    bl_idname = "framein.back_to_stage"
    bl_label = "Back to the Stage"
    bl_options: ClassVar = set()

    def run(self, context: Any, scene: Any) -> None:
        show_scene(context, scene)


class ExportCut(BrowsingOperator):
    """Write the edit as a video, with shot names and frame numbers burnt in"""

    bl_idname = "framein.export_cut"
    bl_label = "Export Cut"
    bl_options: ClassVar = set()

    filepath: StringProperty(subtype="FILE_PATH", options=PATH_OPTIONS)
    filter_glob: StringProperty(default="*.mp4", options={"HIDDEN"})
    check_existing: BoolProperty(default=True, options={"HIDDEN"})
    wait: _wait()

    def invoke(self, context: Any, event: Any) -> set[str]:
        self.filepath = self.filepath or str(Path(bpy.data.filepath or "cut").with_suffix(".mp4"))
        return BrowsingOperator.invoke(self, context, event)

    def check(self, context: Any) -> bool:
        """The file browser must warn about the file that will really be written."""
        typed, self.filepath = self.filepath, bpy.path.ensure_ext(self.filepath, ".mp4")
        return bool(typed != self.filepath)

    def run(self, context: Any, scene: Any) -> None:
        cut, target = _edit_with_strips(scene), resolve(bpy.path.ensure_ext(self.filepath, ".mp4"))
        if not (self.filepath and target and target.parent.is_dir()):
            raise Trouble("Choose a file in a folder that exists.")
        names = {take.record.key: shot.name for shot, takes in library.by_shot(scene).items() for take in takes}
        titles = [(strip_range(s).start, names.get(s[edit.TAKE], s.name)) for s in edit.our_strips(cut) if not s.mute]
        sound = any(strip.type == "SOUND" for strip in all_strips(cut.sequence_editor))
        darkroom, cancels = Darkroom(cut), runtime.cancels
        darkroom.cancelled = lambda: runtime.cancels != cancels
        work = partial(_film, darkroom, {"do": "film", "name": "cut.mp4", "titles": titles, "sound": sound}, target)
        if self.wait or bpy.app.background:
            work()
        else:
            runtime.errand("Exporting the cut", work, lambda _: setattr(runtime, "news", f"The cut is in {target}"))


def _film(darkroom: Darkroom, job: dict[str, Any], target: Path) -> None:
    with closing(darkroom):
        darkroom.run([job], darkroom.folder)
        shutil.move(darkroom.folder / job["name"], target)


CLASSES = (Block, Generate, Cancel, PickTake, RestoreTake, DeleteTake, Watch, BackToStage, ExportCut)
