"""The files are written here, from one small skeleton, in both formats."""

import json
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from raybody.body.kinematics import mirrored, pose_skeleton
from raybody.errors import MocapError
from raybody.geometry.rotations import matrix_from_axis_angle, unit
from raybody.geometry.skeletons import JOINT, LIMB_JOINTS, MIRRORED_KEYPOINTS
from raybody.io.storage import open_folder
from raybody.mocap.bvh import parse_bvh
from raybody.mocap.files import open_mocap, read_clip
from raybody.mocap.pose_set import cmu_poses
from raybody.mocap.sampling import sample_poses

# ASF name: BVH name, parent, and the bone's own vector.
BONES = {
    "lowerback": ("LowerBack", "root", (0, 2, 0)),
    "upperback": ("Spine", "lowerback", (0, 2, 0)),
    "thorax": ("Spine1", "upperback", (0, 2, 0)),
    "upperneck": ("Neck1", "thorax", (0, 1, 0)),
    "head": ("Head", "upperneck", (0, 1, 0)),
}
for s, side, x in (("l", "Left", 1), ("r", "Right", -1)):
    BONES |= {
        f"{s}femur": (f"{side}UpLeg", "root", (2.4 * x, -6.5, 0)),
        f"{s}tibia": (f"{side}Leg", f"{s}femur", (2.5 * x, -7, 0)),
        f"{s}foot": (f"{side}Foot", f"{s}tibia", (0, 0, 2)),
        f"{s}humerus": (f"{side}Arm", "thorax", (5 * x, 0, 0)),
        f"{s}radius": (f"{side}ForeArm", f"{s}humerus", (3 * x, 0, 0)),
        f"{s}hand": (f"{side}FingerBase", f"{s}radius", (x, 0, 0)),
    }
FRAMES = 3
TURNS = {
    name: Rotation.from_rotvec(np.random.default_rng(seed).normal(0, 0.4, (FRAMES, 3)))
    for seed, name in enumerate(["root", *BONES])
}


def read_poses(path, body):
    skeletons = {other.name: other.name for other in path.parent.glob("*.asf")}
    return read_clip(open_folder(path.parent), path.name, skeletons, body).local_rotations


def words(values):
    return " ".join(f"{value:.6f}" for value in values)


def acclaim_files():
    axes = Rotation.from_euler("xyz", (-90, 15, 20), degrees=True)
    asf = "# comment\n:root\n order TX TY TZ RX RY RZ\n:bonedata\n"
    for name, (_, _, vector) in BONES.items():
        asf += f" begin\n name {name}\n direction {words(unit(np.array(vector, float)))}\n"
        asf += f" length {np.linalg.norm(vector)}\n axis -90 15 20 XYZ\n dof rx ry rz\n end\n"
    asf += ":hierarchy\n begin\n"
    for parent in TURNS:
        asf += f" {parent} {' '.join(name for name in BONES if BONES[name][1] == parent)}\n"
    amc = ":FULLY-SPECIFIED\n:DEGREES\n"
    for frame in range(FRAMES):
        amc += f"{frame + 1}\nroot 1 2 3 {words(TURNS['root'][frame].as_euler('xyz', True))}\n"
        for name in BONES:
            amc += (
                f"{name} {words((axes.inv() * TURNS[name][frame] * axes).as_euler('xyz', True))}\n"
            )
    return asf + " end\n", amc


def bvh_file(order="ZYX", unit=1, axes=Rotation.identity()):  # noqa: B008
    visited = []

    def joint(name, title, offset):
        visited.append(name)
        vector = unit * axes.apply(BONES[name][2] if name in BONES else (0, 0, 0))
        inner = [joint(n, f"JOINT {b[0]}", vector) for n, b in BONES.items() if b[1] == name]
        channels = " ".join(f"{axis}rotation" for axis in order)
        inside = "".join(inner) or f"End Site\n{{\nOFFSET {words(vector)}\n}}\n"
        return f"{title}\n{{\nOFFSET {words(offset)}\nCHANNELS 3 {channels}\n{inside}}}\n"

    text = f"HIERARCHY\n{joint('root', 'ROOT Hips', (0, 0, 0))}"
    text += f"MOTION\nFrames: {FRAMES}\nFrame Time: .01\n"
    for frame in range(FRAMES):
        text += (
            " ".join(
                words((axes * TURNS[name][frame] * axes.inv()).as_euler(order, True))
                for name in visited
            )
            + "\n"
        )
    return text


@pytest.fixture
def amc(tmp_path):
    for name, text in zip(("07.asf", "07_01.amc"), acclaim_files(), strict=True):
        (tmp_path / name).write_text(text)
    return tmp_path / "07_01.amc"


@pytest.mark.parametrize("order", ["ZYX", "ZXY", "XYZ"])
def test_both_formats_give_the_same_motion(amc, body, order):
    bvh = amc.with_suffix(".BVH")
    bvh.write_text(bvh_file(order), encoding="utf-8-sig", newline="\r\n")
    assert np.allclose(read_poses(bvh, body), read_poses(amc, body), atol=1e-5)


def test_limbs_point_where_the_rig_s_do(amc, body):
    joints = pose_skeleton(body.joints.template, read_poses(amc, body)).joints
    shin = joints[:, JOINT["left_ankle"]] - joints[:, JOINT["left_knee"]]
    wanted = (TURNS["root"] * TURNS["lfemur"] * TURNS["ltibia"]).apply(BONES["ltibia"][2])
    assert np.allclose(unit(shin), unit(wanted), atol=1e-4)


@pytest.mark.parametrize("unit", [0.01, 250])
@pytest.mark.parametrize("pitch", [0, 90])
def test_mixamo_in_any_unit_and_with_either_axis_up(amc, body, unit, pitch):
    text = bvh_file(unit=unit, axes=Rotation.from_euler("x", pitch, degrees=True))
    for old, new in [("Spine1", "Spine2"), ("Spine\n", "Spine1\n"), ("LowerBack", "Spine")]:
        text = text.replace(old, new)
    text = text.replace("Neck1", "Neck").replace("FingerBase", "Hand")
    (bvh := amc.with_suffix(".bvh")).write_text(re.sub("(ROOT|JOINT) ", r"\1 mixamorig1:", text))
    ours, theirs = (pose_skeleton(body.joints.template, read_poses(p, body)) for p in (bvh, amc))
    assert np.allclose(ours.joints[:, LIMB_JOINTS], theirs.joints[:, LIMB_JOINTS], atol=1e-3)


def test_the_performer_s_own_skeleton_gives_their_joints(amc, body):
    (bvh := amc.with_suffix(".bvh")).write_text(bvh_file())
    clip, motion = read_clip(open_folder(bvh.parent), bvh.name, {}, body), parse_bvh(bvh_file())
    ours = pose_skeleton(clip.skeleton, clip.local_rotations).joints[:, [7, 8, 20, 21]]
    names = ("LeftFoot", "RightFoot", "LeftFingerBase", "RightFingerBase")
    theirs = motion.positions()[:, [motion.names.index(name) for name in names]]
    assert np.allclose(ours, theirs * np.linalg.norm(ours) / np.linalg.norm(theirs), atol=1e-5)


def test_a_folder_with_amass_and_a_file_that_is_cut_short(amc, run):
    poses = np.zeros((4, 156))
    poses[:, 0], poses[:, 12] = np.pi / 2, [0, 0.5, 1, 1.5]  # upright in Z-up; the left knee bends
    np.savez(amc.with_name("walk_poses.npz"), poses=poses, gender=b"female", mocap_framerate=120.0)
    for name in ("shape.npz", "female_stagei.npz"):
        np.savez(amc.with_name(name), betas=np.zeros(16))
    amc.with_name("cut.bvh").write_text(bvh_file()[:-50])
    mocap = open_mocap(str(amc.parent), (notices := []).append)
    assert mocap.clips == ("07_01", "walk_poses")
    assert len(notices) == 1 and re.search(r"cut\.bvh.*cut short", notices[0])
    assert np.allclose(mocap.axis_angles[-1, [0, 4]], [(0, 0, 0), (1.5, 0, 0)], atol=1e-5)
    out = amc.with_name("people")
    run("raybody", "render", out, "--count=1", "--mocap", amc.with_name("walk_poses.npz"))
    pose = np.reshape(json.loads((out / "truth.jsonl").read_text())["body_pose"], (23, 3))
    assert not pose[15:].any() and pose[3:5, 0].max() > 0.49


def test_faults_name_the_file_and_the_cause(amc, body):
    amc.write_text(amc.read_text()[:-90])
    with pytest.raises(MocapError, match=r"07_01\.amc.*cut short.*frame 3"):
        read_poses(amc, body)
    amc.with_name("07.asf").unlink()
    with pytest.raises(MocapError, match=r"07\.asf is not in the same folder"):
        read_poses(amc, body)
    (bvh := amc.with_suffix(".bvh")).write_text(bvh_file().replace("LeftLeg", "Bone7"))
    with pytest.raises(MocapError, match="nothing matches left_knee"):
        read_poses(bvh, body)


@given(st.integers(0, len(bvh_file()) - 16))
def test_a_bvh_cut_anywhere_is_refused(length):
    with pytest.raises(ValueError):
        parse_bvh(bvh_file()[:length])


def test_the_shipped_poses_are_mostly_upright_and_split_apart():
    train, test = cmu_poses("train").axis_angles, cmu_poses("test").axis_angles
    assert len(train) > 20_000 and len(test) > 1000
    assert np.median(matrix_from_axis_angle(train[:, 0])[:, 1, 1]) > 0.95
    assert not {pose.tobytes() for pose in train} & {pose.tobytes() for pose in test}


def test_a_mirrored_pose_gives_the_mirrored_body(body):
    poses = sample_poses(np.random.default_rng(0), 20, cmu_poses("train"), standing=0.3, seated=0.3)
    plain, flipped = (body.posed_keypoints(np.zeros(10), p) for p in (poses, mirrored(poses)))
    assert np.allclose(plain[:, MIRRORED_KEYPOINTS] * (-1, 1, 1), flipped, atol=0.005)
