"""Small datasets and recipes."""

import json
import shutil

import numpy as np
import torch
from safetensors.torch import load_file

from framein_engine.models.diffusion.loading import FAMILIES
from framein_training.synthetic import draw_scene
from framein_training.train.recipe import read_recipe
from framein_training.train.run import train

RECIPE = """
preset = "{family}"
base = '{base}'
data = ['{data}']
sizes = [[96, 64]]
frames = [{frames}]
steps = 2
batch = 2
rate = 1e-3
warm_up = 1
variants = 1
precision = "float32"
shard = false
workers = 0
validate_every = 0
sampling_steps = 2
clips = {{ dot_radius = 21 }}
"""


def scene(seed=0, size=(96, 64), frames=17):
    return draw_scene(np.random.default_rng(seed), size, frames, ["exit", "enter"])


def write_sample(folder, seed=0, **options):
    shot = scene(seed, **options).write(folder)
    shot.write_text(json.dumps(json.loads(shot.read_text()) | {"prompt": f"A red disc leaves {'over ' * seed}"}))
    return shot


def base_with_transformer(tiny, family, folder):
    """A base as its makers publish it: with a transformer that takes no tracks."""
    shutil.copytree(tiny / "base", folder)
    network_class = FAMILIES[family].transformer_class
    config = network_class.load_config(tiny / "checkpoint")
    config.pop("use_FrameIn", None)
    torch.manual_seed(1)
    narrow = network_class.from_config(config, in_channels=config["in_channels"] - config["out_channels"])
    narrow.save_pretrained(folder / "transformer")
    return folder


def write_recipe(path, family, base, data):
    path.write_text(RECIPE.format(family=family, base=base, data=data, frames=9 if "wan" in family else 17))
    return path


def run(recipe, out, *changes, **options):
    return train(read_recipe(str(recipe), changes, **options), out, "cpu")


def weights(folder):
    return {name: value for file in folder.glob("*.safetensors") for name, value in load_file(file).items()}


def last_weights(out, stage="stage2"):
    """In float32, where the published ones are rounded."""
    return weights(max(out.glob(f"checkpoints/{stage}-*")))


def assert_same(ours, theirs, tolerance=0):
    assert ours
    torch.testing.assert_close(ours, theirs, rtol=0, atol=tolerance)
