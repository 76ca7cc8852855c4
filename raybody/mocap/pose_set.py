"""The shipped CMU poses, split by subject."""

from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np
from jaxtyping import Float

from raybody import assets
from raybody.errors import MocapError

Split = Literal["train", "test"]

FORMAT_VERSION = 1
TEST_SUBJECTS = ("02", "06", "08", "09", "39", "86")
CREDIT = (
    "The data used in this project was obtained from mocap.cs.cmu.edu. "
    "The database was created with funding from NSF EIA-0196217."
)
_RADIANS_PER_STEP = np.pi / 127


def write_pose_set(path: Path, clips: dict[str, Float[np.ndarray, "frames 24 3"]]) -> None:
    """`clips` maps names such as 07_01, which start with the subject, to axis-angle poses."""
    steps = np.round(np.concatenate([*clips.values()]) / _RADIANS_PER_STEP).astype(np.int8)
    np.savez_compressed(
        path,
        format_version=FORMAT_VERSION,
        credit=CREDIT,
        clips=np.array([*clips]),
        frames=np.array([len(poses) for poses in clips.values()]),
        steps=np.ascontiguousarray(np.moveaxis(steps, 0, -1)),  # time last compresses best
    )


@cache
def cmu_poses(split: Split) -> Float[np.ndarray, "poses 24 3"]:
    """Local axis-angle rotations of people who stand on the XZ plane and face +Z."""
    with np.load(assets.POSE_SET) as file:
        if file["format_version"] != FORMAT_VERSION:
            raise MocapError(f"{assets.POSE_SET} is from another version. Reinstall raybody.")
        held_out = np.isin([clip.partition("_")[0] for clip in file["clips"]], TEST_SUBJECTS)
        wanted = np.repeat(held_out == (split == "test"), file["frames"])
        return np.moveaxis(file["steps"], -1, 0)[wanted] * np.float32(_RADIANS_PER_STEP)
