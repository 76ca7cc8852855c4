"""Exports of tables whose people come from stored labels, so that no network runs."""

import json
import pickle
import re
import shlex
import tarfile
import tracemalloc

import duckdb
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import smplx
import torch
from other_body import other_body
from PIL import Image
from processes import ROOT
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from raybody.body.kinematics import pose_skeleton
from raybody.cli.export import export
from raybody.cli.main import app
from raybody.conversion.records import Conversion
from raybody.errors import RaybodyError
from raybody.geometry.camera import project
from raybody.geometry.rotations import matrix_from_axis_angle
from raybody.geometry.skeletons import LIMB_JOINTS
from raybody.io.storage import open_folder
from raybody.labelling.table import to_parquet
from raybody.records.person import Row, SubjectRow

PART = f"part-{'0' * 16}.parquet"


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    """The skier, with a small copy beside them; the street; and a photo that could not be read."""
    folder = tmp_path_factory.mktemp("version1")
    with tarfile.open(ROOT / "tests/fixtures/version1.tar.zst") as archive:
        archive.extractall(folder, (one for one in archive if "labels" in one.name), filter="data")
    stored = pq.read_table(folder / "labels").sort_by("path").to_pylist()
    skier, street = (Row(**row) for row in stored if row["people"])
    small = skier.people[0].model_copy(update={"box": np.array([0.0, 0, 20, 50])})
    skier = skier.model_copy(update={"people": [small, skier.people[0]]})
    return [skier, street, Row.failed("cut.jpg", ValueError("cut"), skier.model_id)]


@pytest.fixture
def table(rows, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    open_folder("labels").write(PART, to_parquet(rows))
    return "labels"


def people_of(rows):
    return [(row, person) for row in rows for person in row.people]


def exported_people(source, name="files", **options):
    export(source, name, ["training"], **options)
    labels = np.load(f"{name}/training.npz")
    return list(zip(labels["imgname"], labels["person"], strict=True))


def test_smplx_reprojects_the_exports_onto_the_photo(table, rows, body, other_body_file):
    export(table, "files", ["training,npz"], body=str(other_body_file))
    labels = np.load("files/training.npz")
    assert str(labels["body_model"]).startswith("smpl-neutral-")
    smpl = smplx.SMPL("", data_struct=smplx.utils.Struct(**np.load(other_body_file)))

    def in_pixels(parameters, cam_int, cam_ext):
        posed = smpl(**{k: torch.tensor(v).reshape(1, -1) for k, v in parameters.items()})
        points = torch.cat([posed.vertices[0], posed.joints[0, LIMB_JOINTS]]).detach().numpy()
        rays = (points @ cam_ext[:3, :3].T + cam_ext[:3, 3]) @ cam_int.T
        return rays[:, :2] / rays[:, 2:]

    for at, (row, person) in enumerate(people_of(rows)):
        betas, rotations = person.shape.betas, matrix_from_axis_angle(person.axis_angles)
        mesh = other_body().from_open_vertices @ body.posed_vertices(betas, rotations)
        joints = pose_skeleton(body.joints.at(betas), rotations).joints[LIMB_JOINTS]
        ours = project(np.vstack([mesh, joints]) + person.transl, row.camera_of(person))
        pose = labels["pose_cam"][at]
        parameters = {
            "betas": labels["shape"][at],
            "global_orient": pose[:3],
            "body_pose": pose[3:],
            "transl": labels["trans_cam"][at],
        }
        theirs = in_pixels(parameters, labels["cam_int"][at], np.eye(4))
        gaps = np.linalg.norm(theirs - ours, axis=1) * 640 / max(row.size)
        print(f"mesh {gaps[: len(mesh)].mean():.2f} px, joints {gaps[len(mesh) :].mean():.2f} px")
        assert gaps[: len(mesh)].mean() < 2 and gaps[len(mesh) :].mean() < 2
        own = np.load(f"files/meshes/{row.path}.{labels['person'][at]}.npz")
        again = in_pixels({k: own[k] for k in parameters}, own["cam_int"], own["cam_ext"])
        assert np.allclose(again, theirs, atol=0.01) and np.array_equal(own["box"], person.box)


def test_each_project_finds_its_conventions(table, rows, capsys):
    export(table, "files", ["training,4d-humans"])
    assert "give its file as --body" in capsys.readouterr().err
    spin, hmr2 = np.load("files/training.npz"), np.load("files/4d_humans.npz")
    assert spin["imgname"].tolist() == [row.path for row, _ in people_of(rows)]
    assert np.allclose(spin["center"][0], (10, 25))
    assert (200 * spin["scale"][0], hmr2["scale"][0]) == pytest.approx((60, 60))
    person = rows[0].people[0]
    nose, left_wrist, right_ankle = person.keypoints_2d[[0, 9, 16]]
    for points, wanted in [
        (spin["openpose"][0, [0, 7, 11]], [nose, left_wrist, right_ankle]),
        (spin["part"][0, [19, 11, 0]], [nose, left_wrist, right_ankle]),
        (spin["gtkps"][0, [0, 36, 25]], [nose, left_wrist, right_ankle]),
        (hmr2["extra_keypoints_2d"][0, [11, 0]], [left_wrist, right_ankle]),
    ]:
        assert np.allclose(points[:, :2], wanted, atol=1e-3)
    assert spin["gtkps"].shape == (3, 44, 3) and spin["S"].shape == (3, 24, 4)
    assert not spin["part"][:, 12:19].any()  # COCO has no neck or spine
    hips, pelvis = hmr2["extra_keypoints_3d"][0, [2, 3]], hmr2["extra_keypoints_3d"][0, 14]
    assert np.allclose(hips.mean(axis=0), pelvis, atol=1e-6)
    assert np.array_equal(hmr2["body_pose"], spin["pose"]) and spin["pose"].shape == (3, 72)


def test_pycocotools_scores_the_coco_file(table):
    export(table, "files", ["coco"])
    ours, labelled = COCO("files/keypoints.json"), COCO()
    truth = json.loads((ROOT / "examples/annotations.json").read_text())
    (skier,) = (one for one in truth["annotations"] if one["image_id"] == 785)
    skier |= {"id": 1, "image_id": 1, "category_id": 1, "num_keypoints": 17}
    skier["area"] = np.prod(skier["bbox"][2:])
    labelled.dataset = ours.dataset | {"annotations": [skier]}
    labelled.createIndex()
    scores = COCOeval(labelled, labelled.loadRes(ours.dataset["annotations"]), "keypoints")
    scores.evaluate(), scores.accumulate(), scores.summarize()
    assert scores.stats[7] == 1  # the recall at an OKS of 0.75


def test_the_csv_is_sorted_and_may_be_imperial(table, rows):
    open_folder(table).write(PART, to_parquet(rows[::-1]))
    export(table, "files", ["csv"], units="imperial")
    sheet = pd.read_csv("files/measurements.csv")
    assert sheet["path"].tolist() == [row.path for row, _ in people_of(rows)]
    heights_cm = [person.shape.measurements["height_cm"].value for _, person in people_of(rows)]
    assert np.allclose(2.54 * sheet["height_in"], heights_cm, atol=0.13)


def test_a_filter_says_how_many_it_removed(table, rows, capsys):
    assert exported_people(table, min_size=51) == [(rows[0].path, 1), (rows[1].path, 0)]
    assert "--min-size 51 removed 1 people" in capsys.readouterr().out
    export(table, "none", ["training,coco,csv"], min_size=9999)
    printed = capsys.readouterr()
    assert "removed 3 people" in printed.out and "nobody to export" in printed.err
    assert not COCO("none/keypoints.json").imgs and pd.read_csv("none/measurements.csv").empty


@pytest.mark.parametrize("name", ["kept.parquet", f"kept/{PART}", "kept.parquet/a=1/0.parquet"])
def test_tables_that_pandas_and_duckdb_saved(table, rows, tmp_path, name):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    frame, source = pd.read_parquet(table), name.partition("/")[0]
    frame[frame["path"] != rows[0].path].to_parquet(name)
    assert exported_people(source, "pandas") == [(rows[1].path, 0)]
    duckdb.sql("FROM 'labels/*.parquet' WHERE len(people) > 1").write_parquet(name)
    assert exported_people(source, "duckdb") == [(rows[0].path, 0), (rows[0].path, 1)]


def test_tables_with_a_person_in_each_row(table):
    pd.read_parquet(table).explode("people").to_parquet("exploded.parquet")
    unnested = "SELECT * EXCLUDE people, unnest(people) AS person FROM 'labels/*.parquet'"
    duckdb.sql(unnested).write_parquet("unnested.parquet")
    everyone = exported_people(table)
    assert exported_people("exploded.parquet", "a") == everyone
    assert exported_people("unnested.parquet", "b") == everyone


def test_a_folder_of_predict(table, rows, capsys):
    results = open_folder("results")
    subject = SubjectRow(
        subject="", status="ok", images=2, model_id="", shape=rows[1].people[0].shape
    )
    for name, row in {"a": rows[1], "a-2": rows[1], "person": subject}.items():
        results.write(f"{name}.json", row.model_dump_json(indent=1).encode())
    results.write("mine.json", b"[1, 2")
    export("results", "files", ["csv"])
    assert "Left out 1 further" in capsys.readouterr().err
    assert pd.read_csv("files/measurements.csv")["path"].tolist() == [rows[1].path]
    assert pd.read_csv("files/subjects.csv")["subject"].tolist() == ["person"]


def test_tables_that_cannot_be_exported_say_why(table, rows, body, other_body_file, tmp_path):
    frame = pd.read_parquet(table)
    converted = Conversion.open(body, other_body_file).row(rows[1])
    for number, (contents, kind, cause) in enumerate(
        [
            (frame.drop(columns="people").to_parquet(), "csv", "no `people` column"),
            (frame.drop(columns="status").to_parquet(), "csv", "`status` is wrong"),
            (frame.drop(columns="width").to_parquet(), "training", "no width and height"),
            (pd.concat([frame, frame]).to_parquet(), "csv", "again. Keep one row"),
            (frame.to_parquet()[:-99], "csv", "is damaged"),
            (to_parquet([rows[0], converted]), "training", "mixes the body models"),
            (to_parquet([converted]), "glb", "Give the --body"),
        ]
    ):
        (tmp_path / "t.parquet").write_bytes(contents)
        with pytest.raises(RaybodyError, match=cause):
            export("t.parquet", f"files{number}", [kind])


def test_from_and_to_s3(table, bucket):
    open_folder(bucket).write("kept.parquet", pd.read_parquet(table).to_parquet())
    export(f"{bucket}/kept.parquet", f"{bucket}/files", ["training,csv"])
    with open_folder(bucket).reading("files/training.npz") as file:
        assert np.load(file)["person"].tolist() == [0, 1, 0]


def test_memory_does_not_grow_with_the_rows(rows, tmp_path):
    def peak_bytes(parts):
        table = open_folder(tmp_path / f"table{parts}")
        table.write("_report.html", b"")
        for part in range(parts):
            renamed = [rows[0].model_copy(update={"path": f"{part}/{n}"}) for n in range(20)]
            table.write(f"part-{part:016x}.parquet", to_parquet(renamed))
        tracemalloc.start()
        export(str(table), str(tmp_path / f"files{parts}"), ["training,coco"])
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    few, many = peak_bytes(1), peak_bytes(10)
    assert many - few < (tmp_path / "files10/keypoints.json").stat().st_size


def test_the_page_on_pseudo_labels_runs(table, rows, other_body_file, tmp_path):
    page = (ROOT / "docs/pseudo-labels.md").read_text()
    _, query, command, loader = re.findall(r"```\w+\n(.*?)```", page, re.S)
    (tmp_path / "SMPL_NEUTRAL.pkl").write_bytes(pickle.dumps(dict(np.load(other_body_file))))
    exec(query, {})
    app(shlex.split(command)[1:], standalone_mode=False)
    (photo := tmp_path / "photos" / rows[0].path).parent.mkdir(parents=True)
    Image.new("RGB", rows[0].size, "white").save(photo)
    exec(loader, names := {})
    crop, pose, betas = names["sample"](0)
    assert (crop.shape, pose.shape, betas.shape) == ((256, 256, 3), (72,), (10,))
    assert crop[128, 128].all() and names["labels"]["person"][0] == 1
