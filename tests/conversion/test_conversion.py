from dataclasses import replace

import numpy as np
import pytest
from made_tracks import walk
from other_body import other_body

from raybody import Reconstructor
from raybody.body.files import body_to_npz
from raybody.body.kinematics import pose_skeleton
from raybody.body.measurements import Tape, tape_for
from raybody.body.model import ShapedPoints
from raybody.body.population import sample_betas
from raybody.conversion import fitting
from raybody.conversion.records import Conversion
from raybody.errors import BodyError
from raybody.geometry.rotations import matrix_from_axis_angle
from raybody.geometry.skeletons import LIMB_JOINTS
from raybody.mocap.pose_set import cmu_poses

T_POSE = np.tile(np.eye(3), (24, 1, 1))
GIRTHS = ("chest_cm", "waist_cm", "hip_cm", "thigh_cm", "upper_arm_cm")


def mesh_and_joints(body, betas, rotations, pelvis):
    joints = pose_skeleton(body.joints.at(betas), rotations).joints
    return body.posed_vertices(betas, rotations) - joints[0] + pelvis, joints - joints[0] + pelvis


def errors(body, other, convert):
    """Mean gaps of the mesh and each joint in mm, and of each girth in cm."""
    rng = np.random.default_rng(1)
    poses = matrix_from_axis_angle(rng.choice(cmu_poses("test").axis_angles, 40))
    at_rest = mesh_and_joints(other.body, *convert(np.zeros(10), T_POSE))
    tape = Tape(*at_rest, other.body.faces, other.body.skin_weights)
    mesh_gaps, joint_gaps, girth_gaps = [], [], []
    for betas, rotations in zip(sample_betas(body, rng, len(poses)), poses, strict=True):
        mesh, joints = mesh_and_joints(body, betas, rotations, 0)
        new_mesh, new_joints = mesh_and_joints(other.body, *convert(betas, rotations))
        mesh_gaps.append(np.linalg.norm(new_mesh - other.from_open_vertices @ mesh, axis=1))
        joint_gaps.append(np.linalg.norm(new_joints - joints, axis=1))
        sizes = tape_for(body).measure(body.vertices.at(betas), body.joints.at(betas))
        new_sizes = tape.measure(*mesh_and_joints(other.body, *convert(betas, T_POSE)))
        girth_gaps.append([abs(new_sizes[name] - sizes[name]) for name in GIRTHS])
    gaps = 1000 * np.mean(mesh_gaps), 1000 * np.mean(joint_gaps, 0), np.mean(girth_gaps, 0)
    print(
        f"mesh {gaps[0]:.1f} mm, joints {gaps[1].mean():.1f} mm, limb joints "
        f"{gaps[1][LIMB_JOINTS].mean():.1f} mm, girths {gaps[2].round(1)} cm"
    )
    return gaps


@pytest.mark.parametrize("moves_joints", [False, True])
def test_converted_bodies_lie_on_the_originals(body, moves_joints):
    other = other_body(moves_joints=moves_joints)
    mapping = fitting.fit_mapping(body, other.body)
    mesh_mm, joints_mm, girths_cm = errors(
        body, other, lambda betas, pose: (mapping.betas(betas), *mapping.pose(betas, pose))
    )
    assert mesh_mm < 8 and girths_cm.max() < 1.5
    # A spine that is defined to lie elsewhere in the same body should stay there.
    assert joints_mm[LIMB_JOINTS if moves_joints else slice(None)].mean() < 10
    assert errors(body, other, lambda betas, pose: (betas, pose, 0))[0] > 50


def test_a_body_file_is_fitted_once(body, other_body_file, tmp_path, monkeypatch):
    monkeypatch.setenv("RAYBODY_CACHE", str(tmp_path))
    first = Conversion.open(body, other_body_file)
    monkeypatch.delattr(fitting, "fit_mapping")
    again = Conversion.open(body, other_body_file.parent)
    assert np.array_equal(first.mapping.corrections, again.mapping.corrections)


def test_a_model_in_centimetres_is_refused(body, tmp_path):
    vertices = ShapedPoints(100 * body.vertices.template, 100 * body.vertices.shapedirs)
    (path := tmp_path / "cm.npz").write_bytes(body_to_npz(replace(body, vertices=vertices)))
    with pytest.raises(BodyError, match="in metres"):
        Conversion.open(body, path)


def test_every_answer_is_in_the_users_model(model, body, photos, other_body_file):
    plain = model.with_options("one", "learned")
    theirs = Reconstructor("one", body=other_body_file)
    photo, conversion = photos / "skier.jpg", Conversion.open(body, other_body_file)
    (person,), row = plain.predict(photo), theirs.predict_row("a", photo)
    assert row.people == theirs.predict(photo) == [conversion.person(person)]
    assert theirs.predict_batch([photo]) == [row.people]
    assert row.model_id.startswith(f"{plain.model_id}+smpl-neutral-")
    shapes = row.people[0].shape, theirs.fuse(photo)
    assert {shape.body_model for shape in shapes} == {theirs.body.id} != {body.id}
    assert row.people[0].shape.measurements == person.shape.measurements
    assert conversion.row(row) == row


def test_a_track_is_converted_as_each_of_its_frames_is(body, other_body_file):
    conversion, (track, _, _) = Conversion.open(body, other_body_file), walk(body, frames=3)
    converted = conversion.track(track)
    assert converted.person_in(2) == conversion.person(track.person_in(2)) != track.person_in(2)
    assert conversion.track(converted) == converted
