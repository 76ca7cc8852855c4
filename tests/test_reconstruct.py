import io

import cv2
import numpy as np
import pytest
from PIL import Image

from raybody import Reconstructor
from raybody.errors import ImageError, RaybodyError
from raybody.geometry.boxes import area, box_of_mask, intersection_over_union
from raybody.geometry.camera import Camera, project
from raybody.geometry.metrics import mean_distance
from raybody.geometry.rotations import matrix_from_axis_angle
from raybody.geometry.similarity import keypoint_similarities
from raybody.geometry.skeletons import MIRRORED_KEYPOINTS
from raybody.io.images import load_image


def test_a_path_its_bytes_and_its_pixels_give_the_same_people(model, photos):
    path = photos / "dinner.jpg"
    people = model.predict(path)
    assert people == model.predict(path.read_bytes()) == model.predict(load_image(path))
    areas = [area(person.box) for person in people]
    assert len(people) >= 4 and areas == sorted(areas, reverse=True)


@pytest.mark.parametrize(("name", "faces_camera"), [("skier.jpg", True), ("baker.jpg", False)])
def test_the_body_sits_on_the_person_and_faces_the_right_way(model, photos, name, faces_camera):
    pixels = load_image(photos / name)
    person = model.predict(pixels)[0]
    rotations = matrix_from_axis_angle(person.axis_angles)
    posed = model.body.posed_keypoints(person.shape.betas, rotations) + person.transl
    assert np.allclose(posed, person.keypoints_3d, atol=1e-5)
    camera = Camera.for_image(pixels.shape[1], pixels.shape[0], person.focal_length)
    gaps = np.linalg.norm(project(posed, camera) - person.keypoints_2d, axis=1)
    assert gaps[~person.occluded].mean() < 0.01 * (person.box[3] - person.box[1])
    assert (rotations[0, 2, 2] < 0) == faces_camera


def from_true_box(model, render, mirror=False):
    columns = slice(None, None, -1 if mirror else 1)
    boxes, focal_px = [box_of_mask(render.mask[:, columns])], render.camera.focal_px
    return model.predict(render.image[:, columns], boxes=boxes, focal_length=focal_px)[0]


def centred(joints):
    return joints - np.mean(joints, axis=-2, keepdims=True)


@pytest.fixture(scope="module", params=["learned", "multiview"])
def method(request):
    return request.param


@pytest.fixture(scope="module")
def answers(model, renders, method):
    return [from_true_box(model.with_options("all", method), render) for render in renders]


def test_bodies_match_those_of_renders(renders, answers, method):
    most_m, most_px = {"learned": (0.05, 1.85), "multiview": (0.09, 2.2)}[method]
    ours, true = (np.array([one.keypoints_3d for one in own]) for own in (answers, renders))
    assert mean_distance(centred(ours), centred(true)).mean() < most_m
    assert np.median(abs(ours[..., 2].mean(axis=1) / true[..., 2].mean(axis=1) - 1)) < 0.04
    on_bodies = [project(joints, one.camera) for joints, one in zip(ours, renders, strict=True)]
    marked = np.array([render.keypoints_2d for render in renders])
    visible = np.array([render.visible for render in renders])
    assert np.median(np.linalg.norm(on_bodies - marked, axis=-1)[visible]) < most_px
    errors = [person.keypoints_2d for person in answers] - marked
    assert abs(np.median(errors[visible], axis=0)).max() < 0.3  # so half a pixel's shift shows


def test_mirrored_renders_give_the_mirrored_bodies(model, renders, answers, method):
    gaps, agreement = [], []
    for render, plain in zip(renders[:24], answers, strict=False):
        mirrored = from_true_box(model.with_options("all", method), render, mirror=True)
        joints = mirrored.keypoints_3d[MIRRORED_KEYPOINTS] * (-1, 1, 1)
        gaps.append(np.linalg.norm(centred(joints) - centred(plain.keypoints_3d), axis=1))
        agreement.append(mirrored.occluded[MIRRORED_KEYPOINTS] == plain.occluded)
    assert np.median(gaps) < (0.02 if method == "learned" else 0.037)
    assert np.mean(agreement) > 0.96


def test_confidence_follows_the_true_oks(model, renders):
    confidence, true_oks = [], []
    for render in renders:
        box, covered = box_of_mask(render.mask), render.image.copy()
        covered[int(0.6 * box[1] + 0.4 * box[3]) :] = 128
        for image in (render.image, covered, cv2.GaussianBlur(render.image, (0, 0), 10)):
            (person,) = model.predict(image, boxes=[box])
            on_body = project(person.keypoints_3d, Camera.for_image(*image.shape[1::-1]))
            confidence.append(person.confidence)
            true_oks.append(
                keypoint_similarities(on_body, render.keypoints_2d, render.mask.sum()).mean()
            )
    errors = np.subtract(confidence, true_oks)
    assert np.corrcoef(confidence, true_oks)[0, 1] > 0.7 and abs(errors.mean()) < 0.08
    assert np.mean(errors**2) < 0.7 * np.var(true_oks)  # which is the best constant's error


def test_a_found_box_fits_and_gives_the_same_keypoints_when_it_is_given(model, renders):
    ious, gaps = [], []
    for render in renders[:16]:
        found = model.predict(render.image)[0]
        (given,) = model.predict(render.image, boxes=[found.box])
        ious.append(intersection_over_union(found.box, box_of_mask(render.mask)))
        gaps.append(np.linalg.norm(given.keypoints_2d - found.keypoints_2d, axis=1))
    assert np.mean(ious) > 0.93 and np.median(gaps) < 1.25


def test_a_height_belongs_to_the_largest_person(model, photos):
    plain, told = (model.predict(photos / "dinner.jpg", height) for height in (None, 191))
    assert told[0].shape.measurements["height_cm"].value == pytest.approx(191, abs=0.05)
    assert told[1].shape == plain[1].shape


def test_given_boxes_get_one_answer_each_in_order(model, photos):
    found = model.predict(photos / "dinner.jpg")[:2]
    boxes = [found[1].box, (5, 5, 6, 6), found[0].box]
    second, nothing, first = model.predict(photos / "dinner.jpg", 155, boxes=boxes)
    assert nothing is None
    for given, own in ((first, found[0]), (second, found[1])):
        assert np.median(np.abs(given.keypoints_2d - own.keypoints_2d)[:7]) < 3
    assert second.shape.measurements["height_cm"].value == pytest.approx(155, abs=0.05)
    assert model.predict(photos / "dinner.jpg", boxes=[]) == []


@pytest.mark.parametrize(
    ("boxes", "message"),
    [
        ([1, 2, 3, 4], r"shape \(4,\)"),
        ([[1, 2, 3, 4], [1, 2]], "not a table"),
        ([[0, 0, 9, 9], [700, 0, 800, 90]], "Box 1.*outside the photo of 640 x 422"),
        ([[50, 50, 20, 90]], "ends before it starts"),
        ([[0, 0, np.nan, 9]], "not four numbers"),
    ],
)
def test_a_bad_box_is_named(model, photos, boxes, message):
    with pytest.raises(RaybodyError, match=message):
        model.predict(photos / "dinner.jpg", boxes=boxes)


def test_one_bad_image_does_not_fail_its_batch(model, photos):
    blank = np.full((300, 200, 3), 128, np.uint8)
    broken, nobody, skier = model.predict_batch([b"junk", blank, photos / "skier.jpg"])
    assert isinstance(broken, ImageError) and nobody == [] and len(skier) == 1


def test_one_image_is_a_batch_of_one(model, photos):
    model, path = model.with_options("one", "learned"), photos / "skier.jpg"
    expected = model.predict(path)
    for image in (
        str(path),
        path,
        bytearray(path.read_bytes()),
        load_image(path),
        Image.open(path),
    ):
        assert model.predict_batch(image) == [expected]
    assert np.allclose(model.fuse(Image.open(path)).betas, expected[0].shape.betas)


@pytest.mark.parametrize("people", ["all", "one"])
def test_odd_sizes_hold_nobody(people):
    model = Reconstructor(people)
    for size in [(1, 1), (2, 3000), (3000, 2), (4, 40_000)]:
        assert model.predict(np.zeros((*size, 3), np.uint8)) == []


def test_unknown_options_are_refused():
    with pytest.raises(RaybodyError, match="Choose 'all' or 'one'"):
        Reconstructor(people="some")
    with pytest.raises(RaybodyError, match="Unknown device"):
        Reconstructor(device="gpu")


def test_a_mirrored_photo_gives_the_mirrored_people(photos, method):
    model, pixels = Reconstructor(pose_method=method), load_image(photos / "street.jpg")
    for plain, mirrored in zip(model.predict(pixels), model.predict(pixels[:, ::-1]), strict=True):
        joints = mirrored.keypoints_3d[MIRRORED_KEYPOINTS] * (-1, 1, 1)
        gaps = (joints - joints.mean(axis=0)) - (plain.keypoints_3d - plain.keypoints_3d.mean(0))
        assert np.median(np.linalg.norm(gaps, axis=1)) < (0.04 if method == "learned" else 0.1)
        assert np.mean(mirrored.occluded[MIRRORED_KEYPOINTS] == plain.occluded) > 0.85


def test_joints_beyond_the_photo_are_placed_from_the_body(model, photos):
    (person,) = model.predict(load_image(photos / "skier.jpg")[:300])
    on_body = project(person.keypoints_3d, Camera.for_image(640, 300))
    beyond = person.keypoint_confidence == 0
    assert beyond[15:].all() and person.occluded[beyond].all()
    assert np.allclose(person.keypoints_2d[beyond], on_body[beyond], atol=3)


def test_the_exif_focal_length_sets_the_distance(model, photos):
    (exif := Image.Exif()).get_ifd(0x8769)[0xA405] = 130
    Image.open(photos / "skier.jpg").save(file := io.BytesIO(), "JPEG", exif=exif, quality=95)
    normal, zoomed = (model.predict(image)[0] for image in (photos / "skier.jpg", file.getvalue()))
    assert zoomed.focal_length == pytest.approx(3 * normal.focal_length, rel=0.01)
    assert zoomed.transl[2] == pytest.approx(3 * normal.transl[2], rel=0.12)


def saved(image, kind, **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def assert_alike(ours, theirs, scale=1):
    height = theirs.box[3] - theirs.box[1]
    gaps = np.linalg.norm(ours.keypoints_2d / scale - theirs.keypoints_2d, axis=1)
    assert gaps.mean() < 0.015 * height and abs(ours.box / scale - theirs.box).max() < 0.04 * height
    assert abs(ours.transl[2] / theirs.transl[2] - 1) < 0.06
    waists = (person.shape.measurements["waist_cm"].value for person in (ours, theirs))
    assert next(waists) == pytest.approx(next(waists), abs=5)


def test_each_format_and_orientation_gives_the_same_person(model, photos):
    upright = Image.open(photos / "skier.jpg").convert("RGB")
    kinds = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF", "BMP", "GIF")
    files = [saved(upright, kind, quality=90 if kind != "TIFF" else None) for kind in kinds]
    files += [
        saved(upright.convert("CMYK"), "JPEG", quality=90),
        saved(upright.convert("RGBA"), "PNG"),
    ]
    undoing = ("FLIP_LEFT_RIGHT", "ROTATE_180", "FLIP_TOP_BOTTOM", "TRANSPOSE", "ROTATE_90")
    for orientation, turn in enumerate((*undoing, "TRANSVERSE", "ROTATE_270"), start=2):
        (exif := Image.Exif())[0x0112] = orientation
        files.append(saved(upright.transpose(Image.Transpose[turn]), "JPEG", exif=exif, quality=90))
    (expected,) = model.predict(photos / "skier.jpg")
    for (person,) in model.predict_batch(files):
        assert_alike(person, expected)


@pytest.mark.parametrize("mirror", [False, True])
def test_a_large_photo_is_answered_in_its_own_pixels(model, photos, mirror):
    small = Image.fromarray(load_image(photos / "skier.jpg")[:, :: -1 if mirror else 1])
    large = small.resize((7 * small.width, 7 * small.height))
    (exif := Image.Exif())[0x0112] = 6
    on_its_side = saved(large.transpose(Image.Transpose.ROTATE_90), "JPEG", exif=exif, quality=90)
    for image in (on_its_side, np.asarray(large)):
        row = model.predict_row("", image)
        assert (row.width, row.height) == large.size
        assert_alike(row.people[0], model.predict(np.asarray(small))[0], scale=7)
        person = row.people[0]
        on_body = project(person.keypoints_3d, Camera.for_image(*large.size, person.focal_length))
        assert np.linalg.norm(on_body - person.keypoints_2d, axis=1).mean() < 7 * 6


def test_the_gpu_s_batched_path_gives_the_cpu_s_people(photos):
    images = [photos / "skier.jpg", b"junk", load_image(photos / "skier.jpg")[:, 100:]]
    tuned, batched = (
        Reconstructor("one", device=d).predict_batch(images) for d in ("cpu", "torch-cpu")
    )
    assert isinstance(batched[1], ImageError)
    for ours, theirs in zip(batched[::2], tuned[::2], strict=True):
        assert_alike(ours[0], theirs[0])
