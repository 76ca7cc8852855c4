"""cluster.yaml, the KubeRay example and .dockerignore, which the tests cannot run."""

import re
import tomllib
from importlib.metadata import version

import botocore.session
import pytest
import yaml
from botocore.validate import validate_parameters
from packaging.requirements import Requirement
from processes import ROOT
from ray.autoscaler._private.util import prepare_config, validate_config

from raybody.cluster.resources import AUTOSCALING_LABEL

TEXT, PAGE = (ROOT / "cluster.yaml").read_text(), (ROOT / "docs/clusters.md").read_text()
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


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


def test_the_images_and_pins_can_install_raybody():
    python = (ROOT / ".python-version").read_text().strip()
    assert set(re.findall(r"-py(\d+)-", TEXT + PAGE)) == {python.replace(".", "")}
    pins = dict(re.findall(r"([\w-]+)==([\d.]+)", TEXT))
    pinned = [one for one in map(Requirement, PROJECT["dependencies"]) if one.name in pins]
    assert pinned and [one for one in pinned if pins[one.name] not in one.specifier] == []


def test_nodes_and_images_get_what_installs_raybody_and_no_more(config):
    needed = {"pyproject.toml", PROJECT["readme"], *PROJECT["license-files"]}
    needed |= {"raybody", "jobs", "serve.yaml"}
    assert config["file_mounts"] == {f"~/raybody/{name}": name for name in needed}
    rules = re.findall(r"^[^#].*", (ROOT / ".dockerignore").read_text(), re.M)
    assert rules[0] == "*" and {rule[1:] for rule in rules if rule[0] == "!"} == needed


def test_the_kuberay_example_can_grow_and_reach_buckets():
    (example,) = re.findall(r"```yaml\n(.*?)```", PAGE, re.S)
    spec = yaml.safe_load(example)["spec"]
    assert spec["headGroupSpec"]["labels"] == {AUTOSCALING_LABEL: "true"}
    for group in (spec["headGroupSpec"], *spec["workerGroupSpecs"]):
        assert group["template"]["spec"]["serviceAccountName"] == "raybody"
