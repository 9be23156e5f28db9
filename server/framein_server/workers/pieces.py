"""Files cut up to travel between machines that share no disk."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

PIECE_BYTES = 32 * 2**20


class Piece(NamedTuple):
    name: str  # within its folder, with forward slashes
    offset: int
    content: bytes

    def write_into(self, folder: Path) -> None:
        path = folder / self.name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab" if self.offset else "wb") as file:
            file.write(self.content)


def pieces_of(folder: Path, names: Iterable[str]) -> Iterator[Piece]:
    for name in names:
        with (folder / name).open("rb") as file:
            for offset in range(0, (folder / name).stat().st_size or 1, PIECE_BYTES):
                yield Piece(name, offset, file.read(PIECE_BYTES))
