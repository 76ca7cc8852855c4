"""Mocap files and folders, local or on S3: ASF/AMC, BVH and AMASS npz."""

import re
from collections.abc import Callable
from pathlib import PurePosixPath

import numpy as np

from raybody.body.model import BodyModel, open_body
from raybody.errors import MocapError, S3Error, StorageError
from raybody.io.images import is_macos_sidecar
from raybody.io.pickles import read_npz
from raybody.io.storage import Folder, open_file, open_source
from raybody.mocap.acclaim import parse_acclaim
from raybody.mocap.bvh import parse_bvh
from raybody.mocap.pose_set import PoseSet
from raybody.mocap.retarget import Retargeted, from_smpl, retarget

MAX_BYTES = 1 << 30
_SUFFIXES = (".amc", ".bvh", ".npz")
# Beside each subject's clips, with no poses. The second is the SMPL-X release's.
_AMASS_SHAPE = re.compile(r"((^|/)shape|_stagei)\.npz$", re.IGNORECASE)


def open_mocap(location: str, report: Callable[[str], None]) -> PoseSet:
    """A file, or all those in a folder. Each that cannot be used is reported, and skipped."""
    if location.lower().endswith(_SUFFIXES):
        folder, name = open_file(location)
        names, beside = [name], folder.names()
    else:
        folder = open_source(location)
        beside = sorted(file.name for file in folder.files() if not is_macos_sidecar(file.name))
        names = [n for n in beside if n.lower().endswith(_SUFFIXES) and not _AMASS_SHAPE.search(n)]
    skeletons = {name.lower(): name for name in beside if name.lower().endswith(".asf")}
    parts, faults = [], []
    for name in names:
        try:
            clip = read_clip(folder, name, skeletons, open_body())
            parts.append(PoseSet.of_clip(PurePosixPath(name).stem, clip))
        except MocapError as error:
            faults.append(str(error))
    if not parts:
        nothing = f"There is no .amc, .bvh or AMASS .npz file in {folder}."
        raise MocapError("\n".join(faults[:10]) or nothing)
    for fault in faults:
        report(f"Skipped: {fault}")
    return PoseSet.joined(parts)


def read_clip(folder: Folder, name: str, skeletons: dict[str, str], body: BodyModel) -> Retargeted:
    """`skeletons` has the names of the folder's .asf files, under their lower-case forms."""

    def text(name: str) -> str:
        return folder.read_within(name, MAX_BYTES).decode("utf-8-sig", errors="replace")

    try:
        match PurePosixPath(name).suffix.lower():
            case ".bvh":
                return retarget(parse_bvh(text(name)), body)
            case ".amc":
                asf = text(_skeleton_of(name, skeletons))
                return retarget(parse_acclaim(asf, text(name)), body)
            case _:
                return from_smpl(_amass_poses(folder.read_within(name, MAX_BYTES)), body)
    except S3Error:
        raise
    except (ValueError, StorageError) as error:
        raise MocapError(f"Cannot use {folder.locate(name)}: {str(error).rstrip('.')}.") from error


def _skeleton_of(amc: str, skeletons: dict[str, str]) -> str:
    """CMU keeps 07.asf beside 07_01.amc."""
    path = PurePosixPath(amc)
    subject = path.stem.partition("_")[0]
    for stem in (path.stem, subject):
        if found := skeletons.get(str(path.with_name(f"{stem}.asf")).lower()):
            return found
    raise ValueError(f"its skeleton {subject}.asf is not in the same folder")


def _amass_poses(data: bytes) -> np.ndarray:
    poses = np.asarray(read_npz(data).get("poses", ()), np.float64)
    if poses.ndim != 2 or poses.shape[1] < 66 or not len(poses) or not np.isfinite(poses).all():
        raise ValueError("it has no `poses` with 66 or more numbers for each frame, as AMASS has")
    return poses[:, :66].reshape(-1, 22, 3)
