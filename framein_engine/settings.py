"""How to render a shot."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from .validation import Document, Real, Whole

Quality = Literal["exact", "final", "draft"]


class Look(Document):
    """The settings that decide what a take looks like. They hold no path, so a server can take them from anyone."""

    model: Annotated[str, Field(min_length=1, max_length=4096)] = "auto"
    quality: Quality = "final"
    steps: Annotated[Whole, Field(ge=1, le=1000)] | None = None
    guidance: Annotated[Real, Field(ge=0, le=100)] | None = None
    on_twos: bool = False
    keep_canvas: bool = False


class Settings(Look):
    """A look, and where on this machine to make it. Here `model` may also be a checkpoint's folder."""

    base: Path | None = None
    device: Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:\d+)?)$")] = "auto"
