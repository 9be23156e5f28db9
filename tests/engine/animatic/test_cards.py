"""Actors under a locked camera."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from framein_engine.events import Progress
from tests.engine.animatic.staging import DISCS, SET, coloured, entering, extent, stream, views, with_disc
from tests.support import BLUE, RED, centre_of, disc, exit_and_entrance, psnr, scenery, write_shot

PLATE, MASK = with_disc(SET, 50, 60)
RED_IN_PLATE = DISCS | {"plate.png": PLATE, "mask.png": MASK}


def leaving(*keys, **fields):
    return {"mask": "mask.png", "tracks": [[[0, 50, 60], *keys]], **fields}


def redness(picture):
    return picture[..., 0].astype(int) - picture[..., 1]


def test_one_leaves_no_ghost_and_another_enters(tmp_path):
    frames = views(tmp_path, RED_IN_PLATE, leaving([8, 210, 60]), entering("blue", [0, -40, 90], [8, 80, 90]))
    assert np.array_equal(frames[0], PLATE)
    assert centre_of(frames[3], RED) == pytest.approx([110, 60], abs=0.2)
    assert centre_of(frames[8], BLUE) == pytest.approx([80, 90], abs=0.2)
    assert redness(frames[8]).max() <= redness(SET).max() + 8
    assert np.array_equal(frames[8][:35], PLATE[:35])


@settings(max_examples=20)
@given(st.integers(33, 150), st.integers(33, 150), st.integers(2, 70), st.integers(0, 50), st.booleans())
def test_at_any_size_and_length_an_actor_is_where_its_keys_say(tmp_path_factory, width, height, count, margin, twos):
    start, end = np.array([9.3, height - 10.1]), np.array([width - 9.6, 11.2])
    actor = entering("red", [0, *start + margin], [count - 1, *end + margin], height=14)
    pictures, expand = DISCS | {"plate.png": scenery(width, height)}, {"left": margin, "top": margin}
    shot = write_shot(tmp_path_factory.mktemp("shot"), pictures, actors=[actor], frames=count, expand=expand)
    frames = list(zip(range(0, count, 1 + twos), stream(shot, on_twos=twos), strict=True))
    for moment, (view, canvas) in frames[1:]:
        assert (view.shape, canvas) == ((height, width, 3), None)
        assert centre_of(view, RED) == pytest.approx(start + (end - start) * moment / (count - 1), abs=0.4)


def test_slow_motion_is_smooth_between_pixels(tmp_path):
    black = DISCS | {"plate.png": np.zeros_like(SET)}
    frames = views(tmp_path, black, entering("red", [0, 80, 60], [8, 81, 60]))[1:]
    centres = [np.average(np.arange(160) + 0.5, weights=frame[..., 0].sum(axis=0)) for frame in frames]
    assert centres == pytest.approx(80 + np.arange(1, 9) / 8, abs=0.06)


def test_an_actor_who_waits_is_the_plate_and_sets_off_without_a_pop(tmp_path):
    frames = views(tmp_path, RED_IN_PLATE, leaving([4, 50, 60], [8, 50.4, 60]))
    assert all(np.array_equal(frame, PLATE) for frame in frames[:5])
    assert 45 < psnr(frames[5], PLATE) < 100


def test_whoever_passes_behind_a_still_actor_shows_no_halo_round_it(tmp_path):
    frame = views(
        tmp_path, RED_IN_PLATE, leaving() | {"tracks": [[[0, 50, 60, 2]]]}, entering("blue", [0, 50, 60, 5], height=60)
    )[1]
    assert extent(frame, RED) == pytest.approx((28, 28), abs=1)
    assert frame[42:78, 32:68, 1].max() <= BLUE[1] + 20


def test_a_neighbour_who_leaves_takes_no_bite_from_one_who_stays(tmp_path):
    plate, blue_mask = with_disc(PLATE, 78, 60, BLUE)
    pictures = {"plate.png": plate, "mask.png": MASK, "stays.png": blue_mask}
    last = views(tmp_path, pictures, leaving([8, -60, 60]), {"mask": "stays.png", "tracks": [[[0, 78, 60]]]})[8]
    assert coloured(last, BLUE)[coloured(plate, BLUE)].mean() > 0.99
    assert not coloured(last, RED).any()


@pytest.mark.parametrize(
    ("red", "blue", "in_front"),
    [
        ([62], [58], RED),
        ([58], [62], BLUE),
        ([58, 3], [62, 4], RED),
        ([62, 4], [58, 3], BLUE),
        ([62, 3], [58, 3], RED),
        ([62], [58, 3], RED),
    ],
)
def test_overlap_is_by_depth_else_by_who_stands_lower(tmp_path, red, blue, in_front):
    actors = [entering("red", [0, 80, *red]), entering("blue", [0, 80, *blue])]
    for order in (actors, actors[::-1]):
        assert tuple(views(tmp_path, DISCS, *order, frames=2)[1][60, 80]) == in_front


@pytest.mark.parametrize(
    ("fields", "shot_fields", "size"),
    [
        ({"height": None}, {}, (40, 40)),
        ({"height": [[0, 10], [2, 90]]}, {}, (50, 50)),
        ({"scale": [[0, 2]]}, {}, (40, 40)),
        ({"turn": [[0, 60]]}, {}, (10, 20)),
        ({"turn": [[0, 60]], "lean": [[0, 90]]}, {}, (20, 10)),
        ({}, {"pixel_aspect": 2}, (10, 20)),
    ],
)
def test_size_and_direction(tmp_path, fields, shot_fields, size):
    frame = views(tmp_path, DISCS, entering("red", [0, 80, 60]) | fields, frames=2, **shot_fields)[1]
    assert extent(frame, RED) == pytest.approx(size, abs=1)


def test_a_half_turn_mirrors_it_about_its_anchor(tmp_path):
    two_faced = np.concatenate([disc(64, RED)[:, :32], disc(64, BLUE)[:, 32:]], axis=1)
    actor = entering("red", [0, 80, 60], height=40, turn=[[0, 180]], anchor=[0.5, 1])
    frame = views(tmp_path, DISCS | {"red.png": two_faced}, actor, frames=2)[1]
    centroid = 4 * 20 / (3 * np.pi)
    assert centre_of(frame, RED) == pytest.approx([80 + centroid, 40], abs=0.4)
    assert centre_of(frame, BLUE) == pytest.approx([80 - centroid, 40], abs=0.4)


def test_a_clean_plate_is_used_and_each_shadow_fades_only_as_its_owner_goes(tmp_path):
    shaded = SET.copy()
    shaded[70:84, 35:65] //= 2
    shaded[70:84, 105:135] //= 2
    plate, blue_mask = with_disc(with_disc(shaded, 50, 60)[0], 120, 60, BLUE)
    pictures = {"plate.png": plate, "mask.png": MASK, "stays.png": blue_mask, "clean.png": SET}
    actors = leaving([8, 50, 44], [9, 50, -60]), {"mask": "stays.png", "tracks": [[[0, 120, 60]]]}
    frames = views(tmp_path, pictures, *actors, clean_plate="clean.png", frames=10)
    light = [frame[78:84, 40:60].sum() / SET[78:84, 40:60].sum() for frame in frames]
    assert (light[0], light[9]) == pytest.approx((0.5, 1), abs=0.01)
    assert 0 <= np.diff(light).min() <= np.diff(light).max() < 0.08
    assert np.abs(frames[9].astype(int) - SET)[:, :70].max() <= 1
    assert np.abs(frames[9].astype(int) - plate)[40:90, 102:140].max() <= 1


def test_the_canvas_shows_what_is_off_screen(tmp_path):
    frames = list(stream(exit_and_entrance(tmp_path), keep_canvas=True))
    assert centre_of(frames[0].canvas, BLUE) == pytest.approx([16, 42], abs=0.3)
    assert centre_of(frames[8].canvas, RED) == pytest.approx([144, 21], abs=0.3)
    assert frames[0].canvas.max(axis=2).min() > 60
    assert all(np.array_equal(canvas[:, 32:128], view) for view, canvas in frames)


def test_the_first_frame_leaves_before_any_work_and_progress_reaches_the_end(tmp_path):
    events = []
    frames = stream(exit_and_entrance(tmp_path), events.append)
    next(frames)
    assert events == []
    assert len(list(frames)) == 8
    assert list(dict.fromkeys(event.stage for event in events)) == ["cut out", "fill", "composite"]
    assert events[-1] == Progress("composite", pytest.approx(1), pytest.approx(0, abs=1e-6))


def peak_bytes(shot_file):
    frames = stream(shot_file)
    tracemalloc.start()
    try:
        sum(1 for _ in frames)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_memory_grows_neither_with_length_nor_with_a_canvas_that_is_never_seen(tmp_path):
    def shot(frames, **fields):
        return write_shot(
            tmp_path, DISCS, actors=[entering("red", [0, 0, 60], [frames, 160, 60])], frames=frames, **fields
        )

    short = peak_bytes(shot(150))
    assert peak_bytes(shot(1500)) < 1.2 * short
    assert peak_bytes(shot(150, expand={"right": 32768, "bottom": 32768})) < 1.2 * short


def test_a_crowd_costs_no_picture_of_the_plates_size_each(tmp_path):
    plate = scenery(640, 480)
    pictures = {"plate.png": plate, "clean.png": plate, "mask.png": np.pad(MASK, [(0, 360), (0, 480)])}

    def crowd(count):
        return write_shot(
            tmp_path, pictures, actors=[leaving([2, 300, 300])] * count, frames=3, clean_plate="clean.png"
        )

    assert (peak_bytes(crowd(41)) - peak_bytes(crowd(1))) / 40 < 640 * 480 / 2


@settings(max_examples=25)
@given(st.integers(1, 12), st.integers(1, 12), st.booleans(), st.sampled_from([1e-3, 5, 1e6]))
def test_tiny_plates_and_absurd_heights_still_make_frames(tmp_path_factory, width, height, clean, tall):
    plate, mask = scenery(width, height), np.zeros((height, width), np.uint8)
    mask[0, 0] = 255
    pictures = DISCS | {"plate.png": plate, "mask.png": mask}
    actors = {"mask": "mask.png", "tracks": [[[0, 0.5, 0.5], [2, 1e6, 0.5]]]}, entering("blue", [0, 3, 3], height=tall)
    fields = {"clean_plate": "plate.png"} if clean else {}
    first, _, last = views(tmp_path_factory.mktemp("shot"), pictures, *actors, frames=3, **fields)
    assert np.array_equal(first, plate)
    assert last.shape == plate.shape
    assert coloured(last, BLUE).all() or tall < 1e6
    assert not coloured(last, BLUE).any() or tall > 1
