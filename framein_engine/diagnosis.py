"""What this machine can run, and what to do about the rest."""

import platform
from collections.abc import Iterator
from importlib.metadata import version
from importlib.util import find_spec
from typing import NamedTuple

import psutil

from .cutout import SEGMENTER
from .hardware import cuda_problem, nvidia_cards, torch_build
from .job import default_model
from .models.catalog import MODELS
from .settings import Settings


class Finding(NamedTuple):
    good: bool
    text: str


def diagnose() -> Iterator[Finding]:
    torch_version, cuda_version = torch_build()
    memory = psutil.virtual_memory().total / 2**30
    yield Finding(True, f"framein {version('framein')}, Python {platform.python_version()}, {platform.platform()}")
    yield Finding(True, f"{psutil.cpu_count()} cores, {memory:.0f} GiB of memory")
    yield Finding(True, f"torch {torch_version}, built for {f'CUDA {cuda_version}' if cuda_version else 'the CPU'}")
    for card in nvidia_cards():
        yield Finding(True, card.name + (f", {card.gibibytes:.0f} GiB" if card.gibibytes else ""))
    if problem := cuda_problem():
        yield Finding(False, f"No CUDA: {problem}")
    else:
        yield from _try_cuda()
    if not SEGMENTER.present:
        yield Finding(False, f"SAM 2 is downloaded when a shot first needs it: {SEGMENTER.describe()}")
    for name, model in MODELS.items():
        missing = sum(weights.size for weights in model.weights if not weights.present)
        if model.needs_gpu and problem:
            if not model.research:
                yield Finding(False, f"{name} needs an NVIDIA card. Run `framein serve` on a machine that has one.")
        elif not missing:
            yield Finding(True, f"{name} is ready")
        elif not model.research:
            yield Finding(False, f"{name} lacks about {missing / 1e9:.0f} GB of weights: framein models fetch {name}")
    yield Finding(True, f"auto uses {default_model(Settings())[0].name}")


def _try_cuda() -> Iterator[Finding]:
    import torch

    try:
        torch.ones(1, device="cuda").sum().item()
    except (RuntimeError, AssertionError) as error:
        reason = str(error).partition("\n")[0]
        yield Finding(False, f"Torch cannot use the card. Update the NVIDIA driver, or torch. ({reason})")
        return
    from .models.diffusion.tuning import Tuning

    tuning = Tuning.choose("cuda", "final")
    yield Finding(True, f"CUDA works, in {str(tuning.dtype).removeprefix('torch.')}")
    yield Finding(tuning.fp8, "FP8 works" if tuning.fp8 else "No FP8 on this card and torch, so takes are slower")
    if not find_spec("triton"):
        advice = " The package triton-windows provides it." if platform.system() == "Windows" else ""
        yield Finding(False, f"No Triton, so the model runs uncompiled and takes are slower.{advice}")
