import numpy as np
import pytest

from raybody.body.measurements import measure
from raybody.body.population import prior
from raybody.errors import EvidenceError, RaybodyError
from raybody.shape.estimate import ShapeEstimate
from raybody.shape.known import Known
from raybody.shape.mass import parse_mass


@pytest.mark.parametrize(
    "text",
    [
        *("68", "68,0 kg", " 68KG ", "68 kilos", "150 lb", "150lbs.", "150 pounds", "149\u00bd lb"),
        *("10 st 10", "10st10", "10 stone 10 lb", "10st. 10lbs", "10 stone and 10 pounds"),
    ],
)
def test_weights_as_people_type_them(text):
    assert parse_mass(text) == pytest.approx(68, abs=0.25)


@pytest.mark.parametrize(
    "text", ["", "heavy", "6.8", "680", "68 cm", "-68", "nan", "10 st 14", "10.10 st", "68 g"]
)
def test_impossible_weights_are_quoted(text):
    with pytest.raises(RaybodyError, match="weight") as refusal:
        parse_mass(text)
    assert repr(text) in str(refusal.value)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"mass_kg": "68"}, "Give a number of kilograms"),
        ({"mass_kg": float("nan")}, "mass_kg=nan"),
        ({"sex": "F"}, "Choose 'female' or 'male'"),
        ({"height_cm": 200, "mass_kg": 35}, "BMI of 9"),
    ],
)
def test_impossible_evidence_is_named(model, photos, given, cause):
    with pytest.raises(RaybodyError, match=cause):
        model.predict(photos / "skier.jpg", **given)


def average(body, spread):
    return ShapeEstimate(body, np.zeros(10), spread**2 * np.eye(10), prior(body))


@pytest.mark.parametrize(("height_cm", "mass_kg"), [(172, 68), (150, 40), (190, 170), (None, 95)])
def test_a_known_mass_is_met_and_narrows_the_girths(body, height_cm, mass_kg):
    before = average(body, 1.5).given(Known(height_cm)).to_shape().measurements
    shape = average(body, 1.5).given(Known(height_cm, mass_kg)).to_shape()
    mass, waist = shape.measurements["mass_kg"], shape.measurements["waist_cm"]
    assert mass.low < mass_kg < mass.high < mass.low + 0.01
    mesh = measure(body, shape.betas)
    assert mesh["mass_kg"] == pytest.approx(mass_kg, rel=0.05)
    assert mesh["height_cm"] == pytest.approx(height_cm or mesh["height_cm"], abs=0.01)
    assert waist.high / waist.low < 0.85 * before["waist_cm"].high / before["waist_cm"].low


def test_a_mass_that_the_pictures_contradict_is_named(body):
    seen = average(body, 0.2)
    assert seen.given(Known(169, 85)).caveats == ()
    assert seen.given(Known(169, 105)).caveats == ("mass_disagrees",)
    with pytest.raises(EvidenceError, match=r"given as 170 kg, but this person looks about 7\d kg"):
        seen.given(Known(169, 170))


def test_mass_and_sex_reach_the_largest_person(model, photos):
    woman, man = (
        model.predict(photos / "street.jpg", 172, mass_kg=74, sex=sex)[0].shape.measurements
        for sex in ("female", "male")
    )
    assert [woman["mass_kg"].value, man["mass_kg"].value] == pytest.approx([74, 74], abs=0.01)
    assert woman["hip_cm"].value > man["hip_cm"].value + 1
