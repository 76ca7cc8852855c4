"""The `raybody` command. Each subcommand imports what it needs when it runs."""

import io
import sys
import warnings
from typing import Annotated

import typer

from raybody.cli import evaluate, export, inspect, label, lift, predict, render, serve, track, train
from raybody.cli.output import notices, printable
from raybody.errors import RaybodyError, needing_the_extra

app = typer.Typer(
    help="Turn photos of people into 3D bodies.",
    no_args_is_help=True,
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    pretty_exceptions_enable=False,
)
app.command(epilog="Example: raybody label s3://photos/ s3://labels/")(label.label)
app.command(epilog="Example: raybody predict me.jpg --height 172cm --out results")(predict.predict)
app.command(epilog="Example: raybody track dance.mp4 --out motion")(track.track)
app.command(epilog="Example: raybody serve --port 8000")(serve.serve)
app.command(epilog="Example: raybody export labels meshes --format glb,csv")(export.export)
app.command(epilog="Example: raybody lift openpose/ --out poses.json")(lift.lift)
app.command(epilog="Example: raybody render people --count 100")(render.render)
app.command(epilog="Example: raybody inspect s3://data/SURREAL --body smpl")(inspect.inspect)
app.command(epilog="Example: RAYBODY_CACHE=models raybody download")(predict.download)
app.add_typer(train.app, name="train")
app.add_typer(evaluate.app, name="evaluate")


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"raybody {version('raybody')}")
        raise typer.Exit


@app.callback()
def _shared_options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None: ...


def main(*command: str) -> None:
    """`command` goes before the process's own arguments."""
    sys.argv[1:1] = command
    if isinstance(sys.stdout, io.TextIOWrapper):  # a file name must not fail in an ASCII locale
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.filterwarnings("ignore", module="PIL")  # a file that is unusable gets our own message
    try:
        with needing_the_extra():
            app(prog_name="raybody")
    except RaybodyError as error:
        notices.print(printable(f"Error: {error}"))
        sys.exit(1)
