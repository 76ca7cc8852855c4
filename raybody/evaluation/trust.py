"""How many of the reported bodies are bad, and whether `confidence` and `occluded` say so."""

import numpy as np
from jaxtyping import Bool, Float
from scipy.stats import mannwhitneyu

from raybody.datasets.annotations import AnnotatedPerson
from raybody.geometry.similarity import keypoint_similarities

Values = Float[np.ndarray, " people"]

GOOD_OKS = 0.5
_FIFTHS = (0.2, 0.4, 0.6, 0.8)


def oks(points: Float[np.ndarray, "17 2"], person: AnnotatedPerson, area_px: float) -> float:
    true = np.reshape(person.keypoints or [], (17, 3))
    return float(keypoint_similarities(points, true[:, :2], area_px)[true[:, 2] > 0].mean())


def trust_scores(confidence: Values, true_oks: Values) -> dict[str, float | None]:
    is_good = true_oks >= GOOD_OKS
    return {
        "bad_bodies": round(float(1 - is_good.mean()), 3),
        "good_bodies": int(is_good.sum()),
        "auc": _area_under_curve(confidence, is_good),
        "calibration_gap": _worst_gap(confidence, true_oks),
    }


def _area_under_curve(confidence: Values, is_good: Bool[np.ndarray, " people"]) -> float | None:
    """The chance that a good body has more confidence than a bad one."""
    good, bad = confidence[is_good], confidence[~is_good]
    if not (len(good) and len(bad)):
        return None
    return round(float(mannwhitneyu(good, bad).statistic / (len(good) * len(bad))), 3)


def _worst_gap(confidence: Values, true_oks: Values) -> float:
    """Between the mean confidence and the mean OKS, over the fifths of the range from 0 to 1."""
    fifths, errors = np.digitize(confidence, _FIFTHS), confidence - true_oks
    return round(max(abs(float(errors[fifths == one].mean())) for one in set(fifths)), 3)
