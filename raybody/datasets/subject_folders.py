"""The user's own people: SUBJECT/OUTFIT/ with photos or videos, and SUBJECT/betas.json."""

import json

import numpy as np

from raybody.body.family import GENDERS
from raybody.body.model import BETAS
from raybody.datasets.clips import DataSet, PlainClip, StoredShape
from raybody.errors import RaybodyError
from raybody.io.images import has_image_extension
from raybody.io.storage import FileInfo, Folder, as_utf8
from raybody.io.videos import has_video_extension

EXPECTED = "your own people: SUBJECT/OUTFIT/ with photos or videos"

_GENDERS = GENDERS | {gender: gender for gender in GENDERS.values()}
_MAX_SCAN_BYTES = 1 << 20


def find(folder: Folder, files: dict[str, FileInfo]) -> DataSet | None:
    scans = {}
    for name in files:
        subject, _, rest = name.partition("/")
        if rest.lower() == "betas.json":
            scans[subject] = _read_scan(folder, name)
    data = DataSet("subject folders", folder, [], scanned_subjects=frozenset(map(as_utf8, scans)))
    for name, file in files.items():
        if has_image_extension(name) or has_video_extension(name):
            match name.split("/"):
                case [subject, outfit, _, *_]:
                    names = as_utf8(subject), as_utf8(outfit)
                    data.clips.append(PlainClip(folder, file, *names, scans.get(subject)))
                case _:
                    data.left_out[name] = "It is not inside SUBJECT/OUTFIT/."
    return data if data.clips else None


def _read_scan(folder: Folder, name: str) -> StoredShape:
    def refusal(cause: str) -> RaybodyError:
        return RaybodyError(
            f'Cannot use {folder.locate(name)}: {cause}. Write {{"betas": [{BETAS} numbers], '
            '"gender": "female"} for an SMPL model, or "body_model" with an id for any other.'
        )

    try:
        fields = json.loads(folder.read(name, at_most=_MAX_SCAN_BYTES))
        fields = {key.strip().lower(): value for key, value in fields.items()}
        betas = np.array(fields["betas"], float).squeeze()
    except json.JSONDecodeError as error:
        raise refusal(f"it is not JSON at line {error.lineno}, column {error.colno}") from error
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise refusal('it has no list of numbers called "betas"') from error
    # SMPL's components are orthogonal, so the first ten of 300 are the best ten.
    if betas.ndim != 1 or len(betas) < BETAS or not np.all(abs(betas) < 100):
        raise refusal(f"it does not hold one person's {BETAS} or more betas")
    gender = _GENDERS.get(str(fields.get("gender")).strip().lower())
    body_id = str(fields.get("body_model") or "").strip() or None
    if gender is None and body_id is None:
        raise refusal("it does not say which body model the betas belong to")
    return StoredShape(betas[:BETAS], gender, body_id)
