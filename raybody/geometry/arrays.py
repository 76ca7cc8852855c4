"""For functions that training calls on torch tensors, and inference on numpy arrays."""

from typing import Any

import array_api_compat
import numpy as np

Array = Any


def namespace_of(array: Array) -> Any:
    """numpy needs no wrapper, and importing one for it would slow the first photo."""
    return np if isinstance(array, np.ndarray) else array_api_compat.array_namespace(array)
