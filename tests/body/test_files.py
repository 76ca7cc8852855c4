import pickle
import shutil

import numpy as np
import pytest
import smplx
import torch
from smplx.utils import Struct

from raybody import assets
from raybody.body.family import BodyFamily, convert_betas
from raybody.body.files import body_to_npz, parse_body
from raybody.errors import BodyError, StorageError
from raybody.geometry.rotations import matrix_from_axis_angle
from raybody.io.storage import open_folder


@pytest.fixture(scope="module")
def family(smpl_folder):
    return BodyFamily.open(str(smpl_folder))


def test_a_download_gives_its_neutral_model_and_the_gendered_ones(family):
    assert family.target.id.startswith("smpl-neutral-")
    assert len({body.id for body in family.by_gender.values()}) == 3
    assert family.by_gender["male"].vertices.shapedirs.shape == (6890, 3, 10)
    assert np.allclose(family.target.joint_regressor.sum(axis=1), 1, atol=1e-4)


def test_a_gendered_file_on_s3_is_the_target(smpl_folder, family, bucket):
    for path in smpl_folder.rglob("*.pkl"):
        open_folder(bucket).write(f"m/{path.name}", path.read_bytes())
    chosen = BodyFamily.open(f"{bucket}/m/basicModel_f_lbs_10_207_0_v1.0.0.pkl")
    assert chosen.target == family.by_gender["female"] and chosen.by_gender == family.by_gender


def test_smplx_agrees_on_a_model_with_pose_blend_shapes(family, tmp_path):
    (path := tmp_path / "body.npz").write_bytes(body_to_npz(family.target))
    body = parse_body(path.read_bytes(), "body.npz")
    assert body == family.target and body.posedirs.any()
    rng = np.random.default_rng(0)
    betas, pose = rng.normal(size=(1, 10)), rng.normal(0, 0.5, (1, 72))
    arguments = (torch.tensor(values).float() for values in (betas, pose[:, 3:], pose[:, :3]))
    theirs = smplx.SMPL("", data_struct=Struct(**np.load(path)))(*arguments).vertices.detach()
    ours = body.posed_vertices(betas, matrix_from_axis_angle(pose.reshape(1, 24, 3)))
    assert np.allclose(ours, theirs, atol=1e-5)


@pytest.mark.parametrize("gender", ["male", "female"])
def test_converted_betas_give_the_same_body(family, gender):
    betas = np.random.default_rng(0).normal(size=(5, 10))
    for bodies in (family, BodyFamily.open(None)):
        source, target = bodies.by_gender[gender], bodies.target
        gap = target.vertices.at(convert_betas(betas, source, target)) - source.vertices.at(betas)
        assert np.ptp(gap, axis=1).max() < 1e-4
        assert abs(target.vertices.at(betas) - source.vertices.at(betas)).max() > 0.03


def test_betas_are_never_applied_to_another_model(family, body):
    with pytest.raises(BodyError, match=r"belong to the male SMPL model.*Give --body"):
        BodyFamily.open(None).model_of("male")
    with pytest.raises(BodyError, match="leave out --body"):
        family.model_of("male", f"{body.id}-male")
    with pytest.raises(BodyError, match="belong to the body model smpl-male"):
        BodyFamily.open(None).model_of("male", family.by_gender["male"].id)
    with pytest.raises(BodyError, match="weights were trained for the body model raybody-open"):
        family.for_body(body)
    assert BodyFamily.open(str(assets.OPEN_BODY)).target is body


def test_other_files_are_refused_with_the_cause(smpl_folder, tmp_path):
    arrays = dict(np.load(assets.OPEN_BODY))
    for contents, cause in [
        (b"<html>Please log in</html>", "not a pickle"),
        (pickle.dumps({"f": 1}), "has no v_template"),
        (pickle.dumps(arrays | {"v_template": np.zeros((10475, 3))}), "SMPL-X"),
        (assets.OPEN_BODY.read_bytes()[:9999], "cut short"),
    ]:
        with pytest.raises(BodyError, match=cause):
            parse_body(contents, "model.pkl")
    with pytest.raises(StorageError, match="does not exist"):
        BodyFamily.open(f"{tmp_path}/SMPL_MALE.pkl")
    shutil.copy(next(smpl_folder.rglob("*_m_*")), tmp_path / "SMPL_MALE.pkl")
    with pytest.raises(BodyError, match=r"no neutral model.*SMPL_MALE\.pkl"):
        BodyFamily.open(str(tmp_path))
