"""The pipeline from an image to its people. Every interface calls this one."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Literal, get_args

import cv2
import numpy as np
from jaxtyping import Float

from raybody.detection.front_end import Detection, FrontEnd
from raybody.errors import ClipError, ImageError, RaybodyError
from raybody.geometry.boxes import Box
from raybody.geometry.camera import Camera
from raybody.geometry.crops import Pyramid
from raybody.geometry.rotations import axis_angle_from_matrix
from raybody.geometry.skeletons import HIP_KEYPOINTS
from raybody.images import ImageInput, Photo, Pixels, load_photo
from raybody.person import Person, Row, Shape, SubjectRow
from raybody.pose.estimator import PosedPeople, PoseEstimator, PoseMethod
from raybody.pose.keypoints import observe_keypoints
from raybody.runtime import Runtime
from raybody.shape.estimate import ShapeEstimate
from raybody.shape.estimator import Quality, ShapeEstimator
from raybody.shape.fusion import MAX_VIEWS, fuse_estimates
from raybody.shape.height import check_height
from raybody.storage import as_utf8
from raybody.videos import is_video, read_frames
from raybody.weights import Weights

# Raise it when the same weights start to give other answers, so that tables are never mixed.
_PIPELINE_VERSION = 1
_VIDEO_FRAMES = 24


class Reconstructor:
    """Turns photos into 3D bodies. Make one and keep it: loading takes about a second.

    people: "all", or "one" for only the main person, which is several times faster.
    weights: a training job's folder, local or on S3. By default, the shipped weights.
    device: "cpu", "cuda" or "cuda:N".
    threads: how many CPU threads each network may use. By default, all.
    pose_method: "learned", or "multiview" for the pose paper's method.
    quality: "default", or "best" to add slower image features to the shape.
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
        quality: Quality = "default",
        self_occlusion: bool = True,
    ) -> None:
        _check_choice("people", people, ("all", "one"))
        _check_choice("pose_method", pose_method, get_args(PoseMethod))
        _check_choice("quality", quality, get_args(Quality))
        runtime = Runtime(device, threads)
        weights = weights if isinstance(weights, Weights) else Weights.open(weights)
        self.body = weights.body
        self.model_id = model_id(weights)
        self._shapes = ShapeEstimator(weights, runtime, quality)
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
        pyramid, detections, is_flipped = self._look_at(photo)
        if not detections:
            return []
        shapes = self._shapes.from_photo(pyramid, [found.landmarks for found in detections])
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

    def fuse(self, images: Iterable[ImageInput], height_cm: float | None = None) -> Shape:
        """One shape from photos of one person, or paths of videos. Each one's largest is used."""
        row = self.fuse_row("", _as_views(images), height_cm)
        if row.error or row.shape is None:
            raise ImageError(row.error or "Nobody was found in any of the images.")
        return row.shape

    def fuse_row(
        self, subject: str, images: Iterable[ImageInput], height_cm: float | None
    ) -> SubjectRow:
        """The same as `fuse`, as a row. It goes on past a bad image, and notes the first."""
        if height_cm is not None:
            check_height(height_cm)
        estimates, errors = [], []
        for number, image in enumerate(images):
            try:
                estimates += self._largest_in(image)
            except (ImageError, ClipError) as error:
                name = image if isinstance(image, str | os.PathLike) else f"Image {number}"
                errors.append(as_utf8(f"{name}: {error}"))
            if len(estimates) > MAX_VIEWS:
                raise RaybodyError(f"There are more than {MAX_VIEWS} views. Keep the best.")
        return SubjectRow(
            subject=subject,
            status="ok" if estimates else "error" if errors else "no_person",
            error=errors[0] if errors else None,
            images=len(estimates),
            height_cm=height_cm,
            model_id=self.model_id,
            shape=_fused(estimates, height_cm) if estimates else None,
        )

    def fuse_silhouettes(
        self, masks: Iterable[np.ndarray] | np.ndarray, height_cm: float | None = None
    ) -> Shape:
        """One shape from 2D masks of one whole, standing person, who is True in each."""
        is_one = isinstance(masks, np.ndarray) and masks.ndim == 2
        views: Sequence[Any] = [masks] if is_one else list(masks)
        if not 0 < len(views) <= MAX_VIEWS:
            raise RaybodyError(f"There are {len(views)} masks. Give 1 to {MAX_VIEWS}.")
        return _fused(self._shapes.from_masks(views), height_cm)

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

    def _look_at(self, photo: Photo) -> tuple[Pyramid, list[Detection], bool]:
        """The pretrained networks are not symmetric. A photo and its mirror image are both shown
        to them the same way round, so that they give the same body."""
        is_flipped = _is_brighter_on_the_left(photo.pixels)
        pixels = cv2.flip(photo.pixels, 1) if is_flipped else photo.pixels
        return Pyramid(pixels), self._detect(pixels), is_flipped

    def _largest_in(self, image: ImageInput) -> list[ShapeEstimate]:
        """One estimate for a photo with someone in it, and several for a video."""
        estimates = []
        for photo in read_frames(image, _VIDEO_FRAMES) if is_video(image) else [load_photo(image)]:
            pyramid, detections, _ = self._look_at(load_photo(photo))
            if detections:
                estimates += self._shapes.from_photo(pyramid, [detections[0].landmarks])
        return estimates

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


def _as_views(images: Any) -> Iterable[ImageInput]:
    is_array = isinstance(images, np.ndarray) and images.ndim < 4
    return [images] if is_array or isinstance(images, str | bytes | os.PathLike) else images


def _fused(estimates: list[ShapeEstimate], height_cm: float | None) -> Shape:
    fused = fuse_estimates(estimates)
    return (fused if height_cm is None else fused.given_height(check_height(height_cm))).to_shape()


def _is_brighter_on_the_left(pixels: Pixels) -> bool:
    rows, half = pixels[:: len(pixels) // 64 + 1], pixels.shape[1] // 2
    return bool(rows[:, :half].sum() > rows[:, ::-1][:, :half].sum())


def model_id(weights: Weights) -> str:
    return f"v{_PIPELINE_VERSION}-{weights.id}"


def _check_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise RaybodyError(f"{name} is {value!r}. Choose {' or '.join(map(repr, choices))}.")
