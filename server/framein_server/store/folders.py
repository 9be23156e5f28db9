"""Each job's files. The server chooses every name here; none comes from a client."""

import secrets
import shutil
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from framein_engine.finish.folder import TakeFolder
from framein_engine.shot import Shot
from framein_engine.shot.format import ShotFile
from framein_engine.shot.read import load_shot, read_document

from .disk import private_folder

SHOT = "shot.json"
# Marks a folder that is on its way into the database or out of it. No other is swept, even if the database is lost.
IN_TRANSIT = "in-transit"


class JobFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.id = path, path.name
        self.inputs = path / "inputs"
        self.take = TakeFolder(path / "take")
        self.preview = path / "preview.jpg"

    def condemn(self) -> None:
        with suppress(OSError):
            (self.path / IN_TRANSIT).touch()

    def keep(self) -> None:
        (self.path / IN_TRANSIT).unlink(missing_ok=True)

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)


class JobFolders:
    def __init__(self, data: Path, listed: Container[str]) -> None:
        self.path, self._listed = private_folder(data / "jobs"), listed
        for mark in list(self.path.glob(f"*/{IN_TRANSIT}")):
            self._settle(JobFolder(mark.parent))

    def __getitem__(self, job: str) -> JobFolder:
        return JobFolder(self.path / job)

    @contextmanager
    def new(self) -> Iterator[JobFolder]:
        """A folder that stays only if its job is in the database by the end."""
        folder = self[secrets.token_hex(8)]
        try:
            folder.inputs.mkdir(parents=True)
            folder.condemn()
            yield folder
        finally:
            self._settle(folder)

    def _settle(self, folder: JobFolder) -> None:
        if folder.id in self._listed:
            folder.keep()
        else:
            folder.remove()


def picture_paths(document: ShotFile, inputs: Path) -> dict[str, Path]:
    names = sorted({name for _, name in document.pictures()})
    return {name: inputs / f"picture-{index}" for index, name in enumerate(names)}


def read_inputs(inputs: Path) -> Shot:
    document = read_document(inputs / SHOT)
    return load_shot(document, picture_paths(document, inputs))
