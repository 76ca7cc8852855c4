"""The CSV files of the ANSUR II survey, under our names."""

from pathlib import Path

import pandas as pd

_COLUMNS = {
    "height_cm": "stature", "mass_kg": "weightkg", "chest_cm": "chestcircumference",
    "waist_cm": "waistcircumference", "hip_cm": "buttockcircumference",
    "thigh_cm": "thighcircumference", "chest_depth_cm": "chestdepth",
    "waist_breadth_cm": "waistbreadth", "waist_depth_cm": "waistdepth",
    "hip_breadth_cm": "hipbreadth", "hip_depth_cm": "buttockdepth",
    "above_knee_cm": "lowerthighcircumference", "calf_cm": "calfcircumference",
    "ankle_cm": "anklecircumference",
}  # fmt: skip


def read_survey(files: list[Path]) -> pd.DataFrame:
    """Under its own names, in lower case. It has millimetres, and tenths of a kilogram."""
    return pd.concat(
        pd.read_csv(path, encoding="latin1").rename(columns=str.lower) for path in files
    )


def read_people(files: list[Path]) -> pd.DataFrame:
    table = read_survey(files)
    people = pd.DataFrame({name: table[column] / 10 for name, column in _COLUMNS.items()})
    return people.assign(sex=table["gender"].str.lower())
