# SPDX-License-Identifier: GPL-3.0-or-later
"""The example scene: a rocket lifts off and leaves the frame, and a flying saucer takes its place."""

import math
import random
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import bmesh
import bpy
from mathutils import Vector, noise

# Each is the name of a collection, and of the keyed empty that is the parent of everything else in it.
ACTORS = ("Rocket", "Saucer")
PROMPT = (
    "On a pink moon at dusk, a red and white toy rocket lifts off and flies out of the top of the frame. "
    "A flying saucer with a small green pilot swoops in from the left and hovers over the launch pad."
)
FRAMES = 96

Triple = tuple[float, float, float]
Key = tuple[int, Triple, float]  # frame, location, and degrees of clockwise lean
Profile = Sequence[tuple[float, float]]  # radius and height, from the bottom up

CREAM, RED, NAVY, TEAL, GOLD = "fff3e0", "ef4437", "27305e", "23c4c0", "ffc53d"
ROCKET_KEYS: list[Key] = [
    (1, (0.9, 0, 1.52), 0),
    (8, (0.9, 0, 1.52), 0),
    (11, (0.9, 0, 1.55), -2.5),
    (14, (0.9, 0, 1.58), 2.5),
    (17, (0.9, 0, 1.64), -2),
    (28, (1.0, 0, 2.3), 4),
    (47, (3.0, 0, 7.0), 28),
]
SAUCER_KEYS: list[Key] = [
    (34, (-11.5, 9, 6.0), 24),
    (52, (-2.6, 3.2, 2.3), 14),
    (66, (1.9, 0.2, 2.7), -20),
    (77, (0.65, 0, 2.0), 8),
    (87, (0.95, 0, 1.6), -3),
    (96, (0.9, 0, 1.7), 0),
]


def build_scene(directory: str | Path) -> bpy.types.Scene:
    """A new scene, which renders into `directory`. No other scene is touched."""
    scene = bpy.data.scenes.new("framein example")
    scene.frame_start, scene.frame_end = 1, FRAMES
    render = scene.render
    render.resolution_x, render.resolution_y, render.resolution_percentage, render.fps = 768, 432, 100, 24
    render.filepath = str(Path(directory) / "render")
    render.engine = "CYCLES"
    # Some builds of Blender have no denoiser.
    scene.cycles.samples, scene.cycles.max_bounces, scene.cycles.use_denoising = 24, 4, False
    scene.view_settings.view_transform = "Standard"
    scene.world = _sky()
    _camera_and_lights(scene)
    _moon(_Group(scene, "Set"))
    for name, build, keys in zip(ACTORS, (_rocket, _saucer), (ROCKET_KEYS, SAUCER_KEYS), strict=True):
        group = _Group(scene, name)
        build(group)
        group.animate(keys)
    return scene


class _Group:
    """A collection of shapes that all hang from one empty."""

    def __init__(self, scene: bpy.types.Scene, name: str) -> None:
        self._collection = bpy.data.collections.new(name)
        scene.collection.children.link(self._collection)
        self._root = bpy.data.objects.new(name, None)
        self._collection.objects.link(self._root)

    def add(self, name: str, shape: Any, paint: Any, at: Triple = (0, 0, 0), turn: Triple = (0, 0, 0)) -> Any:
        mesh = bpy.data.meshes.new(name)
        bmesh.ops.recalc_face_normals(shape, faces=shape.faces)
        shape.to_mesh(mesh)
        shape.free()
        mesh.materials.append(paint)
        part = bpy.data.objects.new(name, mesh)
        part.parent, part.location, part.rotation_euler = self._root, at, [math.radians(angle) for angle in turn]
        self._collection.objects.link(part)
        return part

    def animate(self, keys: Sequence[Key]) -> None:
        # Last to first, which leaves it standing where it starts.
        for frame, location, lean in reversed(keys):
            self._root.location, self._root.rotation_euler.y = location, math.radians(lean)
            self._root.keyframe_insert("location", frame=frame)
            self._root.keyframe_insert("rotation_euler", index=1, frame=frame)


def _rocket(group: _Group) -> None:
    def hull(low: float, high: float, proud: float = 0) -> Any:
        heights = [low + (high - low) * step / 16 for step in range(17)]
        return _lathe([(0.54 * (1 - ((z + 0.15) / 1.45) ** 2) + proud, z) for z in heights])

    red, navy = _paint(RED), _paint(NAVY)
    group.add("Hull", hull(-0.85, 0.7), _paint(CREAM))
    group.add("Nose", hull(0.66, 1.3, 0.012), red)
    group.add("Band", hull(-0.62, -0.44, 0.012), red)
    group.add("Tip", _ball(0.075), _paint(GOLD), (0, 0, 1.31))
    group.add("Nozzle", _lathe([(0.3, -1.0), (0.24, -0.86), (0.42, -0.84)]), navy)
    flame = [(0, -1.36), (0.07, -1.28), (0.17, -1.16), (0.21, -1.06), (0.17, -0.96)]
    group.add("Flame", _lathe(flame), _paint("ffa21f", glow=1.1))
    group.add("Porthole", _ring(0.22, 0.05), _paint(GOLD), (0, -0.5, 0.17), (81, 0, 0))
    group.add("Glass", _ball(0.22, 0.4), _paint("39b8f0", roughness=0.1), (0, -0.49, 0.17), (81, 0, 0))
    fin = [(0.45, -0.2), (0.74, -0.48), (0.92, -0.9), (0.9, -1.36), (0.8, -1.36), (0.66, -0.96), (0.36, -0.78)]
    for angle in (-25, 90, 205):
        bevel = group.add("Fin", _slab(fin, 0.1), red, turn=(0, 0, angle)).modifiers.new("Round", "BEVEL")
        bevel.width, bevel.segments = 0.035, 3


def _saucer(group: _Group) -> None:
    green, white, navy, lamp = _paint("86e03c"), _paint("ffffff"), _paint(NAVY), _paint(GOLD, glow=1)
    group.add("Disc", _ball(1.25, 0.24), _paint(TEAL), (0, 0, -0.25))
    group.add("Belly", _ball(0.62, 0.5), _paint("3d3fa8", roughness=1), (0, 0, -0.42))
    group.add("Collar", _ring(0.66, 0.07), _paint(CREAM), (0, 0, 0.02))
    for step in range(12):
        angle = math.tau * (step + 0.5) / 12
        group.add("Lamp", _ball(0.085), lamp, (1.2 * math.cos(angle), 1.2 * math.sin(angle), -0.22))
    group.add("Head", _ball(0.36, 0.9), green, (0, 0, 0.26))
    for side in (-1, 1):
        group.add("Eye", _ball(0.125), white, (0.15 * side, -0.27, 0.36))
        group.add("Pupil", _ball(0.06), navy, (0.15 * side + 0.025, -0.365, 0.37))
        group.add("Feeler", _lathe([(0.018, 0), (0.018, 0.4)]), green, (0, 0, 0.3), (0, 28 * side, 0))
        group.add("Feeler tip", _ball(0.05), lamp, (0.19 * side, 0, 0.66))
    group.add("Mouth", _ball(0.06, 0.7), navy, (0.02, -0.31, 0.19))
    dome = [(0.66 * math.cos(step * math.pi / 24), 0.84 * math.sin(step * math.pi / 24)) for step in range(13)]
    group.add("Dome", _lathe(dome), _paint("a8ecff", roughness=0.05, glow=0.4, alpha=0.22))


def _moon(group: _Group) -> None:
    chance = random.Random(4)
    ground = bmesh.new()
    bmesh.ops.create_grid(ground, x_segments=64, y_segments=64, size=34)
    for vertex in ground.verts:
        vertex.co += Vector((chance.uniform(-0.3, 0.3), 24 + chance.uniform(-0.3, 0.3), 0))
        vertex.co.z = _ground_height(vertex.co.x, vertex.co.y)
    bmesh.ops.triangulate(ground, faces=ground.faces)
    sand, stone, crystal = _paint("e88f86", roughness=1), _paint("9a5f9e", roughness=1), _paint("6fe6e0", glow=0.25)
    group.add("Ground", ground, sand)
    group.add("Pad", _lathe([(1.62, -0.1), (1.5, 0.15), (0, 0.15)], smooth=False), _paint("6a6aa8"), (0.9, 0, 0))
    group.add("Pad ring", _ring(1.22, 0.05), _paint(GOLD), (0.9, 0, 0.13))
    for x, y, radius in [(-2.6, -1.4, 0.7), (4.4, 3.4, 0.9), (-3.2, 6, 1.2)]:
        crater = [(radius * across, radius * up) for across, up in [(1.35, -0.1), (1, 0.2), (0.85, 0.2), (0.6, 0)]]
        group.add("Crater", _lathe(crater, 11, smooth=False), sand, (x, y, _ground_height(x, y)))
    for _ in range(46):
        x, y, size = chance.uniform(-11, 11), chance.uniform(-3.5, 14), chance.uniform(0.06, 0.26)
        if math.hypot(x - 0.9, y) > 2.1:
            rock = bmesh.new()
            bmesh.ops.create_icosphere(rock, subdivisions=1, radius=size)
            group.add("Rock", rock, stone, (x, y, _ground_height(x, y)), (x * 50, y * 50, 0))
    for x, y, size in [(-4.4, 0.8, 1.25), (4.3, -1.3, 0.8), (6.9, 7, 1.2)]:
        for lean, share in [(-28, 0.65), (2, 1), (30, 0.55)]:
            height = size * share
            spike = _lathe([(0.1 * height, -0.2), (0.17 * height, 0.75 * height), (0, height)], 5, smooth=False)
            group.add("Crystal", spike, crystal, (x + lean / 200, y, _ground_height(x, y)), (0, lean, 0))
    group.add("Planet", _ball(7), _paint("ffd08a", roughness=1, glow=0.3), (-31, 110, 23))
    rings = _lathe([(9, 0), (12.5, 0)])
    group.add("Planet's rings", rings, _paint("ffb3c1", roughness=1, glow=0.55), (-31, 110, 23), (24, -18, 0))
    starlight = _paint(CREAM, glow=1)
    for _ in range(70):
        star = _lathe([(0, -0.2), (0.2, 0), (0, 0.2)], 6)
        place = (chance.uniform(-80, 80), 150, chance.uniform(20, 50))
        group.add("Star", star, starlight, place).scale = [chance.uniform(0.6, 1.5)] * 3


def _ground_height(x: float, y: float) -> float:
    """Level at the pad, and hills in the distance."""
    away = math.hypot(x - 0.9, y)
    hills = max(0, min(1, (y - 16) / 26)) ** 2 * (2.4 + 4.2 * noise.noise((x / 7, y / 9, 3.3)))
    return float(hills + min(1, max(0, away - 2) / 5) * 0.22 * noise.noise((x / 1.7, y / 1.7, 0)))


def _camera_and_lights(scene: bpy.types.Scene) -> None:
    def add(data: Any, turn: Triple) -> Any:
        thing = bpy.data.objects.new(data.name, data)
        thing.rotation_euler = [math.radians(angle) for angle in turn]
        scene.collection.objects.link(thing)
        return thing

    scene.camera = add(bpy.data.cameras.new("Camera"), (90, 0, 0))
    scene.camera.location, scene.camera.data.lens = (0, -11, 2.1), 38
    for name, colour, energy, turn in [("Key", "fff0dc", 2.9, (56, 0, -48)), ("Rim", "9fc4ff", 1.0, (68, 0, 130))]:
        sun = bpy.data.lights.new(name, "SUN")
        sun.color, sun.energy, sun.angle = _linear(colour)[:3], energy, math.radians(9 if name == "Key" else 40)
        add(sun, turn)


def _sky() -> Any:
    world = bpy.data.worlds.new("Dusk")
    world.color = _linear("7a5fb5")[:3]
    nodes, links = _node_tree(world).nodes, world.node_tree.links
    direction, height, ramp = (nodes.new(f"ShaderNode{kind}") for kind in ("TexCoord", "SeparateXYZ", "ValToRGB"))
    links.new(direction.outputs["Generated"], height.inputs[0])
    links.new(height.outputs[2], ramp.inputs[0])
    links.new(ramp.outputs[0], next(node for node in nodes if node.type == "BACKGROUND").inputs[0])
    stops = ramp.color_ramp.elements
    stops[0].color, stops[1].color = _linear("ffc79a"), _linear("8a8ad8")
    for position, colour in [(0.06, "e58fae"), (0.15, "7a5fb5"), (0.3, "2f3680")]:
        stops.new(position).color = _linear(colour)
    return world


def _paint(colour: str, roughness: float = 0.35, glow: float = 0, alpha: float = 1) -> Any:
    material = bpy.data.materials.new(f"Paint {colour}")
    material.diffuse_color = (*_linear(colour)[:3], alpha)
    material.cycles.emission_sampling = "NONE"  # a star that was sampled as a lamp would only add noise
    inputs = next(node for node in _node_tree(material).nodes if node.type == "BSDF_PRINCIPLED").inputs
    inputs["Base Color"].default_value = inputs["Emission Color"].default_value = _linear(colour)
    for name, value in {"Roughness": roughness, "Emission Strength": glow, "Alpha": alpha}.items():
        inputs[name].default_value = value
    return material


def _node_tree(owner: Any) -> Any:
    if owner.node_tree is None:  # from Blender 5 on there always is one
        owner.use_nodes = True
    return owner.node_tree


def _linear(colour: str) -> tuple[float, ...]:
    """From sRGB in hexadecimal to Blender's RGBA."""
    return (*((level / 255) ** 2.2 for level in bytes.fromhex(colour)), 1)


def _lathe(profile: Profile, sides: int = 48, smooth: bool = True) -> Any:
    shape = bmesh.new()
    vertices = [shape.verts.new((radius, 0, height)) for radius, height in profile]
    edges = [shape.edges.new(pair) for pair in pairwise(vertices)]
    bmesh.ops.spin(shape, geom=vertices + edges, axis=(0, 0, 1), angle=math.tau, steps=sides)
    bmesh.ops.remove_doubles(shape, verts=shape.verts, dist=1e-4)
    for face in shape.faces:
        face.smooth = smooth
    return shape


def _ball(radius: float, flatness: float = 1) -> Any:
    angles = [math.pi * step / 24 for step in range(25)]
    return _lathe([(radius * math.sin(angle), -radius * flatness * math.cos(angle)) for angle in angles])


def _ring(radius: float, thickness: float) -> Any:
    angles = [math.tau * step / 12 for step in range(13)]
    return _lathe([(radius + thickness * math.cos(angle), thickness * math.sin(angle)) for angle in angles])


def _slab(profile: Profile, thickness: float) -> Any:
    shape = bmesh.new()
    face = shape.faces.new([shape.verts.new((x, -thickness / 2, z)) for x, z in profile])
    raised = bmesh.ops.extrude_face_region(shape, geom=[face])["geom"]
    vertices = [part for part in raised if isinstance(part, bmesh.types.BMVert)]
    bmesh.ops.translate(shape, verts=vertices, vec=(0, thickness, 0))
    return shape
