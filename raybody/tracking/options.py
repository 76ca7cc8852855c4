"""What the user asks of a video."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from raybody.errors import OptionError
from raybody.shape.known import NOTHING_KNOWN, Known

Progress = Callable[[int, int], None]  # frames read, and frames expected


@dataclass(frozen=True)
class TrackOptions:
    known: Known = NOTHING_KNOWN  # about `person`, or else the main one
    start_s: float = 0
    end_s: float | None = None
    person: int | None = None  # the id of the only track that is wanted
    focal_length: float | None = None  # in pixels

    def __post_init__(self) -> None:
        if self.person is not None and self.person < 0:
            raise OptionError(f"There is no person {self.person}. Ids start at 0.", "person")
        if self.focal_length is not None and not 0 < self.focal_length < math.inf:
            raise OptionError(
                f"The focal length is {self.focal_length}. Give it in pixels.", "focal_length"
            )


WHOLE_VIDEO = TrackOptions()
