"""FID's network: Inception v3 as TensorFlow published it in 2015, named as pytorch-fid's weights are."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, interpolate, max_pool2d

from framein_engine.arrays import Floats, Picture

from .tensors import in_batches, load_state

SIDE = 299
ROW, COLUMN = (1, 7), (7, 1)


class Conv(NamedTuple):
    name: str
    width: int
    kernel: int | tuple[int, int] = 1
    stride: int = 1
    padded: bool = True  # if its stride is 1


# A branch is a chain of steps. The convolutions in a list take the same input, and their outputs are joined.
Step = Conv | list[Conv] | Callable[[Tensor], Tensor]
AVERAGE = partial(avg_pool2d, kernel_size=3, stride=1, padding=1, count_include_pad=False)
LARGEST = partial(max_pool2d, kernel_size=3, stride=1, padding=1)
HALVE = partial(max_pool2d, kernel_size=3, stride=2)


def _chain(name: str, *layers: tuple[int, int | tuple[int, int]], halves: bool = False) -> list[Step]:
    strides = [*[1] * (len(layers) - 1), 1 + halves]
    return [Conv(f"branch{name}_{n + 1}", *layer, strides[n]) for n, layer in enumerate(layers)]


def _at_35(pooled: int) -> list[list[Step]]:
    return [
        [Conv("branch1x1", 64)],
        _chain("5x5", (48, 1), (64, 5)),
        _chain("3x3dbl", (64, 1), (96, 3), (96, 3)),
        [AVERAGE, Conv("branch_pool", pooled)],
    ]


def _at_17(inner: int) -> list[list[Step]]:
    return [
        [Conv("branch1x1", 192)],
        _chain("7x7", (inner, 1), (inner, ROW), (192, COLUMN)),
        _chain("7x7dbl", (inner, 1), (inner, COLUMN), (inner, ROW), (inner, COLUMN), (192, ROW)),
        [AVERAGE, Conv("branch_pool", 192)],
    ]


def _at_8(pool: Step) -> list[list[Step]]:
    def fork(name: str) -> list[Conv]:
        return [Conv(f"branch{name}a", 384, (1, 3)), Conv(f"branch{name}b", 384, (3, 1))]

    return [
        [Conv("branch1x1", 320)],
        [*_chain("3x3", (384, 1)), fork("3x3_2")],
        [*_chain("3x3dbl", (448, 1), (384, 3)), fork("3x3dbl_3")],
        [pool, Conv("branch_pool", 192)],
    ]


STEM: list[Step] = [
    Conv("Conv2d_1a_3x3", 32, 3, 2),
    Conv("Conv2d_2a_3x3", 32, 3, padded=False),
    Conv("Conv2d_2b_3x3", 64, 3),
    HALVE,
    Conv("Conv2d_3b_1x1", 80),
    Conv("Conv2d_4a_3x3", 192, 3, padded=False),
    HALVE,
]
BLOCKS: dict[str, list[list[Step]]] = {
    "5b": _at_35(32),
    "5c": _at_35(64),
    "5d": _at_35(64),
    "6a": [[Conv("branch3x3", 384, 3, 2)], _chain("3x3dbl", (64, 1), (96, 3), (96, 3), halves=True), [HALVE]],
    "6b": _at_17(128),
    "6c": _at_17(160),
    "6d": _at_17(160),
    "6e": _at_17(192),
    "7a": [
        _chain("3x3", (192, 1), (320, 3), halves=True),
        _chain("7x7x3", (192, 1), (192, ROW), (192, COLUMN), (192, 3), halves=True),
        [HALVE],
    ],
    "7b": _at_8(AVERAGE),
    "7c": _at_8(LARGEST),  # a slip in the 2015 graph, on which every published FID rests
}


class _Block(nn.Module):
    def __init__(self, width: int, branches: Sequence[Sequence[Step]]) -> None:
        super().__init__()
        self._branches, self.width = branches, 0
        for branch in branches:
            reached = width
            for step in branch:
                if not callable(step):
                    reached = sum(self._add(conv, reached) for conv in _joined(step))
            self.width += reached

    def _add(self, conv: Conv, width: int) -> int:
        padding = "same" if conv.padded and conv.stride == 1 else "valid"
        unit = nn.Sequential()
        unit.add_module("conv", nn.Conv2d(width, conv.width, conv.kernel, conv.stride, padding, bias=False))
        unit.add_module("bn", nn.BatchNorm2d(conv.width, eps=1e-3))
        self.add_module(conv.name, unit.append(nn.ReLU()))
        return conv.width

    def forward(self, features: Tensor) -> Tensor:
        return torch.cat([self._through(branch, features) for branch in self._branches], dim=1)

    def _through(self, branch: Sequence[Step], features: Tensor) -> Tensor:
        for step in branch:
            layers = [step] if callable(step) else [self.get_submodule(conv.name) for conv in _joined(step)]
            features = torch.cat([layer(features) for layer in layers], dim=1)
        return features


class Inception(_Block):
    def __init__(self) -> None:
        super().__init__(3, [STEM])
        for name, branches in BLOCKS.items():
            self.add_module(f"Mixed_{name}", block := _Block(self.width, branches))
            self.width = block.width

    def forward(self, features: Tensor) -> Tensor:
        """From pixels of 0 to 1 to 2048 features of each picture."""
        features = super().forward(interpolate(features, (SIDE, SIDE), mode="bilinear") * 2 - 1)
        for name in BLOCKS:
            features = self.get_submodule(f"Mixed_{name}")(features)
        return features.mean(dim=(2, 3))


def _joined(step: Conv | list[Conv]) -> list[Conv]:
    return step if isinstance(step, list) else [step]


def load(file: Path, device: str) -> Callable[[Picture], Floats]:
    return partial(in_batches, load_state(Inception(), file, device), device)
