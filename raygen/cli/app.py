"""The Typer application, and the options that come before any command."""

from types import SimpleNamespace
from typing import Annotated

import typer

from raygen import __version__

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
settings = SimpleNamespace(debug=False)


def _print_version(requested: bool) -> None:
    if requested:
        print(f"raygen {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    debug: Annotated[bool, typer.Option("--debug", help="Show tracebacks.")] = False,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Write text in bulk, picking each text so that a listener could recover its input."""
    settings.debug = debug
