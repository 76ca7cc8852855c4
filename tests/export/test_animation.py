"""Each animation file, read back and held to the motion that the track was made from."""

import io
import re

import numpy as np
import pytest
from glb_player import Glb
from made_tracks import walk

from raybody.body.kinematics import pose_skeleton
from raybody.export.amass_file import to_amass_npz
from raybody.export.bvh_file import to_bvh
from raybody.export.gltf import to_animated_glb
from raybody.export.joint_table import joint_table
from raybody.export.performance import Performance
from raybody.export.rig import BONE_NAMES
from raybody.geometry.rotations import matrix_from_axis_angle
from raybody.geometry.skeletons import JOINT, JOINT_NAMES
from raybody.io.storage import open_folder
from raybody.mocap.bvh import parse_bvh
from raybody.mocap.files import read_clip


@pytest.fixture(scope="module")
def walker(body):
    """A track, its performance, and its true joints on the floor."""
    track, rotations, shifts = walk(body, first_frame=50)
    joints = pose_skeleton(body.joints.at(track.shape.betas), rotations).joints + shifts[:, None]
    return track, Performance.of(track, body), joints


def bvh_numbers(data):
    """The time between frames, and each frame's channels."""
    frame_s, rows = re.search(rb"Frame Time: (\S+)\n(.*)", data, re.S).groups()
    return float(frame_s), np.loadtxt(io.BytesIO(rows), ndmin=2)


def test_the_glb_plays_the_motion_on_the_grid(walker):
    _, performance, joints = walker
    glb = Glb(to_animated_glb([performance]))
    for frame in (0, 7, 19):
        bones = glb.bones(frame / 25)
        assert np.allclose([bones[name][:3, 3] for name in BONE_NAMES], joints[frame], atol=1e-4)
        assert glb.vertices(frame / 25)[:, 1].min() == pytest.approx(0, abs=1e-3)
    turns = [values for _, path, _, values in glb.channels() if path == "rotation"]
    assert len(turns) == 24
    assert all((np.vecdot(one[1:], one[:-1]) > 0).all() for one in turns)


def test_the_scene_shows_each_person_only_while_tracked(body, walker):
    _, first, joints = walker
    second = Performance.of(walk(body, first_frame=60, id=1)[0], body)
    glb = Glb(to_animated_glb([first, second]))

    def who_is_shown(frame):
        return [np.ptp(glb.vertices((frame - 50) / 25, one)[:, 1]) > 1 for one in (0, 1)]

    assert [who_is_shown(frame) for frame in (59, 60, 69, 70, 99)] == [
        [True, False], [True, True], [True, True], [False, True], [False, True],
    ]  # fmt: skip
    assert np.allclose(glb.bones(15 / 25, figure=1)["Head"][:3, 3], joints[5, 15], atol=1e-4)


def test_the_bvh_reads_back_as_the_same_joints(walker):
    _, performance, joints = walker
    data = to_bvh(performance)
    motion, (frame_s, channels) = parse_bvh(data.decode()), bvh_numbers(data)
    order = [motion.names.index(name) for name in BONE_NAMES]
    assert np.allclose(motion.positions()[:, order] + channels[:, None, :3], joints, atol=1e-4)
    assert frame_s == pytest.approx(1 / 25)


def test_the_bvhs_angles_do_not_jump_as_a_knee_folds_and_the_body_spins(body):
    poses = np.zeros((40, 24, 3))
    poses[:, JOINT["left_knee"], 0] = np.radians(np.linspace(0, 150, 40))
    _, channels = bvh_numbers(to_bvh(Performance.of(walk(body, 40, poses=poses)[0], body)))
    assert abs(np.diff(channels, axis=0)).max() < 20


def test_the_npz_is_amass_and_z_up(body, walker):
    _, performance, joints = walker
    file = np.load(io.BytesIO(to_amass_npz(performance)))
    shapes = [file[name].shape for name in ("poses", "trans", "betas", "dmpls")]
    assert shapes == [(20, 156), (20, 3), (16,), (20, 8)]
    assert (file["gender"], file["body_model"]) == ("neutral", body.id)
    assert file["mocap_framerate"] == pytest.approx(25)
    rotations = matrix_from_axis_angle(file["poses"][:, :72].reshape(-1, 24, 3))
    x, y, z = (
        pose_skeleton(body.joints.at(file["betas"][:10]), rotations).joints + file["trans"][:, None]
    ).T
    assert np.allclose(np.array([x, z, -y]).T, joints, atol=1e-5)


@pytest.mark.parametrize(("name", "write"), [("a.bvh", to_bvh), ("a.npz", to_amass_npz)])
def test_the_files_serve_as_mocap_for_training(body, walker, tmp_path, name, write):
    _, performance, joints = walker
    (tmp_path / name).write_bytes(write(performance))
    clip = read_clip(open_folder(tmp_path), name, {}, body)
    again = pose_skeleton(performance.rest_joints, clip.local_rotations).joints
    legs = [JOINT["left_ankle"], JOINT["right_knee"]]
    assert np.allclose(again[:, legs] - again[:, :1], joints[:, legs] - joints[:, :1], atol=0.05)


def test_a_variable_frame_rate_keeps_its_speed(body):
    times_s = np.array([0, 1, 2, 3, 6, 7, 8]) / 10
    performance = Performance.of(walk(body, 7, times_s=times_s)[0], body)
    frame_s, channels = bvh_numbers(to_bvh(performance))
    assert (frame_s, len(channels)) == (pytest.approx(0.1), 9)
    assert np.allclose(channels[[0, 1, 2, 3, 6, 7, 8], :3], performance.pelvis, atol=1e-4)
    assert np.allclose(next(Glb(to_animated_glb([performance])).channels())[2], times_s)


def test_one_frame_with_no_floor_still_stands_on_the_grid(body):
    performance = Performance.of(walk(body, 1, floor_from_camera=None)[0], body)
    assert Glb(to_animated_glb([performance])).vertices()[:, 1].min() == pytest.approx(0, abs=1e-3)
    assert bvh_numbers(to_bvh(performance))[1].shape == (1, 75)
    assert np.load(io.BytesIO(to_amass_npz(performance)))["space"] == "camera"


def test_the_csv_has_each_frames_joints(walker):
    track, performance, joints = walker
    table = joint_table(track, performance)
    assert list(table["frame"]) == list(range(50, 70))
    columns = [f"{name}_{axis}_m" for name in JOINT_NAMES for axis in "xyz"]
    assert np.allclose(table[columns], joints.reshape(20, -1), atol=1e-4)


@pytest.mark.parametrize(
    ("angle", "joint", "axis"),
    [
        ("trunk_lean", "pelvis", (1, 0, 0)),
        ("left_hip_flexion", "left_hip", (-1, 0, 0)),
        ("right_hip_abduction", "right_hip", (0, 0, -1)),
        ("right_knee_flexion", "right_knee", (1, 0, 0)),
        ("left_ankle_dorsiflexion", "left_ankle", (-1, 0, 0)),
        ("left_shoulder_elevation", "left_shoulder", (0, 0, 1)),
        ("left_elbow_flexion", "left_elbow", (0, -1, 0)),
    ],
)
def test_each_angle_follows_its_joint(body, angle, joint, axis):
    poses = np.zeros((2, 24, 3))
    poses[:, JOINT[joint]] = np.outer(np.radians([20, 60]), axis)
    track = walk(body, 2, poses=poses)[0]
    degrees = joint_table(track, Performance.of(track, body))[f"{angle}_deg"]
    at_rest = 90 if "shoulder" in angle else 0
    assert list(degrees - at_rest) == pytest.approx([20, 60], abs=10)
    assert degrees[1] - degrees[0] == pytest.approx(40, abs=2)
