"""Prints the tables of docs/mini.md. Run: python -m framein_training.synthetic.accuracy"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from framein_engine.settings import Settings
from framein_engine.shot.pictures import read_colour

from .held_out import exit_and_entrance, photographed, two_entrances
from .trial import ENTRANTS, Engine, Scores, score, still_plate, truth

COLUMNS = ("", "exit", "return", "entrance", "right identity", "PSNR")


def main(
    model: str = "mini",
    shots: Annotated[int, typer.Option(min=2)] = 60,
    photographs: Annotated[list[Path] | None, typer.Argument(help="Pictures to cut scenes from.")] = None,
) -> None:
    """Renders held-out shots, and prints how closely they follow their tracks and identities."""
    final = Engine(Settings(model=model, device="cpu"))
    no_canvas = replace(final, limits={"canvas": False})
    scenes, long = ([exit_and_entrance(index, frames) for index in range(shots)] for frames in (17, 49))

    _header(*COLUMNS)
    _row("the true footage", score(scenes, truth))
    _row("a still plate", score(scenes, still_plate))
    _row("`final`", score(scenes, final))
    _row("no canvas", score(scenes, no_canvas))
    _row("off screen too", score(scenes, final.but(keep_canvas=True)))
    _row("off screen too, no canvas", score(scenes, no_canvas.but(keep_canvas=True)))
    _row("49 frames", score(long, final))
    _row("49 frames, no canvas", score(long, no_canvas))
    if photographs:
        pictures = [read_colour(path, str(path)) for path in photographs]
        cut_from_them = [photographed(scene, pictures, index) for index, scene in enumerate(scenes)]
        set_in_them = [replace(cut, sprites=scene.sprites) for cut, scene in zip(cut_from_them, scenes, strict=True)]
        _row("photographs as backgrounds", score(set_in_them, final))
        _row("photographs as sprites too", score(cut_from_them, final))
        _row("the same, a still plate", score(cut_from_them, still_plate))

    _header(*COLUMNS)
    _row("`exact`", score(scenes, final.but(quality="exact")))
    _row("`draft`", score(scenes, final.but(quality="draft")))
    for steps in (1, 2, 12):
        _row(f"`--steps {steps}`", score(scenes, final.but(steps=steps)))
    _row("`--steps 50`, none skipped", score(scenes, replace(final.but(steps=50), model={"skips_steps": False})))
    _row("`--steps 50`", score(scenes, final.but(steps=50)))
    at_24 = [replace(exit_and_entrance(index, 33), fps=24) for index in range(shots)]
    _row("24 fps, with in-betweens", score(at_24, final))
    _row("cut into clips of 9 frames", score(scenes, replace(final, clips={"frames": (9, 9)})))

    _header("two entrances", "track error", "right identity")
    in_turn, together = (score([two_entrances(n, in_turn) for n in range(shots)], final) for in_turn in (True, False))
    _entrant_row("in turn: a clip for each", in_turn, "enter")
    _entrant_row("together: the one with the identity frame", together, "enter")
    _entrant_row("together: the one stood in the first frame", together, "stand in")


def _header(*cells: str) -> None:
    print()
    _print(*cells)
    _print(*["---"] * len(cells))


def _row(name: str, scores: Scores) -> None:
    errors = [_percent(scores.median_error(*roles), 1) for roles in (["exit"], ["return"], ENTRANTS)]
    _print(
        name, *errors, _percent(scores.right_identity(*ENTRANTS), 0), f"{scores.psnr:.1f}" if scores.psnr < 99 else ""
    )


def _entrant_row(name: str, scores: Scores, role: str) -> None:
    if scores.errors[role]:
        _print(name, _percent(scores.median_error(role), 1), _percent(scores.right_identity(role), 0))


def _percent(share: float, decimals: int) -> str:
    return f"{100 * share:.{decimals}f} %"


def _print(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    typer.run(main)
