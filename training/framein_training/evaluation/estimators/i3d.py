"""FVD's network: I3D for Kinetics-400, named as the weights that VideoGPT publishes are."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool3d, interpolate, max_pool3d, pad

from framein_engine.arrays import Floats, Picture

from .tensors import as_tensor, load_state

SIDE, CLASSES = 224, 400
Triple = tuple[int, int, int]  # time, rows, columns
# Each stage's pooling (kernel, stride), then the widths of the six convolutions in each of its blocks.
STAGES: dict[int, tuple[Triple, Triple, list[tuple[int, ...]]]] = {
    3: ((1, 3, 3), (1, 2, 2), [(64, 96, 128, 16, 32, 32), (128, 128, 192, 32, 96, 64)]),
    4: (
        (3, 3, 3),
        (2, 2, 2),
        [
            (192, 96, 208, 16, 48, 64),
            (160, 112, 224, 24, 64, 64),
            (128, 128, 256, 24, 64, 64),
            (112, 144, 288, 32, 64, 64),
            (256, 160, 320, 32, 128, 128),
        ],
    ),
    5: ((2, 2, 2), (2, 2, 2), [(256, 160, 320, 32, 128, 128), (384, 192, 384, 48, 128, 128)]),
}


def _padded(video: Tensor, kernel: Sequence[int], stride: Sequence[int]) -> Tensor:
    """As TensorFlow's SAME does it: any odd cell goes at the end."""
    sides = zip(video.shape[2:], kernel, stride, strict=True)
    needed = [max(0, (math.ceil(length / step) - 1) * step + reach - length) for length, reach, step in sides]
    return pad(video, [part for total in reversed(needed) for part in (total // 2, total - total // 2)])


class _Pool(nn.Module):
    def __init__(self, kernel: Triple, stride: Triple) -> None:
        super().__init__()
        self._shape = kernel, stride

    def forward(self, video: Tensor) -> Tensor:
        return max_pool3d(_padded(video, *self._shape), *self._shape)


class _Unit(nn.Module):
    def __init__(self, given: int, width: int, kernel: int = 1, stride: int = 1) -> None:
        super().__init__()
        self.conv3d, self.bn = nn.Conv3d(given, width, kernel, stride, bias=False), nn.BatchNorm3d(width)

    def forward(self, video: Tensor) -> Tensor:
        return torch.relu(self.bn(self.conv3d(_padded(video, self.conv3d.kernel_size, self.conv3d.stride))))


class _Block(nn.Module):
    def __init__(self, given: int, widths: Sequence[int]) -> None:
        super().__init__()
        plain, first_in, first, second_in, second, pooled = widths
        self.b0 = _Unit(given, plain)
        self.b1a, self.b1b = _Unit(given, first_in), _Unit(first_in, first, 3)
        self.b2a, self.b2b = _Unit(given, second_in), _Unit(second_in, second, 3)
        self.b3a, self.b3b = _Pool((3, 3, 3), (1, 1, 1)), _Unit(given, pooled)
        self.width = plain + first + second + pooled

    def forward(self, video: Tensor) -> Tensor:
        pairs = (self.b1a, self.b1b), (self.b2a, self.b2b), (self.b3a, self.b3b)
        return torch.cat([self.b0(video), *(second(first(video)) for first, second in pairs)], dim=1)


class I3D(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.Conv3d_1a_7x7, self.pool2 = _Unit(3, 64, 7, 2), _Pool((1, 3, 3), (1, 2, 2))
        self.Conv3d_2b_1x1, self.Conv3d_2c_3x3 = _Unit(64, 64), _Unit(64, width := 192, 3)
        for stage, (kernel, stride, blocks) in STAGES.items():
            self.add_module(f"pool{stage}", _Pool(kernel, stride))
            for letter, widths in zip("bcdef", blocks, strict=False):
                self.add_module(f"Mixed_{stage}{letter}", block := _Block(width, widths))
                width = block.width
        self.logits = nn.ModuleDict({"conv3d": nn.Conv3d(width, CLASSES, 1)})

    def forward(self, frames: Tensor) -> Tensor:
        """From nine or more frames of 0 to 1 to the logits (1, 400) of their central square."""
        size = [math.ceil(side * SIDE / min(frames.shape[2:])) for side in frames.shape[2:]]
        top, left = ((side - SIDE) // 2 for side in size)
        square = interpolate(frames, size, mode="bilinear")[..., top : top + SIDE, left : left + SIDE]
        video = square.transpose(0, 1)[None] * 2 - 1
        for layer in [*self.children()][:-1]:
            video = layer(video)
        return torch.mean(self.logits["conv3d"](avg_pool3d(video, (2, 7, 7), 1)), dim=(2, 3, 4))


def load(file: Path, device: str) -> Callable[[Picture], Floats]:
    network = load_state(I3D(), file, device)

    @torch.inference_mode()
    def features(frames: Picture) -> Floats:
        logits: Tensor = network(as_tensor(frames, device))
        return logits.cpu().numpy()

    return features
