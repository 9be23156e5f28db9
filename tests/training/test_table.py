"""The authors' CSV."""

import csv
import io
import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from framein_engine.errors import BadInput
from framein_engine.geometry import Box
from framein_training.train.data.sources import training_entries
from framein_training.train.recipe import read_recipe
from tests.support import psnr
from tests.training.support import run, scene

SCENE = replace(scene(frames=40), fps=24)
FIRST, STARTS = 3, (0, 10)
POINTS = [np.floor(sprite.points(2))[FIRST:] for sprite in SCENE.sprites]
BOXES = [[area, [area, 8], [90, 60]] for area in (20, 26, 21, 22, 23, 24, 25)]
ROW = {
    "ID": 7,
    "video_path": "café/canvas.mp4",
    "height": 64,
    "width": 96,
    "fps": 24.0,
    "valid_duration": json.dumps([FIRST, 38]),
    "Structured_Text_Prompt": json.dumps(['A "crêpe"; it leaves, slowly.', "Later."], ensure_ascii=False),
    "Obj_Info": json.dumps([[["dog", start], ["cat", start]] for start in STARTS]),
    "Track_Traj": json.dumps([[points.astype(int).tolist() for points in POINTS]] * 2),
    "ID_info": json.dumps([[[], [[[0, 0, 9, 9], "cat.png", []], BOXES]]] * 2),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("table")
    SCENE.write(folder / "café")
    Image.new("RGB", (30, 20), "blue").save(folder / "cat.png")
    return folder


def as_text(rows, heading=str, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([map(heading, rows[0]), *(row.values() for row in rows)])
    return text.getvalue()


def entries(folder, content, **options):
    (folder / "data.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return training_entries(read_recipe("wan", data=[folder / "data.csv"], **options)[1])


def test_each_start_is_a_sample_in_step_with_its_video(folder):
    first, second = entries(folder, as_text([ROW]))
    assert (first.prompt(), second.prompt()) == ('A "crêpe"; it leaves, slowly.', "Later.")
    sample = second.read(np.random.default_rng(0))
    shot, (dog, cat) = sample.shot, sample.shot.actors
    assert (shot.frames, shot.fps, shot.canvas_size) == (25, 24, (96, 64))
    assert np.array_equal(np.floor(dog.points(range(25))), POINTS[0][10:35])
    assert (dog.identity, cat.identity.colour.shape) == (None, (20, 30, 3))
    (picture,) = sample.footage([8], (96, 64))
    assert max(range(40), key=lambda frame: psnr(picture, SCENE.picture(frame))) == FIRST + 10 + 8


def test_the_plate_is_one_of_the_five_largest_boxes(folder):
    entry = entries(folder, as_text([ROW]))[0]
    plates = {entry.read(np.random.default_rng(seed)).shot.plate_box for seed in range(30)}
    assert plates == {Box(left, 8, 90, 60) for left in range(22, 27)}


def test_captions_that_are_out_of_step_are_not_guessed(folder):
    row = ROW | {"Structured_Text_Prompt": '["one", "filtered out", "three"]'}
    assert [entry.prompt() for entry in entries(folder, as_text([row]))] == ["one"]


def test_videos_and_identities_may_lie_elsewhere(folder, tmp_path):
    entry = entries(tmp_path, as_text([ROW]), videos=folder, identities=folder)[0]
    assert entry.read(np.random.default_rng(0)).shot.actors[1].identity


def test_it_trains(folder, recipes, tmp_path):
    entries(folder, as_text([ROW, ROW | {"video_path": "gone.mp4"}]))
    result = run(recipes["wan"], tmp_path, data=[folder / "data.csv"])
    skipped = json.loads((result / "training.json").read_text())["skipped"]
    assert skipped
    assert all("data.csv, row 3" in name and "gone.mp4" in reason for name, reason in skipped.items())


SAVED = {
    "byte order mark": as_text([ROW, ROW]).encode("utf-8-sig"),
    "tabs": as_text([ROW, ROW], delimiter="\t"),
    "semicolons": "sep=;\r\n" + as_text([ROW | {"width": "96,0", "fps": "24,0"}, ROW], delimiter=";"),
    "old mac": as_text([ROW, ROW], lineterminator="\r"),
    "title and gaps": "Our clips,,\n\n" + as_text([ROW, dict.fromkeys(ROW, ""), ROW]) + "\n\n",
    "retyped headings": as_text([ROW, ROW], lambda name: f" {name.upper().replace('_', ' ')} ", quoting=csv.QUOTE_ALL),
    "backslashes": as_text([ROW | {"video_path": "café\\canvas.mp4"}, ROW]),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_it_reads_the_same_however_it_was_saved(content, folder):
    def summary(content):
        shots = [(entry.prompt(), entry.read(np.random.default_rng(0)).shot) for entry in entries(folder, content)]
        return [(prompt, s.canvas_size, s.plate_box, s.actors[0].points([5]).tolist()) for prompt, s in shots]

    assert summary(content) == summary(as_text([ROW, ROW]))


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"width": "wide"}, 'width: "wide" is not a whole number'),
        ({"valid_duration": ""}, "valid_duration: it is empty"),
        ({"Obj_Info": "[[["}, "Obj_Info: Invalid JSON"),
        ({"Track_Traj": ("[" + "[1, 2], " * 5000)[:32767]}, "Track_Traj was cut short by a spreadsheet"),
        ({"Track_Traj": "[[[[[1, NaN]]]]]"}, r"Track_Traj\[0\]\[0\]\[0\]\[0\]\[1\]: .*finite"),
        ({"Track_Traj": "[[[[[1, 2]]]]]"}, "Obj_Info has 2 objects, Track_Traj 1"),
        ({"Track_Traj": "[[[[[1, 2]], []], [[[1, 2]]]]]"}, "the same points in every frame"),
        ({"ID_info": ROW["ID_info"].replace("cat.png", "dog.png")}, "cannot read .*dog.png"),
        ({"video_path": "a\0"}, "video_path: .* is not a file's name"),
        ({"video_path": "cat.png/x"}, "cannot read x"),
    ],
)
def test_a_bad_row_says_why(cells, message, folder):
    with pytest.raises(BadInput, match=message):
        entries(folder, as_text([ROW | cells]))[0].read(np.random.default_rng(0))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "has no header"),
        (b"PK\x03\x04\x00\x81\x8d" * 9, "is not a CSV file"),
        (as_text([ROW]).encode("cp1252"), "Save it as CSV UTF-8"),
        (",".join(ROW), "has no rows"),
        (as_text([ROW]).replace("Track_Traj", "Tracks"), "one column Track_Traj, but has none"),
        (as_text([ROW]).replace("fps", "width"), "one column width, but has 2"),
    ],
    ids=["empty", "binary", "windows", "header alone", "missing column", "repeated column"],
)
def test_a_bad_file_is_refused(content, message, folder):
    with pytest.raises(BadInput, match=message):
        entries(folder, content)
