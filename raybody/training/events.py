"""What workers tell the driver, which keeps the run's records and writes to the terminal."""

from dataclasses import dataclass

from raybody.errors import RaybodyError


@dataclass(frozen=True)
class Progress:
    step: int
    steps: int
    loss: float
    learning_rate: float
    samples_per_second: float


@dataclass(frozen=True)
class Validated:
    step: int
    means: dict[str, float]


@dataclass(frozen=True)
class Saved:
    step: int


@dataclass(frozen=True)
class NotSaved:
    step: int
    reason: str


@dataclass(frozen=True)
class SkippedClip:
    clip: str
    reason: str


@dataclass(frozen=True)
class Failed:
    error: RaybodyError


Event = Progress | Validated | Saved | NotSaved | SkippedClip | Failed
