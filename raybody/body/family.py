"""The male, female and neutral versions of a body model, and betas carried between them."""

import re
from dataclasses import dataclass, replace
from functools import cache
from pathlib import PurePosixPath
from typing import Literal

import numpy as np
from jaxtyping import Float

from raybody.body.files import parse_body
from raybody.body.model import BETAS, BodyModel, ShapedPoints, open_body
from raybody.errors import BodyError
from raybody.io.storage import Folder, open_file, open_source

Gender = Literal["female", "male", "neutral"]
Betas = Float[np.ndarray, "*batch betas"]

_GENDER_IN_NAME = re.compile(r"(?<![a-z])(female|male|neutral|f|m)(?![a-z])")
GENDERS: dict[str, Gender] = {"f": "female", "m": "male", "n": "neutral"}  # by initial
_SUFFIXES = (".npz", ".pkl")
_NAMES = "basicmodel_neutral_lbs_10_207_0_v1.1.0.pkl or SMPL_NEUTRAL.pkl"


@dataclass(frozen=True)
class TrueShape:
    """Betas, with the model that gives them meaning."""

    body: BodyModel
    betas: Float[np.ndarray, " betas"]

    def betas_in(self, target: BodyModel) -> Float[np.ndarray, " betas"]:
        return convert_betas(self.betas, self.body, target)


@dataclass(frozen=True)
class BodyFamily:
    target: BodyModel  # the one that is trained or scored
    by_gender: dict[Gender, BodyModel]

    @classmethod
    def open(cls, location: str | None) -> "BodyFamily":
        """From a model file and those beside it, or from a folder that holds a neutral model."""
        if location is None:
            return cls(open_body(), _open_genders())
        folder, name = _locate(location)
        target = _read(folder, name)
        if target == open_body():
            return cls.open(None)
        by_gender = {gender: target} if (gender := _gender_of(name)) else {}
        for other in folder.names():
            gender = _gender_of(other)
            if gender and gender not in by_gender and _pattern(other) == _pattern(name):
                by_gender[gender] = _read(folder, other)
        return cls(target, by_gender)

    def model_of(self, gender: Gender | None, body_id: str | None = None) -> BodyModel:
        """The model behind a data set's betas. Data that names none is in SMPL's, by gender."""
        if body_id is None:
            body = self.by_gender.get(gender) if gender and self.target != open_body() else None
            wanted = f"the {gender} SMPL model"
            fix = "Give --body, with the male and female files in the same folder."
        else:
            known = (self.target, *self.by_gender.values(), *_open_genders().values())
            body = next((body for body in known if body.id == body_id), None)
            wanted, fix = f"the body model {body_id}", "Give its SMPL folder as --body."
        if body is None or not np.array_equal(body.faces, self.target.faces):
            fix = fix if body is None or body_id is None else "Use the open body: leave out --body."
            raise BodyError(f"The data's betas belong to {wanted}, not to {self.target.id}. {fix}")
        return body

    def for_body(self, body: BodyModel) -> "BodyFamily":
        """The same models, for reading data into the body of some weights."""
        if self.target == open_body():
            return self if body == self.target else BodyFamily(body, {})
        if body not in (self.target, *self.by_gender.values()):
            raise BodyError(
                f"The weights were trained for the body model {body.id}, and --body is "
                f"{self.target.id}. Train phase 1 with this --body, and give that as --weights."
            )
        return replace(self, target=body)


def open_model(location: str) -> BodyModel:
    """A model file, or the neutral model in a folder."""
    return _read(*_locate(location))


def convert_betas(betas: Betas, source: BodyModel, target: BodyModel) -> Betas:
    """The shape of `target` whose vertices lie nearest, by least squares. Both share one mesh."""
    if source == target:
        return betas
    matrix, offset = _conversion(source, target)
    return betas @ matrix.T + offset


@cache
def _conversion(source: BodyModel, target: BodyModel) -> tuple[np.ndarray, np.ndarray]:
    def centred(points: np.ndarray) -> np.ndarray:
        return (points - points.mean(axis=0, dtype=np.float64)).reshape(3 * len(points), -1)

    wanted = np.hstack(
        [
            centred(source.vertices.shapedirs),
            centred(source.vertices.template - target.vertices.template),
        ]
    )
    solution = np.linalg.lstsq(centred(target.vertices.shapedirs), wanted)[0]
    return solution[:, :BETAS], solution[:, BETAS]


@cache
def _open_genders() -> dict[Gender, BodyModel]:
    """The open body's population is men, then as many women. Each half gives a model."""
    body = open_body()
    assert body.population_betas is not None

    def fitted(gender: Gender, people: np.ndarray) -> BodyModel:
        mean, factor = people.mean(axis=0), np.linalg.cholesky(np.cov(people.T)).astype(np.float32)
        vertices = ShapedPoints(body.vertices.at(mean), body.vertices.shapedirs @ factor)
        own_betas = np.linalg.solve(factor, (people - mean).T).T
        return replace(
            body, id=f"{body.id}-{gender}", vertices=vertices, population_betas=own_betas
        )

    men, women = np.split(body.population_betas, 2)
    return {"neutral": body, "male": fitted("male", men), "female": fitted("female", women)}


def _locate(location: str) -> tuple[Folder, str]:
    if location.lower().endswith(_SUFFIXES):
        return open_file(location)
    return _neutral_in(open_source(location))


def _read(folder: Folder, name: str) -> BodyModel:
    gender = _gender_of(name)
    return parse_body(
        folder.read(name), folder.locate(name), f"smpl-{gender}" if gender else "smpl"
    )


def _neutral_in(folder: Folder) -> tuple[Folder, str]:
    names = sorted(file.name for file in folder.files() if file.name.lower().endswith(_SUFFIXES))
    models = [name for name in names if _gender_of(name) and "smplx" not in name.lower()[-20:]]
    neutral = [name for name in models if _gender_of(name) == "neutral"]
    if len({_pattern(name) for name in neutral}) != 1:
        if not models:
            raise BodyError(f"There is no SMPL model, such as {_NAMES}, in {folder}.")
        raise BodyError(
            f"{folder} holds {'several neutral models' if neutral else 'no neutral model'}. "
            f"Give one file as --body: {', '.join(neutral or models)}."
        )
    parent, _, name = neutral[0].rpartition("/")
    return (folder / parent if parent else folder), name


def _gender_of(name: str) -> Gender | None:
    base = PurePosixPath(name).name.lower()
    found = _GENDER_IN_NAME.search(base)
    is_model = base.endswith(_SUFFIXES) and not base.startswith("._")
    return GENDERS[found[1][0]] if found and is_model else None


def _pattern(name: str) -> str:
    """What the files of one family share. SMPL 1.0.0 and 1.1.0 are different families."""
    return _GENDER_IN_NAME.sub("*", str(PurePosixPath(name.lower()).with_suffix("")))
