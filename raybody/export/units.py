"""Measurements in the units that the reader wants. What is stored stays metric."""

from typing import Literal

from raybody.records.person import Measurement
from raybody.shape.height import CM_PER_INCH, INCHES_PER_FOOT
from raybody.shape.mass import KG_PER_POUND

Units = Literal["metric", "imperial"]

_IMPERIAL = {"cm": ("in", CM_PER_INCH), "kg": ("lb", KG_PER_POUND)}


def unit_of(name: str, units: Units) -> tuple[str, float]:
    """The new name, in which `waist_cm` becomes `waist_in`, and its unit's size in the old one."""
    if units == "metric":
        return name, 1
    stem, _, metric_unit = name.rpartition("_")
    unit, metric_per_unit = _IMPERIAL[metric_unit]
    return f"{stem}_{unit}", metric_per_unit


def converted(name: str, size: Measurement, units: Units) -> tuple[str, Measurement]:
    """With its new name."""
    name, metric_per_unit = unit_of(name, units)
    return name, Measurement(**{field: number / metric_per_unit for field, number in size})


def as_text(name: str, number: float) -> str:
    """With the unit that ends `name`, and no finer than a photo can tell: 84 cm, 33.1 in, 5' 8"."""
    if name == "height_in":
        feet, inches = divmod(round(number), INCHES_PER_FOOT)
        return f"{feet}' {inches}\""
    unit = name.rpartition("_")[2]
    return f"{number:.1f} in" if unit == "in" else f"{number:.0f} {unit}"
