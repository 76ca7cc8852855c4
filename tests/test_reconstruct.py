import numpy as np
import pytest

from raybody import Reconstructor
from raybody.errors import ImageError, RaybodyError
from raybody.geometry.boxes import area
from raybody.geometry.camera import Camera, project
from raybody.geometry.rotations import matrix_from_axis_angle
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
