"""Files that raybody 0.1 wrote must keep opening whole. Never write the archive again.

It holds the labels of four files with two subjects, and for each architecture weights and a run
stopped at step 3 of `raybody train phase1|pose --steps 10`. Zeros stand for the trained values.
"""

import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import torch
from safetensors import safe_open

from raybody.cli.export import export
from raybody.errors import RaybodyError
from raybody.io.storage import open_folder
from raybody.labelling.manifest import Manifest
from raybody.labelling.parts import check_parts
from raybody.labelling.table import part_names, read_part, to_parquet
from raybody.pose.multiview import model as multiview
from raybody.pose.multiview import springs
from raybody.records.person import Row, Shape, SubjectRow
from raybody.runtime import Runtime
from raybody.training.learner import Learner
from raybody.training.phase1 import Phase1
from raybody.training.pose import Pose
from raybody.training.recipes import Overrides
from raybody.training.run_folder import open_run
from raybody.training.task import Optimisation
from raybody.weights import Weights, new_network

ARCHIVE = Path(__file__).parent / "fixtures/version1.tar.zst"


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("version1")
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(folder, filter="data")
    yield folder
    shutil.rmtree(folder)  # 600 MB of zeros, which pytest would keep


def assert_kept(old, new):
    """Every stored value is there. Fields may have been added since."""
    if isinstance(old, dict):
        for name, value in old.items():
            assert_kept(value, new[name])
    elif isinstance(old, list):
        for pair in zip(old, new, strict=True):
            assert_kept(*pair)
    else:
        assert old == new


@pytest.mark.parametrize(
    ("name", "record", "statuses"),
    [
        ("labels", Row, ["error", "no_person", "ok", "ok"]),
        ("labels/_subjects", SubjectRow, ["no_person", "ok"]),
    ],
)
def test_rows_keep_every_value(stored, name, record, statuses):
    folder, rows = open_folder(stored / name), []
    for part in part_names(folder):
        own = read_part(folder, part, record)
        written = pq.read_table(stored / name / part).to_pylist()
        assert_kept(written, [row.model_dump() for row in own])
        (checked,) = check_parts(folder, [part])
        assert len(checked.origins) == len(own)
        rows += own
    assert sorted(row.status for row in rows) == statuses


def test_old_rows_keep_their_meaning_in_a_new_table(stored, tmp_path):
    old, new = open_folder(stored / "labels"), open_folder(tmp_path)
    rows = [row for part in part_names(old) for row in read_part(old, part, Row)]
    new.write("part", to_parquet(rows))
    assert read_part(new, "part", Row) == rows
    written = [one for row in pq.read_table(tmp_path / "part").to_pylist() for one in row["people"]]
    assert written[0]["shape"]["measurements"]["neck_cm"] is None
    assert Shape(**written[0]["shape"] | {"caveats": None}).caveats == []


def test_weights_with_no_prior_get_the_one_that_they_had(stored):
    mean, precision = Weights.open(stored / "weights/silhouette-cnn").prior("shape")
    assert mean[:4] == pytest.approx([0.0202, -0.1649, 0.1268, -0.0468], abs=2e-4)
    assert precision.diagonal()[:4] == pytest.approx([1.0088, 0.6935, 0.8322, 1.0547], abs=2e-4)


def test_the_manifest_admits_the_same_job(stored):
    written = json.loads((stored / "labels/_manifest.json").read_text())
    assert_kept(written, Manifest.model_validate(written).model_dump())
    del written["format_version"]
    Manifest(**written).check(open_folder(stored / "labels"))


def test_labels_export(stored, tmp_path):
    export(str(stored / "labels"), str(tmp_path), ["csv,coco,obj"])
    paths = pd.read_csv(tmp_path / "measurements.csv")["path"]
    headings = list(pd.read_csv(tmp_path / "measurements.csv"))
    assert (len(headings), headings[2], headings[-1]) == (32, "height_cm", "mass_kg_high")
    assert list(paths) == ["Zoë/skier.jpg", "street.jpg"]
    assert list(pd.read_csv(tmp_path / "subjects.csv")["subject"]) == ["Zoë"]
    assert len(json.loads((tmp_path / "keypoints.json").read_text())["annotations"]) == 2
    assert len(list(tmp_path.rglob("*.obj"))) == 3


@pytest.mark.parametrize(
    ("name", "role", "architecture"),
    [
        ("silhouette-cnn", "shape", "silhouette-cnn"),
        ("silhouette-cnn", "pose", "residual-mlp"),
        ("silhouette-cnn", "masks", "mask-mlp"),
        ("silhouette-cnn", "image", "dinov2-linear"),
        ("resnet50", "shape", "resnet50"),
    ],
)
def test_weights_open_in_both_runtimes(stored, name, role, architecture):
    folder = stored / "weights" / name
    weights = Weights.open(folder)
    card = json.loads((folder / "model.json").read_text())
    assert_kept(card["networks"], weights.card.model_dump()["networks"])
    assert weights.architecture(role) == architecture
    module = weights.module(role).eval()
    assert not any(values.any() for values in module.state_dict().values())
    examples = module.example_inputs()
    expected = module(*map(torch.from_numpy, examples))
    outputs = weights.load(role, Runtime("cpu"))(*examples)
    assert [np.shape(output) for output in outputs] == [output.shape for output in expected]


def test_the_pose_networks_other_files_open(stored):
    files = Weights.open(stored / "weights/silhouette-cnn").files
    for name, kind in (
        (multiview.FILE_NAME, multiview.MultiviewModel),
        (springs.FILE_NAME, springs.Springs),
    ):
        assert kind.from_bytes(files[name]).to_bytes() == files[name]


@pytest.mark.parametrize(
    "architecture", ["silhouette-cnn", "residual-mlp", "mask-mlp", "dinov2-linear", "resnet50"]
)
def test_an_unfinished_run_resumes(stored, architecture):
    folder, overrides = stored / "runs" / architecture, Overrides(steps=10)
    if architecture == "residual-mlp":
        settings = Pose(overrides=overrides).job(print).settings
    elif architecture in ("silhouette-cnn", "mask-mlp"):
        settings = Phase1(architecture=architecture, overrides=overrides).job().settings
    else:  # planning these jobs would download their backbones
        settings = json.loads((folder / "_run.json").read_text())
    with open_run(open_folder(folder), settings, print) as run:
        assert (run.step, run.skipped) == (3, {"walk/clip_7": "It is damaged."})
    plan = Optimisation(10, 64, 1e-3, 0.0, reuse=1, buffer_size=64)
    learner = Learner(new_network(architecture), torch.nn.Identity(), plan, torch.device("cpu"))
    learner.restore(run.latest)
    restored = learner.checkpoint()
    moments = [moment for state in restored.optimiser.values() for moment in state]
    with safe_open(folder / "_checkpoint.safetensors", "pt") as file:
        assert len(restored.network) + len(moments) == len(file.keys()) - 1  # less the header
    assert not any(values.any() for values in restored.network.values())
    assert {restored.step, *(int(state["step"]) for state in restored.optimiser.values())} == {3}


@pytest.mark.parametrize("option", [{"min_confidence": 0.5}, {"without": ["small"]}])
def test_labels_with_no_confidence_are_not_filtered_by_it(stored, tmp_path, option):
    with pytest.raises(RaybodyError, match="older raybody"):
        export(str(stored / "labels"), str(tmp_path), ["csv"], **option)
