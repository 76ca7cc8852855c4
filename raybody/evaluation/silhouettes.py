"""Girths from a front and a side mask with a known height, against a tape's."""

import io
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from raybody.body.survey import survey
from raybody.errors import EvidenceError, ImageError, RaybodyError
from raybody.evaluation.shape import GIRTHS
from raybody.io.images import load_image
from raybody.io.storage import Folder, open_source
from raybody.reconstruct import Reconstructor
from raybody.records.person import Shape
from raybody.shape.known import parse_sex

_EXPECTED = "a CSV with id, height_cm, chest_cm, waist_cm and hip_cm, ID_front.png and ID_side.png"
_BODYM_HEADINGS = {"weight_kg": "mass_kg", "gender": "sex"}
Table = dict[str, dict[str, float]]


def score_silhouettes(model: Reconstructor, location: str) -> dict[str, Table]:
    """Raw errors: nothing is fitted on these people, not even the baselines."""
    folder = open_source(location)
    try:
        people = _read_people(folder)
        has_mass_and_sex = {"mass_kg", "sex"} <= people[0].keys()
        from_height, from_all = [], []
        for one in people:
            files = (folder.read(f"{one['id']}_{view}.png") for view in ("front", "side"))
            masks = [load_image(file)[..., 0] for file in files]
            from_height.append(model.fuse_silhouettes(masks, one["height_cm"]))
            if has_mass_and_sex:
                known = {name: one[name] for name in ("height_cm", "mass_kg", "sex")}
                from_all.append(model.fuse_silhouettes(masks, **known))
        true = _girths(people)
    except (ValueError, LookupError, ImageError, EvidenceError) as error:
        cause = str(error).rstrip(".")
        raise RaybodyError(f"Cannot score {folder}: {cause}. Expected {_EXPECTED}.") from error
    title = f"{len(people)} people, front and side, with known height"
    baseline = _girths(survey().girths_from_height.expected(one) for one in people)
    scores = {title: _table(from_height, baseline, true)}
    if has_mass_and_sex:
        by_sex = survey().girths_from_height_and_mass
        baseline = _girths(by_sex[one["sex"]].expected(one) for one in people)
        scores[f"{title}, mass and sex"] = _table(from_all, baseline, true)
    return scores


def _read_people(folder: Folder) -> list[dict[Any, Any]]:
    names = [name for name in folder.names() if name.lower().endswith(".csv")]
    if len(names) != 1:
        raise ValueError(f"it has {len(names)} CSV files")
    table = pd.read_csv(io.BytesIO(folder.read(names[0])), dtype={"id": str})
    if table.empty:
        raise ValueError(f"{names[0]} lists nobody")
    table = table.rename(columns=_BODYM_HEADINGS)
    if "sex" in table:
        table["sex"] = [parse_sex(str(sex)) for sex in table["sex"]]
    return table.to_dict("records")


def _girths(people: Iterable[dict[str, float]]) -> np.ndarray:
    return np.array([[one[name] for name in GIRTHS] for one in people], float)


def _table(shapes: list[Shape], baseline: np.ndarray, true: np.ndarray) -> Table:
    value, low, high = (
        np.array([[getattr(shape.measurements[name], end) for name in GIRTHS] for shape in shapes])
        for end in ("value", "low", "high")
    )
    rows = {
        "mean error, cm": abs(value - true).mean(axis=0),
        "  ANSUR II's regression, with no picture": abs(baseline - true).mean(axis=0),
        "bias, cm": (value - true).mean(axis=0),
        "interval holds the truth": ((low <= true) & (true <= high)).mean(axis=0),
        "interval width, cm": (high - low).mean(axis=0),
        "  the population's": np.ptp(np.percentile(true, (5, 95), axis=0), axis=0),
    }
    return {
        name: dict(zip(GIRTHS, row.round(2).tolist(), strict=True)) for name, row in rows.items()
    }
