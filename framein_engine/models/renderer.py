"""The one interface of every model, and the model that stays loaded between takes."""

import gc
import os
import sys
from collections.abc import Generator
from typing import NamedTuple, Protocol

from platformdirs import user_cache_path

from ..arrays import Picture
from ..events import Reporter
from ..finish.folder import TakeFolder
from ..job import Job


class Frame(NamedTuple):
    """Neither picture may change once it has been yielded: it is written on another thread."""

    view: Picture  # the plate's size
    canvas: Picture | None  # the canvas's size, if the job keeps it


class Renderer(Protocol):
    def frames(self, job: Job, report: Reporter, folder: TakeFolder) -> Generator[Frame]:
        """One frame for each of `job.moments`. Work worth keeping after a failure goes in `folder.saved_work`."""
        ...


class LoadedModel:
    """Keeps the last generative model in memory. An animatic in between does not displace it."""

    def __init__(self) -> None:
        self.name: str | None = None
        self._key: object = None
        self._renderer: Renderer | None = None

    def renderer_for(self, job: Job) -> Renderer:
        if not job.model.generative:
            from .animatic import Animatic

            return Animatic()
        # Torch reads this as it is imported. Its own choice is a temporary folder, which a restart empties.
        os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(user_cache_path("framein") / "compiled"))
        from .diffusion.loading import load_diffusion, loading_key

        key = loading_key(job)
        if self._renderer is None or key != self._key:
            self.unload()
            self._renderer, self._key, self.name = load_diffusion(job), key, job.model.name
        return self._renderer

    def unload(self) -> None:
        """Frees the weights. A process that has used CUDA keeps its context on the card until it ends."""
        if self._renderer is not None:
            self._renderer = self._key = self.name = None
            gc.collect()
            sys.modules["torch"].cuda.empty_cache()
