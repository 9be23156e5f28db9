"""Casting: which of the selected things become actors."""

from collections.abc import Iterable
from typing import Any

from .settings import FORMAT_VERSION
from .shot.cast import Pivot

COLOURS = (
    (1.0, 0.62, 0.1),
    (0.2, 0.8, 1.0),
    (1.0, 0.4, 0.7),
    (0.5, 0.95, 0.3),
    (0.75, 0.55, 1.0),
    (1.0, 0.93, 0.3),
    (0.2, 0.95, 0.75),
    (1.0, 0.35, 0.3),
)


def add_actor(scene: Any, name: str, pivots: Iterable[Pivot], collection: Any = None) -> Any:
    settings = scene.framein
    used = [tuple(round(channel, 2) for channel in actor.colour) for actor in settings.actors]
    actor = settings.actors.add()
    actor.name, actor.collection, actor.colour = name, collection, min(COLOURS, key=used.count)
    add_members(actor, pivots)
    settings.active_actor, settings.format_version = len(settings.actors) - 1, FORMAT_VERSION
    return actor


def add_members(actor: Any, pivots: Iterable[Pivot]) -> None:
    for pivot in pivots:
        member = actor.members.add()
        member.object, member.bone = pivot.object, pivot.bone


def uncast_selection(context: Any, scene: Any) -> list[Pivot]:
    """The selected bones in Pose Mode, else the selected objects; less those that already play an actor."""
    if context.mode == "POSE":
        pivots = [Pivot(bone.id_data, bone.name) for bone in context.selected_pose_bones or ()]
    else:
        selected = [thing for thing in context.view_layer.objects.selected if thing.type not in ("CAMERA", "LIGHT")]
        # Selecting a whole character selects its meshes too, which come with its rig or root anyway.
        roots = [thing for thing in selected if thing.type in ("EMPTY", "ARMATURE")]
        carried = {child for root in roots for child in root.children_recursive if child.type != "EMPTY"}
        pivots = [Pivot(thing) for thing in selected if thing not in carried]
    cast = {Pivot(member.object, member.bone) for actor in scene.framein.actors for member in actor.members}
    return [pivot for pivot in pivots if pivot not in cast]


def active_actor(scene: Any) -> Any:
    settings = scene.framein
    return settings.actors[settings.active_actor] if 0 <= settings.active_actor < len(settings.actors) else None
