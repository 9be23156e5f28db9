"""From raw footage to scores, through the four commands."""

import json

from safetensors.torch import load_file
from typer.testing import CliRunner

from framein_engine.cli import build_app
from framein_engine.models.catalog import MINI
from tests.curation.footage import SMALLEST, composite, fetch_models, write_video
from tests.support import read_frames


def run(*arguments):
    result = CliRunner().invoke(build_app(), [*map(str, arguments), "--device", "cpu"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def changes(*settings):
    return [part for setting in settings for part in ("--set", setting)]


def test_curate_train_render_evaluate(tmp_path, segmenter):
    samples, take, scores = (tmp_path / name for name in ("samples", "take", "scores"))
    fetch_models(small := (SMALLEST[0], "captioner=none"))
    run("curate", write_video(tmp_path / "clip.mp4", composite()), "--out", samples, *changes(*small))
    shots = sorted(samples.glob("[!.]*/**/shot.json"))

    recipe = tmp_path / "recipe.toml"
    recipe.write_text(
        'family = "mini"\nstart = "mini"\n[stage2]\nsizes = [[88, 48]]\nframes = [9]\nkeep_points = 1\nsteps = 2\n'
        'batch = 2\nrate = 1e-4\nwarm_up = 0\nworkers = 0\nvalidate_every = 0\nprecision = "float32"\n'
    )
    model = run("train", recipe, "--data", samples, "--out", tmp_path / "run").rpartition("--model ")[2].strip()
    before, after = (load_file(f"{folder}/diffusion_pytorch_model.safetensors") for folder in (MINI.checkpoint, model))
    assert any((before[name] != after[name]).any() for name in before)

    run("render", shots[0], "--model", model, "--steps", 2, "--out", take)
    assert len(read_frames(take)) == json.loads(shots[0].read_bytes())["frames"]
    assert 0 <= json.loads((take / "take.json").read_bytes())["score"]["value"] <= 1

    errors = {}
    for name in (model, "animatic"):
        run("evaluate", samples, "--model", name, "--steps", 2, "--measure", "trajectory", "--out", scores)
        report = json.loads((scores / "evaluation.json").read_bytes())
        assert (len(report["samples"]), report["failed"]) == (len(shots), [])
        assert {sample["kind"] for sample in report["samples"]} == {"Frame In", "Frame Out"}
        errors[name] = report["measures"]["trajectory"]["figures"]["Frame Out"]["value"]
    # The clip is a sliding cut-out, which the animatic can remake, so this holds only if every stage's geometry agrees.
    assert errors["animatic"] < min(3, errors[model])
