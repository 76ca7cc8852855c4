"""Girths from a front and a side mask with a known height, against a tape's."""

import io
from typing import Any

import numpy as np
import pandas as pd

from raybody.errors import ImageError, RaybodyError
from raybody.evaluation.shape import GIRTHS
from raybody.io.images import load_image
from raybody.io.storage import open_source
from raybody.reconstruct import Reconstructor

_EXPECTED = "a CSV with id, height_cm, chest_cm, waist_cm and hip_cm, ID_front.png and ID_side.png"


def score_silhouettes(model: Reconstructor, location: str) -> dict[str, Any]:
    """Tapes are placed differently from survey to survey, so one offset per girth is taken out."""
    folder = open_source(location)
    try:
        (name,) = (name for name in folder.names() if name.lower().endswith(".csv"))
        people = pd.read_csv(io.BytesIO(folder.read(name)), dtype={"id": str})
        true, heights = people[list(GIRTHS)].to_numpy(float), people["height_cm"].to_numpy(float)
        masks = (
            [load_image(folder.read(f"{person}_{view}.png"))[..., 0] for view in ("front", "side")]
            for person in people["id"]
        )
        shapes = [model.fuse_silhouettes(*pair) for pair in zip(masks, heights, strict=True)]
    except (ValueError, KeyError, ImageError) as error:
        cause = str(error).rstrip(".")
        raise RaybodyError(f"Cannot score {folder}: {cause}. Expected {_EXPECTED}.") from error
    value, low, high = (
        np.array([[getattr(shape.measurements[name], end) for name in GIRTHS] for shape in shapes])
        for end in ("value", "low", "high")
    )
    offset, design = np.median(true - value, axis=0), np.vander(heights, 2)
    rows = {
        "mean error, cm": abs(value + offset - true).mean(axis=0),
        "  from height alone": abs(design @ np.linalg.lstsq(design, true)[0] - true).mean(axis=0),
        "offset taken out, cm": offset,
        "interval holds the truth": ((low + offset <= true) & (true <= high + offset)).mean(axis=0),
        "  with no offset": ((low <= true) & (true <= high)).mean(axis=0),
        "interval width, cm": (high - low).mean(axis=0),
        "  the population's": np.ptp(np.percentile(true, (5, 95), axis=0), axis=0),
    }
    table = {
        name: dict(zip(GIRTHS, row.round(2).tolist(), strict=True)) for name, row in rows.items()
    }
    return {f"{len(people)} people, front and side, with known height": table}
