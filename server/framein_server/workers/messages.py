"""What passes between the server and a worker."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeAlias

from framein_engine.events import Progress
from framein_engine.settings import Settings


@dataclass(frozen=True)
class Render:
    job: str
    inputs: Path
    out: Path
    settings: Settings
    reason: str


@dataclass(frozen=True)
class Cut:
    inputs: Path
    actor: int


@dataclass(frozen=True)
class Cancel:
    job: str


@dataclass(frozen=True)
class PreviewMade:
    jpeg: bytes


@dataclass(frozen=True)
class FrameMade:
    index: int


@dataclass(frozen=True)
class Ended:
    """The last report on every task."""

    error: str | None = None
    loaded: str | None = None  # the model that the worker now holds
    spent: bool = False  # after running out of memory or a CUDA error, only a new process is sure to be sound
    mask: bytes = b""  # the PNG that a `Cut` asked for


Report: TypeAlias = Progress | PreviewMade | FrameMade | Ended


class WorkerLost(Exception):
    """The worker went away in the middle of a task. The message says how."""


class Runner(Protocol):
    """Has one worker do one task at a time. `cancel` and `stop` may be called while another thread is in `run`."""

    name: str

    @property
    def available(self) -> bool:
        """False while it cannot be reached, or its GPU is someone else's."""

    @property
    def loaded(self) -> str | None: ...

    @property
    def pid(self) -> int | None: ...

    def run(self, task: Render) -> Iterator[Report]:
        """Starts a worker if there is none. Ends with `Ended`, or raises `WorkerLost`."""

    def cancel(self, job: str) -> None: ...

    def stop(self) -> None:
        """Ends the worker's process, which is the only way to give back all of a GPU's memory."""
