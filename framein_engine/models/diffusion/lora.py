"""Merges a LoRA, as PEFT saves it, into a transformer. Sampling then costs what it did, and needs no PEFT."""

import json
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from ...errors import BadInput
from ..catalog import ADAPTER

PREFIX, DOWN, UP = "base_model.model.", ".lora_A.weight", ".lora_B.weight"


@torch.no_grad()
def merge_lora(transformer: nn.Module, folder: Path) -> None:
    try:
        config, tensors = json.loads((folder / "adapter_config.json").read_bytes()), load_file(folder / ADAPTER)
        scale = config["lora_alpha"] / config["r"] ** (0.5 if config.get("use_rslora") else 1)
    except (OSError, ValueError, KeyError, SafetensorError) as error:
        raise BadInput(f"model: the LoRA in {folder} cannot be read. ({error})") from error
    layers = [name.removesuffix(DOWN) for name in tensors if name.endswith(DOWN)]
    if not layers or len(tensors) != 2 * len(layers) or config.get("rank_pattern") or config.get("alpha_pattern"):
        raise BadInput(f"model: {folder} is not a plain LoRA of one rank, which is the only kind that framein loads.")
    weights = dict(transformer.named_parameters())
    for layer in layers:
        weight = weights.get(f"{layer.removeprefix(PREFIX)}.weight")
        change = tensors[layer + UP].float() @ tensors[layer + DOWN].float()
        if weight is None or weight.shape != change.shape:
            raise BadInput(f"model: the LoRA in {folder} was trained on another network: {layer} does not fit.")
        weight.copy_(weight.float() + scale * change)
