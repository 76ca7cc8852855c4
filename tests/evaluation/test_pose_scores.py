import numpy as np
import pytest

from raybody.datasets.lifting_tests import project_mocap, read_humaneva
from raybody.errors import RaybodyError
from raybody.geometry.camera import Camera, project
from raybody.geometry.rotations import matrix_from_euler
from raybody.mocap.pose_set import cmu_poses

# HumanEva's joints, as indices into the 12 limb joints. Its pelvis, thorax and head go unused.
HUMANEVA = [6, 0, 0, 2, 4, 1, 3, 5, 6, 8, 10, 7, 9, 11, 0]


def test_humaneva_in_videopose3d_s_form(run, tmp_path):
    """Our own poses stand in for it, in a Z-up world with three cameras."""
    seen = project_mocap(cmu_poses("test"), 60, np.random.default_rng(0)).joints
    R_first_world = matrix_from_euler("x", [90])
    world = (seen[:, HUMANEVA] - (0, 0, 4.5)) @ R_first_world
    turns = [matrix_from_euler("y", [yaw]) @ R_first_world for yaw in (0, 90, -120)]
    views = [project(world @ turn.T + (0, 0, 5), Camera(760, (320, 240))) for turn in turns]
    chunks = {
        "Walking 1 chunk0": slice(0, 58),
        "Walking 1 chunk2": slice(58, 60),
        "Box 1 chunk0": slice(9),
    }
    subjects = ("Train/S1", "Validate/S1")
    with pytest.raises(RaybodyError, match="must hold VideoPose3D's"):
        np.savez(
            tmp_path / "data_3d_humaneva15.npz",
            positions_3d={
                s: {name: world[rows] for name, rows in chunks.items()} for s in subjects
            },
        )
        read_humaneva(str(tmp_path), 10)
    np.savez(
        tmp_path / "data_2d_humaneva15_gt.npz",
        positions_2d={
            s: {n: [v[rows] for v in views] for n, rows in chunks.items()} for s in subjects
        },
    )
    (test,) = read_humaneva(str(tmp_path), 1000).values()
    assert len(test.joints) == 180
    assert np.allclose(np.diff(test.joints[:60], axis=1), np.diff(seen, axis=1), atol=1e-3)
    table = run(
        "raybody", "evaluate", "pose", "--data", tmp_path, "--ablations", "--count=20"
    ).stdout
    assert all(row in table for row in ("no kinematic", "0 synthetic views", "flat skeleton"))


def test_renders_through_the_whole_pipeline(run):
    lines = run("raybody", "evaluate", "pose", "--data=renders", "--count=12").stdout.splitlines()
    aligned = {line[:-50].strip(): float(line.split()[-4]) for line in lines[2:]}
    assert len(aligned) == 5 and aligned["learned"] < aligned["flat skeleton"]
