import json
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import smplx
import torch
import trimesh
from glb_player import Glb
from hypothesis import given
from hypothesis import strategies as st

from raybody.export.label_files import safe_path
from raybody.geometry.rotations import unit
from raybody.io.storage import open_folder
from raybody.labelling.table import to_parquet


@pytest.fixture(scope="module")
def exported(run, model, photos, tmp_path_factory):
    table, out = tmp_path_factory.mktemp("table"), tmp_path_factory.mktemp("files")
    rows = [model.predict_row("=a/skier.jpg", photos / "skier.jpg"), model.predict_row("b", b"x")]
    open_folder(table).write(f"part-{'0' * 16}.parquet", to_parquet(rows))
    run("raybody", "export", table, out, env={"RAYBODY_CACHE": str(out / "no models")})
    run("raybody", "export", table, out / "rest", "--t-pose", "--format=GLB")
    return out, rows[0].people[0]


def skinned_vertices(path):
    return Glb(path.read_bytes()).vertices()


def test_smplx_rebuilds_every_mesh_from_the_npz(exported, body):
    out, person = exported
    stem = out / "meshes/=a/skier.jpg.0"
    stored = np.load(f"{stem}.npz")
    assert (stored["body_model"], stored["frame"]) == (body.id, "y_up")
    parameters = {name: stored[name] for name in ("betas", "global_orient", "body_pose", "transl")}
    smpl = smplx.SMPL("", data_struct=smplx.utils.Struct(**np.load(out / "body_model.npz")))
    rebuilt = (
        smpl(**{k: torch.tensor(v) for k, v in parameters.items()}).vertices[0].detach().numpy()
    )
    for kind in ("obj", "ply"):
        assert np.allclose(
            trimesh.load(f"{stem}.{kind}", process=False).vertices, rebuilt, atol=1e-4
        )
    grounded = rebuilt - (0, rebuilt[:, 1].min(), 0)
    assert np.allclose(skinned_vertices(stem.with_name("skier.jpg.0.glb")), grounded, atol=1e-4)
    assert np.allclose(rebuilt[332] * (1, -1, -1), person.keypoints_3d[0], atol=0.02)  # the nose


def test_the_glbs_bones_point_at_their_children(exported):
    bones = Glb((exported[0] / "meshes/=a/skier.jpg.0.glb").read_bytes()).bones()
    for chain in (
        "Hips Spine Spine1 Spine2 Neck Head",
        "LeftUpLeg LeftLeg LeftFoot LeftToeBase",
        "RightShoulder RightArm RightForeArm RightHand",
    ):
        for bone, child in pairwise(bones[name] for name in chain.split()):
            assert np.allclose(bone[:3, 1], unit(child[:3, 3] - bone[:3, 3]), atol=1e-4)


def test_the_t_pose_stands_on_the_ground_at_its_height(exported):
    out, person = exported
    (path,) = (path for path in (out / "rest").rglob("*") if path.is_file())
    heights = skinned_vertices(path)[:, 1]
    height = person.shape.measurements["height_cm"].value / 100
    assert np.allclose((heights.min(), heights.max()), (0, height), atol=1e-4)
    assert len(trimesh.load(path, force="mesh").faces) == 13776


def test_the_csv_and_the_coco_file(exported):
    out, person = exported
    (row,) = pd.read_csv(out / "measurements.csv").to_dict("records")
    assert row["path"] == "'=a/skier.jpg"
    assert row["waist_cm_high"] == pytest.approx(
        person.shape.measurements["waist_cm"].high, abs=0.05
    )
    coco = json.loads((out / "keypoints.json").read_text())
    assert [image["file_name"] for image in coco["images"]] == ["=a/skier.jpg"]
    points = np.reshape(coco["annotations"][0]["keypoints"], (17, 3))
    assert np.allclose(points[:, :2], person.keypoints_2d, atol=0.01)


@given(st.text("a./\\\0 é", max_size=80), st.text("a./", max_size=6))
def test_no_key_leaves_the_folder_or_meets_another(first, second):
    assert all(part.strip(".") for part in safe_path(first).split("/"))
    assert (safe_path(first) == safe_path(second)) == (first == second)
