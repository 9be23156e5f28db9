"""Values that change over time."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats


class Keys:
    """Rows of `[frame, value, ...]` in frame order: linear between keys, held before the first and after the last."""

    def __init__(self, rows: Sequence[Sequence[float]] | Floats) -> None:
        columns = np.ascontiguousarray(np.asarray(rows, dtype=np.float64).T)
        self.frames: Floats = columns[0]
        self.columns: Floats = columns[1:]

    def at(self, frames: ArrayLike) -> Floats:
        """Shaped as `frames`, plus an axis of values. Frames may be fractional."""
        times = np.asarray(frames, dtype=np.float64)
        return np.stack([np.interp(times, self.frames, column) for column in self.columns], axis=-1)
