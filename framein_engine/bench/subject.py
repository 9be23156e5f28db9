"""What is timed: one exit and one entrance on the largest canvas, and weights to render it with."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from diffusers import AutoencoderKLWan, UniPCMultistepScheduler, WanTransformer3DModel

from ..geometry import Box
from ..models.catalog import WAN, Model
from ..shot import Shot
from ..shot.format import ShotFile
from ..shot.read import load_shot
from . import configs

PROMPT = "A horse walks off to the right, and a sheep comes in from the left."
TINY_SCALE = 1 / 4
TINY_CLIPS = {"heights": (96, 160), "most_pixels": 320 * 160, "draft_pixels": 224 * 96, "frames": (9, 9)}


def make_shot(folder: Path, tiny: bool) -> Shot:
    """A 736 x 480 plate on a 1280 x 704 canvas, for 81 frames: the geometry of the paper's horse shot."""
    scale, last = (TINY_SCALE, 8) if tiny else (1, 80)

    def scaled(*values: float) -> list[int]:
        return [round(value * scale) for value in values]

    def track(*ends: float) -> list[list[int]]:
        return [[0, *scaled(*ends[:2])], [last, *scaled(*ends[2:])]]

    width, height = scaled(736, 480)
    plate = cv2.resize(np.random.default_rng(0).integers(0, 256, (60, 92, 3), np.uint8), (width, height))
    mask = np.zeros((height, width), np.uint8)
    mask[Box(*scaled(220, 130, 620, 420)).slices] = 255
    sheep = np.dstack([plate, mask])
    for name, picture in {"plate.png": plate, "mask.png": mask, "sheep.png": sheep}.items():
        cv2.imencode(".png", picture)[1].tofile(folder / name)
    horse = {"mask": "mask.png", "tracks": [track(530, 350, 1180, 360), track(800, 330, 1270, 310)]}
    fields = {
        "plate": "plate.png",
        "prompt": PROMPT,
        "frames": last + 1,
        "fps": 12,
        "expand": dict(zip(("left", "top", "right", "bottom"), scaled(224, 128, 320, 96), strict=True)),
        "actors": [horse, {"identity": "sheep.png", "tracks": [track(40, 450, 520, 445)]}],
    }
    document = ShotFile.check(fields, "the benchmark's shot")
    return load_shot(document, {name: folder / name for _, name in document.pictures()})


def make_random_model(folder: Path, device: str, tiny: bool) -> Model:
    """Saved as the real files are, to load by the same code. Prompts are not timed, so there is no text encoder."""
    torch.manual_seed(0)
    torch.set_default_dtype(torch.bfloat16)
    try:
        with torch.device(device):
            transformer: Any = WanTransformer3DModel(**(configs.TINY_TRANSFORMER if tiny else configs.TRANSFORMER))
            vae: Any = AutoencoderKLWan(**(configs.TINY_VAE if tiny else configs.VAE))
    finally:
        torch.set_default_dtype(torch.float32)
    transformer.save_pretrained(folder / "checkpoint", max_shard_size="2GB")
    vae.save_pretrained(folder / "base" / "vae")
    scheduler: Any = UniPCMultistepScheduler(**configs.SCHEDULER)
    scheduler.save_pretrained(folder / "base" / "scheduler")
    model = replace(WAN, checkpoint=folder / "checkpoint", base=folder / "base")
    if tiny and WAN.limits.clips:
        return replace(model, limits=replace(WAN.limits, clips=WAN.limits.clips.model_copy(update=TINY_CLIPS)))
    return model
