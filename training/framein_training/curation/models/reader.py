"""Overlaid text, found by the PP-OCR networks that come with RapidOCR."""

from functools import cache
from typing import Any

import numpy as np

from framein_engine.arrays import Picture
from framein_engine.geometry import Box

from ..footage import shrunk

SIDE = 640  # the longer one, while reading
SURE = 0.85
FEWEST_LETTERS = 3
MOST_SLANT = 3  # degrees; titles are level, as writing in the scene seldom is


def read_text(picture: Picture) -> list[Box]:
    """Around each level line that can be read. A texture may look like text, but says nothing."""
    small = shrunk(picture, SIDE)
    scale = small.shape[1] / picture.shape[1]
    lines = _engine()(np.ascontiguousarray(small[..., ::-1]))
    if not getattr(lines, "txts", None):
        return []
    return [
        Box.around(corners / scale)
        for corners, text in zip(lines.boxes, lines.txts, strict=True)
        if sum(map(str.isalnum, text)) >= FEWEST_LETTERS
        and abs(np.angle(complex(*(corners[1] - corners[0])), deg=True)) <= MOST_SLANT
    ]


@cache
def _engine() -> Any:
    import torch
    from rapidocr import RapidOCR

    return RapidOCR(
        params={
            "Global.log_level": "error",
            "Global.use_cls": False,
            "Global.text_score": SURE,
            "Det.limit_side_len": 32,  # it would enlarge any picture with a shorter side than this
            "EngineConfig.onnxruntime.intra_op_num_threads": torch.get_num_threads(),
        }
    )
