"""Real `framein serve` processes."""

import json
import os
import subprocess
import time
from contextlib import contextmanager

from tests.support import FRAMEIN


@contextmanager
def engine(home, weights=None):
    """Yields the line to paste. `weights` is a folder with `checkpoint/` and `base/`."""
    home.mkdir(parents=True, exist_ok=True)
    model = ["--model", weights / "checkpoint", "--base", weights / "base"] if weights else []
    command = [*FRAMEIN, "serve", "--port", "0", "--no-fetch-segmenter", *model]
    environment = os.environ | {"FRAMEIN_HOME": str(home), "OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
    with (home / "log").open("wb") as log, subprocess.Popen(command, env=environment, stdout=log, stderr=log) as server:
        try:
            while not (notes := list(home.glob("running/*.json"))):
                assert server.poll() is None, (home / "log").read_text()
                time.sleep(0.05)
            yield "{url}/#{token}".format(**json.loads(notes[0].read_bytes()))
        finally:
            server.terminate()
