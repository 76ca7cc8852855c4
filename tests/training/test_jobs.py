import json
from dataclasses import replace

import pyarrow.parquet as pq
import torch

from raybody.training.replay import ReplayBuffer
from raybody.training.steps import train_steps
from raybody.training.tasks import pose_task
from raybody.weights import Weights, new_network


def test_a_submitted_job_trains_weights_that_label_accepts(run, ray_head, photos, tmp_path):
    job = ("python", "jobs/phase1.py", "--workers", 2, "--steps", 6, "--out", tmp_path / "run")
    result = run("ray", "job", "submit", "--working-dir", ".", "--", *job, env=ray_head)
    assert "step 6/6" in result.stdout and f"Weights: {tmp_path}/run" in result.stdout
    trained, shipped = Weights.open(tmp_path / "run"), Weights.open()
    assert trained.files["pose.onnx"] == shipped.files["pose.onnx"]
    assert trained.files["shape.onnx"] != shipped.files["shape.onnx"]
    assert "mean shape" in json.dumps(trained.card.networks["shape"].training.scores)

    run("raybody", "label", photos, tmp_path / "out", "--weights", tmp_path / "run", env=ray_head)
    table = pq.read_table(tmp_path / "out").to_pydict()
    assert set(table["status"]) == {"ok"} and trained.id in table["model_id"][0]


def test_the_pose_job_starts_ray_itself_and_writes_to_s3(run, bucket):
    run("python", "jobs/pose.py", "--steps", 5, "--out", f"{bucket}/pose")
    assert Weights.open(f"{bucket}/pose").files["pose.onnx"] != Weights.open().files["pose.onnx"]
    refusal = run("python", "jobs/pose.py", "--out", f"{bucket}/pose", status=1)
    assert "already holds files" in refusal.stderr


def test_training_lowers_the_loss_without_ray():
    task = replace(pose_task(seed=0), steps=80, batch_size=64)
    block = {name: torch.tensor(values) for name, values in task.make_block(0, 2048).items()}
    torch.manual_seed(0)
    losses = list(train_steps(new_network(task.architecture), task, [block], torch.device("cpu")))
    assert len(losses) == 80 and sum(losses[-5:]) < 0.6 * sum(losses[:5])


def test_replay_holds_the_newest_samples():
    replay = ReplayBuffer(5)
    for start in (0, 3, 6):
        replay.add({"inputs": torch.arange(start, start + 3)})
    assert set(replay.sample(500)["inputs"].tolist()) == {4, 5, 6, 7, 8}
