"""Synthetic clips with known tracks: sprites that move over a background, in and out of a plate."""

from .paths import Move
from .scene import Scene, Sprite, draw_scene

__all__ = ["Move", "Scene", "Sprite", "draw_scene"]
