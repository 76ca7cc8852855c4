"""Shape errors for each frame, beside those of always answering the mean shape."""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float

from raybody.body.family import BodyFamily, TrueShape
from raybody.body.measurements import MeasurementName, measure
from raybody.body.model import BETAS, BodyModel
from raybody.datasets.clips import Clip, DataSet, OnFault, Recording, Sampling, skipping_faults
from raybody.datasets.fingerprints import recognised_subjects
from raybody.errors import RaybodyError
from raybody.geometry.metrics import mean_distance, scale_corrected_distance
from raybody.reconstruct import Reconstructor, named
from raybody.rendering.outfits import CLOSE_FITTING
from raybody.runtime import Network, Runtime
from raybody.samples.shape import ShapeEncoder
from raybody.samples.sources import recorded_frames
from raybody.shape.known import Known
from raybody.synthesis.renders import RenderConfig, render_people, seeded
from raybody.weights import Weights

Betas = Float[np.ndarray, "frames betas"]
OnProgress = Callable[[int, int], None]

BASELINE = "mean shape"
GIRTHS: tuple[MeasurementName, ...] = ("chest_cm", "waist_cm", "hip_cm")
_INTERVALS = ("in_interval", "interval_cm")  # of those girths
_BATCH = 32


def frame_errors(
    body: BodyModel, predicted: Betas, truth: TrueShape, model: str, **labels: str
) -> list[dict[str, Any]]:
    """Rows for one person's frames, for the model and for the baseline. Meshes are T-posed."""
    # The truth keeps its own gendered mesh, so what the trained body cannot express counts.
    true_mesh = truth.body.vertices.at(truth.betas)
    true_mesh += (body.vertices.at(truth.betas_in(body)) - true_mesh).mean(axis=0)
    true_sizes = {f"true_{name}": size for name, size in _sizes(truth.body, truth.betas).items()}

    def row(name: str, betas: np.ndarray) -> dict[str, Any]:
        mesh = body.vertices.at(betas)
        return {
            "model": name,
            **labels,
            "missed": False,
            "mpve_mm": 1000 * float(mean_distance(mesh, true_mesh)),
            "scale_corrected_mm": 1000 * float(scale_corrected_distance(mesh, true_mesh)),
            **_sizes(body, betas),
            **true_sizes,
        }

    baseline = [row(BASELINE, np.zeros(BETAS))] * len(predicted)
    return [row(model, betas) for betas in predicted] + baseline


def summarise(frames: pd.DataFrame, by: Sequence[str] = ()) -> pd.DataFrame:
    """Means by model, with the baseline last. The slope is of predicted on true BMI."""

    def means(rows: pd.DataFrame) -> dict[str, Any]:
        errors = {name: rows[name].mean() for name in ("mpve_mm", "scale_corrected_mm")}
        errors |= {name: (rows[name] - rows[f"true_{name}"]).abs().mean() for name in GIRTHS}
        rounded = {name: round(float(value), 1) for name, value in errors.items()}
        is_varied = rows["subject"].nunique() > 1 and rows["true_bmi"].nunique() > 1
        is_constant = not is_varied or rows["bmi"].nunique() < 2
        shares = {
            "slope": slope(rows, "bmi") if is_varied else None,
            "bmi_r": None if is_constant else round(float(rows["bmi"].corr(rows["true_bmi"])), 2),
        }
        intervals = {
            name: round(float(rows[name].mean()), 2) for name in _INTERVALS if name in rows
        }
        return rounded | shares | intervals

    keys = [*by, "model"]
    groups = dict(iter(frames.groupby(keys)))
    order = sorted(groups, key=lambda key: (key[:-1], key[-1] == BASELINE, key[-1]))
    rows = [dict(zip(keys, key, strict=True)) | means(groups[key]) for key in order]
    return pd.DataFrame(rows).set_index(keys)


def slope(rows: pd.DataFrame, name: str) -> float | None:
    """1 is right. 0 means that everyone comes out the same."""
    true = rows[f"true_{name}"]
    if true.nunique() < 2:
        return None
    return round(float(rows[name].cov(true) / true.var()), 2) + 0.0  # never -0.0


def score_betas(body: BodyModel, predicted: Betas, true: Betas) -> dict[str, Any]:
    people, person_of_frame = np.unique(true, axis=0, return_inverse=True)
    rows = []
    for person, betas in enumerate(people):
        frames = predicted[person_of_frame == person]
        rows += frame_errors(body, frames, TrueShape(body, betas), "model", subject=str(person))
    scores = summarise(pd.DataFrame(rows))
    return scores.astype(object).where(scores.notna(), None).to_dict("index")


def render_errors(
    model: Reconstructor,
    config: RenderConfig,
    seed: int,
    count: int,
    known_height: bool = False,
    on_progress: OnProgress = lambda *_: None,
) -> pd.DataFrame:
    """The whole pipeline, from pixels. Someone who is never found is scored as the mean shape."""
    renders, rows = render_people(model.body, config, seeded(config.split, seed)), []
    for number in range(1, count + 1):
        views = list(islice(renders, config.views_per_person))
        person = views[0].person
        truth, sizes = TrueShape(model.body, person.betas), _sizes(model.body, person.betas)
        clothes = "close-fitting" if person.outfit in CLOSE_FITTING else "loose"
        labels = {"subject": f"{number:06}", "outfit": person.outfit, "clothes": clothes}
        # With several views, the first alone is scored too, to show what the others add.
        names = {"1 view": 1, f"{len(views)} views": len(views)} if len(views) > 1 else {"model": 1}
        for name, used in names.items():
            images = [view.image for view in views[:used]]
            known = Known(sizes["height_cm"] if known_height else None)
            shape = model.fuse_row("", named(images), known).shape
            betas = shape.betas if shape else np.zeros(BETAS)
            row, baseline = frame_errors(model.body, betas[None], truth, name, **labels)
            baseline["missed"] = row["missed"] = shape is None
            if shape:
                girths = {girth: shape.measurements[girth] for girth in GIRTHS}
                row["in_interval"] = np.mean(
                    [m.low <= sizes[g] <= m.high for g, m in girths.items()]
                )
                row["interval_cm"] = np.mean([m.high - m.low for m in girths.values()])
            rows.append(row)
        rows.append(baseline)
        on_progress(number, count)
    return pd.DataFrame(rows)


def unseen_clips(data: DataSet, weights: Weights, notify: Callable[[str], None]) -> list[Clip]:
    """The test split, or all of a folder that is not divided, without anyone trained on."""
    clips = data.split("test") or data.split("val")
    if len(clips) < len(data.clips):
        return clips
    training = weights.card.networks["shape"].training
    if training.subjects is None and weights != Weights.open():
        notify("These weights do not record their subjects, so some may have been trained on.")
    trained = recognised_subjects(clips, training.subjects or ())
    unseen = [clip for clip in clips if clip.subject not in trained]
    if not unseen:
        raise RaybodyError(
            f"These weights were trained on everyone in {data.folder}. "
            "Give other people, or add --include-trained."
        )
    if trained:
        notify(f"Left out {len(trained)} subjects who were trained on. See --include-trained.")
    return unseen


def clip_errors(
    clips: list[Clip],
    bodies: BodyFamily,
    weights: Weights,
    runtime: Runtime,
    sampling: Sampling,
    on_fault: OnFault,
    model: str = "model",
    on_progress: OnProgress = lambda *_: None,
) -> pd.DataFrame:
    """Of the clips whose true shape is known. A frame in which the person is missed is scored as
    the mean shape, unless the data itself says that they are out of the picture.
    """
    network, rows = weights.load("shape", runtime), []
    for number, clip in enumerate(clips, start=1):
        with skipping_faults(clip, on_fault):
            recording = clip.open()
            if recording.shape:
                truth = recording.shape.resolve(bodies)
                betas = predict_recording(recording, sampling, network, ShapeEncoder.of(weights))
                labels = {"subject": clip.subject, "outfit": clip.outfit}
                rows += frame_errors(weights.body, betas, truth, model, **labels)
                unanswered = np.zeros((_frames_shown(recording, sampling) - len(betas), BETAS))
                missed = frame_errors(weights.body, unanswered, truth, model, **labels)
                rows += [row | {"missed": True} for row in missed]
        on_progress(number, len(clips))
    if not rows:
        raise RaybodyError(
            "No readable frame has a true shape to compare with. In subject folders, "
            "SUBJECT/betas.json gives it. `raybody inspect` shows what the data holds."
        )
    return pd.DataFrame(rows)


def _frames_shown(recording: Recording, sampling: Sampling) -> int:
    frames = sampling.frames(recording.frame_count)
    if recording.keypoints is None:
        return len(frames)
    return sum(bool(recording.keypoints[index, :, 2].any()) for index in frames)


def predict_recording(
    recording: Recording, sampling: Sampling, network: Network, encoder: ShapeEncoder
) -> Betas:
    frames = recorded_frames(recording, sampling.frames(recording.frame_count))
    usable = list(filter(None, map(encoder.inputs, frames)))
    if not usable:
        return np.empty((0, BETAS))
    return predict_betas(network, [np.stack(column) for column in zip(*usable, strict=True)])


def predict_betas(network: Network, inputs: list[np.ndarray]) -> Betas:
    starts = range(0, len(inputs[0]), _BATCH)
    batches = (network(*(one[start : start + _BATCH] for one in inputs))[0] for start in starts)
    return np.concatenate(list(batches), dtype=np.float64)


def _sizes(body: BodyModel, betas: Float[np.ndarray, " betas"]) -> dict[str, float]:
    sizes: dict[str, float] = dict(measure(body, betas).items())
    return sizes | {"bmi": sizes["mass_kg"] / (sizes["height_cm"] / 100) ** 2}
