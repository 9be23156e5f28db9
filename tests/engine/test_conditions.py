"""The pictures that a model is shown."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from framein_engine.condition.clip import Conditioner
from framein_engine.condition.identity import identity_frame
from framein_engine.condition.spread import spread_points
from framein_engine.condition.tracks import actor_colour, draw_tracks
from framein_engine.cutout import cut_out
from framein_engine.geometry import Box, outline, transform
from tests.engine.helpers import job_for
from tests.support import BLUE, RED, centre_of, exit_and_entrance


def first_pictures(job):
    cutouts = {actor: cut_out(job.shot, actor, "cpu") for actor in job.plan.cut_out}
    return Conditioner(job.shot, job.plan, job.model.limits.clips, cutouts).pictures(job.plan.clips[0], None)


@settings(max_examples=40)
@given(st.lists(st.tuples(st.floats(-8, 104), st.floats(-8, 72)), max_size=12))
def test_patches_equal_a_blur_of_the_whole_frame(points):
    colours = [actor_colour(index) for index in range(len(points))]
    whole = np.full((64, 96, 3), 255, np.float32)
    for (x, y), colour in zip(np.floor(points).astype(int).tolist(), colours, strict=True):
        if 0 <= x < 96 and 0 <= y < 64:
            whole[max(0, y - 5) : y + 5, max(0, x - 5) : x + 5] = colour
    kernel = cv2.getGaussianKernel(45, 3)
    expected = cv2.filter2D(whole, -1, kernel @ kernel.T).astype(np.uint8)
    (drawn,) = draw_tracks(np.reshape(points, (1, -1, 2)), colours, (96, 64), dot_radius=30)
    assert np.abs(drawn.astype(int) - expected).max() <= 1
    assert (drawn != expected).mean() < 0.001


def test_every_actor_has_a_colour_of_its_own():
    colours = [actor_colour(index) for index in range(256)]
    assert colours[:2] == [(255, 0, 0), (255, 255, 0)]
    assert len(set(colours)) == 256


@pytest.mark.parametrize(("widest", "expected"), [(np.inf, Box(0, 16, 192, 48)), (1.5, Box(48, 16, 144, 48))])
def test_an_identity_is_cropped_stretched_and_centred_on_black(widest, expected):
    mask = np.pad(np.full((10, 20), 255, np.uint8), 7)
    frame = identity_frame(np.full((*mask.shape, 3), RED, np.uint8), mask, (192, 64), widest)
    assert outline(frame[..., 0]) == expected
    assert (frame[expected.slices] == RED).all()


def test_spread_points_lie_on_the_mask_and_cover_it():
    ring = cv2.circle(np.zeros((100, 100), np.uint8), (50, 50), 40, 255, 6)
    points = spread_points(ring, 5)
    assert all(ring[int(y), int(x)] for x, y in points)
    assert np.sort(np.linalg.norm(points[:, None] - points, axis=2), axis=1)[:, 1].min() > 35


def test_a_widened_first_frame_copies_no_actor_into_its_margin(tmp_path, tiny_wan):
    entrants = [{"identity": "blue.png", "tracks": [[[0, x, 50], [8, 80, 50]]]} for x in (10, 150)]
    in_plate = {"mask": "mask.png", "tracks": [[[0, 80, 21]]]}
    job = job_for(exit_and_entrance(tmp_path, actors=[in_plate, *entrants]), tiny_wan)
    frame, plate = first_pictures(job).first_frame.copy(), job.plan.window.pixels(job.shot.plate_box)
    assert centre_of(frame[plate.slices], RED) is not None
    frame[plate.slices] = 0
    assert (centre_of(frame, RED), centre_of(frame, BLUE) is None) == (None, False)


def test_exact_adds_no_points_and_final_spreads_them_over_the_actor(tmp_path):
    path = exit_and_entrance(tmp_path)
    assert first_pictures(job_for(path, quality="exact")).points.shape[1] == 2
    pictures = first_pictures(job_for(path, quality="draft"))
    assert pictures.points.shape[1] == 12
    assert all(tuple(pictures.first_frame[int(y), int(x)]) == RED for x, y in pictures.points[0, :6])


@pytest.mark.parametrize(
    ("keys", "matrix"),
    [
        ({"height": [[0, 16], [8, 32]]}, [[2, 0], [0, 2]]),
        ({"scale": [[0, 1], [8, 0.5]]}, [[0.5, 0], [0, 0.5]]),
        ({"turn": [[0, 0], [8, 180]]}, [[-1, 0], [0, 1]]),
        ({"lean": [[0, 0], [8, 90]]}, [[0, -1], [1, 0]]),
    ],
)
def test_the_spread_points_follow_size_and_direction(tmp_path, tiny_wan, keys, matrix):
    actors = [{"mask": "mask.png", "tracks": [[[0, 80, 21], [8, 90, 30]]], **keys}]
    job = job_for(exit_and_entrance(tmp_path, actors=actors), tiny_wan)
    points = transform(np.linalg.inv(job.plan.window.from_canvas), first_pictures(job).points)
    assert points[8, 0] == pytest.approx([90, 30])
    assert points[8] - points[8, 0] == pytest.approx((points[0] - points[0, 0]) @ np.transpose(matrix))
