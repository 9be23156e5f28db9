"""Shows what will be cut out of a photograph, and takes clicks that correct it."""

from dataclasses import dataclass
from typing import Any, ClassVar

import bpy
import numpy as np

from .. import cutouts
from ..actors import active_actor
from ..errors import Trouble
from ..pictures import Thumbnail
from ..runtime import runtime
from ..shot.export import picture_of
from ..shot.live import live
from ..shot.motion import Motion, Survey
from ..shot.view import Box, corners
from .paint import Painter

KEEP, DROP, WHITE = (0.3, 1, 0.4, 1), (1, 0.3, 0.3, 1), (1, 1, 1, 1)
HELP = "Click: keep     Ctrl-click: leave out     Backspace: take back a click     Enter: done     Esc: cancel"


@dataclass
class Session:
    motion: Motion
    survey: Survey
    picture: str
    cutout: Thumbnail | None = None
    shown: Thumbnail | None = None  # the picture, dimmed outside the cut-out
    asked: bool = False

    def advance(self, scene: Any) -> None:
        """One question at a time; clicks made meanwhile go with the next."""
        if cutout := cutouts.known(scene, self.motion, self.survey):
            if cutout is not self.cutout:
                alpha = cutout.pixels[..., 3:]
                dimmed = cutout.pixels[..., :3].mean(axis=2, keepdims=True) * (0.3, 0.3, 0.45)
                colour = cutout.pixels[..., :3] * alpha + dimmed * (1 - alpha)
                self.cutout, self.shown = cutout, Thumbnail(np.dstack([colour, np.ones_like(alpha)]).astype("f4"))
        elif not self.asked and not runtime.errands:
            self.asked, runtime.notice = True, ""
            cutouts.fetch(scene, self.motion, self.survey)

    def box(self, context: Any) -> Box:
        """Where the picture lies in the viewport: left, top, right, bottom."""
        widths = {region.type: region.width for region in context.area.regions}
        room = np.array([context.region.width - widths["UI"] - widths["TOOLS"], context.region.height])
        shape = np.array(self.shown.pixels.shape[1::-1] if self.shown else self.survey.view.size)
        half, (x, y) = shape * (room * (0.94, 0.76) / shape).min() / 2, room / 2 + (widths["TOOLS"], 0)
        return x - half[0], y + half[1], x + half[0], y - half[1]

    def draw(self, painter: Painter, context: Any) -> None:
        box, actor = self.box(context), context.scene.framein.actors[self.motion.index]
        quad = corners(box)
        painter.fill(corners((0, 0, *painter.size)), (0.08, 0.08, 0.08, 0.96))
        if self.shown:
            painter.picture(quad, self.shown)
        for click in (click for click in actor.clicks if click.picture == self.picture):
            painter.ring(quad[0] + (quad[2] - quad[0]) * click.at[:], 5, KEEP if click.keep else DROP)
        title = runtime.notice or ("Cutting out…" if runtime.errands else f"What is bright moves as “{actor.name}”")
        middle = (box[0] + box[2]) / 2
        painter.text(np.array([middle, box[1] + 10 * painter.scale]), title, WHITE, 14, align=0.5)
        painter.text(np.array([middle, box[3] - 22 * painter.scale]), HELP, WHITE, align=0.5)


session: Session | None = None


class CorrectCutout(bpy.types.Operator):
    """See what will be cut out of the picture for this actor, and click to correct it"""

    bl_idname = "framein.correct_cutout"
    bl_label = "Correct Cut-out"
    bl_options: ClassVar = {"UNDO", "INTERNAL"}

    def invoke(self, context: Any, event: Any) -> set[str]:
        global session
        scene = context.scene
        survey = live.survey_of(scene)
        motion = next((m for m in survey.motions if m.index == scene.framein.active_actor), None) if survey else None
        if session or not (survey and motion and (picture := picture_of(motion, survey))):
            return {"CANCELLED"}
        self._before = [(click.picture, click.at[:], click.keep) for click in active_actor(scene).clicks]
        self._timer = context.window_manager.event_timer_add(0.1, window=context.window)
        session = Session(motion, survey, picture.name)
        context.window_manager.modal_handler_add(self)
        context.window.cursor_modal_set("CROSSHAIR")
        return {"RUNNING_MODAL"}

    def modal(self, context: Any, event: Any) -> set[str]:
        assert session
        clicks, pressed = active_actor(context.scene).clicks, event.type if event.value == "PRESS" else ""
        if pressed in ("RET", "NUMPAD_ENTER", "SPACE"):
            self.cancel(context)
            return {"FINISHED"}
        if pressed in ("ESC", "RIGHTMOUSE"):
            clicks.clear()
            for before in self._before:
                click = clicks.add()
                click.picture, click.at, click.keep = before
            self.cancel(context)
            return {"CANCELLED"}
        if pressed == "LEFTMOUSE" and session.shown:
            self._click(context, event, session, clicks)
        elif clicks and (pressed == "BACK_SPACE" or (pressed == "Z" and (event.ctrl or event.oskey))):
            clicks.remove(len(clicks) - 1)
            session.asked = False
        shown = session.shown
        try:
            session.advance(context.scene)
        except Trouble as trouble:
            runtime.notice = str(trouble)
        if pressed or session.shown is not shown:
            context.area.tag_redraw()
        return {"RUNNING_MODAL"}

    def cancel(self, context: Any) -> None:
        """Blender also calls this when another file is opened."""
        global session
        session = None
        context.window_manager.event_timer_remove(self._timer)
        context.window.cursor_modal_restore()
        if context.area:
            context.area.tag_redraw()

    def _click(self, context: Any, event: Any, session: Session, clicks: Any) -> None:
        # The button that started this lies in the sidebar, which is therefore the context's region.
        viewport = next(region for region in context.area.regions if region.type == "WINDOW")
        with context.temp_override(region=viewport):
            left, top, right, bottom = session.box(context)
        at = (event.mouse_x - viewport.x - left) / (right - left), (event.mouse_y - viewport.y - top) / (bottom - top)
        if all(0 <= share < 1 for share in at):
            click = clicks.add()
            click.picture, click.at, click.keep = session.picture, at, not (event.ctrl or event.oskey)
            session.asked = False


CLASSES = (CorrectCutout,)
