"""Finished results, as the same people in another body model."""

import hashlib
import io
import os
from dataclasses import asdict, dataclass

import numpy as np

from raybody.body.model import BodyModel
from raybody.conversion.mapping import Mapping
from raybody.errors import BodyError
from raybody.geometry.rotations import axis_angle_from_matrix, matrix_from_axis_angle
from raybody.records.person import Person, Row, Shape, SubjectRow
from raybody.records.track import Track

_FIT_VERSION = 1  # raise it when the fit changes, so that caches and tables are not mixed


@dataclass(frozen=True)
class Conversion:
    """Measurements and keypoints describe the person and not the model, so they stay."""

    source: BodyModel
    target: BodyModel
    mapping: Mapping | None  # none if both are the same

    @classmethod
    def open(cls, source: BodyModel, location: str | os.PathLike[str] | None) -> "Conversion":
        """To an SMPL file, or to the neutral model in a folder. With no location, to `source`."""
        if location is None:
            return cls(source, source, None)
        from raybody.body.family import open_model  # which imports scipy, so only on demand

        target = open_model(os.fspath(location))
        return cls(source, target, None if target == source else _cached_mapping(source, target))

    def model_id(self, plain_id: str) -> str:
        return f"{plain_id}+{self.target.id}.{_FIT_VERSION}" if self.mapping else plain_id

    def shape(self, shape: Shape) -> Shape:
        if not (mapping := self._mapping_for(shape)):
            return shape
        # A Shape keeps no covariance, so the betas' errors are taken to be independent.
        variances = mapping.betas_slopes**2 @ shape.betas_std**2
        changed = {"betas": mapping.betas(shape.betas), "betas_std": np.sqrt(variances)}
        return shape.model_copy(update=changed | {"body_model": self.target.id})

    def person(self, person: Person) -> Person:
        if not (mapping := self._mapping_for(person.shape)):
            return person
        betas, shape = person.shape.betas, self.shape(person.shape)
        rotations, offset = mapping.pose(betas, matrix_from_axis_angle(person.axis_angles))
        axis_angles = axis_angle_from_matrix(rotations)
        pelvis = person.transl + self.source.joints.at(betas)[0] + offset
        changed = {
            "shape": shape,
            "global_orient": axis_angles[0],
            "body_pose": axis_angles[1:].ravel(),
            "transl": pelvis - self.target.joints.at(shape.betas)[0],
        }
        return person.model_copy(update=changed)

    def track(self, track: Track) -> Track:
        if not self._mapping_for(track.shape):
            return track
        people = (track.person_in(frame) for frame in track.frames)
        converted = [self.person(person) for person in people if person]
        changed = {
            name: np.stack([getattr(person, name) for person in converted])
            for name in ("global_orient", "body_pose", "transl")
        }
        return track.model_copy(update=changed | {"shape": self.shape(track.shape)})

    def row(self, row: Row) -> Row:
        return row.model_copy(update={"people": [self.person(one) for one in row.people]})

    def subject(self, row: SubjectRow) -> SubjectRow:
        return row.model_copy(update={"shape": row.shape and self.shape(row.shape)})

    def _mapping_for(self, shape: Shape) -> Mapping | None:
        if shape.body_model == self.target.id:
            return None
        if shape.body_model != self.source.id:
            raise BodyError(
                f"The table's betas belong to the body model {shape.body_model}, not to "
                f"{self.target.id}. Give the --body or --weights that made the table."
            )
        return self.mapping


def _cached_mapping(source: BodyModel, target: BodyModel) -> Mapping:
    from raybody.io.downloads import cached

    def fit() -> bytes:
        from raybody.conversion.fitting import fit_mapping

        np.savez(file := io.BytesIO(), **asdict(fit_mapping(source, target)))
        return file.getvalue()

    digest = hashlib.sha256()
    for body in (source, target):  # an id covers only the shapes
        digest.update(body.id.encode())
        for array in (body.faces, body.skin_weights, body.joint_regressor, body.posedirs):
            digest.update(b"" if array is None else array.tobytes())
    path = cached(f"conversion-{digest.hexdigest()[:16]}-v{_FIT_VERSION}.npz", fit, announce=False)
    with np.load(path) as arrays:
        return Mapping(**arrays)
