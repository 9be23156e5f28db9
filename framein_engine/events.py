"""What a render tells its caller while it runs."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from .arrays import Picture


@dataclass(frozen=True)
class Progress:
    stage: str
    fraction: float  # of the whole take
    seconds_left: float | None


@dataclass(frozen=True)
class Preview:
    """A small, rough picture of the frame that is forming."""

    picture: Picture


@dataclass(frozen=True)
class FrameReady:
    """Frames 0 to `index` are whole on disk."""

    index: int
    path: Path


Event: TypeAlias = Progress | Preview | FrameReady
# Called on the rendering thread at least once a step. It cancels the render by raising `Cancelled`.
Listener: TypeAlias = Callable[[Event], None]


class Reporter:
    """Keeps the seconds per stage, and turns work done into `Progress`."""

    def __init__(self, listener: Listener | None = None) -> None:
        self.listener = listener
        self.seconds: dict[str, float] = defaultdict(float)
        self._timed: list[str] = []
        self._charged_at = time.perf_counter()
        self._stage = "start"
        self._fraction = 0.0
        self._first_advance: tuple[float, float] | None = None

    def emit(self, event: Event) -> None:
        if self.listener:
            self.listener(event)

    @contextmanager
    def timed(self, name: str) -> Iterator[None]:
        """Charge time to `name`, less whatever is timed inside it."""
        self._charge()
        self._timed.append(name)
        try:
            yield
        finally:
            self._charge()
            self._timed.remove(name)

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """As `timed`, and the listener hears of it."""
        self._stage = name
        self.advance(0)
        with self.timed(name):
            yield

    def advance(self, share: float) -> None:
        """Another `share` of the whole take is done."""
        self._fraction = min(1.0, self._fraction + share)
        now, seconds_left = time.perf_counter(), None
        # Loading and warming up say nothing of the pace, so the clock starts after the first piece of work.
        if self._first_advance is None:
            self._first_advance = (now, self._fraction) if share else None
        elif (done := self._fraction - self._first_advance[1]) > 0:
            seconds_left = (now - self._first_advance[0]) / done * (1 - self._fraction)
        self.emit(Progress(self._stage, self._fraction, seconds_left))

    def _charge(self) -> None:
        now = time.perf_counter()
        if self._timed:
            self.seconds[self._timed[-1]] += now - self._charged_at
        self._charged_at = now
