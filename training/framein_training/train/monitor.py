"""What a person sees of a run: a progress bar, and TensorBoard."""

from contextlib import ExitStack
from pathlib import Path
from time import perf_counter

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from torch.utils.tensorboard import SummaryWriter

from framein_engine.arrays import Picture
from framein_engine.cli.terminal import DESCRIPTION, console

from .recipe import Stage

LOG_SECONDS = 30


class Monitor(ExitStack):
    """In a log, where a bar cannot be redrawn, it prints a line now and then. Only the first process speaks."""

    def __init__(self, out: Path, stage: Stage, step: int, speaks: bool) -> None:
        super().__init__()
        self._stage, self._speaks, self._printed = stage, speaks, perf_counter()
        self._losses: list[float] = []
        if not speaks:
            return
        columns = (
            DESCRIPTION,
            BarColumn(),
            MofNCompleteColumn(),
            TextColumn("{task.fields[loss]}"),
            TimeRemainingColumn(),
        )
        self._bar = self.enter_context(Progress(*columns, console=console, disable=not console.is_terminal))
        self._task = self._bar.add_task(stage.name, total=stage.steps, completed=step, loss="")
        # What a killed run logged after its last checkpoint is hidden.
        self._board = self.enter_context(SummaryWriter(out / "tensorboard" / stage.name, purge_step=step + 1))

    def step(self, step: int, figures: dict[str, float]) -> None:
        if not self._speaks:
            return
        for name, value in figures.items():
            self._board.add_scalar(name, value, step)
        self._losses = [*self._losses[-99:], figures["loss"]]
        loss = f"loss {sum(self._losses) / len(self._losses):.4f}"
        self._bar.update(self._task, completed=step, loss=loss)
        if self._bar.disable and perf_counter() - self._printed > LOG_SECONDS:
            self._printed = perf_counter()
            console.print(f"{self._stage.name} {step}/{self._stage.steps}, {loss}")

    def picture(self, step: int, name: str, picture: Picture) -> None:
        self._board.add_image(name, picture, step, dataformats="HWC")
