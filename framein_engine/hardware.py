"""What this machine can compute on, found without importing torch, which takes seconds."""

import os
import runpy
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from .errors import BadInput


@dataclass(frozen=True)
class Gpu:
    name: str
    gibibytes: float | None
    capability: float  # 8.9 and up have FP8


@cache
def nvidia_cards() -> tuple[Gpu, ...]:
    query = ["nvidia-smi", "--query-gpu=name,memory.total,compute_cap", "--format=csv,noheader,nounits"]
    try:
        lines = subprocess.run(query, capture_output=True, text=True, check=True, timeout=20).stdout.splitlines()
    except (OSError, subprocess.SubprocessError):
        return ()
    rows = [[cell.strip() for cell in line.split(",")] for line in lines if line.strip()]
    # A card that shares the system's memory gives "[N/A]".
    return tuple(Gpu(name, int(size) / 1024 if size.isdigit() else None, float(level)) for name, size, level in rows)


@cache
def torch_build() -> tuple[str, str | None]:
    """Torch's version, and the CUDA version that it was built for, if any."""
    spec = find_spec("torch")
    if spec is None or spec.origin is None:
        return "not installed", None
    facts = runpy.run_path(str(Path(spec.origin).with_name("version.py")))
    return facts["__version__"], facts["cuda"]


def cuda_problem() -> str | None:
    """Why CUDA cannot be used, and how to mend that; None if it can."""
    if not (cards := nvidia_cards()):
        return "this machine has no NVIDIA card with a driver"
    if torch_build()[1] is None:
        # CUDA 13 dropped the cards before Turing, and CUDA 12.6 knows none after Hopper.
        build = "cu130" if cards[0].capability >= 7.5 else "cu126"
        mend = (
            f'"{sys.executable}" -m pip install --force-reinstall torch --index-url https://download.pytorch.org/whl/'
        )
        return (
            f"this machine has an {cards[0].name}, but its torch is for the CPU only. To mend that, run: {mend}{build}"
        )
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return "CUDA_VISIBLE_DEVICES hides every card"
    return None


def choose_device(wanted: str) -> str:
    if wanted == "cpu":
        return wanted
    problem = cuda_problem()
    if wanted == "auto":
        return "cpu" if problem else "cuda"
    if problem:
        raise BadInput(f"device: {wanted} cannot be used, because {problem}")
    return wanted
