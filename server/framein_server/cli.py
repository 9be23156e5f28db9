"""`framein serve` and `framein token`. The server is imported only to run it, so that help is quick."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option, Typer

from .addon import addon
from .options import Options, data_folder
from .store.tokens import Tokens

Data = Annotated[Path | None, Option(help="Jobs, takes and tokens. Default: ~/.framein/server", metavar="DIR")]
UserName = Annotated[str, Argument(help="Whose token it is.")]


def add_commands(app: Typer) -> None:
    app.command()(serve)
    app.command()(addon)
    tokens = Typer()
    tokens.callback(invoke_without_command=True)(token)
    tokens.command("add")(add_token)
    tokens.command("revoke")(revoke_token)
    tokens.command("list")(list_tokens)
    app.add_typer(tokens, name="token")


def _under(panel: str, text: str, **details: Any) -> Any:
    return Option(help=text, rich_help_panel=panel, **details)


def serve(
    data: Data = None,
    host: Annotated[str, _under("Network", "The address to listen on; 0.0.0.0 for all.")] = Options.host,
    port: Annotated[int, _under("Network", "0 picks a free one.", min=0, max=65535)] = Options.port,
    public_url: Annotated[str | None, _under("Network", "Where clients find it, if not here.", metavar="URL")] = None,
    tls_cert: Annotated[Path | None, _under("Network", "Serve HTTPS with this PEM certificate.")] = None,
    tls_key: Annotated[Path | None, _under("Network", "Its key, if in a file of its own.")] = None,
    model: Annotated[str, _under("Models", "For jobs that name none.", metavar="NAME|DIR")] = Options.model,
    base: Annotated[Path | None, _under("Models", "Its base model's folder.", metavar="DIR")] = None,
    fetch_segmenter: Annotated[bool, _under("Models", "Download SAM 2 at start if it is missing.")] = True,
    unload_after: Annotated[
        float, _under("Models", "Idle seconds until a GPU is freed.", min=0)
    ] = Options.unload_after,
    ray: Annotated[str | None, _under("Models", "Generate on this Ray cluster.", metavar="auto|ADDRESS")] = None,
    keep_days: Annotated[float | None, _under("Limits", "Delete takes after this long. Default: never.")] = None,
    max_upload_mb: Annotated[int, _under("Limits", "Of one request.", min=1)] = Options.max_upload_mb,
    max_megapixels: Annotated[int, _under("Limits", "Of one job's pictures together.", min=1)] = Options.max_megapixels,
    max_queue: Annotated[int, _under("Limits", "Jobs that one token may have waiting.", min=1)] = Options.max_queue,
) -> None:
    """Run the engine as a server, for the Blender add-on and for `framein render --server`."""
    chosen: dict[str, Any] = locals() | {"data": data_folder(data)}
    from .serve import run_server

    run_server(Options(**chosen))


def token(context: Context, data: Data = None) -> None:
    """Print the line to paste into the add-on or a browser; or add, revoke and list tokens for other people."""
    context.obj = data
    if context.invoked_subcommand is None:
        tokens = _tokens(context, data)
        print(tokens.pasted_line(tokens.owners))


def add_token(context: Context, name: UserName, data: Data = None) -> None:
    """Make a token and print its line, which is shown only this once."""
    tokens = _tokens(context, data)
    print(tokens.pasted_line(tokens.add(name)))


def revoke_token(context: Context, name: UserName, data: Data = None) -> None:
    """Stop a token from working, at once."""
    _tokens(context, data).revoke(name)


def list_tokens(context: Context, data: Data = None) -> None:
    """Print the names of those who have a token."""
    print(*_tokens(context, data).names(), sep="\n")


def _tokens(context: Context, data: Path | None) -> Tokens:
    """--data may come before the subcommand or after it."""
    return Tokens.existing(data_folder(data or context.obj))
