import shutil

import pytest
from processes import raybody_server

from raybody import assets


@pytest.fixture(scope="package")
def served_weights(tmp_path_factory):
    return shutil.copytree(assets.WEIGHTS, tmp_path_factory.mktemp("served") / "weights")


@pytest.fixture(scope="package")
def server(served_weights):
    with raybody_server("--weights", served_weights, "--replicas=2", key="open-sesame") as running:
        yield running


@pytest.fixture(scope="package")
def skier(photos):
    return (photos / "skier.jpg").read_bytes()
