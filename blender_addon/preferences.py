"""Where the engine is. This is kept with Blender's preferences, so that a token never travels in a .blend."""

import os
from typing import Any

import bpy
from bpy.props import StringProperty

from .engine.address import Wish, split_line
from .version import PACKAGE


def _take_token_from_line(self: Any, context: Any) -> None:
    url, token = split_line(self.url)
    if token:
        self.token, self.url = token, url


class Preferences(bpy.types.AddonPreferences):
    bl_idname = PACKAGE

    url: StringProperty(
        name="Engine",
        description="The line that `framein token` prints. Leave it empty to find the engine on this computer",
        update=_take_token_from_line,
    )
    token: StringProperty(name="Token", description="The part of that line after the #", subtype="PASSWORD")

    def draw(self, context: Any) -> None:
        self.layout.prop(self, "url", placeholder="On this computer")
        self.layout.prop(self, "token")
        if os.environ.get("FRAMEIN_URL"):
            self.layout.label(text="FRAMEIN_URL is set, and overrides these.", icon="INFO")


def preferences() -> Any:
    return bpy.context.preferences.addons[PACKAGE].preferences


def wish() -> Wish:
    saved = preferences()
    url, token = split_line(os.environ.get("FRAMEIN_URL") or saved.url)
    # The saved token is for the saved address, and no other.
    saved_token = saved.token.strip() if url == saved.url.strip() else ""
    return Wish(url, os.environ.get("FRAMEIN_TOKEN", "").strip() or token or saved_token, bpy.app.online_access)


CLASSES = (Preferences,)
