"""Watching the edit, and exporting it."""

import shutil
from contextlib import closing, suppress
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
from ..takes import edit
from ..takes.library import library
from .base import BrowsingOperator, Operator, show_scene, wait_option

EDIT_WORKSPACE = "Video Editing"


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
                if region.type == "UI":
                    with suppress(TypeError, AttributeError):  # a sidebar that is shut has no tabs
                        region.active_panel_category = "Framein"
                        region.tag_redraw()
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
    wait: wait_option()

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


CLASSES = (Watch, BackToStage, ExportCut)
