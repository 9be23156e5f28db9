"""What every operator and panel shares."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar

import blf
import bpy
from bpy.props import BoolProperty

from ..errors import Trouble
from ..runtime import runtime
from ..takes.edit import stage_of


def stage(context: Any) -> Any:
    """The scene with the actors, also when its edit is the one on show."""
    return stage_of(context.scene) or context.scene


def show_scene(context: Any, scene: Any) -> None:
    (context.window or context.window_manager.windows[0]).scene = scene


def wait_option() -> Any:
    return BoolProperty(name="Wait", description="Return only when it is done", options={"HIDDEN", "SKIP_SAVE"})


class Operator(bpy.types.Operator):
    """Write `run`. A `Trouble` that it raises is reported, and stays in the panel."""

    bl_options: ClassVar = {"UNDO"}

    @abstractmethod
    def run(self, context: Any, scene: Any) -> None: ...

    def execute(self, context: Any) -> set[str]:
        runtime.ready()
        runtime.notice = runtime.news = ""
        try:
            self.run(context, stage(context))
        except (Trouble, OSError) as trouble:
            runtime.notice = str(trouble)
            self.report({"ERROR"}, runtime.notice)
            return {"CANCELLED"}
        return {"FINISHED"}


class BrowsingOperator(Operator):
    """Asks for its path first."""

    def invoke(self, context: Any, event: Any) -> set[str]:
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}


class Panel(bpy.types.Panel):
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = "Framein"


def paragraph(layout: Any, context: Any, text: str, icon: str = "NONE", width: float | None = None) -> None:
    """A label loses its middle when it is too long, so this breaks the text to the sidebar's width."""
    scale = context.preferences.system.ui_scale or 1
    room = (width * scale if width else context.region.width - 54 * scale) - (14 if icon == "NONE" else 36) * scale
    blf.size(0, context.preferences.ui_styles[0].widget.points * scale)
    column = layout.column(align=True)
    column.scale_y = 0.8
    for number, line in enumerate(line for part in text.splitlines() for line in _wrapped(part, room)):
        column.label(text=line, icon="BLANK1" if number and icon != "NONE" else icon, translate=False)


def _wrapped(text: str, room: float) -> Iterator[str]:
    """At spaces; a path or a line of Chinese has none, and breaks where it must."""
    line = ""
    for word in text.replace("\0", "").split():
        if line and blf.dimensions(0, f"{line} {word}")[0] > room:
            yield line
            line = ""
        line = f"{line} {word}".lstrip()
        while len(line) > 1 and (width := blf.dimensions(0, line)[0]) > room:
            cut = max(1, int(len(line) * room / width) - 1)
            yield line[:cut]
            line = line[cut:]
    yield line
