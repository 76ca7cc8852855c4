"""Options that several commands share."""

from typing import Annotated, Literal

from typer import Option

Weights = Annotated[
    str | None,
    Option(help="A weights folder, local or s3://.", show_default="the shipped weights"),
]
People = Annotated[
    Literal["all", "one"], Option(help="Everyone, or only the main person, which is faster.")
]
Backgrounds = Annotated[
    str | None,
    Option(help="A folder of photos without people.", show_default="random shapes"),
]
Seed = Annotated[int, Option(min=0, help="The same seed gives the same people.")]
Verbose = Annotated[bool, Option("--verbose", help="Show Ray's logs.")]
