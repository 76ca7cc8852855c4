from dataclasses import replace

import numpy as np
import pytest
import ray.train.torch
import torch

from raybody import cluster
from raybody.mocap.pose_set import cmu_poses
from raybody.pose.loss import PoseLoss
from raybody.samples.poses import PoseSamples
from raybody.shape.loss import ShapeLoss
from raybody.shape.silhouette import MEASURES
from raybody.training.buffers import chunks_needed, mixed_batches
from raybody.training.checkpoint import Checkpoint
from raybody.training.learner import Learner
from raybody.training.recipes import Overrides, recipe_for
from raybody.training.task import Optimisation
from raybody.weights import Weights, new_network

CPU = torch.device("cpu")
PLAN = Optimisation(80, 7, 2e-3, 0.01, reuse=1, buffer_size=70, mixed_precision=False)
RNG = np.random.default_rng(0)
SAMPLES = {
    "inputs": RNG.integers(0, 256, (135, 2, 128, 96), np.uint8),
    "measures": RNG.random((135, MEASURES), np.float32),
    "betas": RNG.normal(size=(135, 10)).astype(np.float32),
    "is_true": np.ones(135, np.float32),
}


def tensors(samples, rows=slice(None)):
    return {name: torch.tensor(values[rows]) for name, values in samples.items()}


@pytest.mark.slow
def test_two_ray_workers_give_one_worker_s_gradients_and_validation(body, tmp_path):
    plan, samples, cpu = replace(PLAN, freeze_batch_norm=True), SAMPLES, CPU

    def work(rank, workers):
        learner = Learner(Weights.open().module("shape"), ShapeLoss(body), plan, cpu)
        means = learner.validate(samples)
        learner.train_on({n: torch.tensor(v[:7][rank::workers]) for n, v in samples.items()})
        gradients = torch.cat([p.grad.flatten() for p in learner.network.parameters()])
        return gradients.numpy(), means

    results = []
    with cluster.connect(), cluster.messages_to(results.append) as queue:
        ray.train.torch.TorchTrainer(
            lambda: queue.put(work(ray.train.get_context().get_world_rank(), 2)),
            scaling_config=ray.train.ScalingConfig(
                num_workers=2, resources_per_worker={"CPU": 0.5}
            ),
            run_config=ray.train.RunConfig(storage_path=str(tmp_path)),
        ).fit()
    gradients, means = work(0, 1)
    assert len(results) == 2
    for shared_gradients, shared_means in results:
        assert np.linalg.norm(shared_gradients - gradients) < 1e-4 * np.linalg.norm(gradients)
        assert shared_means == pytest.approx(means, rel=1e-5)


def test_a_restored_learner_takes_the_same_next_steps(body):
    first, second = (
        Learner(new_network("silhouette-cnn"), ShapeLoss(body), PLAN, CPU) for _ in range(2)
    )
    for start in (0, 7, 14):
        first.train_on(tensors(SAMPLES, slice(start, start + 7)))
    second.restore(Checkpoint.from_bytes(first.checkpoint().to_bytes()))
    for learner in (first, second):
        learner.train_on(tensors(SAMPLES, slice(21, 28)))
    assert second.step == 4
    pairs = zip(first.network.parameters(), second.network.parameters(), strict=True)
    assert all(torch.equal(*pair) for pair in pairs)


def test_training_lowers_the_loss_without_ray(body):
    torch.manual_seed(0)
    plan = replace(PLAN, batch_size=64, mixed_precision=True)
    learner = Learner(new_network("residual-mlp-feet"), PoseLoss(), plan, CPU)
    samples = next(PoseSamples(body, ((cmu_poses("train"), 1),), seed=0)(0, print))
    losses = [learner.train_on(tensors(samples, RNG.integers(2048, size=64))) for _ in range(80)]
    assert sum(losses[-5:]) < 0.6 * sum(losses[:5])


@pytest.mark.parametrize(("reuse", "workers"), [(1, 1), (1, 2), (3, 1), (3, 3)])
def test_the_planned_chunks_last_for_the_planned_steps(reuse, workers):
    plan, size = replace(PLAN, reuse=reuse), -(-7 // workers)
    rows = torch.arange(size * chunks_needed(plan, 80, workers))
    batches = list(mixed_batches(({"inputs": c} for c in rows.split(size)), plan, workers))
    drawn = torch.cat([batch["inputs"] for batch in batches]).tolist()
    assert 80 <= len(batches) < 80 + reuse and drawn != sorted(drawn)
    assert (len(set(drawn)) == len(drawn)) == (reuse == 1)


def test_the_paper_s_recipe():
    first, second = (recipe_for("paper", "resnet50", phase) for phase in (1, 2))
    assert first.planned(6400, Overrides()).steps == 100 * 100
    assert second.planned(6400, Overrides()).steps == 50 * 100
    assert first.planned(6400, Overrides(epochs=2, batch_size=128)).steps == 100
    assert list(first.sampling.frames(10, RNG)) == [0, 3, 6, 9]
