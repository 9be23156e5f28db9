"""The estimators that are stock transformers models."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image
from torch import Tensor
from torch.nn.functional import interpolate

from framein_engine.arrays import Floats, Picture
from framein_engine.errors import BadInput

from .tensors import as_tensor, in_batches, standardised

DINO_SIDE = 224


class Dino:
    def __init__(self, folder: Path, device: str) -> None:
        self._network, self._device = _load(transformers.AutoModel, folder, dtype=torch.float32).to(device), device

    def __call__(self, frames: Picture) -> Floats:
        """The class token of each frame."""
        return in_batches(self._features, self._device, frames)

    def _features(self, pixels: Tensor) -> Tensor:
        size = [round(side * DINO_SIDE / min(pixels.shape[2:])) for side in pixels.shape[2:]]
        pixels = interpolate(pixels, size, mode="bilinear", antialias=True)
        tokens: Tensor = self._network(standardised(pixels)).last_hidden_state
        return tokens[:, 0]


class Segmenter:
    def __init__(self, folder: Path, device: str) -> None:
        self._network = _load(transformers.Sam2VideoModel, folder, dtype=torch.float32).to(device)
        self._device = device

    @torch.inference_mode()
    def __call__(self, frames: Picture, points: Floats) -> Picture:
        """A boolean mask for each frame, of what `points` lie on in the first."""
        height, width = frames.shape[1:3]
        side = self._network.config.image_size
        session = transformers.Sam2VideoInferenceSession(
            video_height=height, video_width=width, inference_device=self._device, dtype=torch.float32
        )
        clicks = {
            "point_coords": torch.tensor(points / (width, height) * side - 0.5, dtype=torch.float32)[None, None],
            "point_labels": torch.ones(1, 1, len(points), dtype=torch.int32),
        }
        session.add_point_inputs(session.obj_id_to_idx(0), 0, clicks)
        session.obj_with_new_inputs = [0]
        masks = []
        for frame in frames:
            pixels = interpolate(as_tensor(frame[None], self._device), (side, side), mode="bilinear", antialias=True)
            logits = self._network(session, frame=standardised(pixels)[0]).pred_masks
            masks.append((interpolate(logits, (height, width), mode="bilinear")[0, 0] > 0).cpu().numpy())
        return np.stack(masks)


class Judge:
    def __init__(self, folder: Path, device: str) -> None:
        # The frames are small already: tiles of each would only multiply the tokens.
        self._processor = transformers.AutoProcessor.from_pretrained(folder, do_image_splitting=False)
        # On CUDA it is spread over the cards and main memory, since the paper's model outgrows most cards.
        placement = {"dtype": torch.float32} if device == "cpu" else {"dtype": "auto", "device_map": "auto"}
        self._network = _load(transformers.AutoModelForImageTextToText, folder, **placement)

    @torch.inference_mode()
    def __call__(self, frames: Picture, question: str) -> bool | None:
        """None if the answer is neither yes nor no."""
        content = [*({"type": "image"} for _ in frames), {"type": "text", "text": question}]
        prompt = self._processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)
        inputs = self._processor(text=[prompt], images=[[*map(Image.fromarray, frames)]], return_tensors="pt")
        inputs = inputs.to(self._network.device, self._network.dtype)
        tokens = self._network.generate(**inputs, max_new_tokens=4, do_sample=False)[0, inputs["input_ids"].shape[1] :]
        answer = re.match(r"\W*(yes|no)\b", self._processor.decode(tokens, skip_special_tokens=True).lower())
        return answer[1] == "yes" if answer else None


def _load(kind: Any, folder: Path, **options: Any) -> Any:
    """transformers would fill what a folder lacks with random numbers."""
    transformers.logging.disable_progress_bar()
    network, found = kind.from_pretrained(folder, local_files_only=True, output_loading_info=True, **options)
    if lacking := sorted(found["missing_keys"]):
        raise BadInput(f"{folder} does not hold the weights of {type(network).__name__}: it has no {lacking[0]}.")
    return network.eval()
