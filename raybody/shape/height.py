"""A height that the user gives."""

import numbers
import re

from raybody.errors import RaybodyError

ADULT_CM = (120, 230)
_NUMBER = r"(\d+(?:\.\d+)?)"
_METRIC = re.compile(rf"{_NUMBER}\s*(cm|m)?")
_IMPERIAL = re.compile(
    rf"(\d)\s*(?:'|\u2019|\u2032|ft)\s*(?:{_NUMBER}\s*(?:\"|\u201d|\u2033|''|in)?)?"
)


def parse_height(text: str) -> float:
    """Centimetres, from 172, 172cm, 1.72m, 1,72 m or 5'8"."""
    typed = text.strip().lower().replace(",", ".")
    if metric := _METRIC.fullmatch(typed):
        in_metres = metric[2] == "m" or (not metric[2] and float(metric[1]) < 3)
        return check_height(float(metric[1]) * (100 if in_metres else 1))
    if (imperial := _IMPERIAL.fullmatch(typed)) and float(imperial[2] or 0) < 12:
        return check_height(30.48 * int(imperial[1]) + 2.54 * float(imperial[2] or 0))
    raise RaybodyError(f"Cannot read the height {text!r}. Write it as 172cm, 1.72m or 5'8\".")


def check_height(height_cm: float) -> float:
    low, high = ADULT_CM
    if not isinstance(height_cm, numbers.Real):
        raise RaybodyError(f"The height is {height_cm!r}. Give a number of centimetres.")
    if not low <= float(height_cm) <= high:
        raise RaybodyError(
            f"{float(height_cm):g} cm is not an adult's height. Give {low} to {high} cm."
        )
    return float(height_cm)
