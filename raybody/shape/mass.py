"""A weight that the user gives."""

import numbers
import re

from raybody.errors import RaybodyError
from raybody.shape.height import NUMBER, as_typed

ADULT_KG = (30, 300)
KG_PER_POUND = 0.45359237
_POUNDS_PER_STONE = 14
_KILOGRAMS = r"(?:kgs?|kilos?|kilogram(?:me)?s?)\.?"
_POUNDS = r"(?:lbs?|pounds?|#)\.?"
_STONE = r"(?:st|stones?)\.?"
_IN_ONE_UNIT = {f"(?:{_KILOGRAMS})?": 1, _POUNDS: KG_PER_POUND}
# Other decimals than a half, as in 10.10 st, could be pounds or parts of a stone.
_STONE_AND_POUNDS = re.compile(
    rf"(\d+(?:\.[05])?) ?{_STONE}(?:(?: ?-| and)? ?({NUMBER}) ?(?:{_POUNDS})?)?"
)
_FIX = "Write it as 68kg, 150lb or 10st 10."


def parse_mass(text: str) -> float:
    """Kilograms, from 68, 68,5 kg, 150 lb or 10 st 10."""
    if (mass_kg := _kilograms(as_typed(text))) is None:
        raise RaybodyError(f"Cannot read the weight {text!r}. {_FIX}")
    return _checked(mass_kg, repr(text))


def check_mass(mass_kg: float) -> float:
    if not isinstance(mass_kg, numbers.Real):
        raise RaybodyError(f"The weight is {mass_kg!r}. Give a number of kilograms.")
    return _checked(float(mass_kg), f"mass_kg={float(mass_kg):g}")


def _kilograms(typed: str) -> float | None:
    for unit, kg_per_unit in _IN_ONE_UNIT.items():
        if match := re.fullmatch(rf"({NUMBER}) ?{unit}", typed):
            return float(match[1]) * kg_per_unit
    if (match := _STONE_AND_POUNDS.fullmatch(typed)) and float(match[2] or 0) < _POUNDS_PER_STONE:
        return KG_PER_POUND * (_POUNDS_PER_STONE * float(match[1]) + float(match[2] or 0))
    return None


def _checked(mass_kg: float, as_given: str) -> float:
    low, high = ADULT_KG
    if not low <= mass_kg <= high:
        raise RaybodyError(f"{as_given} is not an adult's weight, from {low} to {high} kg. {_FIX}")
    return mass_kg
