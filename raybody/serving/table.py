"""One person's measurements as text to show, with notes on what limits them."""

from pydantic import BaseModel

from raybody.export.units import Units, as_text, converted
from raybody.records.person import ADVICE, SHAPE_ADVICE, Measurement, Person
from raybody.serving.schema import Options

_CONFIDENCE = "Confidence {:.2f} of 1. Under 0.5, the body probably does not match the photo."
_NO_HEIGHT = "A photo does not show size. Give the height to narrow every range."
# Head to foot, and girths before lengths.
_LABELS = {
    "height_cm": "Height",
    "mass_kg": "Weight",
    "neck_cm": "Neck",
    "chest_cm": "Chest",
    "underbust_cm": "Underbust",
    "natural_waist_cm": "Natural waist",
    "waist_cm": "Waist at navel",
    "hip_cm": "Hip",
    "thigh_cm": "Thigh",
    "calf_cm": "Calf",
    "upper_arm_cm": "Upper arm",
    "wrist_cm": "Wrist",
    "across_shoulders_cm": "Across shoulders",
    "shoulder_width_cm": "Shoulder joints",
    "sleeve_cm": "Sleeve",
    "arm_length_cm": "Arm, joint to joint",
    "back_length_cm": "Back length",
    "outseam_cm": "Outseam",
    "inseam_cm": "Inseam",
}


class Line(BaseModel):
    name: str
    estimate: str
    range: str


class Table(BaseModel):
    lines: list[Line]
    notes: list[str]

    @classmethod
    def of(cls, person: Person, options: Options) -> "Table":
        sizes = sorted(
            (person.shape.measurements or {}).items(), key=lambda one: list(_LABELS).index(one[0])
        )
        advice = [ADVICE[caveat] for caveat in person.caveats]
        advice += [SHAPE_ADVICE[caveat] for caveat in person.shape.caveats]
        notes = [] if person.confidence is None else [_CONFIDENCE.format(person.confidence)]
        notes += dict.fromkeys(advice)
        if options.height_cm is None:
            notes.append(_NO_HEIGHT)
        return cls(lines=[_line(name, size, options.units) for name, size in sizes], notes=notes)


def _line(metric_name: str, size: Measurement, units: Units) -> Line:
    name, size = converted(metric_name, size, units)
    value, low, high = (as_text(name, number) for number in (size.value, size.low, size.high))
    unit = name.rpartition("_")[2]
    span = low if low == high else f"{low.removesuffix(f' {unit}')} to {high}"
    return Line(name=_LABELS[metric_name], estimate=value, range=span)
