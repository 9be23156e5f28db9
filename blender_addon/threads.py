"""Every thread of the add-on starts here, so that all can be brought home before Python exits."""

import threading
import time
from collections.abc import Callable

leaving = threading.Event()  # Python is exiting, and long work must give up

_started: list[threading.Thread] = []


def start(name: str, work: Callable[[], object]) -> threading.Thread:
    thread = threading.Thread(target=work, name=f"framein {name}", daemon=True)
    thread.start()
    _started[:] = [*(each for each in _started if each.is_alive()), thread]
    return thread


def gather(seconds: float) -> None:
    """Blender as a Python module hangs as it exits if a thread still holds any of it."""
    leaving.set()
    deadline = time.monotonic() + seconds
    for thread in _started:
        thread.join(max(0, deadline - time.monotonic()))
