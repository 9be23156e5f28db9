"""The Ray actor. It stands where the server would, beside an ordinary worker, and carries files to and fro."""

import json
import os
import shutil
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from framein_engine.finish.folder import TakeFolder, frame_name, write_whole
from framein_engine.models.catalog import MODELS, RECORD

from ..store.folders import JobFolder
from .messages import Ended, FrameMade, Render, Report
from .parcels import Parcel
from .pieces import Piece, pieces_of
from .process import WorkerProcess


class NodeState(NamedTuple):
    pid: int | None
    loaded: str | None


class Node:
    def __init__(self, server_version: str) -> None:
        if version("framein") != server_version:
            raise RuntimeError(f"This node has framein {version('framein')}, and the server has {server_version}.")
        os.environ.pop("OMP_NUM_THREADS", None)  # Ray sets it to 1, and the worker would inherit that
        self._worker = WorkerProcess("node")
        self._working = threading.Lock()

    def state(self) -> NodeState:
        return NodeState(self._worker.pid, self._worker.loaded)

    def find(self, parcel: Parcel) -> Path | None:
        """If it is not here, makes ready to `receive` it."""
        shutil.rmtree(_staging(parcel), ignore_errors=True)
        return parcel.find()

    def receive(self, parcel: Parcel, piece: Piece) -> None:
        piece.write_into(_staging(parcel))

    def keep(self, parcel: Parcel) -> Path:
        parcel.destination().parent.mkdir(parents=True, exist_ok=True)
        return _staging(parcel).rename(parcel.destination())

    def point(self, lora: Path, checkpoint: Path) -> None:
        """A copied LoRA still names the server's folder as the one that it adapts."""
        record = json.loads((lora / RECORD).read_bytes())
        if record["adapts"] not in (*MODELS, str(checkpoint)):
            write_whole(lora / RECORD, json.dumps(record | {"adapts": str(checkpoint)}).encode())

    def run(self, task: Render, inputs: Sequence[Piece], models: Mapping[Path, Path]) -> Iterator[Report | Piece]:
        """Each file goes ahead of the report that speaks of it. `models` maps the server's folders to those here."""
        settings = task.settings
        moved = {
            "model": str(models.get(Path(settings.model), settings.model)),
            "base": settings.base and models[settings.base],
        }
        with self._working, tempfile.TemporaryDirectory(prefix="framein-") as scratch:
            folder = JobFolder(Path(scratch))
            for piece in inputs:
                piece.write_into(folder.inputs)
            task = replace(task, inputs=folder.inputs, out=folder.take.path, settings=settings.model_copy(update=moved))
            try:
                for report in self._worker.run(task):
                    yield from _files_for(report, folder.take)
                    yield report
            except BaseException:
                self._worker.stop()  # or its remaining reports would be taken for the next job's
                raise

    def cancel(self, job: str) -> None:
        self._worker.cancel(job)

    def stop(self) -> None:
        self._worker.stop()


def _files_for(report: Report, take: TakeFolder) -> Iterator[Piece]:
    if isinstance(report, FrameMade):
        if (png := take.read_frame(report.index)) is None:
            raise FileNotFoundError(frame_name(report.index))
        yield Piece(frame_name(report.index), 0, png)
    elif isinstance(report, Ended) and take.finished:
        yield from pieces_of(take.path, [path.name for path in take.path.iterdir() if path.is_file()])


def _staging(parcel: Parcel) -> Path:
    """On the copy's disk, but where the engine will not take it for a whole model."""
    return parcel.destination().parent.with_name(".arriving")
