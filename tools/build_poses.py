"""Rebuild the pose set from a folder of CMU clips: python tools/build_poses.py FOLDER"""

from pathlib import Path

import typer

from raybody import assets
from raybody.mocap.files import open_mocap


def main(folder: str, out: Path = assets.POSE_SET) -> None:
    poses = open_mocap(folder, print)
    poses.write(out)
    print(f"wrote {len(poses.axis_angles)} poses of {len(poses.clips)} clips to {out}")


if __name__ == "__main__":
    typer.run(main)
