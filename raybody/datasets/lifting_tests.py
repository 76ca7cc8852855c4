"""3D poses with their 2D keypoints, to score lifting on: held-out CMU mocap, and HumanEva-I."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.linalg
from jaxtyping import Bool, Float

from raybody.body.model import open_body
from raybody.errors import RaybodyError
from raybody.geometry.camera import R_CAMERA_FRONTAL, Camera, project
from raybody.geometry.rotations import matrix_from_axis_angle, matrix_from_euler
from raybody.geometry.skeletons import LIMB_KEYPOINTS
from raybody.io.pickles import read_npz
from raybody.io.storage import open_source
from raybody.mocap.pose_set import PoseSet
from raybody.synthesis.projected_poses import performer_keypoints

_HUMANEVA_FILES = ("data_3d_humaneva15.npz", "data_2d_humaneva15_gt.npz")
_HUMANEVA_LIMBS = [2, 5, 3, 6, 4, 7, 8, 11, 9, 12, 10, 13]
_HUMANEVA_ACTIONS = ("Walking", "Jog")
_HEIGHT_PER_LEG = 2.07  # of the open body
_ARMS_AND_LEGS = [2, 3, 4, 5, 8, 9, 10, 11]


@dataclass(frozen=True)
class LiftingTest:
    """The 12 limb joints, with no face and no camera."""

    pixels: Float[np.ndarray, "poses 12 2"]
    given: Bool[np.ndarray, "poses 12"]
    joints: Float[np.ndarray, "poses 12 3"]  # in the camera's axes

    def keypoints(self) -> Float[np.ndarray, "poses 17 3"]:
        keypoints = np.zeros((len(self.pixels), 17, 3))
        keypoints[:, LIMB_KEYPOINTS] = np.dstack([self.pixels, self.given])
        return keypoints

    def flat_skeleton(self) -> Float[np.ndarray, "poses 12 3"]:
        """The 2D joints at their true size, all at one depth."""
        return np.pad(
            self.pixels / self._pixels_per_metre()[:, None, None], ((0, 0), (0, 0), (0, 1))
        )

    def with_noise(self, share_of_height: float, rng: np.random.Generator) -> "LiftingTest":
        """The share is the standard deviation along each axis."""
        legs = np.linalg.norm(self.joints[:, 8:] - self.joints[:, 6:10], axis=-1).sum(axis=1) / 2
        sigma = share_of_height * _HEIGHT_PER_LEG * legs * self._pixels_per_metre()
        return replace(self, pixels=rng.normal(self.pixels, sigma[:, None, None]))

    def without_two_joints(self, rng: np.random.Generator) -> "LiftingTest":
        removed = rng.permuted(np.tile(_ARMS_AND_LEGS, (len(self.given), 1)), axis=1)[:, :2]
        given = self.given.copy()
        np.put_along_axis(given, removed, False, axis=1)
        return replace(self, given=given)

    def _pixels_per_metre(self) -> Float[np.ndarray, " poses"]:
        return _spread(self.pixels) / _spread(self.joints[..., :2])


def project_mocap(mocap: PoseSet, count: int, rng: np.random.Generator) -> LiftingTest:
    """The performers' own joints, from any side, 3.5 to 6 m away and up to 20° from above."""
    rows = rng.integers(len(mocap.axis_angles), size=count)
    rotations = matrix_from_axis_angle(mocap.axis_angles[rows])
    views = matrix_from_euler("yx", rng.uniform((0, 0), (360, 20), (count, 2)))
    rotations[:, 0] = R_CAMERA_FRONTAL @ views @ rotations[:, 0]
    joints = performer_keypoints(open_body(), mocap.skeletons[mocap.clip_numbers[rows]], rotations)
    joints = joints[:, LIMB_KEYPOINTS] + rng.uniform((0, 0, 3.5), (0, 0, 6), (count, 1, 3))
    return LiftingTest(
        project(joints, Camera(1000, (500, 500))), np.ones((count, 12), bool), joints
    )


def read_humaneva(location: str, count: int) -> dict[str, LiftingTest]:
    """VideoPose3D's two files. Walking and jogging of the Validate half, by action and subject."""
    folder, tests = open_source(location), {}
    if not all(map(folder.exists, _HUMANEVA_FILES)):
        raise RaybodyError(f"{folder} must hold VideoPose3D's {' and '.join(_HUMANEVA_FILES)}.")
    try:
        world, pixels = (read_npz(folder.read(name)) for name in _HUMANEVA_FILES)
        for action in _HUMANEVA_ACTIONS:
            for subject, chunks in sorted(world["positions_3d"].items()):
                names = [name for name in chunks if name.startswith(action)]
                if subject.startswith("Validate/") and names:
                    views = zip(*(pixels["positions_2d"][subject][n] for n in names), strict=True)
                    joints = np.concatenate([chunks[name] for name in names])
                    test = _from_cameras(joints, [np.concatenate(view) for view in views], count)
                    tests[f"HumanEva-I {action}, {subject.partition('/')[2]}"] = test
    except (ValueError, KeyError, TypeError, IndexError, AttributeError) as error:
        raise RaybodyError(f"Cannot read {folder} as VideoPose3D's HumanEva-I: {error}.") from error
    if not tests:
        raise RaybodyError(f"{folder} has no Walking or Jog under a subject such as Validate/S1.")
    return tests


def _from_cameras(world: np.ndarray, views: list[np.ndarray], count: int) -> LiftingTest:
    world = world[:, _HUMANEVA_LIMBS].astype(np.float64)
    pixels, joints = [], []
    for view in views:
        view = view[:, _HUMANEVA_LIMBS, :2].astype(np.float64)
        whole = np.isfinite(world).all(axis=(1, 2)) & np.isfinite(view).all(axis=(1, 2))
        pixels.append(view[whole])
        joints.append(world[whole] @ _camera_rotation(world[whole], view[whole]).T)
    rows = np.unique(np.linspace(0, sum(map(len, pixels)) - 1, count).astype(int))
    given = np.ones((len(rows), 12), bool)
    return LiftingTest(np.concatenate(pixels)[rows], given, np.concatenate(joints)[rows])


def _camera_rotation(world: np.ndarray, pixels: np.ndarray) -> Float[np.ndarray, "3 3"]:
    """The files hold no cameras, so each is recovered by the direct linear transform."""
    points, pixels = world.reshape(-1, 3), pixels.reshape(-1, 2)
    points = np.insert(points - points.mean(axis=0), 3, 1, axis=1)
    u, v = ((pixels - pixels.mean(axis=0)) / pixels.std()).T[..., None]
    system = np.block([[points, 0 * points, -u * points], [0 * points, points, -v * points]])
    projection = np.linalg.eigh(system.T @ system)[1][:, 0].reshape(3, 4)
    intrinsics, rotation = scipy.linalg.rq(projection[:, :3] * np.sign(projection[2, 3]))
    return np.sign(np.diag(intrinsics))[:, None] * rotation


def _spread(points: Float[np.ndarray, "poses points 2"]) -> Float[np.ndarray, " poses"]:
    return np.sqrt(points.var(axis=1).sum(axis=1))
