"""Measurements in the units that the reader wants. What is stored stays metric."""

from typing import Literal

from raybody.records.person import Measurement
from raybody.shape.height import CM_PER_INCH, INCHES_PER_FOOT
from raybody.shape.mass import KG_PER_POUND

Units = Literal["metric", "imperial"]

_IMPERIAL = {"cm": ("in", CM_PER_INCH), "kg": ("lb", KG_PER_POUND)}


def converted(name: str, size: Measurement, units: Units) -> tuple[str, Measurement]:
    """With its new name: `waist_cm` becomes `waist_in`."""
    if units == "metric":
        return name, size
    stem, _, metric_unit = name.rpartition("_")
    unit, metric_per_unit = _IMPERIAL[metric_unit]
    numbers = {field: number / metric_per_unit for field, number in size}
    return f"{stem}_{unit}", Measurement(**numbers)


def as_text(name: str, number: float) -> str:
    """With the unit that ends `name`, and no finer than a photo can tell: 84 cm, 33.1 in, 5' 8"."""
    if name == "height_in":
        feet, inches = divmod(round(number), INCHES_PER_FOOT)
        return f"{feet}' {inches}\""
    unit = name.rpartition("_")[2]
    return f"{number:.1f} in" if unit == "in" else f"{number:.0f} {unit}"
