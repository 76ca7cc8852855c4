"""Scores weights on renders of ANSUR II's people: python benchmarks/survey.py FOLDER ANSUR.csv...

It writes masks for `raybody evaluate silhouettes FOLDER`. Each body has one surveyed person's
height and girths, and is stretched to that person's own breadths and depths.
"""

from pathlib import Path

import numpy as np
import typer
from PIL import Image

from raybody.body.measurements import MeasurementName
from raybody.body.model import open_body
from raybody.body.population import prior
from raybody.datasets.ansur import read_people
from raybody.mocap.sampling import measuring_poses
from raybody.rendering.outfits import dress
from raybody.samples.masks import render_mask
from raybody.samples.outlines import with_outline
from raybody.shape.estimate import ShapeEstimate
from raybody.shape.known import Known

_TAPED: tuple[MeasurementName, ...] = "height_cm", "chest_cm", "waist_cm", "hip_cm", "thigh_cm"
_CLOTH_M = 0.001


def main(folder: Path, ansur_files: list[Path], per_sex: int = 75) -> None:
    body, rng = open_body(), np.random.default_rng(0)
    mean, precision = population = prior(body)
    anyone = ShapeEstimate(body, mean, np.linalg.inv(precision), population)
    people = read_people(ansur_files).groupby("sex").sample(per_sex, random_state=0)
    people = people.reset_index(drop=True)
    folder.mkdir(parents=True, exist_ok=True)
    for number, sizes in enumerate(people.to_dict("records")):
        taped = {name: sizes[name] for name in _TAPED}
        betas = anyone.given(Known(sex=sizes["sex"])).given_sizes(taped).mean
        person = with_outline(dress(body, betas, "tight", rng, _CLOTH_M), sizes)
        for view, yaw, pose in zip(
            ("front", "side"), (0, 90), measuring_poses(rng, 2), strict=True
        ):
            mask = render_mask(person, pose, rng.normal(yaw, 7), rng)
            Image.fromarray(mask).save(folder / f"{number}_{view}.png")
    people.to_csv(folder / "people.csv", index_label="id")


if __name__ == "__main__":
    typer.run(main)
