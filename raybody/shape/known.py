"""What the user knows about a person, beyond the pictures."""

from dataclasses import dataclass
from typing import get_args

from raybody.errors import EvidenceError, RaybodyError
from raybody.records.person import Sex
from raybody.shape.height import check_height, parse_height
from raybody.shape.mass import check_mass, parse_mass

_ADULT_BMI = (12, 80)
_SEX_WORDS: dict[Sex, tuple[str, ...]] = {
    "female": ("female", "f", "woman", "w"),
    "male": ("male", "m", "man"),
}


@dataclass(frozen=True)
class Known:
    """Each may be left out. The names are those of the API's arguments, and of a subject's row."""

    height_cm: float | None = None
    mass_kg: float | None = None
    sex: Sex | None = None

    def __post_init__(self) -> None:
        if self.height_cm is not None:
            check_height(self.height_cm)
        if self.mass_kg is not None:
            check_mass(self.mass_kg)
        if self.sex not in (None, *get_args(Sex)):
            raise RaybodyError(f"sex is {self.sex!r}. Choose 'female' or 'male', or leave it out.")
        if self.height_cm and self.mass_kg:
            bmi = self.mass_kg / (self.height_cm / 100) ** 2
            if not _ADULT_BMI[0] <= bmi <= _ADULT_BMI[1]:
                raise EvidenceError(
                    f"A weight of {self.mass_kg:.0f} kg at a height of {self.height_cm:.0f} cm "
                    f"is a BMI of {bmi:.0f}. Check both, and their units.",
                    "mass_kg",
                )

    @classmethod
    def typed(cls, height: str | None, mass: str | None, sex: str | None) -> "Known":
        return cls(
            None if height is None else parse_height(height),
            None if mass is None else parse_mass(mass),
            None if sex is None else parse_sex(sex),
        )


NOTHING_KNOWN = Known()


def parse_sex(text: str) -> Sex:
    for sex, words in _SEX_WORDS.items():
        if text.strip().lower().removesuffix(".") in words:
            return sex
    raise RaybodyError(f"Cannot read the sex {text!r}. Write female or male, or leave it out.")
