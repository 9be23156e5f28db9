"""Times `animatic` from a shot in memory to PNGs and video on disk. Run: python -m benchmarks.animatic [CASE ...]

Each case runs in a process of its own: a first take, then a second with a key moved. Masks are given.
"""

import json
import math
import os
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import cv2
import numpy as np
from PIL import Image

from framein_engine.events import Event, FrameReady
from framein_engine.job import prepare
from framein_engine.render import render
from framein_engine.settings import Settings
from framein_engine.shot import read_shot

FPS = 24


class Case(NamedTuple):
    width: int
    height: int
    seconds: float
    entrances: int = 1
    pan_degrees: float = 0


CASES = {
    "720p": Case(1280, 720, 5),
    "720p-long": Case(1280, 720, 50),
    "720p-pan": Case(1280, 720, 5, pan_degrees=15),
    "1080p": Case(1920, 1080, 5),
    "1080p-pan": Case(1920, 1080, 30, entrances=3, pan_degrees=15),
    "uhd": Case(3840, 2160, 2),
    "uhd-crowd": Case(3840, 2160, 2, entrances=255),
}


def texture(width: int, height: int, seed: int) -> Any:
    """Detail at every scale down to grain, which makes it as slow to compress as a photograph."""
    random = np.random.default_rng(seed)
    picture = np.zeros((height, width, 3), np.float32) + random.uniform(80, 170, 3).astype(np.float32)
    for cell, strength in [(256, 30), (32, 15), (6, 8), (1, 2)]:
        layer = random.normal(0, strength, (height // cell + 2, width // cell + 2, 3)).astype(np.float32)
        picture += cv2.resize(layer, (width, height), interpolation=cv2.INTER_CUBIC)
    return picture.clip(0, 255).astype(np.uint8)


def write_pictures(case: Case, folder: Path) -> None:
    width, height = case[:2]
    plate, mask = texture(width, height, 0), np.zeros((height, width), np.uint8)
    cv2.ellipse(mask, (width // 2, height // 2), (width // 8, height // 4), 0, 0, 360, (255,), -1)
    cv2.copyTo(texture(width, height, 1), mask, plate)
    identity = np.dstack(
        [texture(512, 512, 2), cv2.circle(np.zeros((512, 512), np.uint8), (256, 256), 255, (255,), -1)]
    )
    for name, picture in {"plate": plate, "mask": mask, "identity": identity}.items():
        Image.fromarray(picture).save(folder / f"{name}.png", compress_level=1)


def write_shot(case: Case, folder: Path, nudge: float) -> Path:
    """One actor, half the plate's height, leaves; the others cross the frame, growing as they come."""
    width, height = case[:2]
    last, tall = round(case.seconds * FPS) - 1, height / 3 / case.entrances**0.25
    leaving = [[0, width / 2, height / 2], [last, 1.2 * width + nudge, height / 2]]
    actors: list[dict[str, Any]] = [{"mask": "mask.png", "tracks": [leaving]}]
    for x, y in np.random.default_rng(3).uniform(0.1, 0.9, (case.entrances, 2)).tolist():
        track = [[0, -tall, y * height], [last, x * width, y * height]]
        actors.append({"identity": "identity.png", "tracks": [track], "height": [[0, 0.7 * tall], [last, tall]]})
    shot: dict[str, Any] = {"plate": "plate.png", "frames": last + 1, "fps": FPS, "actors": actors}
    if case.pan_degrees:
        turned = np.eye(4)
        turned[:3, :3] = cv2.Rodrigues(np.array([0, -math.radians(case.pan_degrees), 0]))[0]
        lens = [width, width, width / 2, height / 2]
        poses = [(0, np.eye(4)), (last, turned)]
        keys = [{"frame": frame, "intrinsics": lens, "world_to_camera": pose.tolist()} for frame, pose in poses]
        shot["camera"] = {"keys": keys}
    (folder / "shot.json").write_text(json.dumps(shot))
    return folder / "shot.json"


def time_take(shot_file: Path) -> str:
    """Frames a second over the whole take, and when frame 1, the first that takes any work, was on disk."""
    shot, ready = read_shot(shot_file), []
    started = time.perf_counter()

    def listen(event: Event) -> None:
        if isinstance(event, FrameReady):
            ready.append(time.perf_counter() - started)

    render(prepare(shot, Settings(model="animatic", device="cpu")), shot_file.parent / "take", listen)
    return f"{shot.frames / (time.perf_counter() - started):.1f} | {ready[1]:.2f}"


def measure(case: Case, folder: Path) -> str:
    takes = [time_take(write_shot(case, folder, nudge)) for nudge in (0, 40)]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return f"{round(case.seconds * FPS)} | {' | '.join(takes)} | {peak:.0f}"


def main(names: list[str]) -> None:
    if unknown := set(names) - set(CASES):
        sys.exit(f"No such case: {', '.join(unknown)}. There are: {', '.join(CASES)}.")
    print(f"{os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}\n")
    print("| case | frames | frames/s | frame 1, s | second take: frames/s | frame 1, s | peak MiB |")
    print("| --- " * 7 + "|")
    for name in names or CASES:
        with (
            TemporaryDirectory() as folder,
            ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool,
        ):
            pool.submit(write_pictures, CASES[name], Path(folder)).result()
            print(f"| {name} | {pool.submit(measure, CASES[name], Path(folder)).result()} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
