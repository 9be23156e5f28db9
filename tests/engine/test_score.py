"""The take score, on takes that were made to obey or to disobey in a known way."""

import json
import subprocess
import sys
import threading
import tracemalloc
from dataclasses import replace

import cv2
import numpy as np
import pytest

from framein_engine.errors import BadInput
from framein_engine.events import Reporter
from framein_engine.job import prepare
from framein_engine.models.animatic import Animatic
from framein_engine.render import render
from framein_engine.score import Scorer, score_folder
from framein_engine.score.search import Search
from framein_engine.settings import Settings
from framein_engine.shot import read_shot
from framein_engine.shot.keys import Keys
from tests.engine.helpers import camera_move, job_for
from tests.engine.puppet import Puppeteer
from tests.support import RED, ROOT, disc, exit_and_entrance, framein, scenery, write_shot

SIZE, FRAMES = (240, 144), 37
OBEYS = "On track and on time"
CAMERAS = {
    "still": None,
    "pan": camera_move(FRAMES - 1, SIZE, pan=-8, tilt=3),
    "zoom and roll": camera_move(FRAMES - 1, SIZE, focal=290, roll=8),
    "travel": camera_move(FRAMES - 1, SIZE, position=(-1, 0, 1)),
}


def two_discs(folder, **fields):
    """Red is half out of the frame at frame 28, and blue half in at frame 8."""
    return read_shot(exit_and_entrance(folder, *SIZE, FRAMES, **fields))


def altered(shot, index, time=lambda frames: frames, shift=(0, 0)):
    frames, actors = np.arange(shot.frames), list(shot.actors)
    offsets = np.outer(np.minimum(1, frames / 4), shift)
    tracks = [Keys(np.column_stack([frames, each.at(time(frames))[:, :2] + offsets])) for each in actors[index].tracks]
    actors[index] = replace(actors[index], tracks=tuple(tracks))
    return replace(shot, actors=tuple(actors))


def played(shot):
    """The animatic, with a generative model's softness, noise and drift."""
    random = np.random.default_rng(0)
    frames = Animatic().frames(prepare(shot, Settings(model="animatic", device="cpu")), Reporter(), None)
    for index, frame in enumerate(frames):
        spoilt = cv2.GaussianBlur(frame.view, (0, 0), 0.8) + random.normal(0, 3, frame.view.shape)
        yield (spoilt + np.array([12, -6, 8]) * index / shot.frames).clip(0, 255).astype(np.uint8)


def score(shot, performed=None):
    scorer = Scorer(shot)
    for index, view in enumerate(played(performed or shot)):
        scorer.add(index, view)
    return scorer.result()


@pytest.mark.parametrize("camera", CAMERAS)
def test_each_way_to_disobey_is_named_and_scores_lower(tmp_path, camera):
    shot = two_discs(tmp_path, camera=CAMERAS[camera])
    obeys = score(shot)
    assert (obeys["summary"], obeys["value"] > 0.95) == (OBEYS, True)

    still = score(shot, altered(shot, 0, np.zeros_like))
    assert still["summary"] == "red stands still"
    assert still["actors"][0]["value"] < 0.35
    assert still["actors"][1]["value"] > 0.95

    absent = score(shot, altered(shot, 1, shift=(-400, 0)))
    assert (absent["summary"], absent["actors"][1]["value"] < 0.1) == ("blue never enters", True)

    late = score(shot, altered(shot, 1, lambda frames: frames - 9))
    assert late["summary"].startswith("blue enters")
    assert late["summary"].endswith("frames late")
    assert absent["value"] < late["value"] < 0.85


@pytest.mark.parametrize("delay", [-5, 6, 12])
def test_crossings_are_timed_to_the_frame(tmp_path, delay):
    shot = two_discs(tmp_path)
    result = score(shot, altered(shot, 1, lambda frames: frames - delay))
    red, blue = (actor["crossings"] for actor in result["actors"])
    assert red == [{"kind": "leaves", "due": 28, "seen": pytest.approx(28, abs=1)}]
    assert blue == [{"kind": "enters", "due": 9, "seen": pytest.approx(9 + delay, abs=1)}]


def test_the_value_falls_with_the_distance_from_the_track(tmp_path):
    shot = two_discs(tmp_path)
    reds = [score(shot, altered(shot, 0, shift=(0, -miss)))["actors"][0] for miss in (0, 8, 16, 28)]
    assert [red["track_error"] for red in reds] == pytest.approx([0, 8, 16, 28], abs=2)
    assert np.all(np.diff([red["value"] for red in reds]) < -0.05)
    assert reds[-1]["fault"].startswith("strays up to")


def one_disc(folder, track, mask=True, others=(), **fields):
    plate, outline = scenery(*SIZE), np.zeros(SIZE[::-1], np.uint8)
    outline[track[0][2] - 15 :, track[0][1] - 15 :][:30, :30] = disc(30, RED)[..., 3]
    plate[outline > 0] = RED
    actors = [{"tracks": [track], **({"mask": "mask.png"} if mask else {})}, *others]
    pictures = {"plate.png": plate, "mask.png": outline, "twin.png": disc(30, RED)}
    return read_shot(write_shot(folder, pictures, frames=FRAMES, actors=actors, **fields))


def test_one_who_leaves_is_found_again_or_missed(tmp_path):
    shot = one_disc(tmp_path, [[0, 160, 70], [14, 300, 70], [22, 300, 70], [36, 160, 70]])
    assert [each["kind"] for each in score(shot)["actors"][0]["crossings"] if each["seen"]] == ["leaves", "enters"]
    assert score(shot, altered(shot, 0, lambda frames: frames.clip(0, 18)))["summary"] == "Actor 1 never enters"


def test_lateness_within_the_frame_is_told_from_straying(tmp_path):
    shot = one_disc(tmp_path, [[0, 30, 70], [24, 210, 70]])
    assert score(shot, altered(shot, 0, lambda frames: frames - 6))["summary"] == "Actor 1 moves 6 frames late"


def test_an_actor_without_a_mask_is_scored_too(tmp_path):
    track = [[0, 60, 70], [36, 300, 70]]
    shot, cut_out = one_disc(tmp_path / "a", track, mask=False), one_disc(tmp_path / "b", track)
    assert score(shot, cut_out)["summary"] == OBEYS
    assert score(shot, altered(cut_out, 0, np.zeros_like))["summary"] == "Actor 1 stands still"


def test_a_twin_who_passes_in_front_is_not_taken_for_the_other(tmp_path):
    twin = {"name": "twin", "identity": "twin.png", "height": [[0, 30]], "tracks": [[[0, -60, 72], [36, 200, 72]]]}
    shot = one_disc(tmp_path, [[0, 120, 70], [36, 100, 70]], others=[twin])
    assert score(shot)["summary"] == OBEYS
    assert score(shot, altered(shot, 1, np.zeros_like))["summary"] == "twin never enters"


def test_an_extra_who_looks_the_same_is_not_taken_for_one_who_has_left(tmp_path):
    extra = {"identity": "twin.png", "height": [[0, 30]], "tracks": [[[0, -30, 115], [36, 150, 115]]]}
    crowded = one_disc(tmp_path, [[0, 160, 40], [18, 300, 40]], others=[extra])
    result = score(replace(crowded, actors=crowded.actors[:1]), crowded)
    assert (result["summary"], result["value"] > 0.95) == (OBEYS, True)


def test_one_whom_the_model_must_invent_is_whatever_is_new(tmp_path):
    shot = two_discs(tmp_path)
    unpictured = replace(shot, actors=(shot.actors[0], replace(shot.actors[1], identity=None)))
    assert score(unpictured, shot)["summary"] == OBEYS
    assert score(unpictured, altered(shot, 1, np.zeros_like))["summary"] == "blue never enters"


def test_there_is_no_score_when_nobody_comes_into_view(tmp_path):
    shot = altered(two_discs(tmp_path), 1, np.zeros_like)
    assert score(replace(shot, actors=shot.actors[1:])) is None
    assert score(replace(shot, actors=())) is None


def test_memory_does_not_grow_as_frames_pass(tmp_path):
    shot = replace(two_discs(tmp_path), frames=300)
    scorer = Scorer(shot)
    tracemalloc.start()
    for frame in range(shot.frames):
        scorer.add(frame, shot.plate.copy())
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < shot.plate.nbytes


def perform(path, tiny_wan, **settings):
    job = job_for(path, tiny_wan, steps=1, guidance=1, **settings)
    render(job, path.parent / "take", loaded=Puppeteer(18 * job.plan.window.from_canvas[1, 1]))
    return json.loads((path.parent / "take" / "take.json").read_bytes())


@pytest.mark.parametrize("on_twos", [False, True])
def test_a_generative_take_records_its_score(tmp_path, tiny_wan, on_twos):
    record = perform(exit_and_entrance(tmp_path, *SIZE, 17), tiny_wan, on_twos=on_twos)
    assert (record["score"]["summary"], record["score"]["value"] > 0.9) == (OBEYS, True)
    assert "score" in record["seconds"]


def test_a_model_that_follows_nothing_scores_low(tmp_path, tiny_wan):
    record = render(job_for(exit_and_entrance(tmp_path), tiny_wan, steps=1, guidance=1), tmp_path / "take")
    assert record["score"]["value"] < 0.4


def test_a_failure_to_score_does_not_fail_the_take(tmp_path, tiny_wan, monkeypatch, caplog):
    monkeypatch.setattr(Search, "sightings", lambda *_: 1 / 0)
    threads = threading.active_count()
    assert "score" not in perform(exit_and_entrance(tmp_path, *SIZE), tiny_wan)
    assert caplog.text.count("The take has no score") == 1
    assert threading.active_count() <= threads


def test_the_command_ranks_takes_and_needs_no_torch(tmp_path):
    shot, path = two_discs(tmp_path), tmp_path / "shot.json"
    for name, performed in {"still": altered(shot, 0, np.zeros_like), "good": shot}.items():
        assert "score" not in render(prepare(performed, Settings(model="animatic", device="cpu")), tmp_path / name)
    arguments = ["-X", "importtime", "-m", "framein_engine", "score", path, tmp_path / "still", tmp_path / "good"]
    done = subprocess.run([sys.executable, *arguments], capture_output=True, encoding="utf-8", check=True, cwd=ROOT)
    best, worst = done.stdout.splitlines()
    assert best.endswith(f"good  {OBEYS}")
    assert worst.endswith("still  red stands still")
    assert " torch" not in done.stderr

    refused = framein("score", path, tmp_path)
    assert (refused.returncode, "not a take of this shot" in refused.stderr) == (2, True)
    with pytest.raises(BadInput, match="is 240 x 144, but the plate is 96 x 64"):
        score_folder(read_shot(exit_and_entrance(tmp_path / "other", frames=FRAMES)), tmp_path / "good")
