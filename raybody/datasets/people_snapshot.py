"""People Snapshot (Alldieck et al., 2018): a folder for each video of someone turning around."""

import io
import re
from dataclasses import dataclass
from pathlib import PurePosixPath

import numpy as np
from jaxtyping import Float

from raybody.body.family import Gender
from raybody.datasets.clips import Clip, DataSet, Recording, StoredShape, parsing
from raybody.geometry.skeletons import COCO_FROM_OPENPOSE_18
from raybody.io import videos
from raybody.io.pickles import read_pickle
from raybody.io.storage import FileInfo, Folder

EXPECTED = "People Snapshot: female-3-sport/female-3-sport.mp4 with consensus.pkl"

_SEQUENCE = re.compile(r"((?:fe)?male-\d+)-(\w+)")
_LABEL_FILES = ("consensus.pkl", "keypoints.hdf5", "camera.pkl")


def find(folder: Folder, files: dict[str, FileInfo]) -> DataSet | None:
    data = DataSet("People Snapshot", folder, [])
    for place in sorted({PurePosixPath(name).parent for name in files}):
        sequence = _SEQUENCE.fullmatch(PurePosixPath(folder.locate(str(place))).name)
        labels = tuple(name for name in _LABEL_FILES if str(place / name) in files)
        if sequence and (labels or str(place / f"{sequence[0]}.mp4") in files):
            video = str(place / f"{sequence[0]}.mp4")
            if video in files:
                subject, outfit = sequence.groups()
                data.clips.append(SnapshotClip(folder, files[video], subject, outfit, labels))
            else:
                data.left_out[video] = "The video is missing."
    return data if data.clips or data.left_out else None


@dataclass(frozen=True)
class SnapshotClip(Clip):
    label_files: tuple[str, ...]

    def open(self) -> Recording:
        shape = self._shape() if "consensus.pkl" in self.label_files else None
        keypoints = self._keypoints() if "keypoints.hdf5" in self.label_files else None
        count = videos.count_frames(self._read_video()) if keypoints is None else len(keypoints)
        return Recording(
            count, lambda wanted: videos.decode_frames(self._read_video(), wanted), shape, keypoints
        )

    def _shape(self) -> StoredShape:
        gender: Gender = "female" if self.subject.startswith("female") else "male"
        with parsing("Its consensus.pkl"):
            consensus = read_pickle(self._beside("consensus.pkl"))
            betas = np.ravel(consensus["betas"]).astype(np.float64)
            return StoredShape(betas, gender, consensus.get("body_model"))

    def _keypoints(self) -> Float[np.ndarray, "frames 17 3"]:
        import h5py

        with parsing("Its keypoints.hdf5"):
            with h5py.File(io.BytesIO(self._beside("keypoints.hdf5"))) as file:
                openpose = file["keypoints"][:].reshape(-1, 18, 3)
            return np.nan_to_num(openpose[:, COCO_FROM_OPENPOSE_18]).astype(np.float64)

    def _beside(self, name: str) -> bytes:
        return self.folder.read(str(PurePosixPath(self.file.name).with_name(name)))
