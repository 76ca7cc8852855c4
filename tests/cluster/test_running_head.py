"""On a head that was started with cluster.yaml's label, and a GPU that torch cannot use."""

import json
import re
import sys
from contextlib import contextmanager

import pyarrow.parquet as pq
import pytest
import urllib3
import yaml
from processes import ROOT, Server, free_ports, head_node, private_ray_environment, wait_until

LABELS = re.findall(r"--labels=\S+", (ROOT / "cluster.yaml").read_text())

_JOIN_AS_OTHER_PYTHONS = """
import json, platform, ray._private.utils
from raybody import cluster
from raybody.errors import RaybodyError

def pretend(python):
    ray._private.utils.compute_version_info = lambda: (ray.__version__, python)

found = {}
pretend("3.99.0")
try:
    with cluster.connect():
        pass
except RaybodyError as error:
    found["refusal"] = str(error)
pretend(platform.python_version() + "1")
with cluster.connect() as ours:
    found |= {"can_grow": ours.can_grow, "gpus": ours.gpus, "uses_gpus": ours.uses_gpus("auto")}
print(json.dumps(found))
"""
_A_WORKER_JOINS_LATE = """
import subprocess, sys, time
from ray.cluster_utils import Cluster

labels = dict([sys.argv[1].split("=")[1:]])
head = {"num_cpus": 0, "labels": labels, "include_dashboard": False}
cluster = Cluster(True, head_node_args=head | {"object_store_memory": 200 << 20})
job = subprocess.Popen(["env", f"RAY_ADDRESS={cluster.address}", *sys.argv[2:]])
actors = lambda: str(cluster.global_state.actor_table(None))
while job.poll() is None and "Labeller" not in actors():
    time.sleep(0.5)
cluster.add_node(num_cpus=2, object_store_memory=200 << 20)
sys.exit(job.wait())
"""


@pytest.fixture(scope="module")
def head():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CUDA_VISIBLE_DEVICES", "99")  # no such GPU, on any machine
        patch.delenv("RAYBODY_API_KEY", raising=False)
        with head_node("--num-cpus=2", "--num-gpus=1", *LABELS) as env:
            yield env


@pytest.fixture(scope="module")
def found(run, head):
    return json.loads(run(sys.executable, "-c", _JOIN_AS_OTHER_PYTHONS, env=head).stdout)


def test_another_patch_of_python_joins_and_another_release_gets_a_message(found):
    assert "Python: 3.99.0" in found["refusal"] and "\n" not in found["refusal"]


def test_the_label_says_that_the_cluster_can_grow(found):
    assert found["can_grow"]


def test_auto_passes_over_a_gpu_that_torch_cannot_use(found):
    assert (found["gpus"], found["uses_gpus"]) == (1, False)


@contextmanager
def deployed(run, head, folder, **changes):
    config = yaml.safe_load((ROOT / "serve.yaml").read_text()) | changes
    (config["http_options"]["port"],) = (port,) = free_ports(1)
    (folder / "serve.yaml").write_text(yaml.safe_dump(config))
    run("serve", "deploy", folder / "serve.yaml", env=head)
    try:
        yield Server(f"http://127.0.0.1:{port}", None, None)
    finally:
        ask_serve(head, "DELETE")


def ask_serve(head, method):
    """What `serve status` and `serve shutdown` ask, without their seconds of imports."""
    url = f"{head['RAY_DASHBOARD_ADDRESS']}/api/serve/applications/"
    headers = {"Authorization": f"Bearer {head['RAY_AUTH_TOKEN']}"}
    reply = urllib3.request(method, url, headers=headers, timeout=60)
    assert reply.status == 200
    return reply.data.decode()


def test_serve_yaml_deploys_a_server_for_this_machine_only(run, head, photos, tmp_path):
    with deployed(run, head, tmp_path) as server:
        wait_until(server.is_healthy)
        callers = {"Origin": server.url}, {"Origin": "https://a.example"}, {"Host": "a.example"}
        photo = (photos / "skier.jpg").read_bytes()
        replies = [server.request("POST", "/v1/pose", one, body=photo) for one in callers]
    assert [reply.status for reply in replies] == [200, 403, 403]
    assert len(replies[0].json()["people"]) == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "statuses", "cause"),
    [
        ({"http_options": {"host": "0.0.0.0"}}, {401}, "needs an API key"),
        ({"controller_options": None}, {503, 404, 408}, "no API key check"),
    ],
)
def test_an_unsafe_serve_yaml_serves_nobody(run, head, photos, tmp_path, change, statuses, cause):
    with deployed(run, head, tmp_path, **change) as server:
        wait_until(lambda: cause in ask_serve(head, "GET"))
        patience, photo = {"X-Request-Timeout-Seconds": "1"}, (photos / "skier.jpg").read_bytes()
        assert server.request("POST", "/v1/pose", patience, body=photo).status in statuses


@pytest.mark.slow
def test_labelling_waits_for_a_worker_that_joins_late(run, photos, tmp_path):
    with private_ray_environment() as env:
        command = ("raybody", "label", photos, tmp_path, "--people=one", "--previews=0")
        run(sys.executable, "-c", _A_WORKER_JOINS_LATE, *LABELS, *command, env=env)
    assert pq.read_table(tmp_path)["status"].to_pylist() == ["ok"] * 4
