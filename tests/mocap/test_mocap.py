"""The files are written here, from one small skeleton, in both formats."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from raybody.body.kinematics import pose_skeleton
from raybody.errors import MocapError
from raybody.geometry.rotations import matrix_from_axis_angle, unit
from raybody.geometry.skeletons import JOINT, MIRRORED_KEYPOINTS
from raybody.mocap.bvh import parse_bvh
from raybody.mocap.pose_set import cmu_poses
from raybody.mocap.retarget import read_poses
from raybody.mocap.sampling import mirrored, sample_poses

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


def bvh_file(order="ZYX"):
    visited = []

    def joint(name, title, offset):
        visited.append(name)
        vector = BONES[name][2] if name in BONES else (0, 0, 0)
        inner = [joint(n, f"JOINT {b[0]}", vector) for n, b in BONES.items() if b[1] == name]
        channels = " ".join(f"{axis}rotation" for axis in order)
        inside = "".join(inner) or f"End Site\n{{\nOFFSET {words(vector)}\n}}\n"
        return f"{title}\n{{\nOFFSET {words(offset)}\nCHANNELS 3 {channels}\n{inside}}}\n"

    text = f"HIERARCHY\n{joint('root', 'ROOT Hips', (0, 0, 0))}"
    text += f"MOTION\nFrames: {FRAMES}\nFrame Time: .01\n"
    for frame in range(FRAMES):
        text += " ".join(words(TURNS[name][frame].as_euler(order, True)) for name in visited) + "\n"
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
    train, test = cmu_poses("train"), cmu_poses("test")
    assert len(train) > 20_000 and len(test) > 1000
    assert np.median(matrix_from_axis_angle(train[:, 0])[:, 1, 1]) > 0.95
    assert not {pose.tobytes() for pose in train} & {pose.tobytes() for pose in test}


def test_a_mirrored_pose_gives_the_mirrored_body(body):
    poses = sample_poses(np.random.default_rng(0), 20, "train", standing=0.3, seated=0.3)
    plain, flipped = (body.posed_keypoints(np.zeros(10), p) for p in (poses, mirrored(poses)))
    assert np.allclose(plain[:, MIRRORED_KEYPOINTS] * (-1, 1, 1), flipped, atol=0.005)
