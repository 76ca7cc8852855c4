import json
import os
import re
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import numpy as np
import pandas as pd
import psutil
import pyarrow.parquet as pq
import pytest
from processes import ROOT, two_node_cluster, wait_until

from raybody import Reconstructor, cluster
from raybody.cli import train
from raybody.datasets.layouts import open_data
from raybody.errors import RaybodyError
from raybody.io.storage import open_folder
from raybody.mocap.pose_set import cmu_poses
from raybody.training.checkpoint import Checkpoint
from raybody.training.checkpoint_store import CheckpointStore
from raybody.training.job import JobConfig, Listener, run_job
from raybody.training.phase1 import Phase1
from raybody.training.phase2 import Phase2
from raybody.training.pose import Pose
from raybody.weights import Weights


def largest_change(before, after, role):
    pairs = zip(before.module(role).parameters(), after.module(role).parameters(), strict=True)
    return max((new - old).abs().max().item() for old, new in pairs)


@pytest.mark.slow
def test_a_submitted_job_trains_weights_that_label_accepts(run, ray_head, photos, tmp_path):
    job = ("jobs/phase1.py", "--workers", 2, "--steps", 6, "--out", tmp_path / "run")
    result = run("ray", "job", "submit", "--", *job, env=ray_head)
    assert "step 6/6" in result.stdout and f"Weights: {tmp_path}/run" in result.stdout
    trained, shipped = Weights.open(tmp_path / "run"), Weights.open()
    assert trained.files["pose.onnx"] == shipped.files["pose.onnx"]
    assert trained.files["shape.onnx"] != shipped.files["shape.onnx"]
    assert "mean shape" in json.dumps(trained.card.networks["shape"].training.scores)
    (curves,) = (tmp_path / "run/_tensorboard").iterdir()
    assert b"validation/mpve_mm" in curves.read_bytes() and b"train/loss" in curves.read_bytes()

    run("raybody", "label", photos, tmp_path / "out", "--weights", tmp_path / "run", env=ray_head)
    table = pq.read_table(tmp_path / "out").to_pydict()
    assert set(table["status"]) == {"ok"} and trained.id in table["model_id"][0]


@pytest.mark.slow
def test_a_short_phase_2_and_then_a_pose_job(snapshot, photos, tmp_path, monkeypatch):
    monkeypatch.setattr("raybody.training.shape_data._VALIDATION_RENDERS", 8)
    for name, count in {"MULTIVIEW": 300, "SPRING": 500, "SCORED": 8}.items():
        monkeypatch.setattr(f"raybody.training.pose._{name}_POSES", count)
    first, second = str(tmp_path / "phase2"), str(tmp_path / "pose")
    with cluster.connect():
        train.phase2(first, str(snapshot), steps=3, batch_size=8)
        train.pose(second, weights=first, steps=3, batch_size=8)
    shipped, tuned, both = Weights.open(), Weights.open(first), Weights.open(second)
    for before, after, parts in (
        (shipped, tuned, {"shape"}),
        (tuned, both, {"pose", "multiview", "springs"}),
    ):
        changed = {name for name in after.files if after.files[name] != before.files.get(name)}
        assert {name.partition(".")[0] for name in changed} == parts
    assert 1e-4 < largest_change(shipped, tuned, "shape") < 0.01
    assert "model-labelled" in pq.read_table(f"{first}/labels.parquet")["source"].to_pylist()
    assert not list(tmp_path.glob("*/_checkpoints"))
    (person,) = Reconstructor("one", weights=both).predict(photos / "skier.jpg")
    assert np.isfinite(person.keypoints_3d).all()


@pytest.mark.slow
def test_a_short_finder_job_stores_an_int8_network_that_still_finds_people(photos, tmp_path):
    labels = str(photos.parent / "annotations.json")
    train.finder(str(tmp_path), [labels], steps=2, batch_size=2)
    trained, shipped = Weights.open(tmp_path), Weights.open()
    assert {n for n, data in trained.files.items() if data != shipped.files[n]} == {"finder.onnx"}
    assert trained.card.networks["finder"].precision == "int8"
    assert len(Reconstructor(weights=trained).predict(photos / "dinner.jpg")) >= 4


@pytest.mark.slow
@pytest.mark.parametrize("size", ["large", "small"])
def test_a_submitted_person_job_survives_a_killed_worker(run, ray_head, tmp_path, size):
    labels = ROOT / "examples/annotations.json"
    job = "jobs/person.py", f"--size={size}", f"--data={labels}", "--steps=30", "--batch-size=4"

    def has_checkpoint():
        with suppress(RaybodyError):  # it was replaced as it was read
            return CheckpointStore(open_folder(tmp_path)).latest() is not None
        return False

    with ThreadPoolExecutor() as pool:
        command = "ray", "job", "submit", "--", *job, "--workers=2", "--out", tmp_path
        submitted = pool.submit(run, *command, env=ray_head)
        wait_until(has_checkpoint, seconds=240)
        own = psutil.Process().children(recursive=True)
        next(one for one in own if "RayTrainWorker" in " ".join(one.cmdline())).kill()
        assert "Resuming from step" in submitted.result().stdout
    name = f"person-{size}.onnx"
    assert Weights.open(tmp_path).files[name] != Weights.open().files[name]
    scores = run("raybody", "evaluate", "keypoints", labels, "--weights", tmp_path).stdout
    assert float(re.search(rf"{size} network\s+([\d.]+)", scores)[1]) > (
        0.85 if size == "large" else 0.7
    )


@contextmanager
def started(command, env):
    """Yields the process, and a function that reads its output up to a matching line."""
    with subprocess.Popen(
        command, cwd=ROOT, env=os.environ | env, stderr=subprocess.PIPE, text=True
    ) as job:

        def wait_for(pattern):
            lines = []
            for line in job.stderr:
                lines.append(line)
                if match := re.search(pattern, line):
                    return match
            pytest.fail(f"The job ended without {pattern!r}:\n{''.join(lines)}")

        try:
            yield job, wait_for
        finally:
            job.kill()


@pytest.mark.slow
def test_a_run_on_two_nodes_and_s3_survives_a_killed_worker_and_driver(run, surreal, bucket):
    data, out = open_folder(f"{bucket}/data"), open_folder(f"{bucket}/run")
    for file in open_folder(surreal).files():
        contents = (surreal / file.name).read_bytes()
        data.write(
            file.name, contents[:999] if file.name.endswith("200_01_c0001.mp4") else contents
        )
    command = [sys.executable, "jobs/phase1.py", f"--data={data}", "--workers=2", "--batch-size=5"]

    def saved_step():
        with suppress(RaybodyError):  # it was replaced as it was read
            return (CheckpointStore(out).latest() or Checkpoint(0, {})).step
        return 0

    with two_node_cluster() as (env, processes):
        assert "2 nodes. Give --out" in run(*command, env=env, status=1).stderr
        command += ["--steps=1000", f"--out={out}"]
        with started(command, env) as (job, wait_for):
            wait_for("Training into")
            wait_until(lambda: saved_step() > 0)
            workers = [p for p in processes() if "RayTrainWorker" in " ".join(p.cmdline())]
            assert len({worker.ppid() for worker in workers}) == 2  # one on each node
            workers[1].send_signal(signal.SIGKILL)
            first = int(wait_for(r"Resuming from step (\d+)")[1])
            wait_until(lambda: saved_step() > first)
            job.kill()
        refusal = run(*command, "--seed=1", env=env, status=1).stderr
        assert "unfinished run with seed 0, and this one has 1" in refusal
        result = run(*command, env=env)
        assert "already holds a finished run" in run(*command, env=env, status=1).stderr
    assert 0 < first < int(re.search(r"Resuming the run .* step (\d+)", result.stderr)[1]) < 1000
    training = Weights.open(str(out)).card.networks["shape"].training
    assert (training.steps, training.skipped_clips) == (1000, 1)
    assert "snapshot" not in refusal + result.stderr  # Ray's own talk of its checkpoints
    assert "200_01_c0001.mp4" in out.read("_skipped.json").decode()
    assert (out / "_checkpoints").is_empty()


@pytest.mark.slow
def test_the_paper_s_recipe_runs_through_both_phases_with_smpl(run, smpl_folder, photos, tmp_path):
    body = ("--body", smpl_folder)
    run("raybody", "render", tmp_path / "s", "--layout=surreal", "--count=4", "--frames=6", *body)
    people = ("--layout=people-snapshot", "--count=6", "--frames=2", "--size=160")
    run("raybody", "render", tmp_path / "p", *people, "--outfits=tight,loose", *body)
    recipe = ("--arch=resnet50", "--recipe=paper", "--steps=2", "--batch-size=4", *body)
    run("jobs/phase1.py", "--data", tmp_path / "s", "--out", tmp_path / "1", *recipe)
    tuning = ("--data", tmp_path / "p", "--weights", tmp_path / "1", "--out", tmp_path / "2")
    result = run("jobs/phase2.py", *tuning, *recipe)
    assert "not trained on: male-3" in result.stderr and "frames of test subjects" in result.stdout
    labels = pq.read_table(tmp_path / "2/labels.parquet").to_pydict()
    assert labels["source"] == ["model-labelled"] * 5 + ["none"]
    first, second = (Weights.open(tmp_path / name) for name in "12")
    assert second.architecture("shape") == "resnet50" and first.id != second.id

    predict = ("raybody", "predict", photos / "skier.jpg", "--json", "--weights", tmp_path / "2")
    shape = json.loads(run(*predict).stdout)[0]["people"][0]["shape"]
    assert shape["body_model"] == labels["body_model"][0] and "smpl-neutral" in shape["body_model"]
    assert 150 < shape["measurements"]["height_cm"]["value"] < 190


@pytest.mark.slow
def test_cross_validation_on_plain_folders(run, snapshot, tmp_path):
    for clip in open_data(str(snapshot)).clips:
        subject, shape = tmp_path / "people" / clip.subject, clip.open().shape
        (subject / clip.outfit).mkdir(parents=True)
        shutil.copy(snapshot / clip.file.name, subject / clip.outfit)
        scan = {"betas": shape.betas.tolist(), "body_model": shape.body_id}
        (subject / "betas.json").write_text(json.dumps(scan))
    command = ("raybody", "evaluate", "shape", "--data", tmp_path / "people", "--cross-validate")
    run(*command, "--steps=4", "--batch-size=8", "--frames=2", "--out", tmp_path / "out")
    errors = pd.read_csv(tmp_path / "out/by_subject.csv").pivot(
        index="subject", columns="model", values="mpve_mm"
    )
    assert errors.shape == (3, 3) and errors.notna().all(axis=None)
    assert (errors["phase 1"] != errors["phase 2"]).any()
    labels = pq.read_table(tmp_path / "out/fold-1/labels.parquet").to_pydict()
    assert labels["source"] == ["none", "none", "known"]
    training = Weights.open(tmp_path / "out/fold-1").card.networks["shape"].training
    assert "50% replayed" in training.data and len(training.subjects) == 1
    assert list(next(iter(training.scores.values()))) == ["before", "after", "mean shape"]


@pytest.mark.slow
def test_the_pose_job_fits_both_methods_on_the_user_s_mocap(run, photos, tmp_path):
    poses = cmu_poses("test").axis_angles[:300].copy()
    poses[:, 0] = (np.pi / 2, 0, 0)
    np.savez(tmp_path / "mine.npz", poses=poses.reshape(300, -1))
    run("jobs/pose.py", "--data", tmp_path / "mine.npz", "--steps=5", "--out", tmp_path / "run")
    trained, shipped = Weights.open(tmp_path / "run"), Weights.open()
    changed = {name for name in trained.files if trained.files[name] != shipped.files[name]}
    assert {name.partition(".")[0] for name in changed} == {"pose", "multiview", "springs"}
    for scores in trained.card.networks["pose"].training.scores.values():
        assert scores["learned"]["aligned_mm"] < 1.1 * scores["learned, before"]["aligned_mm"]
    model = Reconstructor("one", weights=trained, pose_method="multiview")
    assert np.isfinite(model.predict(photos / "skier.jpg")[0].keypoints_3d).all()


def test_each_refusal_names_its_cause_and_writes_nothing(snapshot, photos, smpl_folder, tmp_path):
    (tmp_path / "mine.txt").write_text("mine")
    for start, cause in [
        (lambda: Phase1(data=str(photos)).job(), "Expected one of"),
        (lambda: Phase1(render_share=0.5).job(), "Give --data too"),
        (lambda: Phase1(data=str(snapshot), body=str(smpl_folder)).job(), "leave out --body"),
        (lambda: Phase2(str(snapshot), ("swim",)).job(print), "--reference: plaza, sport"),
        (lambda: Phase2(str(snapshot), architecture="resnet50").job(print), "Train phase 1"),
        (lambda: Phase2(str(snapshot), test_subjects=("x",)).job(print), "no subject x"),
        (lambda: Pose(body=str(smpl_folder)).job(print), "Train phase 1 with this --body"),
        (
            lambda: run_job(Pose().job(print), JobConfig("", str(tmp_path)), Listener()),
            "holds files",
        ),
    ]:
        with pytest.raises(RaybodyError, match=cause):
            start()
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]
