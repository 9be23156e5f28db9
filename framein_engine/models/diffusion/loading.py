"""Loads a checkpoint and its base, as their authors publish them."""

import json
from pathlib import Path
from typing import Any

import diffusers
import torch
import transformers
from safetensors import SafetensorError

from ...errors import BadInput
from ...job import Job
from ..weights import Weights
from .cogvideox import CogVideoX
from .family import Family
from .renderer import Diffusion
from .text import TextEncoder
from .tuning import Rig, Tuning
from .wan import Wan

FAMILIES: dict[str, type[Family]] = {"wan": Wan, "cogvideox": CogVideoX}


def loading_key(job: Job) -> tuple[Any, ...]:
    """Two jobs with the same key can share a loaded model."""
    folders = _folder(job.model.checkpoint), _folder(job.model.base)
    written = [file.stat().st_mtime_ns for file in sorted(folders[0].glob("*.safetensors"))]
    return *folders, written, job.model.limits.identities, Tuning.choose(job.device, job.settings.quality)


def load_diffusion(job: Job) -> Diffusion:
    tuning, base = Tuning.choose(job.device, job.settings.quality), _folder(job.model.base)
    family = load_family(job, tuning)
    return Diffusion(Rig(family, tuning), TextEncoder(family, base, tuning), repr(loading_key(job)))


def load_family(job: Job, tuning: Tuning) -> Family:
    for library in (diffusers, transformers):
        library.utils.logging.set_verbosity_error()
        library.utils.logging.disable_progress_bar()
    kind, checkpoint, base = FAMILIES[job.model.family], _folder(job.model.checkpoint), _folder(job.model.base)
    return kind(
        _load_network(kind.transformer_class, checkpoint, tuning.dtype),
        _load_network(kind.vae_class, base / "vae", tuning.vae_dtype),
        kind.scheduler_class.from_pretrained(base / "scheduler"),
        job.model.limits.identities,
    )


def _load_network(network_class: Any, folder: Path, dtype: torch.dtype) -> Any:
    try:
        found = json.loads((folder / "config.json").read_bytes()).get("_class_name")
        if found != network_class.__name__:
            raise BadInput(f"base: {folder} holds a {found}, but this checkpoint needs a {network_class.__name__}.")
        network, report = network_class.from_pretrained(folder, torch_dtype=dtype, output_loading_info=True)
    except (OSError, ValueError, SafetensorError) as error:
        raise BadInput(f"model: the weights in {folder} cannot be read. Fetch them again. ({error})") from error
    # Diffusers would carry on with these left empty.
    if missing := sorted(report["missing_keys"]):
        raise BadInput(f"model: the weights in {folder} lack {len(missing)} tensors, such as {missing[0]}.")
    return network


def _folder(source: Weights | Path | None) -> Path:
    assert source is not None, "a generative model has both a checkpoint and a base"
    return source.folder() if isinstance(source, Weights) else source
