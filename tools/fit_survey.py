"""Refit raybody/assets/survey.json: python tools/fit_survey.py ANSUR_MALE.csv ANSUR_FEMALE.csv"""

from pathlib import Path

import numpy as np
import pandas as pd
import typer

from raybody import assets
from raybody.body.survey import Regression, Survey
from raybody.datasets.ansur import read_people

_GIRTHS = ["chest_cm", "waist_cm", "hip_cm"]


def fit(people: pd.DataFrame, inputs: list[str], outputs: list[str]) -> Regression:
    """The sexes count equally, though the survey has twice as many men."""
    weights = 1 / people.groupby("sex")["sex"].transform("size").to_numpy()
    design, wanted = (np.log(people[names].to_numpy()) for names in (inputs, outputs))
    design, roots = np.column_stack([np.ones(len(people)), design]), np.sqrt(weights)[:, None]
    coefficients = np.linalg.lstsq(roots * design, roots * wanted)[0]
    covariance = np.cov((wanted - design @ coefficients).T, aweights=weights)
    return Regression(
        inputs=inputs,
        outputs=outputs,
        coefficients=coefficients.round(5).tolist(),
        covariance=covariance.round(7).tolist(),
    )


def main(ansur_files: list[Path], out: Path = assets.SURVEY) -> None:
    people = read_people(ansur_files)
    sexes = dict(list(people.groupby("sex")))
    taped = ["height_cm", *_GIRTHS, "thigh_cm"]
    outline = [name for name in people.columns if name not in (*taped, "mass_kg", "sex")]
    survey = Survey(
        girths_from_height=fit(people, ["height_cm"], _GIRTHS),
        girths_from_height_and_mass={
            sex: fit(own, ["height_cm", "mass_kg"], _GIRTHS) for sex, own in sexes.items()
        },
        outline_from_girths={sex: fit(own, taped, outline) for sex, own in sexes.items()},
    )
    out.write_text(survey.model_dump_json() + "\n")


if __name__ == "__main__":
    typer.run(main)
