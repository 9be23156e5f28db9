"""For each patch of a hole, the patch of the picture that suits it best (Barnes et al. 2009, PatchMatch)."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..arrays import Floats, Picture
from .smooth import bands, distance_to

PATCH = 8  # pixels a side
MOST_TINT = 8.0  # levels by which a patch may be lightened or tinted to fit, so that gradients stay smooth
# Cost of fetching a patch from a whole picture away, down and across. Scenery lies in bands: sky, trees, ground.
DISTANCE_COST = np.array([60_000, 4_000], np.float32)
HUNCH = 0.3  # what a pixel that only continues its row counts for, against one that is known
MOST_COMPARED = 3000  # patches with as many sources, each with each
SEAM = 12  # pixels over which a step at the rim is smoothed out
CHUNK_PIXELS = 1 << 17  # worked on at once: small enough for the processor's cache
MEAN_OF_NEIGHBOURS = np.array([(0, 1, 0), (1, 0, 1), (0, 1, 0)]) / 4
NEIGHBOURS = np.array([(0, 1), (0, -1), (1, 0), (-1, 0)])


def usable_sources(hole: Picture, side: int = PATCH) -> Picture:
    """True at the top-left corner of each patch that lies wholly in the known part of the picture."""
    square = np.ones((side, side), np.uint8)
    touched = cv2.dilate(hole.view(np.uint8), square, anchor=(0, 0), borderType=cv2.BORDER_CONSTANT, borderValue=[1])
    return np.asarray(touched == 0)


class Patches:
    """Overlapping patches over a hole, `stride` apart, and the offset (down, across) from each to its source."""

    def __init__(self, picture: Picture, hole: Picture, stride: int, side: int = PATCH) -> None:
        self.stride, self.side = stride, side
        self._inner = (slice(side, side + hole.shape[0]), slice(side, side + hole.shape[1]))
        padding = [(side, side + -length % stride) for length in hole.shape]
        self._picture = np.pad(picture, [*padding, (0, 0)], "edge")
        self._hole = np.pad(hole, padding, "edge")
        self._usable = np.pad(usable_sources(hole, side), padding)
        self._sources = np.flatnonzero(self._usable)
        self._cells = np.argwhere(~usable_sources(self._hole, side)[: 1 - side : stride, : 1 - side : stride])
        self._corners = self._cells * stride
        self._offsets = np.zeros_like(self._corners)
        self._random = np.random.default_rng(0)
        self._distance_cost = DISTANCE_COST / max(hole.shape)
        # A patch that sees more of the real picture has more say.
        depth = distance_to(~self._hole)[tuple((self._corners + side // 2).T)]
        self._say = 1 / (1 + depth / side * 4) ** 2

    @property
    def picture(self) -> Picture:
        return self._picture[self._inner]

    def grow_inwards(self, on_step: Callable[[], None]) -> None:
        """A first guess, ring by ring from the hole's rim: each patch takes the best match for what it can see."""
        sources = self._source_at(self._random.permutation(len(self._sources))[:MOST_COMPARED])
        choices = self._read(self._picture, sources).reshape(len(sources), -1).astype(np.float32)
        cv2.copyTo(cv2.convertScaleAbs(bands(self._picture, ~self._hole)), self._hole.view(np.uint8), self._picture)
        unknown, waiting = self._hole.copy(), np.arange(len(self._corners))
        while waiting.size:
            on_step()
            known = ~self._read(unknown[..., None], self._corners[waiting])
            shares = known.mean(axis=(1, 2, 3))
            ready = shares >= min(0.4, shares.max())
            ready[np.flatnonzero(ready)[MOST_COMPARED:]] = False
            ring, waiting = waiting[ready], waiting[~ready]
            corners = self._corners[ring]
            wanted = self._read(self._picture, corners).astype(np.float32)
            weights = np.where(known[ready], np.float32(1), np.full_like(wanted, HUNCH)).reshape(len(ring), -1)
            costs = weights @ (choices**2).T - 2 * (weights * wanted.reshape(weights.shape)) @ choices.T
            for axis in (0, 1):
                costs += np.abs(corners[:, axis, None] - sources[:, axis]) * self._distance_cost[axis]
            self._offsets[ring] = sources[costs.argmin(axis=1)] - corners
            unknown &= ~self._paint(ring, unknown, most_tint=0, sharpness=2)

    def inherit(self, coarser: "Patches", factor: int) -> None:
        """Starts from the offsets found for the same picture, `factor` times smaller."""
        centres = (self._corners - self.side // 2) / factor + coarser.side // 2
        parents = coarser._patch_at(np.rint(centres / coarser.stride).astype(int))
        self._offsets = coarser._offsets[parents] * factor
        lost = ~self._can_use(self._corners + self._offsets)
        self._offsets[lost] = self._any_source(lost.sum()) - self._corners[lost]

    def search(self, reach: int) -> None:
        """Each patch tries its neighbours' offsets, `reach` cells away, and random ones near its own and far."""
        means = cv2.blur(self._picture, (self.side, self.side), anchor=(0, 0))
        wanted = self._read(self._picture, self._corners)
        best = self._costs(wanted, means, np.arange(len(wanted)), self._offsets)

        def consider(offsets: Floats) -> None:
            new = np.flatnonzero((offsets != self._offsets).any(axis=1) & self._can_use(self._corners + offsets))
            costs = self._costs(wanted, means, new, offsets[new])
            better = costs < best[new]
            self._offsets[new[better]], best[new[better]] = offsets[new[better]], costs[better]

        consider(self._any_source(len(best)) - self._corners)
        for radius in (24, 6, 1):
            consider(self._offsets + self._random.integers(-radius, radius + 1, self._offsets.shape))
        for step in NEIGHBOURS * reach:
            consider(self._offsets[self._patch_at(self._cells + step)])

    def paint(self) -> None:
        """Each pixel of the hole becomes the mean of the patches over it."""
        self._paint(np.arange(len(self._corners)), self._hole, MOST_TINT, sharpness=2)

    def finish(self) -> Picture:
        """Paints sharply, a pixel past the rim, and eases what that gets wrong there into the hole: no seam shows."""
        original, known = self._picture[..., :3].copy(), (~self._hole).view(np.uint8)
        rimmed = cv2.dilate(self._hole.view(np.uint8), np.ones((3, 3), np.uint8)) > 0
        self._paint(np.arange(len(self._corners)), rimmed, MOST_TINT, sharpness=6)
        painted = np.ascontiguousarray(self._picture[..., :3])
        error = eased = cv2.subtract(original, painted, mask=known, dtype=cv2.CV_32F)
        for _ in range(SEAM):
            eased = cv2.copyTo(error, known, cv2.filter2D(eased, -1, MEAN_OF_NEIGHBOURS))
        return cv2.add(painted, eased, dtype=cv2.CV_8U)[self._inner]

    def _paint(self, chosen: Floats, where: Picture, most_tint: float, sharpness: float) -> Picture:
        """`sharpness` favours the middle of each patch. Returns the pixels that it reached."""
        (height, width, channels), stride = self._picture.shape, self.stride
        means = cv2.blur(self._picture, (self.side, self.side), anchor=(0, 0))
        taper = np.sin(np.pi * np.arange(0.5, self.side, dtype=np.float32) / self.side) ** sharpness
        sums = np.zeros((height // stride, width // stride, stride, stride, channels), np.float32)
        totals = np.zeros(sums.shape[:-1], np.float32)
        for part in self._chunks(len(chosen)):
            patches = chosen[part]
            corners, sources = self._corners[patches], self._corners[patches] + self._offsets[patches]
            tints = _mean_differences(means, corners, sources).clip(-most_tint, most_tint)
            weights = self._say[patches, None, None] * np.outer(taper, taper)
            colours = (self._read(self._picture, sources) + tints[:, None, None]) * weights[..., None]
            for down, across in np.ndindex(self.side // stride, self.side // stride):
                cells = tuple((self._cells[patches] + (down, across)).T)
                block = np.s_[:, down * stride : (down + 1) * stride, across * stride : (across + 1) * stride]
                sums[cells] += colours[block]
                totals[cells] += weights[block]
        sums /= np.maximum(totals, 1e-30)[..., None]
        painted = cv2.convertScaleAbs(sums.clip(0, out=sums).swapaxes(1, 2).reshape(self._picture.shape))
        reached = where & (totals > 0).swapaxes(1, 2).reshape(height, width)
        cv2.copyTo(painted, reached.view(np.uint8), self._picture)
        return np.asarray(reached)

    def _costs(self, wanted: Picture, means: Picture, patches: Floats, offsets: Floats) -> Floats:
        corners = self._corners[patches]
        differences = _mean_differences(means, corners, corners + offsets)
        tints = differences.clip(-MOST_TINT, MOST_TINT)
        forgiven = 0.8 * self.side**2 * (tints * (2 * differences - tints)).sum(axis=1)
        costs = np.abs(offsets) @ self._distance_cost - forgiven
        for part in self._chunks(len(patches)):
            found = self._read(self._picture, corners[part] + offsets[part])
            errors = cv2.absdiff(*(side.reshape(len(found), -1) for side in (found, wanted[patches[part]])))
            costs[part] += np.linalg.vecdot(*[errors.astype(np.float32)] * 2)
        return np.asarray(costs)

    def _read(self, picture: Picture, corners: Floats) -> Picture:
        """(patches, side, side, channels)."""
        channels = picture.shape[2]
        windows = sliding_window_view(picture.reshape(len(picture), -1), (self.side, self.side * channels))
        return np.asarray(windows[corners[:, 0], corners[:, 1] * channels].reshape(-1, self.side, self.side, channels))

    def _patch_at(self, cells: Floats) -> Floats:
        """The patch in each cell; where there is none, the next one."""
        columns = self._hole.shape[1]
        return np.searchsorted(self._cells @ (columns, 1), cells @ (columns, 1)).clip(max=len(self._cells) - 1)

    def _can_use(self, corners: Floats) -> Picture:
        return np.asarray(self._usable[tuple(corners.clip(0, np.subtract(self._usable.shape, 1)).T)])

    def _any_source(self, count: int) -> Floats:
        return self._source_at(self._random.integers(len(self._sources), size=count))

    def _source_at(self, indices: Floats) -> Floats:
        return np.column_stack(np.divmod(self._sources[indices], self._usable.shape[1]))

    def _chunks(self, count: int) -> list[slice]:
        step = max(1, CHUNK_PIXELS // self.side**2)
        return [slice(start, start + step) for start in range(0, count, step)]


def _mean_differences(means: Picture, corners: Floats, sources: Floats) -> Floats:
    differences = means[tuple(corners.T)].astype(np.float32) - means[tuple(sources.T)]
    differences[:, 3:] = 0  # roughness is matched, never adjusted
    return np.asarray(differences)
