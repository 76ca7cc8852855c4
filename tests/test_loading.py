import time
from concurrent.futures import ThreadPoolExecutor
from operator import attrgetter

import pytest

from raybody import Reconstructor
from raybody.pose.multiview.model import MultiviewModel
from raybody.runtime.loading import loaded_once
from raybody.weights import Weights


def slowly(*_):
    time.sleep(0.02)
    return object()


def copies_among_threads(load):
    with ThreadPoolExecutor(4) as pool:
        return len(set(pool.map(lambda _: load(), range(4))))


def test_threads_that_share_a_new_reconstructor_share_its_networks(monkeypatch):
    monkeypatch.setattr(Weights, "load", slowly)
    monkeypatch.setattr(MultiviewModel, "from_bytes", slowly)
    model = Reconstructor()
    for name in (
        *("_front_end._finder", "_front_end._large", "_front_end._small"),
        *("_shapes._mask_network", "_poses.multiview_model"),
    ):
        assert copies_among_threads(lambda name=name: attrgetter(name)(model)) == 1, name


def test_a_function_loads_once_and_again_after_a_failure():
    failures = [OSError()]

    @loaded_once
    def load():
        if failures:
            raise failures.pop()
        return slowly()

    with pytest.raises(OSError):
        load()
    assert copies_among_threads(load) == 1
