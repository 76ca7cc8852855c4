"""`raybody render`."""

from itertools import islice
from typing import Annotated, Literal

from typer import Argument, Option

from raybody.cli import options
from raybody.cli.output import counted, notify, printable, results


def render(
    out: Annotated[str, Argument(help="A new folder, local or s3://.")],
    layout: Annotated[
        Literal["photos", "surreal", "people-snapshot"],
        Option(help="Photos with their truth, or videos in a data set's layout."),
    ] = "photos",
    count: Annotated[
        int | None,
        Option(min=1, help="How many people.", show_default="48, or 12 for the videos"),
    ] = None,
    frames: Annotated[int, Option(min=1, max=2000, help="The length of each video.")] = 30,
    size: Annotated[
        int, Option(min=64, max=4096, help="Width and height in pixels. SURREAL's are fixed.")
    ] = 512,
    outfits: options.Outfits = None,
    backgrounds: options.Backgrounds = None,
    mocap: options.Mocap = None,
    body: options.Body = None,
    seed: options.Seed = 0,
) -> None:
    """Draw synthetic people that training on renders never sees, with their truth."""
    from raybody.body.family import BodyFamily
    from raybody.export.render_folder import CONTACT_SHEET, write_renders
    from raybody.export.snapshot_layout import write_people_snapshot
    from raybody.export.surreal_layout import write_surreal
    from raybody.io.storage import open_new_folder
    from raybody.mocap.files import open_mocap
    from raybody.rendering.backgrounds import Backgrounds
    from raybody.synthesis.filming import Filming
    from raybody.synthesis.renders import RenderConfig, render_people, seeded

    folder = open_new_folder(out)
    bodies, photos = BodyFamily.open(body), Backgrounds.open(backgrounds)
    worn = options.parse_outfits(outfits)
    poses = None if mocap is None else open_mocap(mocap, notify)
    if layout == "photos":
        count, hint = count or 48, f"Start with {CONTACT_SHEET}."
        config = RenderConfig("test", size, photos, outfits=worn, mocap=poses)
        people = render_people(bodies.target, config, seeded("test", seed))
        write_renders(counted(islice(people, count), count, "people"), folder)
    else:
        count, hint = count or 12, "`raybody inspect` describes them."
        filming = Filming(bodies, photos, worn, frames, seed, mocap=poses)
        written = (
            write_surreal(filming, count, folder)
            if layout == "surreal"
            else write_people_snapshot(filming, count, size, folder)
        )
        list(counted(written, count, "people"))
    results.print(printable(f"Wrote {count} people to {folder}. {hint}"))
