"""Files that only their owner reads, files that survive a power cut, and room on the disk."""

import os
import shutil
import tempfile
from pathlib import Path
from typing import IO

from ..errors import DiskFull

SPARE_BYTES = 64 * 2**20  # jobs stop short of this, so that the database can still say why


def private_folder(path: Path) -> Path:
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


def write_private(path: Path, text: str) -> None:
    """A reader finds the whole text or none, and the file is never open to others."""
    with tempfile.NamedTemporaryFile("wb", dir=path.parent, prefix=".", delete=False) as file:
        file.write(text.encode())
        sync(file)
    Path(file.name).replace(path)


def sync(file: IO[bytes]) -> None:
    file.flush()
    os.fsync(file.fileno())


def free_bytes(folder: Path) -> int:
    return shutil.disk_usage(folder).free


def require_room(folder: Path, needed: int = 0) -> None:
    if free_bytes(folder) < needed + SPARE_BYTES:
        raise DiskFull
