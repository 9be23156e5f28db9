"""Each formula, on numbers whose result can be worked out by hand."""

import cv2
import numpy as np
import pytest

from framein_training.evaluation import formulas
from framein_training.evaluation.formulas import NotMeasured


def test_trajectory_error_is_in_whole_pixels():
    true = np.full((2, 3, 2), 10.1)
    assert formulas.trajectory_error(np.add(true, [[[0.8, 0.8]], [[3, 4]]]), true) == 2.5


def test_area_error_sees_size_but_not_place():
    left, right, half = np.zeros((3, 2, 10, 10), bool)
    left[:, :, :2], right[:, :, -2:], half[1, :5] = True, True, True
    assert formulas.area_error(left, right) == 0
    assert formulas.area_error(left, half) == pytest.approx((0.2 + 0.3) / 2)


def test_relative_similarity_floors_each_frame_at_zero():
    identity, true = np.array([2.0, 0]), np.array([[4.0, 3], [8, -6]])
    assert formulas.relative_similarity(identity, np.array([[1.0, 0], [-1, 0]]), true) == pytest.approx(0.3 / 0.8)
    with pytest.raises(NotMeasured):
        formulas.relative_similarity(identity, true, -true)


def test_consistency_weighs_the_first_and_the_previous_frame():
    assert formulas.consistency(np.array([[1.0, 0], [3, 4], [0, 2]])) == pytest.approx((0.6 + (0 + 0.8) / 2) / 2)


@pytest.mark.parametrize(("count", "size"), [(200, 8), (5, 2048)])
def test_frechet_distance_of_a_shift_and_a_scaling(count, size):
    features = np.random.default_rng(0).normal(size=(count, size))
    features -= features.mean(axis=0)
    assert formulas.frechet_distance(features, features[::-1]) == pytest.approx(0, abs=1e-8)
    expected = size * 0.5**2 + (3 - 1) ** 2 * features.var(axis=0, ddof=1).sum()
    assert formulas.frechet_distance(3 * features + 0.5, features) == pytest.approx(expected)


def test_frechet_distance_of_covariances_that_do_not_commute():
    random = np.random.default_rng(0)
    first, second = (random.normal(size=(count, 4)) @ random.normal(size=(4, 4)) for count in (30, 50))
    one, other = np.cov(first.T), np.cov(second.T)
    textbook = np.sum((first.mean(axis=0) - second.mean(axis=0)) ** 2) + np.trace(one + other)
    textbook -= 2 * np.sqrt(np.linalg.eigvals(one @ other).real).sum()
    assert formulas.frechet_distance(first, second) == pytest.approx(textbook)
    with pytest.raises(NotMeasured, match="two samples"):
        formulas.frechet_distance(first[:1], second)


def test_rotation_error_sums_angles():
    found, wanted = (
        np.array([cv2.Rodrigues(np.array([0.6, 0, 0.8]) * a * n)[0] for n in range(4)]) for a in (0.3, 0.1)
    )
    assert formulas.rotation_error(found, wanted) == pytest.approx(0.2 * (1 + 2 + 3))


def test_translation_error_ignores_scale():
    steps = np.array([[0], [0.5], [1]])
    across, ahead = steps * (1, 0, 0), steps * (0, 0, 1)
    assert formulas.translation_error(7 * across, across) == pytest.approx(0)
    assert formulas.translation_error(7 * across, ahead) == pytest.approx(1.5 * 2**0.5)
    assert formulas.translation_error(0 * across, ahead) == pytest.approx(1.5)
    assert formulas.translation_error(0 * across, 0 * ahead) == 0
