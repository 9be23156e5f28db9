"""Prints the take score's table in docs/evaluation.md. Run: python -m framein_training.evaluation.score_check"""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import numpy as np
import typer

from framein_engine.arrays import Floats
from framein_engine.score import Scorer

from ..synthetic.held_out import exit_and_entrance
from ..train.data.sample import Entry
from .cases import find_entries, read_sample

TRUE = "as it is"
# Which frame of the true footage each spoilt take shows, from the frames and their rate.
TAKES: dict[str, Callable[[Floats, float], Floats]] = {
    TRUE: lambda frames, fps: frames,
    "0.25 s late": lambda frames, fps: (frames - round(fps / 4)).clip(0),
    "1 s late": lambda frames, fps: (frames - round(fps)).clip(0),
    "frozen": lambda frames, fps: 0 * frames,
}


def main(
    data: Annotated[Path | None, typer.Argument(help="Curated samples. Default: synthetic scenes.")] = None,
    scenes: int = 20,
) -> None:
    """Scores true footage, and the same footage made late or frozen."""
    with TemporaryDirectory() as folder:
        for index in range(0 if data else scenes):
            exit_and_entrance(index, frames=49).write(Path(folder, "samples", str(index)))
        _report(find_entries(data or Path(folder, "samples"), None, None, Path(folder)))


def _report(entries: Sequence[Entry]) -> None:
    values, faulted, seconds = defaultdict(list), defaultdict(list), []
    for sample in map(read_sample, entries):
        shot = sample.shot
        views = sample.footage(range(shot.frames), shot.canvas_size)[:, *shot.plate_box.slices].copy()
        for name, retime in TAKES.items():
            started, scorer = time.process_time(), Scorer(shot)
            for frame, shown in enumerate(retime(np.arange(shot.frames), shot.fps)):
                scorer.add(frame, views[shown])
            if score := scorer.result():
                seconds.append((time.process_time() - started) / shot.frames)
                values[name].append(score["value"])
                faulted[name].append(any(actor["fault"] for actor in score["actors"]))
    print(
        "| footage | median value | range | below the true footage | a fault is named |", "| --- " * 5 + "|", sep="\n"
    )
    for name, found in values.items():
        lower = "" if name == TRUE else f"{np.less(found, values[TRUE]).sum()} of {len(found)}"
        spread, named = f"{min(found):.2f} to {max(found):.2f}", f"{sum(faulted[name])} of {len(found)}"
        print(f"| {name} | {np.median(found):.2f} | {spread} | {lower} | {named} |")
    print(f"\nMedian CPU time: {1000 * np.median(seconds):.1f} ms a frame")


if __name__ == "__main__":
    typer.run(main)
