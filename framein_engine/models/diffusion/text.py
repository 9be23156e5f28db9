"""Prompts as embeddings. The encoder is as large as the transformer, so it is loaded only for prompts that are new."""

from collections.abc import Sequence
from pathlib import Path

import torch
from accelerate import cpu_offload
from torch import Tensor
from transformers import AutoTokenizer

from .family import Family
from .tuning import Tuning

MOST_REMEMBERED = 64
BATCH = 8


class TextEncoder:
    def __init__(self, family: Family, base: Path, tuning: Tuning) -> None:
        self._family, self._base, self._tuning = family, base, tuning
        self.embeddings: dict[str, Tensor] = {}

    def __call__(self, prompt: str, upcoming: Sequence[str] = ()) -> Tensor:
        """If the encoder has to be loaded, it does some of `upcoming` too."""
        if prompt not in self.embeddings:
            new = [each for each in dict.fromkeys([prompt, *upcoming]) if each not in self.embeddings][:BATCH]
            self.embeddings.update(zip(new, self._encode(new).cpu().split(1), strict=True))
        self.embeddings[prompt] = self.embeddings.pop(prompt)
        for oldest in list(self.embeddings)[:-MOST_REMEMBERED]:
            del self.embeddings[oldest]
        return self.embeddings[prompt].to(self._tuning.device, self._tuning.dtype)

    @torch.no_grad()
    def _encode(self, prompts: list[str]) -> Tensor:
        tuning = self._tuning
        tokenizer = AutoTokenizer.from_pretrained(self._base / "tokenizer")
        encoder = self._family.text_encoder_class.from_pretrained(self._base / "text_encoder", dtype=tuning.text_dtype)
        # One layer at a time is on the device.
        return self._family.embed_text(tokenizer, cpu_offload(encoder, tuning.device), prompts, tuning.device)
