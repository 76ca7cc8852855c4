"""One shape for each subject, from a scan or from the frames in which they wear least."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from jaxtyping import Float
from scipy.stats import trim_mean

from raybody import cluster
from raybody.body.family import BodyFamily
from raybody.body.measurements import MEASUREMENT_NAMES, measure
from raybody.body.model import BodyModel
from raybody.datasets.clips import Clip, DataSet, OnFault, Sampling, skipping_faults
from raybody.evaluation.shape import predict_recording
from raybody.runtime import Network, Runtime
from raybody.runtime.loading import loaded_once
from raybody.samples.shape import ShapeEncoder
from raybody.samples.truth import ShapeLabel
from raybody.weights import Weights

FORMAT_VERSION = 1
LabelSource = Literal["reference", "truth"]

_REFERENCE_FRAMES = Sampling(at_most=100)
_TRIMMED_SHARE = 0.25
_SCHEMA = pa.schema(
    {
        "subject": pa.string(),
        "source": pa.string(),
        "reference": pa.string(),
        "frames": pa.int32(),
        "body_model": pa.string(),
        "betas": pa.list_(pa.float64()),
        "betas_spread": pa.list_(pa.float64()),
        **dict.fromkeys(MEASUREMENT_NAMES, pa.float64()),
    },
    metadata={"raybody_format_version": str(FORMAT_VERSION)},
)


@dataclass(frozen=True)
class RecordedSubject:
    name: str
    clips: list[Clip]
    reference: list[Clip]
    is_known: bool  # whether the data's own betas are its label


@dataclass(frozen=True)
class SubjectLabel:
    subject: RecordedSubject
    label: ShapeLabel
    estimates: Float[np.ndarray, "frames betas"] | None = None


def find_subjects(
    data: DataSet, references: tuple[str, ...], source: LabelSource
) -> list[RecordedSubject]:
    """A subject's reference is the first of `references` that they have, in any letter case."""
    by_name = defaultdict(list)
    for clip in data.clips:
        by_name[clip.subject].append(clip)

    def subject(name: str, clips: list[Clip]) -> RecordedSubject:
        worn = ([c for c in clips if _folded(c.outfit) == _folded(r)] for r in references)
        is_known = name in data.scanned_subjects or source == "truth"
        return RecordedSubject(name, clips, next(filter(None, worn), []), is_known)

    return [subject(name, clips) for name, clips in by_name.items()]


def label_subjects(
    subjects: list[RecordedSubject], weights: Weights, bodies: BodyFamily, on_fault: OnFault
) -> list[SubjectLabel]:
    """Leaves out those whose reference is damaged, or shows nobody."""
    labels = cluster.parallel_map_with_faults(partial(_label, weights, bodies), subjects, on_fault)
    return [label for label in labels if label]


def to_parquet(
    labels: list[SubjectLabel], unlabelled: list[RecordedSubject], body: BodyModel
) -> bytes:
    rows: list[dict[str, Any]] = [
        {"subject": subject.name, "source": "none"} for subject in unlabelled
    ]
    for entry in labels:
        betas, estimates = entry.label.betas, entry.estimates
        row: dict[str, Any] = {
            "subject": entry.subject.name,
            "source": "known",
            "body_model": body.id,
        }
        row |= {"betas": betas} | measure(body, betas)
        if estimates is not None:
            row |= {
                "source": "model-labelled",
                "reference": entry.subject.reference[0].outfit,
                "frames": len(estimates),
                "betas_spread": estimates.std(axis=0),
            }
        rows.append(row)
    sink = pa.BufferOutputStream()
    pq.write_table(pa.Table.from_pylist(rows, _SCHEMA).sort_by("subject"), sink)
    return sink.getvalue().to_pybytes()


def _label(
    weights: Weights, bodies: BodyFamily, subject: RecordedSubject, on_fault: OnFault
) -> SubjectLabel | None:
    found: list[np.ndarray] = []
    for clip in subject.clips if subject.is_known else subject.reference:
        with skipping_faults(clip, on_fault):
            recording = clip.open()
            if not subject.is_known:
                network, encoder = _network(weights), ShapeEncoder.of(weights)
                found.extend(predict_recording(recording, _REFERENCE_FRAMES, network, encoder))
            elif recording.shape:
                found.append(recording.shape.resolve(bodies).betas_in(bodies.target))
    if not found:
        return None
    # Trimmed, because a few frames show someone else, or half a person.
    betas = trim_mean(found, _TRIMMED_SHARE, axis=0).astype(np.float64)
    estimates = None if subject.is_known else np.array(found, np.float64)
    return SubjectLabel(subject, ShapeLabel(betas, subject.is_known), estimates)


@loaded_once
def _network(weights: Weights) -> Network:
    return weights.load("shape", Runtime(threads=1))


def _folded(outfit: str) -> str:
    return outfit.strip().casefold()
