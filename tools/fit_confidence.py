"""Refit raybody/assets/confidence.json: python tools/fit_confidence.py COCO.json [MORE.json]"""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated
from unittest.mock import patch

import numpy as np
import typer
from scipy.optimize import minimize
from scipy.special import expit

from raybody import Reconstructor, assets
from raybody.cli.output import print_scores
from raybody.evaluation.keypoints import LabelledPhoto, bodies_oks, labelled_photos
from raybody.evaluation.trust import trust_scores
from raybody.records.person import Row
from raybody.trust import caveats
from raybody.trust.confidence import ConfidenceModel, features_of
from raybody.trust.findings import Findings
from raybody.weights import Weights

_RIDGE, _FOLDS = 3.0, 5


def training_photos(file: str, count: int) -> Iterator[LabelledPhoto]:
    photos = labelled_photos(file, None)
    return islice((photo for photo in photos if not photo.labels.is_for_testing), count)


def answer(model: Reconstructor, photo: LabelledPhoto, folder: Path | None) -> Row:
    saved = folder and folder / model.model_id / f"{photo.labels.base_name}.json"
    if saved and saved.exists():
        return Row.model_validate_json(saved.read_bytes())
    # Or the old fit would choose whom the new one sees.
    with patch.object(caveats, "LEAST_CONFIDENCE", 0):
        row = model.predict_row(photo.labels.name, photo.pixels)
    if saved:
        saved.parent.mkdir(parents=True, exist_ok=True)
        saved.write_text(row.model_dump_json())
    return row


def fit(features: np.ndarray, true_oks: np.ndarray) -> tuple[float, np.ndarray]:
    """The intercept and slopes. Cross-entropy is least at the mean, for any target from 0 to 1."""
    means, spreads = features.mean(axis=0), features.std(axis=0) + 1e-3
    design = np.column_stack([np.ones(len(features)), (features - means) / spreads])
    ridge = np.r_[0, np.full(len(means), _RIDGE)]

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = design @ weights
        loss = np.sum(np.logaddexp(0, logits) - true_oks * logits) + ridge @ weights**2 / 2
        return loss, design.T @ (expit(logits) - true_oks) + ridge * weights

    weights = minimize(loss_and_gradient, np.zeros(len(ridge)), jac=True).x
    slopes = weights[1:] / spreads
    return weights[0] - slopes @ means, slopes


def cross_validated(features: np.ndarray, true_oks: np.ndarray, folds: np.ndarray) -> np.ndarray:
    confidence = np.empty(len(features))
    for fold in set(folds):
        intercept, slopes = fit(features[folds != fold], true_oks[folds != fold])
        confidence[folds == fold] = expit(intercept + features[folds == fold] @ slopes)
    return confidence


def main(
    annotations: list[str],
    count: Annotated[int, typer.Option(help="At most this many photos of each file.")] = 500,
    answers: Annotated[Path | None, typer.Option(help="A folder to keep answers in.")] = None,
    out: Path = assets.CONFIDENCE,
) -> None:
    """Photos of a validation or test split are left out."""
    weights = Weights.open(None)
    model, people, truths, folds = Reconstructor(weights=weights), [], [], []
    for file in annotations:
        for number, photo in enumerate(training_photos(file, count)):
            row = answer(model, photo, answers)
            for place, true_oks in bodies_oks(photo, row.people, photo.matches(row.people)).items():
                people.append(features_of(Findings.of(vars(row.people[place]), row.size)))
                truths.append(true_oks)
                folds.append(number % _FOLDS)
    if len(set(folds)) < _FOLDS:
        raise typer.BadParameter("Too few people were found. Give more photos of a training split.")
    features, targets = np.array([list(one.values()) for one in people]), np.array(truths)
    intercept, slopes = fit(features, targets)
    named = dict(zip(people[0], slopes.round(4), strict=True))
    fitted = ConfidenceModel(fitted_behind=weights.id, intercept=round(intercept, 4), slopes=named)
    out.write_text(fitted.model_dump_json(indent=1) + "\n")
    confidence = cross_validated(features, targets, np.array(folds))
    scores, kept = (
        np.array([one["score"] for one in people]),
        confidence >= caveats.LEAST_CONFIDENCE,
    )
    rows = {
        "confidence": trust_scores(confidence[kept], targets[kept]),
        "score": trust_scores(scores[kept], targets[kept]),
    }
    print_scores({f"{kept.sum()} bodies that would be given, cross-validated by photo": rows})


if __name__ == "__main__":
    typer.run(main)
