"""The generic job, with a network that raybody does not know, on a Ray of one CPU."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import ray
import torch

from raybody import cluster
from raybody.errors import RaybodyError, StorageError
from raybody.io.storage import LocalFolder, open_folder
from raybody.training.checkpoint import Checkpoint
from raybody.training.checkpoint_store import CheckpointStore
from raybody.training.feeding import samples_from
from raybody.training.fitting import Fitting, Listener
from raybody.training.learner import Learner
from raybody.training.run_folder import check_can_start, open_run
from raybody.training.task import Optimisation, Task

STEPS = 300


@pytest.fixture(scope="module")
def budget():
    with pytest.MonkeyPatch.context() as patch:
        start = ray.init
        patch.setattr(ray, "init", lambda *args, **options: start(*args, num_cpus=1, **options))
        with cluster.connect() as resources:
            assert resources.cpus == 1
            yield resources.training_budget(None)


@pytest.fixture
def task():
    """Its classes are local, so that Ray sends their code to the workers."""

    class Network(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.frozen, self.free = torch.nn.Linear(2, 2), torch.nn.Linear(2, 1)
            self.register_buffer("steps", torch.zeros(()))
            self.register_buffer("first_block", torch.tensor(torch.inf))

        def forward(self, inputs):
            if self.training:
                self.steps += 1
                self.first_block.clamp_(max=inputs.min())
            return self.free(self.frozen(inputs / 100)), self.steps

    class Loss(torch.nn.Module):
        def forward(self, predicted, batch):
            return {"loss": predicted[0].square().mean(), "error": (predicted[1] - 190).abs()}

    class Stream:
        block_size = 100

        def __call__(self, block, on_fault):
            yield {"inputs": np.full((100, 2), block, np.float32)}

    plan = Optimisation(STEPS, 4, 1e-2, 0.0, reuse=1, buffer_size=16, mixed_precision=False)
    plan = replace(plan, rate_factor=lambda name: float(name.startswith("free")))
    return Task(Network(), Loss(), plan, Stream(), next(Stream()(0, print)), lambda _: {})


def fit(task, budget, out, folders=None):
    notices = []
    with open_run(out, {}, notices.append) as run:
        Fitting(task, folders or {}, budget, 0, run, Listener(notice=notices.append)).train()
    return notices


def test_a_version_1_run_goes_on_with_fresh_data_and_keeps_its_best_step(task, budget, tmp_path):
    out, network = open_folder(tmp_path / "run"), task.network
    learner = Learner(network, task.loss, task.optimisation, torch.device("cpu"))
    for _ in range(50):
        learner.train_on({"inputs": torch.full((4, 2), 99.0)})
    out.write("_run.json", json.dumps({"format_version": 1}).encode())
    out.write("_checkpoint.safetensors", learner.checkpoint().to_bytes())
    frozen, free = network.frozen.weight.clone(), network.free.weight.clone()
    network.steps.zero_()

    assert fit(task, budget, out) == ["Keeping step 200, which validated best."]
    assert network.steps == 200 and 50 * 4 / 100 <= network.first_block < 99
    assert network.frozen.weight.equal(frozen) and not network.free.weight.equal(free)
    latest = CheckpointStore(out).latest()
    assert {latest.step, *(int(state["step"]) for state in latest.optimiser.values())} == {STEPS}
    assert len(list(tmp_path.rglob("step-*"))) == 2

    # As if the driver had died just before it wrote the weights, and the folder had then moved.
    moved = shutil.move(tmp_path / "run", tmp_path / "moved")
    network.steps.zero_()
    fit(task, budget, open_folder(moved))
    assert network.steps == 200

    (file,) = moved.glob(f"*/step-{STEPS}-*/*")
    file.write_bytes(file.read_bytes()[:50])
    with pytest.raises(RaybodyError, match=f"Cannot resume from {file}: it is damaged"):
        fit(task, budget, open_folder(moved))
    shutil.rmtree(file.parent)
    with pytest.raises(RaybodyError, match="names one that is gone"):
        fit(task, budget, open_folder(moved))


@pytest.mark.slow
def test_a_failed_save_costs_only_that_checkpoint_and_the_last_can_be_kept(task, budget, tmp_path):
    class FullAtTimes(LocalFolder):
        def write(self, name, data):
            if "step-100-" in name:
                raise StorageError("The disk is full.")
            super().write(name, data)

    notices = fit(replace(task, keeps_best=False), budget, FullAtTimes(tmp_path))
    assert notices == ["The checkpoint of step 100 was not saved. The disk is full."]
    assert task.network.steps == STEPS


@pytest.mark.slow
def test_a_node_without_the_data_stops_the_run(task, budget, tmp_path):
    with pytest.raises(RaybodyError, match=r"--data \(.*\) is not on every node"):
        fit(task, budget, open_folder(tmp_path), {"--data": open_folder(tmp_path / "elsewhere")})


def test_the_stream_waits_for_slow_steps_and_lost_nodes(task, budget):
    samples = samples_from(0, task, {}, budget, events=None)
    assert samples.context.execution_no_progress_timeout_s >= 12 * 3600


def test_other_settings_are_refused_once_there_is_a_checkpoint(tmp_path):
    out = open_folder(tmp_path)
    out.write("_run.json", json.dumps({"format_version": 1, "seed": 0}).encode())
    check_can_start(out, {"seed": 1})
    CheckpointStore(out).upload(Checkpoint(1, {}), out.write)
    with pytest.raises(RaybodyError, match="unfinished run with seed 0"):
        check_can_start(out, {"seed": 1})


def test_tied_weights_can_be_saved():
    tied = torch.ones(3)
    saved = Checkpoint.from_bytes(Checkpoint(1, {"a": tied, "b": tied}).to_bytes())
    assert saved.network["a"].equal(saved.network["b"])
