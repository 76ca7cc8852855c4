"""The pipeline from an image to its people. Every interface calls this one."""

import copy
import os
import warnings
from collections.abc import Buffer, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import accumulate, batched, pairwise
from typing import Any, Literal, get_args, overload

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from raybody.conversion.records import Conversion
from raybody.errors import ClipError, ImageError, OptionError, RaybodyError
from raybody.geometry.camera import Camera
from raybody.geometry.skeletons import HIP_KEYPOINTS
from raybody.io.images import ImageInput, Photo, load_photo
from raybody.io.storage import as_utf8
from raybody.io.videos import VideoInput, is_video, read_frames
from raybody.perception.belief import doubt_about
from raybody.perception.front_end import FrontEnd, Seen, Size
from raybody.perception.given_people import NOTHING_GIVEN, Given, in_given_order
from raybody.perception.run_lengths import encoded_mask
from raybody.perception.sighting import Sighting
from raybody.pose.estimator import PoseEstimator, PoseMethod
from raybody.pose.keypoints import observe_keypoints
from raybody.records.person import Person, Row, Sex, Shape, Skipped, SubjectRow
from raybody.records.track import VIDEO_ADVICE, Track, VideoRow
from raybody.runtime import Runtime
from raybody.shape.agreement import of_one_person, without_strangers
from raybody.shape.estimate import ShapeEstimate
from raybody.shape.estimator import Quality, ShapeEstimator
from raybody.shape.fusion import MAX_VIEWS, fuse_estimates
from raybody.shape.known import NOTHING_KNOWN, Known
from raybody.shape.masks import MaskInput
from raybody.tracking.appearance import are_several_people, colours_of
from raybody.tracking.options import WHOLE_VIDEO, Progress, TrackOptions
from raybody.tracking.stages import Stages
from raybody.trust.caveats import judged
from raybody.trust.screening import Found, adult_views, without_side_view
from raybody.weights import Weights

People = Literal["all", "one"]

# Raise it when the same weights start to give other answers, so that tables are never mixed.
# tests/test_model_id.py fails until then, and running it as a script raises it.
_PIPELINE_VERSION = 7
_VIDEO_FRAMES = 24


@dataclass(frozen=True)
class Description:
    photo: Photo
    index: int  # of that photo among the views
    people: list[dict[str, Any]]  # each Person's fields, without those that were not asked for
    views: int  # in which someone was found
    picked: int | None = 0  # among the people; none if the picked box got no body
    skipped: Sequence[Skipped] = ()

    def fields(self) -> dict[str, Any]:
        """Those of a Row that come from the photo."""
        width, height = self.photo.size
        status = "ok" if self.people else "no_person"
        found = {"people": self.people, "skipped": self.skipped}
        return {"status": status, "width": width, "height": height, **found}


class Reconstructor:
    """Turns photos into 3D bodies. Make one and keep it: loading takes about a second.

    people: "all", or "one" for only the main person, which is several times faster.
    weights: a training job's folder, local or on S3. By default, the shipped weights.
    body: your SMPL file or folder, for results in that model. By default, the weights' own.
    masks: True gives each person a `mask`.
    device: "cpu", "cuda" or "cuda:N".
    threads: how many CPU threads the networks, and this process's OpenCV, may use.
    pose_method: "learned", or "multiview" for the pose paper's method.
    quality: "default", or "best" to show the large network every person, and their mirror image.
    self_occlusion: False leaves that step out of "multiview", as an ablation.
    """

    def __init__(
        self,
        people: People = "all",
        *,
        weights: str | os.PathLike[str] | Weights | None = None,
        body: str | os.PathLike[str] | Conversion | None = None,
        masks: bool = False,
        device: str = "cpu",
        threads: int | None = None,
        pose_method: PoseMethod = "learned",
        quality: Quality = "default",
        self_occlusion: bool = True,
    ) -> None:
        self._choose(people, pose_method, masks)
        _check_choice("quality", quality, get_args(Quality))
        runtime = Runtime(device, threads)
        weights = weights if isinstance(weights, Weights) else Weights.open(weights)
        self._convert = (
            body if isinstance(body, Conversion) else Conversion.open(weights.body, body)
        )
        self.body, self.images_at_once = self._convert.target, runtime.images_at_once
        self.model_id = self._convert.model_id(model_id(weights))
        self._shapes = ShapeEstimator(weights, runtime, quality)
        self._poses = PoseEstimator(weights, runtime, self_occlusion)
        self._front_end = FrontEnd(weights, runtime, thorough=quality == "best")
        self._quality = quality

    def with_options(
        self, people: People, pose_method: PoseMethod, masks: bool = False
    ) -> "Reconstructor":
        """Costs nothing: it shares this one's networks."""
        other = copy.copy(self)
        other._choose(people, pose_method, masks)
        return other

    def load_all(self) -> None:
        """Otherwise each network is loaded, and found to be damaged, when it is first needed."""
        self._front_end.load_all()
        self._shapes.load()
        self._poses.load()

    def load_ahead(self) -> None:
        """Shortens the wait for the first photo, if another core is free."""
        pool = ThreadPoolExecutor(2)  # which keeps failures to itself, until the first use
        pool.submit(self._front_end.person_network, self._size)
        pool.submit(self._shapes.load)
        pool.submit(self._poses.load)
        pool.shutdown(wait=False)

    @overload
    def predict(
        self,
        image: ImageInput,
        height_cm: float | None = None,
        *,
        mass_kg: float | None = None,
        sex: Sex | None = None,
        boxes: None = None,
        keypoints: None = None,
        focal_length: float | None = None,
    ) -> list[Person]: ...

    @overload
    def predict(
        self,
        image: ImageInput,
        height_cm: float | None = None,
        *,
        mass_kg: float | None = None,
        sex: Sex | None = None,
        boxes: ArrayLike | None = None,
        keypoints: ArrayLike | None = None,
        focal_length: float | None = None,
    ) -> list[Person | None]: ...

    def predict(
        self,
        image: ImageInput,
        height_cm: float | None = None,
        *,
        mass_kg: float | None = None,
        sex: Sex | None = None,
        boxes: ArrayLike | None = None,
        keypoints: ArrayLike | None = None,
        focal_length: float | None = None,
    ) -> Sequence[Person | None]:
        """The people in a file, its bytes, a PIL image or an RGB uint8 array, largest first.

        `boxes`, as rows of x1, y1, x2, y2, take the finder's place. Each gets one answer, in order,
        which is None if the box is too small to hold a body. `keypoints`, (N, 17, 3) as in COCO,
        steer the poses, and stand in for missing `boxes`. `focal_length` is in pixels.
        `height_cm`, `mass_kg` and `sex` belong to the first person. Raises ImageError if the
        image cannot be read, and EvidenceError if it plainly contradicts the mass.
        Small children, and what may be no body, are left out unless a box or height is given.
        """
        given = Given(boxes, keypoints, focal_length)
        found = self.describe([image], height_cm, mass_kg=mass_kg, sex=sex, given=given)
        people = [self._person(fields) for fields in found.people]
        return in_given_order(people, found.skipped) if given.has_people else people

    def describe(
        self,
        views: Iterable[ImageInput],
        height_cm: float | None = None,
        measured: bool = True,
        picks: Sequence[int] = (),
        *,
        mass_kg: float | None = None,
        sex: Sex | None = None,
        given: Given = NOTHING_GIVEN,
    ) -> Description:
        """The people in the first view that shows any. All views inform one person's shape.

        `picks` has that person's place among each view's people. By default it is the largest.
        Given people need a single view, and `picks` then counts among them.
        The fields are in the weights' own body model, whatever `body` is.
        """
        known = Known(height_cm, mass_kg, sex)
        photos = (given.with_lens(load_photo(view)) for view in _at_least_one(views))
        if given.has_people:
            [photo] = photos
            return self._describe_given(photo, given, known, picks, measured)
        numbered = enumerate(photos)
        index, photo, found = self._first_with_people(numbered, height_cm, picks, measured)
        if not found.kept:
            return Description(photo, index, [], 0, skipped=found.skipped())
        picked = _picked(picks, index, len(found.kept))
        others = {
            view: more.view(more.kept[_picked(picks, view, len(more.kept))])
            for view, other in numbered
            if (more := self._found_in(other).given_height(height_cm, picks)).kept
        }
        people, shapes, place = found.people, found.shapes, found.kept[picked]
        if others or known != NOTHING_KNOWN:  # another shape needs another pose
            names = [f"Image {view + 1}" for view in (index, *others)]
            own = found.view(place) if others else shapes[place]
            shapes[place] = _fused(of_one_person([own, *others.values()], names), known)
            [person] = self._fields([found.seen.people[place]], [photo], [shapes[place]], measured)
            people[place] = without_side_view(person) if others else person
        people = found.of_kept(people)
        return Description(photo, index, people, 1 + len(others), picked, found.skipped())

    def predict_batch(
        self, images: Iterable[ImageInput] | ImageInput
    ) -> list[list[Person] | ImageError]:
        """For each image, its people or the reason why it cannot be read."""
        answers: list[list[Person] | ImageError] = []
        with ThreadPoolExecutor(self.images_at_once) as pool:
            loaded = pool.map(_photo_or_error, _several(images), buffersize=self.images_at_once)
            for batch in batched(loaded, self.images_at_once, strict=False):
                photos = [one for one in batch if isinstance(one, Photo)]
                found = (
                    [self._person(fields) for fields in own.of_kept(own.people)]
                    for own in self._found(photos, self._seen(photos), measured=True)
                )
                answers += [one if isinstance(one, ImageError) else next(found) for one in batch]
        return answers

    def predict_row(
        self,
        path: str,
        image: ImageInput,
        known: Known = NOTHING_KNOWN,
        *,
        given: Given = NOTHING_GIVEN,
    ) -> Row:
        """The same as `predict`, as a row of the table. A bad image gives an `error` row."""
        try:
            photo = load_photo(image)
        except ImageError as error:
            return Row.failed(path, error, self.model_id)
        found = self.describe([photo], **vars(known), given=given)
        return self._convert.row(Row(path=path, model_id=self.model_id, **found.fields()))

    def fuse(
        self,
        images: Iterable[ImageInput] | ImageInput,
        height_cm: float | None = None,
        *,
        mass_kg: float | None = None,
        sex: Sex | None = None,
    ) -> Shape:
        """One shape from photos of one person, or paths of videos. Each one's largest is used."""
        known = Known(height_cm, mass_kg, sex)
        return self.fuse_row("", named(_at_least_one(_several(images))), known).sure_shape()

    def fuse_row(
        self, subject: str, images: Iterable[tuple[str, ImageInput]], known: Known
    ) -> SubjectRow:
        """The same as `fuse`, as a row. It goes on past a bad image or another person's.

        Each image comes after its name, by which the row notes the first of those.
        """
        estimates, sources, errors = [], list[str](), []
        for name, image in images:
            try:
                estimates += (found := adult_views(self._largest_in(image), known.height_cm))
                sources += [name] * len(found)
            except (ImageError, ClipError) as error:
                errors.append(as_utf8(f"{name}: {error}"))
            if len(estimates) > MAX_VIEWS:
                raise RaybodyError(f"There are more than {MAX_VIEWS} views. Keep the best.")
        estimates, strangers = without_strangers(estimates, sources)
        errors += strangers
        return SubjectRow(
            subject=subject,
            status="ok" if estimates else "error" if errors else "no_person",
            error=errors[0] if errors else None,
            images=len(estimates),
            **vars(known),
            model_id=self.model_id,
            shape=self._convert.shape(_fused(estimates, known).to_shape()) if estimates else None,
        )

    def fuse_silhouettes(
        self,
        masks: Iterable[MaskInput] | MaskInput,
        height_cm: float | None = None,
        *,
        mass_kg: float | None = None,
        sex: Sex | None = None,
    ) -> Shape:
        """One shape from masks of one whole, standing person: 2D arrays, or paths of images."""
        views = list(_several(masks, axes_of_one=2))
        if not 0 < len(views) <= MAX_VIEWS:
            raise RaybodyError(f"There are {len(views)} masks. Give 1 to {MAX_VIEWS}.")
        # None is refused as someone else's, since a faulty mask looks like that too.
        fused = _fused(self._shapes.from_masks(views), Known(height_cm, mass_kg, sex))
        return self._convert.shape(fused.to_shape())

    def track(
        self,
        video: VideoInput,
        height_cm: float | None = None,
        *,
        start_s: float = 0,
        end_s: float | None = None,
        person: int | None = None,
        focal_length: float | None = None,
    ) -> list[Track]:
        """The people in a video's path, bytes or open file, the main person first.

        `person` is the id of the only track to give. `height_cm` belongs to them, or else to the
        main person. Raises ClipError if no frame can be read, and warns if only some can.
        """
        options = TrackOptions(Known(height_cm), start_s, end_s, person, focal_length)
        row = self.track_row("", video, options)
        if "truncated" in row.caveats:
            warnings.warn(VIDEO_ADVICE["truncated"], stacklevel=2)
        return row.tracks

    def track_row(
        self,
        path: str,
        video: VideoInput,
        options: TrackOptions = WHOLE_VIDEO,
        progress: Progress | None = None,
    ) -> VideoRow:
        """The same as `track`, with the video's size and caveats."""
        from raybody.tracking.tracker import track_video  # which imports scipy, so only on demand

        if self._people == "one" and options.person is None:
            options = replace(options, person=0)
        stages = Stages(self._front_end, self._shapes, self._poses, self._size, self._pose_method)
        found = track_video(video, stages, options, progress)
        tracks = [self._convert.track(track) for track in found.tracks]
        return VideoRow(path=path, model_id=self.model_id, tracks=tracks, **found.fields())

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

    def _choose(self, people: People, pose_method: PoseMethod, masks: bool) -> None:
        _check_choice("people", people, get_args(People))
        _check_choice("pose_method", pose_method, get_args(PoseMethod))
        self._people, self._pose_method, self._masks = people, pose_method, masks

    @property
    def _size(self) -> Size:
        return "small" if self._people == "one" and self._quality != "best" else "large"

    def _seen(self, photos: Sequence[Photo]) -> list[Seen]:
        front_end = self._front_end
        look = front_end.everyone if self._people == "all" else front_end.main_person
        return look([photo.pyramid for photo in photos], self._size)

    def _found(self, photos: Sequence[Photo], seen: Sequence[Seen], measured: bool) -> list[Found]:
        """Sightings, to shapes and poses, to people: each stage in one batch."""
        sightings = [one for own in seen for one in own.people]
        owners = [photo for photo, own in zip(photos, seen, strict=True) for _ in own.people]
        shapes = self._shapes.from_sightings(sightings)
        people = self._fields(sightings, owners, shapes, measured)
        spans = pairwise(accumulate((len(own.people) for own in seen), initial=0))
        return [
            Found.of(own, people[start:end], shapes[start:end])
            for own, (start, end) in zip(seen, spans, strict=True)
        ]

    def _found_in(self, photo: Photo, measured: bool = False) -> Found:
        return self._found([photo], self._seen([photo]), measured)[0]

    def _first_with_people(
        self,
        views: Iterator[tuple[int, Photo]],
        height_cm: float | None,
        picks: Sequence[int],
        measured: bool,
    ) -> tuple[int, Photo, Found]:
        """Or else the last, in which a height overrides a doubt."""
        for index, photo in views:
            found = self._found_in(photo, measured).given_height(height_cm, picks)
            if found.kept:
                return index, photo, found
        if height_cm is not None:
            [found] = self._found([photo], [found.seen.with_somebody()], measured)
        return index, photo, found.given_height(height_cm, picks)

    def _describe_given(
        self,
        photo: Photo,
        given: Given,
        known: Known,
        picks: Sequence[int],
        measured: bool,
    ) -> Description:
        everyone = given.people(photo.size)
        if not everyone.is_usable.any():
            return Description(photo, 0, [], 0, None, everyone.skipped())
        picked = everyone.place_among_usable(_picked(picks, 0, len(everyone.boxes)))
        boxes, keypoints = everyone.usable()
        [seen] = self._front_end.sightings([photo.pyramid], [boxes], self._size)
        shapes = self._shapes.from_sightings(seen)
        if picked is not None:
            shapes[picked] = _fused([shapes[picked]], known)
        fields = self._fields(seen, [photo] * len(seen), shapes, measured, keypoints)
        people = everyone.named(fields)
        return Description(photo, 0, people, 1, picked, everyone.skipped())

    def _fields(
        self,
        seen: Sequence[Sighting],
        photos: Sequence[Photo],
        shapes: Sequence[ShapeEstimate],
        measured: bool = True,
        keypoints: Float[np.ndarray, "people 17 3"] | None = None,
    ) -> list[dict[str, Any]]:
        """Those of a Person, for each sighting with its photo and its shape."""
        cameras = [Camera.for_image(*photo.size, photo.focal_px) for photo in photos]
        people: list[dict[str, Any]] = [
            {
                "box": person.box,
                "score": person.score,
                "focal_length": camera.focal_px,
                "shape": shape.fields(measured),
                "mask": encoded_mask(person.mask, person.box, photo.size) if self._masks else None,
            }
            for person, photo, camera, shape in zip(seen, photos, cameras, shapes, strict=True)
        ]
        if not people:
            return []
        betas = np.stack([shape.mean for shape in shapes])
        marks = self._poses.marks(seen, self._pose_method)
        poses = self._poses.estimate(marks, cameras, betas, self._pose_method, keypoints)
        return [
            judged(person | pose, photo.size, doubt_about(sighting))
            for person, pose, photo, sighting in zip(people, poses, photos, seen, strict=True)
        ]

    def _person(self, fields: dict[str, Any]) -> Person:
        return self._convert.person(Person(**fields))

    def _largest_in(self, image: ImageInput) -> list[ShapeEstimate]:
        """One estimate for a photo with someone in it, and several for a video."""
        frames = read_frames(image, _VIDEO_FRAMES) if is_video(image) else [image]
        views, colours = [], []
        for photo in map(load_photo, frames):
            [seen] = self._seen([photo])
            [found] = self._found([photo], [Seen(seen.people[:1], [])], measured=False)
            for person in found.people:
                if "unsure" not in person["caveats"]:
                    views.append(found.view(0))
                    keypoints = person["keypoints_2d"], person["keypoint_confidence"]
                    colours.append(colours_of(photo, *keypoints))
        if are_several_people(colours):
            raise ClipError("It shows more than one person. Cut it to the one who is meant.")
        return views


def named(images: Iterable[ImageInput]) -> Iterator[tuple[str, ImageInput]]:
    """By their paths, or else their numbers."""
    for number, image in enumerate(images):
        is_path = isinstance(image, str | os.PathLike)
        yield as_utf8(str(image)) if is_path else f"Image {number}", image


def _photo_or_error(image: ImageInput) -> Photo | ImageError:
    try:
        return load_photo(image)
    except ImageError as error:
        return error


def _several(images: Any, axes_of_one: int = 3) -> Iterable[Any]:
    """One image counts as a list of one, and not as its letters, bytes or rows."""
    if isinstance(images, np.ndarray):
        return [images] if images.ndim <= axes_of_one else images
    is_one = isinstance(images, str | Buffer) or not isinstance(images, Iterable)
    return [images] if is_one else images


def _at_least_one(images: Iterable[ImageInput]) -> Iterator[ImageInput]:
    is_empty = True
    for image in images:
        is_empty = False
        yield image
    if is_empty:
        raise ImageError("No images were given. Give at least one.")


def _picked(picks: Sequence[int], view: int, people: int) -> int:
    pick = picks[view] if view < len(picks) else 0
    if pick >= people:
        raise OptionError(
            f"Image {view + 1} has no person {pick}. Pick from 0 to {people - 1}.", "person"
        )
    return pick


def _fused(estimates: list[ShapeEstimate], known: Known) -> ShapeEstimate:
    return fuse_estimates(estimates).given(known)


def model_id(weights: Weights) -> str:
    return f"v{_PIPELINE_VERSION}-{weights.id}"


def _check_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise RaybodyError(f"{name} is {value!r}. Choose {' or '.join(map(repr, choices))}.")
