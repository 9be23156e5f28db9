"""A take's folder. A new take grows in a hidden part of it, and replaces the old one only when it is whole."""

import json
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ..errors import BadInput

RECORD = "take.json"
VIDEO = "take.mp4"
CANVAS_VIDEO = "canvas.mp4"
FRAMES = "frames"


def frame_name(index: int) -> str:
    return f"{FRAMES}/{index:04d}.png"


class TakeFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._hidden = path / ".unfinished"
        self.growing = self._hidden / "take"
        self.saved_work = self._hidden / "work"

    @property
    def finished(self) -> bool:
        return (self.path / RECORD).is_file()

    def read_frame(self, index: int) -> bytes | None:
        """A frame's PNG, from the growing take or else the finished one. Safe while a render runs."""
        for folder in (self.growing, self.path):
            try:
                return (folder / frame_name(index)).read_bytes()
            except FileNotFoundError:
                continue
        return None

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Makes `growing` ready for a new take, and keeps other renders out."""
        with exclusive(self.path):
            if (self.growing / RECORD).is_file():
                self._replace_old_take()  # the last render was stopped in the middle of this
            self._refuse_to_overwrite_strangers()
            shutil.rmtree(self.growing, ignore_errors=True)
            (self.growing / FRAMES).mkdir(parents=True)
            self.saved_work.mkdir(exist_ok=True)
            yield

    def publish(self, record: Mapping[str, Any]) -> None:
        """Declares the growing take whole, and puts it in the old one's place."""
        files = sorted(part.name for part in self.growing.iterdir())
        text = json.dumps({**record, "files": files}, indent=2, ensure_ascii=False)
        write_whole(self.growing / RECORD, f"{text}\n".encode(errors="backslashreplace"))
        self._replace_old_take()

    def _replace_old_take(self) -> None:
        """Every step can be done again, and no record stands beside a mix of two takes."""
        new_parts = json.loads((self.growing / RECORD).read_bytes())["files"]
        if self.finished:
            (self.path / RECORD).replace(self._hidden / RECORD)
        for name in self._parts_in(self._hidden / RECORD):
            if name not in new_parts or (self.growing / name).exists():
                old = self.path / name
                shutil.rmtree(old) if old.is_dir() else old.unlink(missing_ok=True)
        for name in [*new_parts, RECORD]:
            if (self.growing / name).exists():
                _move(self.growing / name, self.path / name)
        shutil.rmtree(self._hidden, ignore_errors=True)

    def _refuse_to_overwrite_strangers(self) -> None:
        ours = self._parts_in(self.path / RECORD)
        for name in (FRAMES, VIDEO, CANVAS_VIDEO, RECORD):
            if (self.path / name).exists() and not (name in ours or (ours and name == RECORD)):
                raise BadInput(f"out: {self.path / name} is not part of a take, and could be lost. Use another folder.")

    @staticmethod
    def _parts_in(record: Path) -> list[str]:
        try:
            listed = json.loads(record.read_bytes())["files"]
            return [name for name in (FRAMES, VIDEO, CANVAS_VIDEO) if name in listed]
        except (OSError, ValueError, KeyError, TypeError):
            return []


@contextmanager
def exclusive(out: Path) -> Iterator[None]:
    """Makes an output folder, and keeps every other framein process from writing to it."""
    from filelock import FileLock, Timeout

    lock = FileLock(out / ".lock", blocking=False)
    try:
        out.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise BadInput(f"out: another run is writing to {out}. Wait, or choose another folder.") from None
    except OSError as error:
        raise BadInput(f"out: cannot write to {out}: {error.strerror}.") from None
    try:
        yield
    finally:
        lock.release()
        with suppress(OSError):  # Windows refuses if the next run has it open already
            Path(lock.lock_file).unlink()


def _move(source: Path, target: Path) -> None:
    """Windows will not move a folder while a file in it is being read, as the server does with frames."""
    for _ in range(100):
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(0.05)
    source.replace(target)


def write_whole(path: Path, content: bytes) -> None:
    """A reader finds the whole file or none."""
    partial = path.with_name(f".{path.name}.part")
    partial.write_bytes(content)
    partial.replace(path)
