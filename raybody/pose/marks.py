"""The little that the pose stage reads of sightings. It holds no pixels, so it can be kept."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float


@dataclass(frozen=True)
class Marks:
    """Positions count from the photo's corner."""

    points: Float[np.ndarray, "people 23 2"]
    confidence: Float[np.ndarray, "people 23"]
    hidden: Bool[np.ndarray, "people 17"]
    depths_m: Float[np.ndarray, "people 23"]
    bounds: Float[np.ndarray, "people 4"]  # of the photo
