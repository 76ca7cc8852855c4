"""The pipeline from an image to its people. Every interface calls this one."""

import os
from collections.abc import Iterable
from dataclasses import replace
from typing import Literal, get_args

import cv2
import numpy as np
from jaxtyping import Float

from raybody.detection.front_end import Detection, FrontEnd
from raybody.errors import ImageError, RaybodyError
from raybody.geometry.boxes import Box
from raybody.geometry.camera import Camera
from raybody.geometry.crops import Pyramid
from raybody.geometry.rotations import axis_angle_from_matrix
from raybody.geometry.skeletons import HIP_KEYPOINTS
from raybody.images import ImageInput, Pixels, load_photo
from raybody.person import Person, Row
from raybody.pose.estimator import PosedPeople, PoseEstimator, PoseMethod
from raybody.pose.keypoints import observe_keypoints
from raybody.runtime import Runtime
from raybody.shape.estimate import ShapeEstimate
from raybody.shape.height import check_height
from raybody.shape.inputs import SHAPE_INPUTS
from raybody.weights import Weights

# Raise it when the same weights start to give other answers, so that tables are never mixed.
_PIPELINE_VERSION = 1


class Reconstructor:
    """Turns photos into 3D bodies. Make one and keep it: loading takes about a second.

    people: "all", or "one" for only the main person, which is several times faster.
    weights: a training job's folder, local or on S3. By default, the shipped weights.
    device: "cpu", "cuda" or "cuda:N".
    threads: how many CPU threads each network may use. By default, all.
    pose_method: "learned", or "multiview" for the pose paper's method.
    self_occlusion: False takes every keypoint from the picture, as an ablation.
    """

    def __init__(
        self,
        people: Literal["all", "one"] = "all",
        *,
        weights: str | os.PathLike[str] | Weights | None = None,
        device: str = "cpu",
        threads: int | None = None,
        pose_method: PoseMethod = "learned",
        self_occlusion: bool = True,
    ) -> None:
        _check_choice("people", people, ("all", "one"))
        _check_choice("pose_method", pose_method, get_args(PoseMethod))
        runtime = Runtime(device, threads)
        weights = weights if isinstance(weights, Weights) else Weights.open(weights)
        self.body = weights.body
        self.model_id = model_id(weights)
        self._shape_input = SHAPE_INPUTS[weights.architecture("shape")]
        self._shape_network = weights.load("shape", runtime)
        self._poses, self._pose_method = (
            PoseEstimator(weights, runtime, self_occlusion),
            pose_method,
        )
        front_end = FrontEnd(runtime)
        self._detect = front_end.everyone if people == "all" else front_end.main_person

    def predict(self, image: ImageInput, height_cm: float | None = None) -> list[Person]:
        """The people in a file, its bytes or an RGB uint8 array, largest first.

        `height_cm` belongs to the largest. Raises ImageError if the image cannot be read.
        """
        if height_cm is not None:
            check_height(height_cm)
        photo = load_photo(image)
        height, width = photo.pixels.shape[:2]
        camera = Camera.for_image(width, height, photo.focal_px)
        # The pretrained networks are not symmetric. A photo and its mirror image are both shown
        # to them the same way round, so that they give the same body.
        is_flipped = _is_brighter_on_the_left(photo.pixels)
        pixels = cv2.flip(photo.pixels, 1) if is_flipped else photo.pixels
        if not (detections := self._detect(pixels)):
            return []
        shapes = self._estimate_shapes(pixels, detections)
        if height_cm is not None:
            shapes[0] = shapes[0].given_height(height_cm)
        posed = self._poses.estimate(
            [found.landmarks for found in detections],
            np.stack([shape.mean for shape in shapes]),
            replace(camera, centre_px=(width / 2 - is_flipped, height / 2)),
            np.array([0, 0, width - 1, height - 1]),
            self._pose_method,
        )
        boxes = [found.box for found in detections]
        if is_flipped:
            posed = posed.mirrored(width)
            boxes = [np.array([width - x2, y1, width - x1, y2]) for x1, y1, x2, y2 in boxes]
        return self._people(
            boxes, [found.score for found in detections], shapes, posed, camera.focal_px
        )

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
            photo = load_photo(image)
        except ImageError as error:
            return self.error_row(path, error)
        people = self.predict(photo, height_cm)
        return Row(
            path=path,
            status="ok" if people else "no_person",
            width=photo.pixels.shape[1],
            height=photo.pixels.shape[0],
            model_id=self.model_id,
            people=people,
        )

    def error_row(self, path: str, error: RaybodyError) -> Row:
        return Row(path=path, status="error", error=str(error), model_id=self.model_id)

    def lift(
        self,
        keypoints: Float[np.ndarray, "people 17 3"],
        method: PoseMethod | None = None,
        camera: Camera | None = None,
    ) -> Float[np.ndarray, "people 17 3"]:
        """COCO keypoints (x, y, confidence; 0 is "not given") to metres from between the hips."""
        method = method or self._pose_method
        _check_choice("method", method, get_args(PoseMethod))
        seen = observe_keypoints(keypoints, camera)
        if not len(seen.rays):
            return np.empty((0, 17, 3))
        points = self._poses.lift(seen, method).keypoints
        return points - points[:, HIP_KEYPOINTS].mean(axis=1, keepdims=True)

    def _estimate_shapes(self, pixels: Pixels, detections: list[Detection]) -> list[ShapeEstimate]:
        photo = Pyramid(pixels)
        inputs = zip(
            *(self._shape_input(photo, found.landmarks) for found in detections), strict=True
        )
        means, factors, *_ = (
            out.astype(np.float64) for out in self._shape_network(*map(np.stack, inputs))
        )
        return [ShapeEstimate(self.body, m, f @ f.T) for m, f in zip(means, factors, strict=True)]

    def _people(
        self,
        boxes: list[Box],
        scores: list[float],
        shapes: list[ShapeEstimate],
        posed: PosedPeople,
        focal_px: float,
    ) -> list[Person]:
        axis_angles = axis_angle_from_matrix(posed.poses.local_rotations)
        keypoints_3d = posed.poses.keypoints(self.body, np.stack([shape.mean for shape in shapes]))
        return [
            Person(
                box=boxes[index],
                score=scores[index],
                keypoints_2d=posed.keypoints[index],
                keypoint_confidence=posed.confidence[index],
                occluded=posed.occluded[index],
                keypoints_3d=keypoints_3d[index],
                global_orient=axis_angles[index, 0],
                body_pose=axis_angles[index, 1:].ravel(),
                transl=posed.poses.translation[index],
                focal_length=focal_px,
                shape=shape.to_shape(),
            )
            for index, shape in enumerate(shapes)
        ]


def _is_brighter_on_the_left(pixels: Pixels) -> bool:
    rows, half = pixels[:: len(pixels) // 64 + 1], pixels.shape[1] // 2
    return bool(rows[:, :half].sum() > rows[:, ::-1][:, :half].sum())


def model_id(weights: Weights) -> str:
    return f"v{_PIPELINE_VERSION}-{weights.id}"


def _check_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise RaybodyError(f"{name} is {value!r}. Choose {' or '.join(map(repr, choices))}.")
