"""Caches for networks. With functools' alone, threads that ask together each load their own."""

import threading
from collections.abc import Callable
from functools import cached_property, lru_cache, wraps
from typing import TYPE_CHECKING, Any


class loaded_property[Value](cached_property[Value]):
    """Once the value is stored, reading it takes no lock."""

    def __init__(self, load: Callable[[Any], Value]) -> None:
        super().__init__(load)
        self._lock = threading.Lock()

    if not TYPE_CHECKING:  # so that cached_property's overloads still give the types

        def __get__(self, instance: object, owner: type | None = None) -> Any:
            with self._lock:
                return super().__get__(instance, owner)


def loaded_once[**Arguments, Value](load: Callable[Arguments, Value]) -> Callable[Arguments, Value]:
    """Keeps the value for the latest arguments."""
    cached: Callable[..., Value] = lru_cache(maxsize=1)(load)
    lock = threading.Lock()

    @wraps(load)
    def locked(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Value:
        with lock:
            return cached(*arguments, **keywords)

    return locked
