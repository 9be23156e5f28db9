"""The box search, and the second opinion on what it finds."""

import numpy as np
import pytest

from benchmarks.curation import plain_search, walker
from framein_engine.geometry import Box
from framein_training.curation.boxes import course_of, random_boxes, search_boxes
from framein_training.curation.proof import confirmed_plate, without_strays
from framein_training.curation.records import Rejected

SIZE = 640, 360


@pytest.mark.parametrize("size", [(640, 360), (360, 640), (500, 500), (1001, 273)])
def test_boxes_fit_the_canvas_and_favour_no_side(size):
    boxes = random_boxes(size, 4000, np.random.default_rng(0))
    before, after = boxes[:, :2], size - boxes[:, 2:]
    assert min(before.min(), after.min()) >= 0
    assert before.mean(axis=0) == pytest.approx(after.mean(axis=0), rel=0.08)


def test_the_widest_shape_is_the_commonest():
    boxes = random_boxes(SIZE, 4000, np.random.default_rng(0))
    aspects = (boxes[:, 2] - boxes[:, 0]) / (boxes[:, 3] - boxes[:, 1])
    assert (np.abs(aspects - 16 / 9) < 0.03).mean() == pytest.approx(0.35, abs=0.03)


def test_the_search_finds_what_a_plain_loop_does():
    random, found = np.random.default_rng(1), np.zeros(2)
    for _ in range(12):
        course = course_of(walker(SIZE, random.uniform((40, 40), (600, 320), (3, 2)), 30))
        boxes = random_boxes(SIZE, 200, random)
        result = search_boxes(boxes, course)
        assert [each.tolist() for each in result] == list(plain_search(boxes, course))
        found += [each.size > 0 for each in result]
    assert found.min() >= 3


def test_a_guess_proves_nothing():
    subject, boxes = walker(SIZE, [(40, 180), (600, 180)], 30), random_boxes(SIZE, 2000, np.random.default_rng(0))
    assert all(each.size for each in search_boxes(boxes, course_of(subject)))
    subject.visible[2:] = False
    assert not any(each.size for each in search_boxes(boxes, course_of(subject)))


def test_a_mask_overrules_the_points():
    subject = walker(SIZE, [(200, 180), (560, 180)], 30)
    mask = np.zeros(SIZE[::-1], np.uint8)
    mask[120:240, 450:600] = 255  # it has stretched out a tail
    plates = np.array([(0, 0, 500, 300), (0, 0, 440, 300)])
    assert confirmed_plate("out", plates, subject, 29, mask) == Box(0, 0, 440, 300)
    with pytest.raises(Rejected, match="still inside"):
        confirmed_plate("out", plates[:1], subject, 29, mask)
    subject.points[29, 0] = 10, 10
    assert without_strays(subject, 29, mask).points.shape[1] == subject.points.shape[1] - 1
    with pytest.raises(Rejected, match="slid off"):
        without_strays(subject, 0, mask)
