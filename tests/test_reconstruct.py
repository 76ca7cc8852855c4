import io

import numpy as np
import pytest
from PIL import Image

from raybody import Reconstructor
from raybody.errors import ImageError, RaybodyError
from raybody.geometry.boxes import area
from raybody.geometry.camera import Camera, project
from raybody.geometry.rotations import matrix_from_axis_angle
from raybody.geometry.skeletons import MIRRORED_KEYPOINTS
from raybody.images import load_image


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
    assert gaps[~person.occluded].mean() < 0.025 * (person.box[3] - person.box[1])
    assert (rotations[0, 2, 2] < 0) == faces_camera


def test_a_height_belongs_to_the_largest_person(model, photos):
    plain, told = (model.predict(photos / "dinner.jpg", height) for height in (None, 191))
    assert told[0].shape.measurements["height_cm"].value == pytest.approx(191, abs=0.05)
    assert told[1].shape == plain[1].shape


def test_one_bad_image_does_not_fail_its_batch(model, photos):
    blank = np.full((300, 200, 3), 128, np.uint8)
    broken, nobody, skier = model.predict_batch([b"junk", blank, photos / "skier.jpg"])
    assert isinstance(broken, ImageError) and nobody == [] and len(skier) == 1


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


@pytest.mark.parametrize("method", ["learned", "multiview"])
def test_a_mirrored_photo_gives_the_mirrored_people(photos, method):
    model, pixels = Reconstructor(pose_method=method), load_image(photos / "street.jpg")
    for plain, mirrored in zip(model.predict(pixels), model.predict(pixels[:, ::-1]), strict=True):
        joints = mirrored.keypoints_3d[MIRRORED_KEYPOINTS] * (-1, 1, 1)
        assert np.allclose(
            joints - joints[0], plain.keypoints_3d - plain.keypoints_3d[0], atol=0.015
        )
        assert (mirrored.occluded[MIRRORED_KEYPOINTS] == plain.occluded).all()


def test_hidden_joints_are_placed_from_the_body(model, photos):
    for person in model.predict(photos / "dinner.jpg")[:3]:
        on_body = project(person.keypoints_3d, Camera.for_image(640, 422))
        assert person.occluded[15:].any()
        assert np.allclose(person.keypoints_2d[person.occluded], on_body[person.occluded], atol=3)


def test_the_exif_focal_length_sets_the_distance(model, photos):
    (exif := Image.Exif()).get_ifd(0x8769)[0xA405] = 130
    Image.open(photos / "skier.jpg").save(file := io.BytesIO(), "JPEG", exif=exif, quality=95)
    normal, zoomed = (model.predict(image)[0] for image in (photos / "skier.jpg", file.getvalue()))
    assert zoomed.focal_length == pytest.approx(3 * normal.focal_length, rel=0.01)
    assert zoomed.transl[2] == pytest.approx(3 * normal.transl[2], rel=0.12)
