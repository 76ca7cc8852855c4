import re
from importlib.metadata import version
from pathlib import Path

import botocore.session
import pytest
import yaml
from botocore.validate import validate_parameters
from ray.autoscaler._private.util import prepare_config, validate_config

TEXT = (Path(__file__).parents[1] / "cluster.yaml").read_text()


@pytest.fixture(scope="module")
def config():
    """With Ray's defaults filled in, since those are what opens a cluster up."""
    return prepare_config(yaml.safe_load(TEXT))


def test_ray_and_ec2_accept_it(config):
    validate_config(config)
    ec2 = botocore.session.get_session().get_service_model("ec2")
    for node in config["available_node_types"].values():
        request = node["node_config"] | {"MinCount": 1, "MaxCount": 1}
        validate_parameters(request, ec2.operation_model("RunInstances").input_shape)


def test_nothing_is_open_to_the_world(config):
    assert "0.0.0.0" not in str(config) and config.get("auth_mode", "token") == "token"
    for node in config["available_node_types"].values():
        assert node["node_config"]["SecurityGroupIds"] and node["node_config"]["IamInstanceProfile"]


def test_ray_is_pinned_to_the_tested_release(config):
    pins = re.findall(r"(?:rayproject/ray:|ray==)(\d+\.\d+)\.\d+", TEXT)
    assert len(pins) == 3 and set(pins) == {version("ray").rpartition(".")[0]}
    assert "ray-wheels" not in str(config)
