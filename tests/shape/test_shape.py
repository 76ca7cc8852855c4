import numpy as np
import pytest

from raybody.datasets.renders import RenderConfig
from raybody.errors import RaybodyError
from raybody.evaluation.shape import render_errors, summarise
from raybody.shape.estimate import ShapeEstimate
from raybody.shape.height import parse_height


def test_the_shipped_weights_beat_the_mean_shape_on_unseen_renders(model):
    scores = summarise(render_errors(model, RenderConfig("test"), seed=7, count=120))
    for metric in ("mpve_mm", "scale_corrected_mm"):
        assert scores.loc["model", metric] < 0.85 * scores.loc["mean shape", metric]


def test_a_known_height_is_met_and_narrows_the_other_intervals(body):
    unknown = ShapeEstimate(body, np.zeros(10), np.eye(10))
    before, after = (e.to_shape().measurements for e in (unknown, unknown.given_height(188)))
    assert after["height_cm"].low == pytest.approx(188, abs=0.05)
    assert after["height_cm"].high == pytest.approx(188, abs=0.05)
    assert after["mass_kg"].value > before["mass_kg"].value + 10
    assert after["inseam_cm"].high - after["inseam_cm"].low < 0.7 * (
        before["inseam_cm"].high - before["inseam_cm"].low
    )


@pytest.mark.parametrize("text", ["172", "172cm", " 172 CM", "1.72m", "1,72 m", "1.72", "5'7.7\""])
def test_heights_as_people_type_them(text):
    assert parse_height(text) == pytest.approx(172, abs=0.1)


@pytest.mark.parametrize("text", ["", "tall", "17", "5.8", "172m", "5'13", "nan", "-172"])
def test_impossible_heights_are_refused(text):
    with pytest.raises(RaybodyError, match="height"):
        parse_height(text)
