"""Runs each recipe once to warm it and once to time it, and prints the table."""

import gc
import json
import platform
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import torch
from platformdirs import user_cache_path

from ..arrays import Size
from ..errors import BadInput, RenderFailed
from ..hardware import choose_device
from ..job import Job
from ..models.catalog import Model, find_model
from ..models.diffusion.renderer import Diffusion
from ..models.diffusion.text import TextEncoder
from ..models.diffusion.tuning import Tuning
from ..models.diffusion.wan import TEXT_TOKENS
from ..models.renderer import LoadedModel
from ..plan.plan import make_plan
from ..render import render
from ..settings import Settings
from ..shot import Shot
from .baselines import Baseline
from .subject import PROMPT, make_random_model, make_shot

BASELINES = ("authors", "stock")
RECIPES = (*BASELINES, "exact", "final", "draft")
STAGES = ("draw", "encode", "denoise", "decode", "finish", "write", "total")
WARM_UP_STEPS = 2


@dataclass(frozen=True)
class Result:
    recipe: str
    tuning: str
    working_size: Size
    passes: int
    warm_up_seconds: float
    seconds: dict[str, float]
    peak_gibibytes: float


def run_bench(settings: Settings, recipes: Sequence[str] | None, tiny: bool, json_path: Path | None) -> None:
    if unknown := set(recipes or ()) - set(RECIPES):
        raise BadInput(f'recipe: there is no "{min(unknown)}". The recipes are {", ".join(RECIPES)}.')
    device, model = choose_device(settings.device), find_model(settings.model, settings.base)
    if model.family != "wan" or not model.limits.identities:
        raise BadInput("model: the baselines are recipes for wan, stage 2. Give that, or a checkpoint of it.")
    tiny = tiny or device == "cpu"
    random = tiny or not all(weights.present for weights in model.weights)
    facts = {
        "device": f"{platform.machine()} CPU" if device == "cpu" else torch.cuda.get_device_name(device),
        "torch": str(torch.__version__),
        "weights": (
            "TINY RANDOM, on a small shot. This rehearses the benchmark, and says nothing of the real model's speed."
            if tiny
            else "FULL-SIZE RANDOM, as the real ones are absent. Time and memory do not depend on their values."
            if random
            else model.name
        ),
    }
    print(*(f"{name}: {fact}" for name, fact in facts.items()), sep="\n", flush=True)
    results: list[Result] = []
    # Not the temporary folder, which may be in memory.
    with TemporaryDirectory(prefix="bench-", dir=user_cache_path("framein", ensure_exists=True)) as scratch:
        folder = Path(scratch)
        shot = make_shot(folder, tiny)
        model = make_random_model(folder, device, tiny) if random else model
        _print_row("recipe", "size", "passes", *STAGES, "peak GiB", "warm-up", tuning="tuning")
        for recipe in (each for each in RECIPES if each in (recipes or RECIPES)):
            gc.collect()
            torch.cuda.empty_cache()
            try:
                results.append(_time_recipe(recipe, shot, model, device, folder / recipe))
            except (torch.OutOfMemoryError, RenderFailed) as error:
                print(f"{recipe:>9} failed: {str(error).splitlines()[0]}")
                continue
            _print_result(results[-1])
            if json_path:
                json_path.write_text(json.dumps(facts | {"results": [asdict(each) for each in results]}, indent=2))
    _print_ratios(results)


def _time_recipe(recipe: str, shot: Shot, model: Model, device: str, out: Path) -> Result:
    settings = Settings.check({"quality": "exact" if recipe in BASELINES else recipe}, "recipe")
    job = Job(shot, settings, model, "benchmark", device, make_plan(shot, model.limits, settings))
    if recipe in BASELINES:
        baseline = Baseline(job, tuned=recipe == "stock")
        warm_up = baseline.run(out, WARM_UP_STEPS)["total"]
        seconds, peak = _with_peak_memory(lambda: baseline.run(out, baseline.steps), device)
        return Result(recipe, _describe(baseline.tuning), job.plan.size, 2 * baseline.steps, warm_up, seconds, peak)

    loaded = LoadedModel()
    diffusion = loaded.renderer_for(job)
    assert isinstance(diffusion, Diffusion)
    assert isinstance(diffusion.embed, TextEncoder)
    for prompt in (PROMPT, ""):
        width = diffusion.rig.family.transformer.config.text_dim
        diffusion.embed.embeddings[prompt] = torch.randn(1, TEXT_TOKENS, width)
    brief = replace(job, settings=settings.model_copy(update={"steps": WARM_UP_STEPS}))
    warm_up = render(brief, out, loaded=loaded)["seconds"]["total"]
    seconds, peak = _with_peak_memory(lambda: render(job, out, loaded=loaded)["seconds"], device)
    tuning = _describe(diffusion.rig.tuning) + ", offloaded" * diffusion.rig.offloaded
    return Result(recipe, tuning, job.plan.size, job.sampling.passes if job.sampling else 0, warm_up, seconds, peak)


def _with_peak_memory(work: Callable[[], dict[str, float]], device: str) -> tuple[dict[str, float], float]:
    """In GiB: what torch allocated on a card, or the whole process on a CPU."""
    if device != "cpu":
        torch.cuda.reset_peak_memory_stats(device)
        return work(), torch.cuda.max_memory_allocated(device) / 2**30
    samples, done = [0], threading.Event()

    def watch() -> None:
        while not done.is_set():
            samples.append(psutil.Process().memory_info().rss)
            time.sleep(0.02)

    threading.Thread(target=watch).start()
    try:
        return work(), max(samples) / 2**30
    finally:
        done.set()


def _describe(tuning: Tuning) -> str:
    return str(tuning.dtype).removeprefix("torch.") + ", FP8" * tuning.fp8 + ", compiled" * tuning.compiled


def _print_row(*cells: object, tuning: str) -> None:
    print(*(f"{cell:>9}" for cell in cells), f" {tuning}", flush=True)


def _print_result(result: Result) -> None:
    times = [f"{result.seconds.get(stage, 0):.2f}" for stage in STAGES]
    size, memory = "{}x{}".format(*result.working_size), f"{result.peak_gibibytes:.1f}"
    _print_row(
        result.recipe, size, result.passes, *times, memory, f"{result.warm_up_seconds:.1f}", tuning=result.tuning
    )


def _print_ratios(results: list[Result]) -> None:
    baselines = [result for result in results if result.recipe in BASELINES]
    for ours in (result for result in results if baselines and result not in baselines):
        ratios = [f"{other.seconds['total'] / ours.seconds['total']:.1f}x {other.recipe}" for other in baselines]
        print(f"{ours.recipe}: {', '.join(ratios)}")
    if any(result.recipe == "stock" and "FP8" not in result.tuning for result in results):
        print("stock ran without FP8, which needs an Ada card or later and the bench extra.")
