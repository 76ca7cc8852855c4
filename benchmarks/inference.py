"""Photos and keypoints through Python and the command line."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from measuring import RAYBODY, Result, cpu_seconds_each, in_turns, output_of, peer, wall_seconds

from raybody import Reconstructor
from raybody.datasets.annotations import VISIBLE, AnnotatedPerson
from raybody.datasets.coco import read_coco
from raybody.evaluation.keypoints import are_right, torso_if_scored
from raybody.evaluation.pose import held_out_mocap
from raybody.geometry.crops import Pyramid
from raybody.geometry.rotations import matrix_from_axis_angle
from raybody.geometry.skeletons import LIMB_KEYPOINTS
from raybody.io.images import encode_image, load_image
from raybody.perception.finder import GLANCE_PIXELS, LOOK_PIXELS, USUAL_SHAPES, Boxes, find_boxes
from raybody.perception.sighting import sight
from raybody.runtime import Runtime
from raybody.weights import Weights

Photos = dict[Path, list[AnnotatedPerson]]  # with their COCO labels


def read_photos(annotations: Path) -> Photos:
    data = read_coco(str(annotations))
    return {Path(data.folder.locate(photo.name)): photo.people for photo in data}


def mediapipe(paths: list[Path]) -> list[dict]:
    return json.loads(output_of(*peer("mediapipe_pose"), paths[0], *paths))[1:]


def mediapipe_seconds(paths: list[Path]) -> float:
    return float(np.mean([result["seconds"] for result in mediapipe(paths)]))


def _found_by_mediapipe(photos: Photos) -> list[Path]:
    found = zip(photos, mediapipe(list(photos)), strict=True)
    return [path for path, theirs in found if theirs["keypoints"] and photos[path]]


def networks(photos: Photos) -> Iterator[Result]:
    """Each stage with its cropping and decoding, on the photos where the peer finds somebody."""
    paths = _found_by_mediapipe(photos)
    pairs = [
        (load_image(path), Boxes(np.array([photos[path][0].box]), np.ones(1))) for path in paths
    ]
    weights, runtime = Weights.open(), Runtime(threads=1)
    finder = weights.load("finder", runtime, USUAL_SHAPES)
    small, large = weights.load("person-small", runtime), weights.load("person-large", runtime)
    stages = {
        "Finder, a glance": lambda pair: find_boxes(finder, [Pyramid(pair[0])], GLANCE_PIXELS),
        "Finder, by default": lambda pair: find_boxes(finder, [Pyramid(pair[0])], LOOK_PIXELS),
        "Small person network": lambda pair: sight(small, [Pyramid(pair[0])], [pair[1]]),
        "Large person network": lambda pair: sight(large, [Pyramid(pair[0])], [pair[1]]),
    }
    theirs_s, *ours = in_turns(
        partial(mediapipe_seconds, paths),
        *(partial(cpu_seconds_each, stage, pairs) for stage in stages.values()),
    )
    for name, seconds in zip(stages, ours, strict=True):
        yield Result(f"{name}, CPU, beside mediapipe", seconds, theirs_s)


def one_person(photos: Photos) -> Iterator[Result]:
    theirs = dict(zip(photos, mediapipe(list(photos)), strict=True))
    paths, model = [p for p in photos if theirs[p]["keypoints"]], Reconstructor("one", threads=1)
    ours_s, theirs_s = in_turns(
        lambda: cpu_seconds_each(model.predict, paths),
        partial(mediapipe_seconds, paths),
        rounds=7,
    )
    ours = [[person.keypoints_2d for person in model.predict(path)] for path in paths]
    our_pck = _pck([photos[path] for path in paths], ours)
    their_pck = _pck([photos[path] for path in paths], [[theirs[p]["keypoints"]] for p in paths])
    note = f"{len(paths)} photos; PCK {our_pck:.3f} beside {their_pck:.3f}"
    yield Result("One person, CPU, beside mediapipe", ours_s, theirs_s, note)


def everyone(photos: Photos) -> Iterator[Result]:
    paths, model = list(photos)[::2], Reconstructor(threads=1)
    ours_s, before_s = in_turns(
        lambda: cpu_seconds_each(model.predict, paths),
        lambda: float(output_of(*peer("raybody_0_1"), *paths)),
    )
    note = f"{len(paths)} photos, {sum(len(model.predict(path)) for path in paths)} people"
    yield Result("Everyone, CPU a photo, beside raybody 0.1", ours_s, before_s, note)


def each_person(photos: Photos) -> Iterator[Result]:
    """From a box to the whole Person and its mesh, beside all that mediapipe does for one."""
    paths, model = _found_by_mediapipe(photos), Reconstructor(threads=1)
    pairs = [(load_image(path), [photos[path][0].box]) for path in paths]

    def with_mesh(pair: tuple[np.ndarray, list]) -> None:
        for person in filter(None, model.predict(pair[0], boxes=pair[1])):
            model.body.posed_vertices(
                person.shape.betas, matrix_from_axis_angle(person.axis_angles)
            )

    ours_s, theirs_s = in_turns(
        partial(cpu_seconds_each, with_mesh, pairs), partial(mediapipe_seconds, paths)
    )
    yield Result("Each person by default, CPU, beside mediapipe", ours_s, theirs_s)


def large_jpegs(photos: Photos) -> Iterator[Result]:
    def enlarged(path: Path, pixels: float) -> bytes:
        image = load_image(path)
        scale = np.sqrt(pixels / image[..., 0].size)
        image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
        grain = np.random.default_rng(0).normal(0, 4, image.shape[:2])  # as a phone's sensor has
        return encode_image((image + grain[..., None]).clip(0, 255).astype(np.uint8), "JPEG")

    model = Reconstructor(threads=1)
    sets = [[enlarged(path, pixels) for path in list(photos)[::8]] for pixels in (12e6, 1e6)]
    large, small = in_turns(*(partial(cpu_seconds_each, model.predict, one) for one in sets))
    note = f"files of {np.mean([len(data) for data in sets[0]]) / 1e6:.1f} MB"
    yield Result("12 MP JPEGs, CPU, beside 1 MP", large, small, note)


def first_photo(photos: Photos) -> Iterator[Result]:
    path = Path(__file__).parents[1] / "examples/photos/skier.jpg"
    everybody, one, theirs = in_turns(
        lambda: wall_seconds(RAYBODY, "predict", path),
        lambda: wall_seconds(RAYBODY, "predict", path, "--people=one"),
        lambda: wall_seconds(*peer("mediapipe_pose"), path),
        rounds=7,
    )
    yield Result("`raybody predict`, wall, beside mediapipe", everybody, theirs)
    yield Result("The same with `--people one`", one, theirs)


def lifting(_: Photos) -> Iterator[Result]:
    keypoints = list(held_out_mocap(2000, seed=0).values())[1].keypoints()
    model = Reconstructor(threads=1)
    for method in ("learned", "multiview"):
        lift = partial(model.lift, method=method)
        (seconds,) = in_turns(partial(cpu_seconds_each, lift, [keypoints]))
        yield Result(f"`lift` with `{method}`, CPU a pose", seconds / len(keypoints), None)


def _pck(labels_by_photo: list[list[AnnotatedPerson]], answers: list[list]) -> float:
    """Visible limb joints of whichever scored person each answer fits best."""
    hits: list[bool] = []
    for labels, answer in zip(labels_by_photo, answers, strict=True):
        options = []
        for person in filter(torso_if_scored, labels):
            keypoints = np.array(answer[:1] or np.full((1, 17, 2), np.inf))
            flags = np.array(person.keypoints)[2::3][LIMB_KEYPOINTS]
            options.append(are_right(keypoints, [person])[0, flags == VISIBLE])
        hits.extend(max(options, key=np.sum, default=()))
    return float(np.mean(hits))
