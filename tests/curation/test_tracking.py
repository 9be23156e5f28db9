"""The tracker, on a textured subject whose motion is known."""

import cv2
import numpy as np
import pytest

from framein_engine.geometry import transform, translation, warp
from framein_engine.tracking import track_points
from tests.support import RED, disc, scenery

SIZE = 320, 200
POINTS = np.array([(x, y) for x in (14, 25, 35, 46) for y in (16, 30, 44)], float)
MARBLED = np.dstack(
    [(scenery(60, 60, 5).astype(int)[..., [1, 0, 2]] * 3 - (220, 200, 230)).clip(0, 255), disc(60, RED)[..., 3]]
)


def film(poses, sprite=MARBLED, pillar=None):
    """Frames and true tracks. A pose is the x and y of the subject's centre, its degrees and its scale."""
    background, frames, truth = scenery(*SIZE), [], []
    for x, y, degrees, scale in poses:
        turn = np.vstack([cv2.getRotationMatrix2D((0, 0), degrees, scale), (0, 0, 1)])
        place = translation(x, y) @ turn @ translation(-30, -30)
        layer = warp(sprite.astype(np.uint8), place, SIZE, border=cv2.BORDER_CONSTANT)
        alpha = layer[..., 3:] / 255
        frames.append((layer[..., :3] * alpha + background * (1 - alpha)).astype(np.uint8))
        if pillar:
            frames[-1][:, pillar] = scenery(*SIZE, seed=9)[:, pillar, ::-1] // 2
        truth.append(transform(place, POINTS))
    return frames, np.stack(truth)


def errors(tracks, truth):
    return np.linalg.norm(tracks.points - truth, axis=2)


def test_it_follows_a_subject_that_turns_and_grows_without_drift():
    frames, truth = film([(50 + 3.7 * t, 100 + 30 * np.sin(t / 8), 1.5 * t, 1 + t / 120) for t in range(60)])
    tracks = track_points(frames, truth[0])
    assert tracks.visible.mean() > 0.95
    assert errors(tracks, truth)[-1].mean() < 0.7


def test_it_tracks_both_ways_from_a_frame_in_the_middle():
    frames, truth = film([(40 + 12.3 * t, 100, 0, 1) for t in range(20)])
    assert errors(track_points(frames, truth[9], start=9), truth).max() < 1


def test_a_subject_leaves_and_returns_somewhere_else():
    leaving = [(220 + 8 * t, 60, 0, 1) for t in range(22)]
    returning = [(-60 + 8 * t, 140, 0, 1.1) for t in range(26)]
    frames, truth = film(leaving + returning)
    tracks = track_points(frames, truth[0])
    x = truth[..., 0]
    assert not tracks.visible[(x > SIZE[0] + 2) | (x < -2)].any()
    well_inside = (x > 12) & (x < SIZE[0] - 12)
    assert tracks.visible[well_inside].mean() > 0.95
    assert np.percentile(errors(tracks, truth)[well_inside], 95) < 1


def test_a_subject_that_has_changed_is_known_by_how_it_last_looked():
    other = np.dstack([MARBLED[::-1, ::-1, [2, 0, 1]], MARBLED[..., 3]])
    poses = [(60 + 4 * t, 100, 0, 1) for t in range(80)] + [(376 - 8 * t, 60, 0, 1) for t in range(25)]
    shots = [film([pose], MARBLED + (other - MARBLED) * min(1, t / 40)) for t, pose in enumerate(poses)]
    frames, truth = [frames[0] for frames, _ in shots], np.concatenate([truth for _, truth in shots])
    tracks = track_points(frames, truth[0])
    assert tracks.visible[-8:].mean() > 0.7
    assert np.median(errors(tracks, truth)[-8:]) < 2


def test_a_subject_that_leaves_for_good_is_reported_outside():
    frames, truth = film([(220 + 8 * t, 60, 0, 1) for t in range(30)])
    tracks = track_points(frames, truth[0])
    assert not tracks.visible[-10:].any()
    assert (tracks.points[-10:, :, 0] > SIZE[0]).all()


def test_a_subject_passes_behind_a_pillar():
    frames, truth = film([(50 + 4.5 * t, 100, 0, 1) for t in range(50)], pillar=slice(120, 200))
    tracks = track_points(frames, truth[0])
    behind = (truth[..., 0] > 130) & (truth[..., 0] < 190)
    assert tracks.visible[behind].mean() < 0.1
    assert errors(tracks, truth)[-5:].max() < 1
    assert np.median(errors(tracks, truth)[behind]) < 4


@pytest.mark.parametrize("chosen", [slice(None), slice(4, 5)])
def test_a_subject_of_one_flat_colour(chosen):
    frames, truth = film([(50 + 5 * t, 80 + t, 0, 1) for t in range(40)], disc(60, RED))
    tracks = track_points(frames, truth[0, chosen])
    assert tracks.visible.mean() > 0.9
    assert np.median(errors(tracks, truth[:, chosen])) < 4


def test_no_points_one_frame_and_points_outside():
    frames, _ = film([(50, 50, 0, 1)] * 3)
    assert track_points(frames, np.empty((0, 2))).points.shape == (3, 0, 2)
    assert track_points(frames[:1], [(5, 6)]).points.tolist() == [[[5, 6]]]
    assert not track_points(frames, [(-40, 6)]).visible.any()
    with pytest.raises(ValueError, match="start is 3"):
        track_points(frames, POINTS, start=3)
