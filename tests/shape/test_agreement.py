from dataclasses import replace

import numpy as np
import pytest

from raybody.body.population import prior
from raybody.shape.agreement import without_strangers
from raybody.shape.estimate import ShapeEstimate
from raybody.shape.fusion import fuse_estimates
from raybody.shape.known import Known


@pytest.fixture(scope="module")
def view(body):
    """A picture that says about this mass, as surely as a good photo does."""

    def of(mass_kg, spread=0.5):
        vague = ShapeEstimate(body, np.zeros(10), 9 * np.eye(10), prior(body))
        mean = vague.given(Known(170, mass_kg)).mean
        return ShapeEstimate(body, mean, spread**2 * np.eye(10), prior(body))

    return of


def waist(estimate):
    return estimate.given(Known(170)).to_shape().measurements["waist_cm"]


def test_views_that_conflict_widen_the_interval(view):
    thin, heavy = view(60), view(95)
    fused = fuse_estimates([thin, heavy])
    assert waist(fused).low < waist(thin).value < waist(heavy).value < waist(fused).high
    assert fused.caveats == ("views_disagree",)


def test_views_that_agree_narrow_it(view):
    one = view(75)
    other = replace(one, mean=one.mean + 0.5 * (np.arange(10) > 5))
    fused = fuse_estimates([one, other])
    assert waist(fused).high - waist(fused).low < 0.9 * (waist(one).high - waist(one).low)
    assert fused.caveats == ()


def test_someone_else_is_left_out_by_name(view):
    thin, heavy, vague = view(55), view(120), view(110, spread=2)
    kept, (fault,) = without_strangers([heavy, thin, vague, thin, thin], list("abcde"))
    assert len(kept) == 4 and fault.startswith("a shows someone of another build than b")
    assert without_strangers([thin, heavy], ["a", "b"])[1][0].startswith("b shows")


def test_a_video_may_have_a_stray_frame_but_not_a_second_person(view):
    thin, heavy = view(55), view(120)
    kept, faults = without_strangers([thin] * 9 + [heavy], ["v.mp4"] * 10)
    assert (len(kept), faults) == (9, [])
    _, (fault,) = without_strangers([thin] * 6 + [heavy] * 4, ["v.mp4"] * 10)
    assert fault.startswith("v.mp4 shows more than one person")
