"""The papers' formulas, on what the estimators found."""

import numpy as np

from framein_engine.arrays import Floats


class NotMeasured(Exception):
    """This sample has no such figure. The message says why."""


def trajectory_error(generated: Floats, true: Floats) -> float:
    """Tracks (frames, points, 2), in whole pixels as the authors have them."""
    return float(np.linalg.norm(np.floor(generated) - np.floor(true), axis=-1).mean())


def area_error(generated: Floats, true: Floats) -> float:
    """Masks (frames, rows, columns). The authors' code compares their areas, not where they lie."""
    return float(np.abs(generated.mean(axis=(1, 2)) - true.mean(axis=(1, 2))).mean())


def relative_similarity(identity: Floats, generated: Floats, true: Floats) -> float:
    """Features: of the identity (size,), and of each frame (frames, size)."""
    made, filmed = (_similarity(frames, identity).mean() for frames in (generated, true))
    if not filmed:
        raise NotMeasured("the true footage is nothing like the identity")
    return float(abs(made - filmed) / filmed)


def consistency(features: Floats) -> float:
    """How like the first frame, and the frame before it, each later frame is."""
    if len(features) < 2:
        raise NotMeasured("it has one frame")
    return float((_similarity(features[1:], features[0]) + _similarity(features[1:], features[:-1])).mean() / 2)


def frechet_distance(generated: Floats, true: Floats) -> float:
    """Between Gaussians fitted to two sets of features (count, size)."""
    if min(len(generated), len(true)) < 2:
        raise NotMeasured("it takes two samples or more")
    sets = [each.astype(np.float64) for each in (generated, true)]
    # With covariances AᵀA and BᵀB, the trace of the root of their product is the nuclear norm of ABᵀ.
    # Unlike a matrix square root, that stays exact with fewer samples than features.
    a, b = (np.linalg.qr(each - each.mean(axis=0), mode="r") / np.sqrt(len(each) - 1) for each in sets)
    shift = sets[0].mean(axis=0) - sets[1].mean(axis=0)
    return max(0.0, float(shift @ shift + (a**2).sum() + (b**2).sum() - 2 * np.linalg.norm(a @ b.T, "nuc")))


def rotation_error(found: Floats, wanted: Floats) -> float:
    """Radians, summed over rotations (frames, 3, 3) from the first frame."""
    return float(np.arccos((((found * wanted).sum(axis=(1, 2)) - 1) / 2).clip(-1, 1)).sum())


def translation_error(found: Floats, wanted: Floats) -> float:
    """Summed over camera positions (frames, 3) from the first. Each path is scaled to reach 1, unless it is still."""
    first, second = (path / max(np.linalg.norm(path, axis=1).max(), 1e-6) for path in (found, wanted))
    return float(np.linalg.norm(first - second, axis=1).sum())


def _similarity(first: Floats, second: Floats) -> Floats:
    lengths = np.linalg.norm(first, axis=-1) * np.linalg.norm(second, axis=-1)
    return np.asarray((np.vecdot(first, second) / lengths).clip(0))
