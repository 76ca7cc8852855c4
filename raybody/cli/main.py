"""The `raybody` command. Each subcommand imports what it needs when it runs."""

import sys

import typer

from raybody.cli import evaluate, inspect, label, lift, predict, render, train
from raybody.cli.output import notices, printable
from raybody.errors import RaybodyError

app = typer.Typer(
    help="Turn photos of people into 3D bodies.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command(epilog="Example: raybody label s3://photos/ s3://labels/")(label.label)
app.command(epilog="Example: raybody predict me.jpg --height 172cm --out results")(predict.predict)
app.command(epilog="Example: raybody lift openpose/ --out poses.json")(lift.lift)
app.command(epilog="Example: raybody render people --count 100")(render.render)
app.command(epilog="Example: raybody inspect s3://data/SURREAL --body smpl")(inspect.inspect)
app.command(epilog="Example: RAYBODY_CACHE=models raybody download")(predict.download)
app.add_typer(train.app, name="train")
app.add_typer(evaluate.app, name="evaluate")


def main(*command: str) -> None:
    """`command` goes before the process's own arguments."""
    sys.argv[1:1] = command
    try:
        app(prog_name="raybody")
    except RaybodyError as error:
        notices.print(printable(f"Error: {error}"))
        sys.exit(1)
