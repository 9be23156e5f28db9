"""Golden data from the authors' own pipelines. Skipped where it is absent."""

import json

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from framein_engine.condition.clip import Conditioner
from framein_engine.cutout import cut_out
from framein_engine.job import prepare
from framein_engine.models.diffusion.denoise import denoise
from framein_engine.models.renderer import LoadedModel
from framein_engine.render import render
from framein_engine.settings import Settings
from framein_engine.shot import read_shot
from tests.support import PARITY, framein, psnr, read_frames, read_picture

CASES = [
    pytest.param(case, id=f"{family}-{case.name}")
    for family in ("wan", "cogvideox")
    for case in sorted(PARITY.glob(f"{family}/cases/*"))
]


def job_for(case):
    kit, spec = case.parent.parent, json.loads((case / "case.json").read_text())
    options = {"steps": spec["steps"], "guidance": spec["guidance"], "quality": "exact", "device": "cpu"}
    settings = Settings(model=str(kit / "checkpoint"), base=kit / "base", **options)
    return prepare(read_shot(case / "shot.json"), settings), spec


def worst_psnr(take, case):
    expected = [read_picture(path) for path in sorted((case / "expected").glob("*.png"))]
    return min(psnr(ours, theirs) for ours, theirs in zip(read_frames(take), expected, strict=True))


@pytest.mark.parametrize("case", CASES)
def test_frames_match(case, tmp_path):
    job, spec = job_for(case)
    render(job, tmp_path)
    assert worst_psnr(tmp_path, case) >= spec["min_psnr"]


@pytest.mark.parametrize("case", CASES)
def test_intermediates_match(case):
    job, spec = job_for(case)
    model, (clip,) = LoadedModel().renderer_for(job), job.plan.clips
    cutouts = {actor: cut_out(job.shot, actor, "cpu") for actor in job.plan.cut_out}
    pictures = Conditioner(job.shot, job.plan, job.model.limits.clips, cutouts).pictures(clip, None)
    drawn = {"first_frame": pictures.first_frame, "identity": pictures.identity}
    drawn |= {f"trajectory_{index:04d}": frame for index, frame in enumerate(pictures.tracks)}
    for path in case.glob("conditions/*.png"):
        assert np.abs(drawn[path.stem].astype(int) - read_picture(path)).max() <= 1, path.name

    given = model.rig.family.encode(pictures, torch.Generator().manual_seed(job.shot.seed))
    text, no_text = model.embed(clip.prompt, []), model.embed("", [])
    ours = {
        "noise": given.noise,
        "first_frame_latent": given.first_frame,
        "trajectory_latent": given.tracks,
        "identity_latent": given.identity,
        "final_latents": denoise(model.rig, given, text, no_text, job.sampling, lambda _: None),
    }
    ours = {name: x[:, :8] if job.model.family == "wan" else x[:, :4].transpose(1, 2) for name, x in ours.items()}
    golden = load_file(case / "intermediates.safetensors")
    for name, value in (ours | {"prompt_embedding": text[..., :8]}).items():
        error = (value.reshape(golden[name].shape) - golden[name]).abs().max() / golden[name].abs().max()
        assert error <= spec["max_rel_error"], name


def test_the_command_line_gives_the_same(parity, tmp_path):
    case = parity / "wan" / "cases" / "frame_in"
    spec = json.loads((case / "case.json").read_text())
    options = f"--model checkpoint --base base --quality exact --steps {spec['steps']} --guidance {spec['guidance']}"
    run = framein(
        "render", case / "shot.json", "--out", tmp_path, *options.split(), "--device", "cpu", cwd=parity / "wan"
    )
    assert (run.returncode, run.stderr) == (0, "")
    assert worst_psnr(tmp_path, case) >= spec["min_psnr"]
