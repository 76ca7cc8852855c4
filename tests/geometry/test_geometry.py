import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from raybody.geometry import rotations as r
from raybody.geometry.boxes import intersection_over_union
from raybody.geometry.camera import Camera, project, unproject
from raybody.geometry.crops import Pyramid, box_mask, scaling, transform

rngs = st.integers(0, 10**6).map(np.random.default_rng)


@given(rngs)
def test_axis_angle_survives_a_round_trip(rng):
    axis_angle = r.unit(rng.normal(size=(2, 5, 3))) * rng.uniform(0, 3.1, (2, 5, 1))
    assert np.allclose(r.axis_angle_from_matrix(r.matrix_from_axis_angle(axis_angle)), axis_angle)


@given(rngs, st.sampled_from([0, 1e-9, 1e-4, 1, np.pi - 1e-7, np.pi, 5]))
def test_axis_angles_agree_with_scipy_s_at_every_angle(rng, angle):
    turn = Rotation.from_rotvec(axis_angle := angle * r.unit(rng.normal(size=(5, 3))))
    assert np.allclose(r.matrix_from_axis_angle(axis_angle), turn.as_matrix(), atol=1e-12)
    back = r.axis_angle_from_matrix(turn.as_matrix())
    assert (Rotation.from_rotvec(back) * turn.inv()).magnitude().max() < 1e-12
    assert np.linalg.norm(back, axis=1).max() < np.pi + 1e-12


@given(rngs, st.sampled_from(["y", "xz", "XZ", "yzx", "ZYX", "xzx"]))
def test_euler_angles_agree_with_scipy_s(rng, axes):
    degrees = rng.uniform(-200, 200, (4, len(axes)))
    theirs = Rotation.from_euler(axes, degrees, degrees=True).as_matrix()
    assert np.allclose(r.matrix_from_euler(axes, degrees), theirs)


@given(rngs)
def test_any_six_numbers_give_the_same_rotation_in_numpy_and_torch(rng):
    columns = rng.normal(size=(4, 6))
    matrix = r.matrix_from_6d(columns)
    assert np.allclose(matrix @ matrix.mT, np.eye(3))
    assert np.allclose(np.linalg.det(matrix), 1)
    assert np.allclose(r.matrix_from_6d(torch.tensor(columns)).numpy(), matrix)


@given(rngs)
def test_rotation_between_turns_one_direction_onto_the_other(rng):
    source, target = rng.normal(size=(2, 6, 3))
    target[0] = source[0]
    assert np.allclose(r.rotate(r.rotation_between(source, target), r.unit(source)), r.unit(target))


@given(rngs)
def test_unprojected_pixels_project_back(rng):
    camera, pixels = Camera.for_image(640, 480), rng.uniform(0, 640, (9, 2))
    assert np.allclose(
        project(unproject(pixels, camera) * rng.uniform(1, 9, (9, 1)), camera), pixels
    )


@given(rngs)
def test_a_crop_from_a_reduced_photo_shows_things_where_they_are(rng):
    image = np.zeros((1001, 999, 3), np.uint8)
    image[340:370, 590:620] = 255
    affine = scaling(scale := rng.uniform(2, 12))
    affine[:2, :2] = affine[:2, :2] @ r.matrix_from_euler("z", rng.uniform(0, 360, 1))[:2, :2]
    affine[:2, 2] = (1210, 710) - affine[:2, :2] @ rng.uniform(30, 34, 2)
    heat = Pyramid(image, size=(1998, 2002)).crop(affine, (64, 64), beyond=0)[..., 0]
    rows, columns = np.indices(heat.shape) + 0.5
    centroid = np.array([np.average(axis, weights=heat) for axis in (columns, rows)])
    assert np.allclose(transform(affine, centroid), (1210, 710), rtol=0, atol=0.15 * scale)


def test_box_mask_covers_the_box():
    mask = box_mask(np.array([10.1, 19.9, 30.1, 25]), np.eye(3), (50, 40))
    assert mask[20:25, 10:30].all() and mask.sum() == 100


def test_intersection_over_union():
    others = np.array([[0, 0, 2, 2], [1, 0, 3, 2], [5, 5, 6, 6], [1, 1, 1, 1]])
    assert np.allclose(intersection_over_union(others, others[0]), [1, 1 / 3, 0, 0])
