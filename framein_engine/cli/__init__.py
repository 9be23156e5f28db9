"""The `framein` command. Commands import what they need when they run, so that help and refusals are quick."""

import io
import sys
from importlib.metadata import entry_points, version
from typing import Annotated

import typer

from ..errors import BadInput, FrameinError, WeightsMissing
from . import machine, rendering


def build_app() -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, add_completion=False)
    app.callback()(_options)
    for command in (rendering.demo, rendering.render, rendering.preview, rendering.schema):
        app.command()(command)
    for command in (machine.doctor, machine.bench):
        app.command()(command)
    app.add_typer(machine.models, name="models")
    for plugin in entry_points(group="framein.commands"):
        plugin.load()(app)
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"framein {version('framein')}")
        raise typer.Exit


def _options(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print it.")] = False,
) -> None:
    """Turn one still picture and a few keys into a shot in which characters leave the frame and enter it."""


def main() -> None:
    # A console that cannot show a name must not fail the command.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        build_app()(prog_name="framein")
    except FrameinError as error:
        print(f"framein: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, BadInput | WeightsMissing) else 1)
