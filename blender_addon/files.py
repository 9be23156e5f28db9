"""Writing files so that no reader, and no crash, finds half of one."""

import os
import shutil
from pathlib import Path


def write_whole(path: Path, content: bytes) -> None:
    partial = path.with_name(f".{path.name}.{os.getpid()}.part")
    partial.write_bytes(content)
    partial.replace(path)


def mirror(source: Path, target: Path) -> None:
    """Gives `target` the files of `source` that it lacks. Links will do, as files are only ever replaced."""
    target.mkdir(parents=True, exist_ok=True)
    for path in source.iterdir():
        copy = target / path.name
        if path.is_symlink() or path.name.startswith("."):
            continue
        if path.is_dir():
            mirror(path, copy)
        elif not copy.exists():
            try:
                copy.hardlink_to(path)
            except OSError:
                partial = copy.with_name(f".{copy.name}.part")
                shutil.copyfile(path, partial)
                partial.replace(copy)
