"""What the method learns from mocap, and its file."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from safetensors.numpy import load, save

from raybody.geometry.rotations import RADIANS_PER_STEP, as_int8
from raybody.geometry.skeletons import LIMB_KEYPOINTS
from raybody.pose.multiview.limits import Limits, fit_limits, limb_bones
from raybody.pose.multiview.viewpoint import Mixtures
from raybody.pose.multiview.views import VIEWS, normalised, seen_from
from raybody.runtime.loading import loaded_property

FILE_NAME = "multiview.safetensors"


@dataclass(frozen=True)
class MultiviewModel:
    """The poses are in view 0: they face the camera. A twin GP's parameters are its examples."""

    keypoints: Float[np.ndarray, "poses 17 3"]
    axis_angles: Float[np.ndarray, "poses 24 3"]
    mixtures: Mixtures
    limits: Limits

    @classmethod
    def fit(
        cls,
        keypoints: Float[np.ndarray, "poses 17 3"],
        axis_angles: Float[np.ndarray, "poses 24 3"],
        parallel_map: Callable[[Callable[[int], Mixtures], range], Iterable[Mixtures]] = map,
    ) -> "MultiviewModel":
        joints = normalised(keypoints[:, LIMB_KEYPOINTS])[0].astype(np.float32)
        by_view = parallel_map(lambda view: Mixtures.fit(seen_from(joints, view)), range(VIEWS))
        return cls(keypoints, axis_angles, Mixtures.joined(list(by_view)), fit_limits(joints))

    @classmethod
    def from_bytes(cls, data: bytes) -> "MultiviewModel":
        arrays = load(data)
        whitening = np.zeros((*arrays["means"].shape, 24), np.float32)
        whitening[..., *np.triu_indices(24)] = arrays["whitening"]
        return cls(
            arrays["keypoints"].astype(np.float32),
            arrays["angle_steps"] * np.float32(RADIANS_PER_STEP),
            Mixtures(arrays["means"], whitening, arrays["log_weights"]),
            arrays["limits"],
        )

    def to_bytes(self) -> bytes:
        arrays = {
            "keypoints": self.keypoints.astype(np.float16),
            "angle_steps": as_int8(self.axis_angles),
            "means": self.mixtures.means,
            "whitening": self.mixtures.whitening[..., *np.triu_indices(24)].astype(np.float16),
            "log_weights": self.mixtures.log_weights,
            "limits": self.limits,
        }
        return save({name: np.ascontiguousarray(values) for name, values in arrays.items()})

    @loaded_property
    def views(self) -> Float[np.ndarray, "views poses 24"]:
        joints = normalised(self.keypoints[:, LIMB_KEYPOINTS])[0]
        return np.stack([seen_from(joints, view).reshape(-1, 24) for view in range(VIEWS)])

    @loaded_property
    def squared_norms(self) -> Float[np.ndarray, "views poses"]:
        return np.vecdot(self.views, self.views)

    @loaded_property
    def bone_lengths_m(self) -> Float[np.ndarray, "4 2"]:
        bones = limb_bones(self.keypoints[:, LIMB_KEYPOINTS])
        return np.median(np.linalg.norm(bones, axis=-1), axis=0)
