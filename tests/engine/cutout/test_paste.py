import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from framein_engine.cutout import Cutout
from framein_engine.cutout.overlay import paste
from framein_engine.geometry import translation
from tests.support import BLUE, RED, disc, scenery

WHITE_DISC = Cutout(np.full((40, 40, 3), 255, np.uint8), disc(40, RED)[..., 3].copy())


def pasted(cutout, homography, background=0, size=160):
    target = np.full((size, size, 3), background, np.uint8)
    paste(target, cutout, homography)
    return target


def test_a_shift_by_whole_pixels_copies_the_picture_exactly_and_is_cropped_by_the_edge():
    picture = scenery(30, 20)
    expected = np.zeros((160, 160, 3), np.uint8)
    expected[7:27, :25] = picture[:, 5:]
    assert np.array_equal(pasted(Cutout(picture, np.full((20, 30), 255, np.uint8)), translation(-5, 7)), expected)


@settings(max_examples=40)
@given(st.floats(70, 90), st.floats(70, 90), st.floats(0.2, 3), st.floats(0, 360), st.floats(0.1, 50))
def test_it_lands_between_pixels_at_any_size_and_angle(x, y, scale, degrees, depth):
    turn = np.vstack([cv2.getRotationMatrix2D((0, 0), degrees, scale), (0, 0, 1)])
    cover = pasted(WHITE_DISC, depth * translation(x, y) @ turn @ translation(-20, -20))[..., 0] / 255
    centre = [np.average(np.arange(160) + 0.5, weights=cover.sum(axis=axis)) for axis in (0, 1)]
    assert centre == pytest.approx([x, y], abs=0.15)
    assert cover.sum() == pytest.approx(WHITE_DISC.mask.sum() / 255 * scale**2, rel=0.04)


@pytest.mark.parametrize("scales", [(0.13, 0.13), (0.07, 1), (-0.21, 0.3)])
def test_fine_detail_averages_out_when_it_shrinks(scales):
    stripes = np.tile(np.uint8([[[0] * 3, [255] * 3]]), (200, 100, 1))
    homography = translation(80, 80) @ np.diag([*scales, 1]) @ translation(-100, -100)
    middle = pasted(Cutout(stripes, np.full((200, 200), 255, np.uint8)), homography)[76:84, 76:84]
    assert np.abs(middle - 127.5).max() < 20


def test_colour_under_transparent_pixels_never_shows():
    layers = disc(40, (200, 0, 0))
    layers[layers[..., 3] == 0, :3] = (0, 255, 255)
    target = pasted(Cutout(layers[..., :3].copy(), layers[..., 3].copy()), np.diag([2.3, 2.3, 1]))
    assert target[..., 0].max() >= 200
    assert target[..., 1:].max() == 0


@pytest.mark.parametrize("hard_mask", [True, False])
def test_the_old_background_is_taken_out_of_the_edge(hard_mask):
    alpha = cv2.resize(np.pad(disc(320, RED)[..., 3], 80), (60, 60), interpolation=cv2.INTER_AREA)
    share = alpha[..., None] / 255
    on_green = np.uint8(share * RED + (1 - share) * (0, 255, 0))
    mask = np.uint8(alpha > 0) * 255 if hard_mask else alpha
    target = pasted(Cutout(on_green, mask, on_background=True), np.eye(3), BLUE, size=60)
    assert target[..., 1].max() <= BLUE[1] + 15
    assert np.abs(target - (share * RED + (1 - share) * BLUE)).max() < 35


def test_nothing_behind_the_camera_is_drawn():
    assert not pasted(WHITE_DISC, -translation(60, 60)).any()
    # A floor that runs from behind the camera to ahead of it belongs below the horizon, at row 80, and nowhere else.
    floor = translation(80, 80) @ np.array([[10, 0, -200], [0, 0, 300], [0, 1, -20]])
    target = pasted(WHITE_DISC, floor)
    assert not target[:80].any()
    assert target[110:, 80].min() == 255
