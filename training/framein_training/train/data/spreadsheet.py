"""Reads a CSV file as programs and spreadsheets save it, a row at a time: a dataset's can be many gigabytes."""

import csv
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self, TextIO

from framein_engine.errors import BadInput

MOST_TITLE_LINES = 20


class Place(NamedTuple):
    row: int  # as a spreadsheet numbers it
    offset: int


@dataclass(frozen=True)
class Spreadsheet:
    path: Path
    delimiter: str
    columns: tuple[str, ...]
    first: Place

    @classmethod
    def open(cls, path: Path, required: Sequence[str]) -> Self:
        """The header is the first line with any of `required` in it."""
        wanted = [column_name(name) for name in required]
        with _text(path) as file:
            for row in range(1, MOST_TITLE_LINES + 1):
                line = file.readline()
                for delimiter in ",;\t|":
                    columns = tuple(map(column_name, next(_reader([line], delimiter), [])))
                    if not set(columns) & set(wanted):
                        continue
                    for name, count in zip(required, map(columns.count, wanted), strict=True):
                        if count != 1:
                            raise BadInput(f"data: {path} must have one column {name}, but has {count or 'none'}.")
                    return cls(path, delimiter, columns, Place(row + 1, file.tell()))
        raise BadInput(f"data: {path} has no header with the columns {', '.join(required)}. Is it a CSV file?")

    def rows(self, place: Place | None = None) -> Iterator[tuple[Place, dict[str, str]]]:
        """Each row that is not empty, by `column_name`, and the place from which it can be read again."""
        place = place or self.first
        with _text(self.path) as file:
            file.seek(place.offset)
            # Iterating over the file itself would turn `tell` off.
            for cells in _reader(iter(file.readline, ""), self.delimiter):
                if any(cells := [cell.strip() for cell in cells]):
                    yield place, dict(zip(self.columns, cells, strict=False))
                place = Place(place.row + 1, file.tell())


def column_name(heading: str) -> str:
    return "_".join(heading.lower().replace("-", " ").split())


def _reader(lines: Iterator[str] | list[str], delimiter: str) -> Iterator[list[str]]:
    csv.field_size_limit(2**31 - 1)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


@contextmanager
def _text(path: Path) -> Iterator[TextIO]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield file
    except OSError as error:
        raise BadInput(f"data: cannot read {path}: {error.strerror}.") from None
    except (UnicodeError, csv.Error):
        raise BadInput(f"data: {path} is not a CSV file in UTF-8. Save it as CSV UTF-8.") from None
