import os
import sys

import psutil
import pytest
import ray
from processes import command_of, wait_until

from raybody.cluster import Cluster, connect, messages_to
from raybody.errors import RaybodyError


@pytest.mark.parametrize("cpus", [1, 2, 3, 16])
@pytest.mark.parametrize("workers", [1, 2, 3, 8])
def test_training_always_leaves_room_for_its_data(cpus, workers):
    budget = Cluster(cpus, gpus=0, nodes=1).training_budget(workers)
    assert budget.cpus_per_worker > 0
    assert workers * budget.cpus_per_worker + budget.cpus_per_data_task <= cpus


def test_training_takes_every_gpu_by_default():
    budget = Cluster(32, gpus=4, nodes=1).training_budget(None)
    assert budget.use_gpu and budget.workers == 4


def test_gpus_that_torch_cannot_use_are_left_alone():
    mac = Cluster(8, gpus=1, nodes=1, gpus_run_cuda=lambda: False)
    assert not mac.uses_gpus("auto") and not mac.training_budget(None).use_gpu
    with pytest.raises(RaybodyError, match="torch cannot use"):
        mac.uses_gpus("cuda")


def test_only_a_cluster_that_can_grow_waits_for_gpus():
    budget = Cluster(8, gpus=0, nodes=1, can_grow=True).training_budget(4, "cuda")
    assert budget.use_gpu and budget.workers == 4
    with pytest.raises(RaybodyError, match="raybody-autoscaling=true"):
        Cluster(8, gpus=0, nodes=1).uses_gpus("cuda")


def test_a_dead_ray_address_is_refused(monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", "127.0.0.1:1")
    with pytest.raises(RaybodyError, match="Cannot join"), connect():
        pass


def test_a_private_ray_ignores_a_dead_head_and_keeps_to_itself(run, tmp_path_factory):
    home = tmp_path_factory.mktemp("h")
    (home / "ray").mkdir()
    (home / "ray/ray_current_cluster").write_text("127.0.0.1:1")
    script = (
        "import os, ray, psutil\n"
        "from raybody import cluster\n"
        f"os.environ['RAY_TMPDIR'] = {str(home)!r}\n"
        "assert cluster.connection._running_cluster() is None\n"
        "del os.environ['RAY_TMPDIR']\n"
        "os.environ['RAY_ADDRESS'] = 'local'\n"
        "with cluster.connect():\n"
        "    commands = [' '.join(p.cmdline()) for p in psutil.Process().children()]\n"
        "    assert not any('dashboard.py' in command for command in commands)\n"
        "    print(ray.nodes()[0]['NodeManagerAddress'])\n"
    )
    result = run(sys.executable, "-c", script, env={"HOME": str(home), "RAY_ADDRESS": ""})
    assert result.stdout.strip() == "127.0.0.1"
    assert [path.name for path in home.iterdir()] == ["ray"]


def test_sigterm_ends_a_job_quietly(run):
    script = (
        "import os, time, raybody.cluster\n"
        "with raybody.cluster.connect():\n"
        "    os.kill(os.getpid(), 15)\n"
        "    time.sleep(30)"
    )
    assert not run(sys.executable, "-c", script, status=143).stderr


def test_a_worker_that_hangs_does_not_outlive_a_private_ray():
    with connect():
        worker = psutil.Process(ray.get(ray.remote(lambda: os.getpid()).remote()))
        worker.suspend()
    wait_until(lambda: not command_of(worker), seconds=10)


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_running_out_of_memory_gives_one_message():
    with pytest.raises(RaybodyError, match="out of memory"), connect(), messages_to(print) as queue:
        ray.kill(queue.actor)
        raise ray.exceptions.OutOfMemoryError("as Ray's memory monitor would")
