"""A moving camera, relative to where it stands at frame 0. x is right, y is down and z is forward."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats
from .format import CameraKey
from .keys import Keys


class Camera:
    def __init__(self, keys: Sequence[CameraKey]) -> None:
        keys = sorted(keys, key=lambda key: key.frame)
        matrices = np.array([key.world_to_camera for key in keys])
        # Typed matrices are rounded: take the nearest true rotation.
        left, _, right = np.linalg.svd(matrices[:, :3, :3])
        self._rotations = left @ right
        self._turns = [cv2.Rodrigues(turn)[0] for turn in self._rotations[1:] @ self._rotations[:-1].mT]
        frames = np.array([key.frame for key in keys])
        self._key_index = Keys(np.column_stack([frames, np.arange(len(keys))]))
        self._centres = Keys(np.column_stack([frames, -(self._rotations.mT @ matrices[:, :3, 3:])[..., 0]]))
        self._lenses = Keys([(key.frame, *key.intrinsics) for key in keys])

    def intrinsics(self, frames: ArrayLike) -> Floats:
        """(frames, 3, 3), in plate pixels."""
        lenses = self._lenses.at(frames)
        matrices = np.tile(np.eye(3), (len(lenses), 1, 1))
        matrices[:, [0, 1, 0, 1], [0, 1, 2, 2]] = lenses
        return matrices

    def poses(self, frames: ArrayLike) -> tuple[Floats, Floats]:
        """Rotations (frames, 3, 3) and translations (frames, 3) from the first camera's space to each frame's."""
        rotations = self._world_rotations(frames)
        travel = self._centres.at(frames) - self._centres.at(0)
        return rotations @ self._world_rotations([0]).mT, -(rotations @ travel[..., None])[..., 0]

    def homographies(self, frames: ArrayLike, depth: float) -> Floats:
        """(frames, 3, 3): from the first frame's pixels to each frame's, for a card `depth` metres away."""
        rotations, translations = self.poses(frames)
        rotations[:, :, 2] += translations / depth
        return np.asarray(self.intrinsics(frames) @ rotations @ np.linalg.inv(self.intrinsics([0])))

    def _world_rotations(self, frames: ArrayLike) -> Floats:
        positions = self._key_index.at(frames)[:, 0]
        rotations: Floats = self._rotations[positions.astype(int)]
        for row in np.flatnonzero(positions % 1):
            key, share = divmod(positions[row], 1)
            rotations[row] = cv2.Rodrigues(self._turns[int(key)] * share)[0] @ rotations[row]
        return rotations
