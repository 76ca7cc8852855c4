"""The `raybody` command. Each subcommand imports what it needs when it runs."""

import sys

import typer

from raybody.cli import train
from raybody.cli.output import notices, printable
from raybody.errors import RaybodyError

app = typer.Typer(
    help="Turn photos of people into 3D bodies.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(train.app, name="train")


def main(*command: str) -> None:
    """`command` goes before the process's own arguments."""
    sys.argv[1:1] = command
    try:
        app(prog_name="raybody")
    except RaybodyError as error:
        notices.print(printable(f"Error: {error}"))
        sys.exit(1)
