"""The overlay on the Blenders that can draw with no window. For Blender 4, see test_window.py."""

from types import SimpleNamespace

import bpy
import gpu
import numpy as np
import pytest
from bl_ext.user_default.framein.ui import overlay
from mathutils import Matrix
from staging import BLUE, FRAMES, centre, entrance, panel_text, where

WIDTH, HEIGHT = 960, 640


def test_the_overlay_draws_an_identity_at_its_place_and_size(scene, tmp_path):
    if not hasattr(gpu, "init"):
        pytest.skip("this Blender draws only in a window")
    gpu.init()
    entrance(tmp_path).colour = (1, 1, 0)
    scene.frame_set(FRAMES)
    panel_text()
    camera = scene.camera
    lens = camera.calc_matrix_camera(bpy.context.evaluated_depsgraph_get(), x=WIDTH, y=HEIGHT)
    context = SimpleNamespace(
        scene=scene,
        preferences=bpy.context.preferences,
        region=SimpleNamespace(width=WIDTH, height=HEIGHT),
        region_data=SimpleNamespace(perspective_matrix=lens @ camera.matrix_world.inverted()),
        space_data=SimpleNamespace(overlay=SimpleNamespace(show_overlays=True)),
    )
    screen = gpu.types.GPUOffScreen(WIDTH, HEIGHT, format="RGBA16F")
    with screen.bind():
        buffer = gpu.state.active_framebuffer_get()
        buffer.clear(color=(0, 0, 0, 1))
        gpu.matrix.load_projection_matrix(
            Matrix.Translation((-1, -1, 0)) @ Matrix.Diagonal((2 / WIDTH, 2 / HEIGHT, 1, 1))
        )
        overlay.draw(context)
        linear = np.array(buffer.read_color(0, 0, WIDTH, HEIGHT, 4, 0, "FLOAT").to_list())
    screen.free()
    overlay.unregister()
    drawn = linear ** (1 / 2.2) * 255
    disc = where(drawn, BLUE)
    assert centre(disc) == pytest.approx((WIDTH / 2, HEIGHT / 2), abs=3)
    assert np.ptp(np.flatnonzero(disc.any(axis=1))) == pytest.approx(WIDTH * 2 / 7.2, abs=5)
    assert where(drawn, (255, 255, 0))[HEIGHT // 2 - 1 : HEIGHT // 2 + 1, 10:300].any(axis=0).all()
