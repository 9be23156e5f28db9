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
from ..catalog import Model
from ..weights import Weights
from .cogvideox import CogVideoX
from .family import Family
from .lora import merge_lora
from .mini import SCHEDULER, Codec, Mini
from .renderer import Diffusion
from .text import TextEncoder
from .tuning import Rig, Tuning
from .wan import Wan

FAMILIES: dict[str, type[Family]] = {"wan": Wan, "cogvideox": CogVideoX, "mini": Mini}


def loading_key(job: Job) -> tuple[Any, ...]:
    """Two jobs with the same key can share a loaded model."""
    model = job.model
    folders = [folder_of(source) for source in (model.checkpoint, model.adapter, model.base) if source]
    written = [file.stat().st_mtime_ns for folder in folders for file in sorted(folder.glob("*.safetensors"))]
    return *folders, written, model.limits.identities, Tuning.choose(job.device, job.settings.quality)


def load_diffusion(job: Job) -> Diffusion:
    tuning = Tuning.choose(job.device, job.settings.quality)
    family = load_family(job, tuning)
    return Diffusion(Rig(family, tuning), TextEncoder(family, base_folder(job.model), tuning), repr(loading_key(job)))


def load_family(job: Job, tuning: Tuning) -> Family:
    return assemble_family(load_transformer(job.model, tuning.dtype), job.model, tuning)


def load_transformer(model: Model, dtype: torch.dtype) -> Any:
    transformer = load_network(FAMILIES[model.family].transformer_class, folder_of(model.checkpoint), dtype)
    if model.adapter:
        merge_lora(transformer, model.adapter)
    return transformer


def assemble_family(transformer: Any, model: Model, tuning: Tuning) -> Family:
    kind, base = FAMILIES[model.family], base_folder(model)
    if base is None:
        return kind(transformer, Codec(), kind.scheduler_class(**SCHEDULER), model.limits.identities)
    vae = load_network(kind.vae_class, base / "vae", tuning.vae_dtype)
    return kind(transformer, vae, kind.scheduler_class.from_pretrained(base / "scheduler"), model.limits.identities)


def load_network(network_class: Any, folder: Path, dtype: torch.dtype) -> Any:
    for library in (diffusers, transformers):
        library.utils.logging.set_verbosity_error()
        library.utils.logging.disable_progress_bar()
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


def base_folder(model: Model) -> Path | None:
    """`mini` has none."""
    return folder_of(model.base) if model.base else None


def folder_of(source: Weights | Path | None) -> Path:
    assert source is not None, "only a model that has this part asks for it"
    return source.folder() if isinstance(source, Weights) else source
