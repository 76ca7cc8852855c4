"""A height that the user gives."""

import numbers
import re

from raybody.errors import RaybodyError

ADULT_CM = (120, 230)
CM_PER_INCH, INCHES_PER_FOOT = 2.54, 12
NUMBER = r"\d+(?:\.\d+)?"
_METRES = r"(?:m|met(?:re|er)s?)\.?"
_CENTIMETRES = r"(?:cms?|centimet(?:re|er)s?)\.?"
_FEET = r"(?:['`\u00b4\u2018\u2019\u2032]|ft|feet|foot)\.?"
_INCHES = r"(?:[\"\u201c\u201d\u2033]|['\u2019\u2032]{2}|in|ins|inch|inches)\.?"
_HALF = re.compile(r"(?<=\d)(?: ?\u00bd| 1/2)")
_IN_ONE_UNIT = {_METRES: 100, _CENTIMETRES: 1, "mm": 0.1, _INCHES: CM_PER_INCH}
_METRES_AND_CM = re.compile(rf"(\d) ?{_METRES} ?(\d\d(?:\.\d+)?) ?(?:{_CENTIMETRES})?")
_FEET_AND_INCHES = re.compile(
    rf"(\d)(?: ?{_FEET}|(?: ?{_FEET} ?[-\u2013]?| ?[-\u2013]) ?({NUMBER}) ?(?:{_INCHES})?)"
)
_FIX = "Write it as 172cm, 1.72m, 5'8\" or 68in."


def parse_height(text: str) -> float:
    """Centimetres, from 172, 172cm, 1.72m, 1,72 m, 1m72, 68in, 5'8", 5-8 or 5 ft. 8 in."""
    typed = as_typed(text)
    if re.fullmatch(NUMBER, typed):
        height_cm = float(typed) * (100 if float(typed) < 3 else 1)
        if not _is_adult(height_cm):
            raise RaybodyError(
                f"The height {text!r} has no unit, and is not an adult's in cm or m. {_FIX}"
            )
        return height_cm
    if re.fullmatch(rf"\d\.\d+ ?{_FEET}", typed):
        raise RaybodyError(
            f"In the height {text!r}, the decimals could be inches or parts of a foot. {_FIX}"
        )
    if (with_unit := _centimetres(typed)) is None:
        raise RaybodyError(f"Cannot read the height {text!r}. {_FIX}")
    return _checked(with_unit, repr(text))


def as_typed(text: str) -> str:
    """In lower case, with single spaces and decimal points."""
    return _HALF.sub(".5", " ".join(text.lower().replace(",", ".").split()))


def check_height(height_cm: float) -> float:
    if not isinstance(height_cm, numbers.Real):
        raise RaybodyError(f"The height is {height_cm!r}. Give a number of centimetres.")
    return _checked(float(height_cm), f"height_cm={float(height_cm):g}")


def _centimetres(typed: str) -> float | None:
    for unit, cm_per_unit in _IN_ONE_UNIT.items():
        if match := re.fullmatch(rf"({NUMBER}) ?{unit}", typed):
            return float(match[1]) * cm_per_unit
    if match := _METRES_AND_CM.fullmatch(typed):
        return 100 * int(match[1]) + float(match[2])
    if (match := _FEET_AND_INCHES.fullmatch(typed)) and float(match[2] or 0) < INCHES_PER_FOOT:
        return CM_PER_INCH * (INCHES_PER_FOOT * int(match[1]) + float(match[2] or 0))
    return None


def _checked(height_cm: float, as_given: str) -> float:
    if not _is_adult(height_cm):
        low, high = ADULT_CM
        raise RaybodyError(f"{as_given} is not an adult's height. Give {low} to {high} cm.")
    return height_cm


def _is_adult(height_cm: float) -> bool:
    return ADULT_CM[0] <= height_cm <= ADULT_CM[1]
