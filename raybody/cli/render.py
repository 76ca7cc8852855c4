"""`raybody render`."""

from collections.abc import Iterator
from typing import Annotated

from typer import Argument, Option

from raybody.cli import options
from raybody.cli.output import progress_bar, results


def render(
    out: Annotated[str, Argument(help="A new folder, local or s3://.")],
    count: Annotated[int, Option(min=1, help="How many people.")] = 48,
    size: Annotated[int, Option(min=64, max=4096, help="Width and height in pixels.")] = 512,
    backgrounds: options.Backgrounds = None,
    seed: options.Seed = 0,
) -> None:
    """Draw synthetic people that training never sees, with masks, truth and a contact sheet."""
    from raybody.body.model import open_body
    from raybody.datasets.renders import RenderConfig, render_people, seeded
    from raybody.export.render_folder import CONTACT_SHEET, write_renders
    from raybody.rendering.backgrounds import Backgrounds
    from raybody.rendering.scene import Render
    from raybody.storage import open_new_folder

    folder = open_new_folder(out)
    config = RenderConfig("test", size, Backgrounds.open(backgrounds))
    people = render_people(open_body(), config, seeded("test", seed))
    with progress_bar("people") as update:

        def counted() -> Iterator[Render]:
            for done in range(1, count + 1):
                yield next(people)
                update(done, count)

        write_renders(counted(), folder)
    results.print(f"Wrote {count} people to {folder}. Start with {CONTACT_SHEET}.")
