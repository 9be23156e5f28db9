"""A worker on a Ray node, seen from the server. It leaves the data folder as a local worker would."""

import json
import logging
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import ActorUnavailableError, GetTimeoutError, RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from framein_engine.errors import Cancelled, RenderFailed
from framein_engine.events import Progress
from framein_engine.finish.folder import RECORD, TakeFolder
from framein_engine.models.catalog import find_model

from .messages import Ended, Render, Report, WorkerLost
from .node import Node, NodeState
from .parcels import Parcel, parcels_for
from .pieces import Piece, pieces_of

log = logging.getLogger("framein")


@dataclass
class Machine:
    """What the workers of one node share."""

    id: str
    copying: threading.Lock = field(default_factory=threading.Lock)
    doubted_at: float = 0.0  # when one of them was last lost; perhaps the whole node was


class RemoteWorker:
    """A `Runner`."""

    def __init__(self, name: str, machine: Machine, gpus: int) -> None:
        self.name, self._machine = name, machine
        here = NodeAffinitySchedulingStrategy(machine.id, soft=False)
        # Its other threads answer `state`, `cancel` and `stop` while one is in `run`.
        actor: Any = ray.remote(Node).options(num_cpus=0, num_gpus=gpus, max_concurrency=4, scheduling_strategy=here)
        self._node = actor.remote(version("framein"))
        self.pid: int | None = None
        self.loaded: str | None = None
        self.died_at: float | None = None
        self._alive_at = 0.0
        self._question: tuple[Any, float] | None = None
        self._cancelled: str | None = None

    @property
    def available(self) -> bool:
        return self.died_at is None and self._alive_at > self._machine.doubted_at

    def check(self) -> None:
        """Collects the node's last answer, if it has come, and asks again."""
        if question := self._question:
            try:
                state: NodeState = ray.get(question[0], timeout=0)
            except GetTimeoutError:
                return
            except ActorUnavailableError:
                self._alive_at = 0
            except RayError as error:
                log.warning("Worker %s is gone: %s", self.name, str(error).strip().splitlines()[-1])
                self.died_at = time.monotonic()
                return
            else:
                if question is self._question:
                    (self.pid, self.loaded), self._alive_at = state, question[1]
        self._question = self._node.state.remote(), time.monotonic()

    def run(self, task: Render) -> Iterator[Report]:
        try:
            models = yield from self._send_models(task)
            yield from self._relay(task, models)
        except RayTaskError as error:
            if isinstance(error.cause, WorkerLost):
                raise error.cause from None
            raise RenderFailed(f"{self.name} could not do its part: {error.cause}") from None
        except RayError:
            self._machine.doubted_at = time.monotonic()
            raise WorkerLost(f"{self.name} was lost") from None

    def cancel(self, job: str) -> None:
        self._cancelled = job
        self._node.cancel.remote(job)

    def stop(self) -> None:
        with suppress(RayError):
            ray.get(self._node.stop.remote(), timeout=5)
        self.pid = self.loaded = self._question = None

    def _send_models(self, task: Render) -> Generator[Progress, None, dict[Path, Path]]:
        """Returns where the node has each of the server's folders."""
        model = find_model(task.settings.model, task.settings.base)
        places: dict[Path, Path] = {}
        with self._machine.copying:
            for parcel in parcels_for(model):
                places[parcel.origin] = ray.get(self._node.find.remote(parcel)) or (yield from self._send(task, parcel))
            if model.adapter and isinstance(model.checkpoint, Path) and places[model.adapter] != model.adapter:
                ray.get(self._node.point.remote(places[model.adapter], places[model.checkpoint]))
        return places

    def _send(self, task: Render, parcel: Parcel) -> Generator[Progress, None, Path]:
        log.info("Copying %s to %s", parcel.origin, self.name)
        started, sent = time.monotonic(), 0
        for piece in pieces_of(parcel.origin, parcel.files):
            if self._cancelled == task.job:
                raise Cancelled("Cancelled.")
            ray.get(self._node.receive.remote(parcel, piece))
            sent += len(piece.content)
            yield Progress("copy weights", 0, (time.monotonic() - started) * (parcel.size - sent) / max(sent, 1))
        return Path(ray.get(self._node.keep.remote(parcel)))

    def _relay(self, task: Render, models: dict[Path, Path]) -> Iterator[Report]:
        inputs = list(pieces_of(task.inputs, [path.name for path in task.inputs.iterdir()]))
        take, record = TakeFolder(task.out), None
        with take.claimed():
            for arriving in self._node.run.remote(task, inputs, models):
                match item := ray.get(arriving):
                    case Piece(name) if name == RECORD:
                        record = json.loads(item.content)  # written last, since it declares the take whole
                    case Piece():
                        item.write_into(take.growing)
                    case Ended():
                        if record:
                            take.publish(record)
                        self.loaded, self._question = None if item.spent else item.loaded, None
                        yield item
                    case _:
                        yield item
