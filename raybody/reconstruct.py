"""The pipeline from an image to its people. Every interface calls this one."""

import os
from collections.abc import Iterable
from typing import Literal

import numpy as np
from jaxtyping import Float

from raybody.body.model import BETAS
from raybody.detection.front_end import Detection, FrontEnd
from raybody.errors import ImageError, RaybodyError
from raybody.geometry.boxes import contains
from raybody.geometry.camera import Camera, unproject
from raybody.geometry.crops import Pyramid
from raybody.geometry.rotations import axis_angle_from_matrix
from raybody.geometry.skeletons import HIP_KEYPOINTS
from raybody.images import ImageInput, Pixels, load_image
from raybody.person import Person, Row
from raybody.pose.keypoints import check_keypoints, distant_camera_rays
from raybody.pose.lifter import lift_poses
from raybody.pose.refine import refine_poses
from raybody.runtime import Runtime
from raybody.shape.estimate import ShapeEstimate
from raybody.shape.height import check_height
from raybody.shape.inputs import SHAPE_INPUTS
from raybody.weights import Weights

# Raise it when the same weights start to give other answers, so that tables are never mixed.
_PIPELINE_VERSION = 1
_OCCLUDED_BELOW_CONFIDENCE = 0.4


class Reconstructor:
    """Turns photos into 3D bodies. Make one and keep it: loading takes about a second.

    people: "all", or "one" for only the main person, which is several times faster.
    weights: a training job's folder, local or on S3. By default, the shipped weights.
    device: "cpu", "cuda" or "cuda:N".
    threads: how many CPU threads each network may use. By default, all.
    """

    def __init__(
        self,
        people: Literal["all", "one"] = "all",
        *,
        weights: str | os.PathLike[str] | Weights | None = None,
        device: str = "cpu",
        threads: int | None = None,
        pose_method: Literal["learned"] = "learned",
    ) -> None:
        _check_choice("people", people, ("all", "one"))
        _check_choice("pose_method", pose_method, ("learned",))
        runtime = Runtime(device, threads)
        weights = weights if isinstance(weights, Weights) else Weights.open(weights)
        self.body = weights.body
        self.model_id = model_id(weights)
        self._shape_input = SHAPE_INPUTS[weights.architecture("shape")]
        self._shape_network = weights.load("shape", runtime)
        self._pose_network = weights.load("pose", runtime)
        front_end = FrontEnd(runtime)
        self._detect = front_end.everyone if people == "all" else front_end.main_person

    def predict(self, image: ImageInput, height_cm: float | None = None) -> list[Person]:
        """The people in a file, its bytes or an RGB uint8 array, largest first.

        `height_cm` belongs to the largest. Raises ImageError if the image cannot be read.
        """
        if height_cm is not None:
            check_height(height_cm)
        pixels = load_image(image)
        detections = self._detect(pixels)
        if not detections:
            return []
        shapes = self._estimate_shapes(pixels, detections)
        if height_cm is not None:
            shapes[0] = shapes[0].given_height(height_cm)
        return self._pose_people(pixels, detections, shapes)

    def predict_batch(self, images: Iterable[ImageInput]) -> list[list[Person] | ImageError]:
        """For each image, its people or the reason why it cannot be read."""
        results: list[list[Person] | ImageError] = []
        for image in images:
            try:
                results.append(self.predict(image))
            except ImageError as error:
                results.append(error)
        return results

    def predict_row(self, path: str, image: ImageInput, height_cm: float | None = None) -> Row:
        """The same as `predict`, as a row of the table. A bad image gives an `error` row."""
        try:
            pixels = load_image(image)
        except ImageError as error:
            return self.error_row(path, error)
        people = self.predict(pixels, height_cm)
        return Row(
            path=path,
            status="ok" if people else "no_person",
            width=pixels.shape[1],
            height=pixels.shape[0],
            model_id=self.model_id,
            people=people,
        )

    def error_row(self, path: str, error: RaybodyError) -> Row:
        return Row(path=path, status="error", error=str(error), model_id=self.model_id)

    def lift(
        self,
        keypoints: Float[np.ndarray, "people 17 3"],
        method: Literal["learned"] = "learned",
        camera: Camera | None = None,
    ) -> Float[np.ndarray, "people 17 3"]:
        """COCO keypoints (x, y, confidence; 0 is "not given") to metres from between the hips."""
        _check_choice("method", method, ("learned",))
        pixels, confidence = check_keypoints(keypoints)
        if not len(pixels):
            return np.empty((0, 17, 3))
        rays = unproject(pixels, camera) if camera else distant_camera_rays(pixels, confidence)
        betas = np.zeros((len(rays), BETAS))
        poses = lift_poses(self._pose_network, self.body, betas, rays, confidence)
        points = poses.keypoints(self.body, betas)
        return points - points[:, HIP_KEYPOINTS].mean(axis=1, keepdims=True)

    def _estimate_shapes(self, pixels: Pixels, detections: list[Detection]) -> list[ShapeEstimate]:
        photo = Pyramid(pixels)
        inputs = np.stack([self._shape_input(photo, found.landmarks) for found in detections])
        means, factors = (out.astype(np.float64) for out in self._shape_network(inputs))
        return [ShapeEstimate(self.body, m, f @ f.T) for m, f in zip(means, factors, strict=True)]

    def _pose_people(
        self, pixels: Pixels, detections: list[Detection], shapes: list[ShapeEstimate]
    ) -> list[Person]:
        height, width = pixels.shape[:2]
        camera = Camera.for_image(width, height)
        keypoints = np.stack([found.landmarks.keypoints for found in detections])
        confidence = np.stack([found.landmarks.confidence for found in detections])
        # BlazePose also guesses keypoints beyond the photo's edge. The lifter guesses better.
        seen = confidence * contains(np.array([0, 0, width, height]), keypoints)
        evidence = np.where((seen > 0).sum(axis=1, keepdims=True) >= 3, seen, confidence + 1e-3)
        betas = np.stack([shape.mean for shape in shapes])
        observed = (self.body, betas, unproject(keypoints, camera), evidence)
        poses = refine_poses(lift_poses(self._pose_network, *observed), *observed)
        axis_angles = axis_angle_from_matrix(poses.local_rotations)
        keypoints_3d = poses.keypoints(self.body, betas)
        return [
            Person(
                box=found.box,
                score=found.score,
                keypoints_2d=keypoints[index],
                keypoint_confidence=seen[index],
                occluded=seen[index] < _OCCLUDED_BELOW_CONFIDENCE,
                keypoints_3d=keypoints_3d[index],
                global_orient=axis_angles[index, 0],
                body_pose=axis_angles[index, 1:].ravel(),
                transl=poses.translation[index],
                focal_length=camera.focal_px,
                shape=shapes[index].to_shape(),
            )
            for index, found in enumerate(detections)
        ]


def model_id(weights: Weights) -> str:
    return f"v{_PIPELINE_VERSION}-{weights.id}"


def _check_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise RaybodyError(f"{name} is {value!r}. Choose {' or '.join(map(repr, choices))}.")
