"""A moving camera. What it should see is worked out here with a pinhole, apart from the engine's own geometry."""

import cv2
import numpy as np
import pytest

from tests.engine.animatic.staging import DISCS, SET, coloured, entering, extent, views, with_disc
from tests.support import BLUE, RED, centre_of, psnr, scenery

FOCAL, CENTRE = 200, np.array([80, 60])


def camera(turn=(0, 0, 0), travel=(0, 0, 0), zoom=1):
    """At rest at frame 0 and there at frame 8. Also returns how it then sees a point in space."""
    rotation = cv2.Rodrigues(np.radians(turn))[0]
    pose = np.eye(4)
    pose[:3] = np.column_stack([rotation, -rotation @ travel])
    keys = [
        {"frame": 0, "intrinsics": [FOCAL, FOCAL, 80, 60], "world_to_camera": np.eye(4).tolist()},
        {"frame": 8, "intrinsics": [FOCAL * zoom, FOCAL * zoom, 80, 60], "world_to_camera": pose.tolist()},
    ]

    def project(x, y, depth):
        point = rotation @ (np.append((np.array([x, y]) - CENTRE) / FOCAL, 1) * depth - travel)
        return point[:2] / point[2] * FOCAL * zoom + CENTRE

    return {"keys": keys}, project


MOVES = [{"turn": (0, 8, 0)}, {"turn": (-6, 0, 0)}, {"turn": (0, 0, 25)}, {"zoom": 1.4}, {"zoom": 0.5}]


@pytest.mark.parametrize("move", [*MOVES, {"travel": (0.4, 0.1, 1), "turn": (2, 3, 4)}])
def test_the_set_and_the_actors_go_where_the_lens_puts_them(tmp_path, move):
    keys, project = camera(**move)
    pictures = DISCS | {"plate.png": with_disc(SET, 60, 50, radius=8)[0]}
    last = views(tmp_path, pictures, entering("blue", [0, 100, 70, 4], height=14), camera=keys, plate_depth=10)[8]
    # A filled-in margin may repeat the mark, so look only near where it belongs.
    mark = project(60, 50, 10)
    near = np.hypot(*(np.mgrid[:120, :160] - mark[::-1, None, None])) < 16
    assert centre_of(last * near[..., None], RED) == pytest.approx(mark, abs=0.4)
    assert centre_of(last, BLUE) == pytest.approx(project(100, 70, 4), abs=0.4)


@pytest.mark.parametrize("move", MOVES)
def test_a_move_reveals_the_surround(tmp_path, move):
    keys, _ = camera(**move)
    whole = cv2.GaussianBlur(scenery(400, 320), (0, 0), 2)
    pictures = {"plate.png": whole[100:220, 120:280], "surround.png": whole}
    expand = {"left": 120, "right": 120, "top": 100, "bottom": 100}
    last = views(tmp_path, pictures, camera=keys, surround="surround.png", expand=expand)[8]
    lens = np.array([[FOCAL * move.get("zoom", 1), 0, 79.5], [0, FOCAL * move.get("zoom", 1), 59.5], [0, 0, 1]])
    first_lens = np.array([[FOCAL, 0, 199.5], [0, FOCAL, 159.5], [0, 0, 1]])
    turned = lens @ np.array(keys["keys"][1]["world_to_camera"])[:3, :3] @ np.linalg.inv(first_lens)
    assert psnr(last, cv2.warpPerspective(whole, turned, (160, 120))) > 45


@pytest.mark.parametrize("surround", [False, True])
def test_past_what_is_known_the_set_is_filled_in_without_copies_of_the_actors(tmp_path, surround):
    plate, mask = with_disc(SET, 140, 60)
    pictures = {"plate.png": plate, "mask.png": mask, "surround.png": np.hstack([SET, scenery(10, 120, seed=1)])}
    fields = {"surround": "surround.png", "expand": {"right": 10}} if surround else {}
    actor = {"mask": "mask.png", "tracks": [[[0, 140, 60]]]}
    revealed = views(tmp_path, pictures, actor, camera=camera(turn=(0, -22, 0))[0], **fields)[8][:, 110:]
    assert not coloured(revealed, RED).any()
    assert np.abs(revealed.mean(axis=(0, 1)) - SET.mean(axis=(0, 1))).max() < 10
    # Repeating the edge outwards would leave no detail along the rows.
    detail = [np.abs(np.diff(picture.astype(int), axis=1)).mean() for picture in (revealed, SET)]
    assert detail[0] > 0.5 * detail[1]


def test_a_slow_pan_does_not_soften_the_plate(tmp_path):
    frames = views(tmp_path, DISCS, camera=camera(turn=(0, np.degrees(4 / FOCAL), 0))[0])
    sharpness = [cv2.Laplacian(frame[20:100, 40:120], cv2.CV_32F).std() for frame in frames[:2]]
    assert sharpness[1] / sharpness[0] == pytest.approx(1, abs=0.08)


def test_travel_parts_a_still_actor_from_the_set_and_leaves_no_ghost(tmp_path):
    keys, project = camera(travel=(0.8, 0, 0))
    plate, mask = with_disc(SET, 110, 60)
    actor = {"mask": "mask.png", "tracks": [[[0, 110, 60, 2]]]}
    last = views(tmp_path, {"plate.png": plate, "mask.png": mask}, actor, camera=keys, plate_depth=20)[8]
    assert centre_of(last, RED) == pytest.approx(project(110, 60, 2), abs=0.3)
    assert extent(last, RED) == pytest.approx((28, 28), abs=1)


def test_a_card_grows_as_the_camera_nears_and_is_gone_once_it_is_passed(tmp_path):
    frames = views(tmp_path, DISCS, entering("red", [0, 80, 60, 2]), camera=camera(travel=(0, 0, 4))[0], plate_depth=20)
    assert extent(frames[2], RED) == pytest.approx((40, 40), abs=1)
    assert not any(coloured(frame, RED).any() for frame in frames[4:])


def test_an_actor_behind_the_first_camera_shows_once_the_camera_has_backed_past_it(tmp_path):
    actor = {"identity": "red.png", "tracks_3d": [[[0, 0.3, 0.15, -1]]]}
    frames = views(tmp_path, DISCS, actor, camera=camera(travel=(0, 0, -4))[0], plate_depth=20)
    assert not coloured(frames[1], RED).any()
    assert centre_of(frames[8], RED) == pytest.approx([100, 70], abs=0.3)
