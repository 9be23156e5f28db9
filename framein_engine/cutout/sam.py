"""SAM 2: from a picture and some points to masks that might be meant."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import Sam2Model
from transformers.image_utils import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from transformers.utils import logging

from ..arrays import Floats, Picture
from ..geometry import resize
from .memo import Memo, fingerprint

_embeddings: Memo[list[torch.Tensor]] = Memo(192 << 20, lambda levels: sum(level.nbytes for level in levels))


class Segmenter:
    """Answers questions about one picture. The picture is encoded once; a question costs far less."""

    def __init__(self, picture: Picture, folder: Path, device: str) -> None:
        self._network = _load(folder)
        self._side: int = self._network.config.prompt_encoder_config.image_size
        self._embedding = _embeddings.get((folder, fingerprint(picture)), lambda: self._embed(picture, device))

    @torch.inference_mode()
    def ask(self, points: Floats, labels: list[int]) -> tuple[Floats, Floats]:
        """Three masks as logits on a square grid, and the overlap with the truth that it expects of each.

        Points are (x, y) as fractions of the picture. Labels: 0 outside, 1 inside, 2 and 3 the corners of a box.
        """
        answer = self._network(
            image_embeddings=self._embedding,
            input_points=torch.tensor(points * self._side - 0.5, dtype=torch.float32)[None, None],
            input_labels=torch.tensor(labels)[None, None],
        )
        return answer.pred_masks[0, 0].numpy(), answer.iou_scores[0, 0].numpy()

    def _embed(self, picture: Picture, device: str) -> list[torch.Tensor]:
        # One axis at a time, since one may shrink while the other grows.
        square = resize(resize(picture, (self._side, picture.shape[0])), (self._side, self._side))
        pixels = ((square / 255 - IMAGENET_DEFAULT_MEAN) / IMAGENET_DEFAULT_STD).astype(np.float32)
        try:
            self._network.to(device)
            levels = self._network.get_image_embeddings(torch.from_numpy(pixels).permute(2, 0, 1)[None].to(device))
            levels = [level.float().cpu() for level in levels]
        finally:
            # The video model needs all of the card, and questions are quick on the CPU.
            self._network.to("cpu")
            if device != "cpu":
                torch.cuda.empty_cache()
        return list(levels)


@lru_cache(maxsize=1)
def _load(folder: Path) -> Any:
    # Meta's files are for the video model, of which this is the part for stills: loading says so at length.
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        return Sam2Model.from_pretrained(folder, local_files_only=True).eval()
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
