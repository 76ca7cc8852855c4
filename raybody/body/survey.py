"""How real adults' sizes go together, in the ANSUR II survey. tools/fit_survey.py fits it."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
from pydantic import BaseModel

from raybody import assets


class Regression(BaseModel):
    """Linear in the logarithms."""

    inputs: list[str]
    outputs: list[str]
    coefficients: list[list[float]]  # a row for the constant, and one for each input
    covariance: list[list[float]]  # of what it leaves unexplained

    def expected(self, sizes: Mapping[Any, float]) -> dict[str, float]:
        logs = np.append(1, np.log([sizes[name] for name in self.inputs])) @ self.coefficients
        return dict(zip(self.outputs, np.exp(logs).tolist(), strict=True))

    def sample(self, sizes: Mapping[Any, float], rng: np.random.Generator) -> dict[str, float]:
        expected = self.expected(sizes)
        logs = rng.multivariate_normal(np.log(list(expected.values())), self.covariance)
        return dict(zip(self.outputs, np.exp(logs).tolist(), strict=True))


class Survey(BaseModel):
    girths_from_height: Regression
    girths_from_height_and_mass: dict[str, Regression]  # by sex, like the next
    outline_from_girths: dict[str, Regression]


@cache
def survey() -> Survey:
    return Survey.model_validate_json(assets.SURVEY.read_bytes())
