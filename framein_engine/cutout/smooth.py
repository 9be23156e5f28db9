"""Small operations on pictures and masks that cutting out and filling in share."""

import cv2
import numpy as np

from ..arrays import Floats, Picture


def spread(picture: Picture, trust: Floats) -> Floats:
    """Continues a picture smoothly from where `trust` is 1 to where it is 0 (push-pull). Gives float32."""
    values, trust = picture.astype(np.float32), trust.astype(np.float32)
    height, width = trust.shape
    if trust.min() >= 1 or trust.size == 1:
        return values
    half = ((width + 1) // 2, (height + 1) // 2)
    share = cv2.resize(trust, half, interpolation=cv2.INTER_AREA)
    sums = cv2.resize(values * trust[..., None], half, interpolation=cv2.INTER_AREA)
    coarse = spread(sums / np.maximum(share, 1e-12)[..., None], np.minimum(4 * share, 1))
    return mix(cv2.resize(coarse, (width, height)), values, trust)


def bands(picture: Picture, known: Picture) -> Floats:
    """Continues a picture along its rows, as a horizon runs; a row with nothing known follows the nearest with some."""
    columns = np.arange(known.shape[1])
    values = spread(picture, known)
    for row in np.flatnonzero(known.any(axis=1)):
        for channel in values[row].T:
            channel[:] = np.interp(columns, columns[known[row]], channel[known[row]])
    return spread(values, np.broadcast_to(known.any(axis=1, keepdims=True), known.shape))


def mix(first: Picture, second: Picture, share: Floats) -> Picture:
    """`share` (rows, columns) of the second picture, and the rest of the first."""
    share = share.astype(np.float32, copy=False)
    return cv2.blendLinear(first, second, 1 - share, share)


def distance_to(mask: Picture) -> Floats:
    """How many pixels each one is from the nearest that is set."""
    return cv2.distanceTransform(np.asarray(mask == 0).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
