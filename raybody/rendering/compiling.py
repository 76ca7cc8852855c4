"""numba, set up in one way for the whole renderer."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
import numpy as np

_SHORTCUTS = {"contract", "reassoc", "arcp", "nsz", "afn"}  # all that keep infinities working


def compiled(function: Callable[..., Any]) -> Any:
    kernel = numba.njit(function, nogil=True, fastmath=_SHORTCUTS, error_model="numpy")
    with suppress(RuntimeError):  # a container may have no writable place for the cache
        kernel.enable_caching()
    return kernel


@numba.njit(inline="always")
def set_row(table: np.ndarray, row: Any, values: Any) -> None:
    """`table[row] = values` would spend seconds on compiling its error message."""
    for column in range(len(values)):
        table[row, column] = values[column]
