"""Refit raybody/assets/survey.json: python tools/fit_survey.py ANSUR_MALE.csv ANSUR_FEMALE.csv"""

from pathlib import Path

import numpy as np
import pandas as pd
import typer

from raybody import assets
from raybody.body.survey import Regression, Survey

_COLUMNS = {
    "height_cm": "stature", "mass_kg": "weightkg", "chest_cm": "chestcircumference",
    "waist_cm": "waistcircumference", "hip_cm": "buttockcircumference",
    "thigh_cm": "thighcircumference", "chest_depth_cm": "chestdepth",
    "waist_breadth_cm": "waistbreadth", "waist_depth_cm": "waistdepth",
    "hip_breadth_cm": "hipbreadth", "hip_depth_cm": "buttockdepth",
    "above_knee_cm": "lowerthighcircumference", "calf_cm": "calfcircumference",
    "ankle_cm": "anklecircumference",
}  # fmt: skip
_GIRTHS = ["chest_cm", "waist_cm", "hip_cm"]


def read_people(files: list[Path]) -> pd.DataFrame:
    """The survey has millimetres, and tenths of a kilogram."""
    table = pd.concat(
        pd.read_csv(path, encoding="latin1").rename(columns=str.lower) for path in files
    )
    people = pd.DataFrame({name: table[column] / 10 for name, column in _COLUMNS.items()})
    return people.assign(sex=table["gender"].str.lower())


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
    outline = [name for name in _COLUMNS if name not in (*taped, "mass_kg")]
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
