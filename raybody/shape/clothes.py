"""Tells loose clothes from close ones by the outline. tools/fit_clothes.py refits it."""

from functools import cache

import numpy as np
from jaxtyping import Float
from pydantic import BaseModel

from raybody import assets
from raybody.perception.sighting import Sighting
from raybody.shape.silhouette import widths_of
from raybody.shape.widths import WIDTHS


class Looseness(BaseModel):
    """A logistic regression, shifted so that few people in close clothes are above zero."""

    intercept: float
    slopes: list[float]


def looseness_of(person: Sighting) -> float:
    """For somebody who stands, and is seen whole."""
    model = _shipped_model()
    return float(model.intercept + features_of(person) @ model.slopes)


def features_of(person: Sighting) -> Float[np.ndarray, " widths"]:
    return np.log(widths_of(person)[:WIDTHS] + 0.05)


@cache
def _shipped_model() -> Looseness:
    return Looseness.model_validate_json(assets.CLOTHES.read_bytes())
