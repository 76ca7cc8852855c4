"""Rebuild the pose set from a folder of CMU clips: python tools/build_poses.py FOLDER"""

from pathlib import Path

import numpy as np
import typer

from raybody import assets
from raybody.body.model import BETAS, BodyModel, open_body
from raybody.errors import MocapError
from raybody.geometry.rotations import axis_angle_from_matrix, matrix_from_euler
from raybody.mocap.pose_set import write_pose_set
from raybody.mocap.retarget import Poses, read_poses

MIN_MOVE_M = 0.1


def main(folder: Path, out: Path = assets.POSE_SET) -> None:
    body, clips = open_body(), {}
    for path in sorted([*folder.rglob("*.amc"), *folder.rglob("*.bvh")]):
        try:
            poses = read_poses(path, body)[1:]  # converters add a T-pose as the first frame
        except MocapError as error:
            print(f"skipped: {error}")
            continue
        clips[path.stem] = axis_angle_from_matrix(distinct(facing_forwards(poses), body))
    write_pose_set(out, clips)
    print(f"wrote {sum(map(len, clips.values()))} poses of {len(clips)} clips to {out}")


def facing_forwards(poses: Poses) -> Poses:
    left = poses[:, 0, :, 0]
    heading = np.degrees(np.arctan2(left[:, 2], left[:, 0]))
    poses[:, 0] = matrix_from_euler("y", heading[:, None]) @ poses[:, 0]
    return poses


def distinct(poses: Poses, body: BodyModel) -> Poses:
    """Drop frames until some keypoint has moved."""
    keypoints = body.posed_keypoints(np.zeros(BETAS), poses)
    kept = [0]
    for frame, points in enumerate(keypoints):
        if np.linalg.norm(points - keypoints[kept[-1]], axis=-1).max() > MIN_MOVE_M:
            kept.append(frame)
    return poses[kept]


if __name__ == "__main__":
    typer.run(main)
