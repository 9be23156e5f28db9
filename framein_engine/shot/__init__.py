"""Read: a shot file and its pictures become a `Shot`. The only step that validates."""

from .camera import Camera
from .read import read_shot
from .shot import Actor, Identity, Shot

__all__ = ["Actor", "Camera", "Identity", "Shot", "read_shot"]
