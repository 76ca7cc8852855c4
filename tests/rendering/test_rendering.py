from itertools import islice

import numpy as np
import pytest

from raybody.geometry.camera import R_CAMERA_FRONTAL, Camera, project
from raybody.geometry.rotations import matrix_from_euler
from raybody.geometry.skeletons import KEYPOINT, LIMB_KEYPOINTS
from raybody.rendering.backgrounds import Backgrounds
from raybody.rendering.compiling import compiled
from raybody.rendering.outfits import OUTFITS, dress
from raybody.rendering.rasteriser import rasterise
from raybody.rendering.scene import render_person
from raybody.synthesis.renders import RenderConfig, render_people, seeded

CAMERA = Camera.for_image(40, 40, 40)


def t_posed(body, outfit, yaw=0):
    person = dress(body, np.zeros(10), outfit, np.random.default_rng(1))
    pose = np.tile(np.eye(3), (24, 1, 1))
    pose[0] = R_CAMERA_FRONTAL @ matrix_from_euler("y", [yaw])
    return render_person(person, pose, np.zeros((300, 300, 3), np.uint8), np.random.default_rng(2))


def test_each_pixel_shows_the_nearest_point_on_its_ray():
    slanted = np.array([[-1, -1, 2], [1, -1, 4], [0, 1, 3]], float)
    vertices, faces = np.vstack([slanted, 2 * slanted]), np.array([[3, 4, 5], [0, 1, 2], [5, 4, 3]])
    fragments = rasterise(vertices, faces, CAMERA, (40, 40), np.ones(6))
    assert len(fragments.pixels) > 200 and np.mean(fragments.corners < 3) > 0.98
    pixels = np.stack([fragments.pixels % 40, fragments.pixels // 40], axis=1)
    assert np.allclose(project(fragments.interpolate(vertices), CAMERA), pixels, atol=1e-3)


def test_faces_behind_the_camera_and_beyond_a_hem_are_left_out():
    vertices, faces = np.array([[-1, -1, 3], [1, -1, 3], [0, 1, 3]], float), np.array([[0, 1, 2]])
    assert not len(rasterise(-vertices, faces, CAMERA, (40, 40), np.ones(3)).pixels)
    right_half = rasterise(vertices, faces, CAMERA, (40, 40), vertices[:, 0])
    assert (right_half.pixels % 40).min() in (20, 21)


@pytest.mark.parametrize("outfit", OUTFITS)
def test_everyone_s_torso_and_hips_are_covered(body, outfit):
    for seed in range(5):
        person = dress(body, body.population_betas[seed * 199], outfit, np.random.default_rng(seed))
        joints, camera = body.joints.at(person.betas), Camera.for_image(300, 300, 600)
        for yaw in (0, 180):
            posed = person.vertices @ matrix_from_euler("y", [yaw]) + (0, 0, 4)
            seen = rasterise(posed, person.faces, camera, (300, 300), person.inside_hem_m)
            x, y, _ = seen.interpolate(person.vertices).T
            torso = (abs(x) < 0.12) & (y > joints[1, 1] - 0.05) & (y < joints[16, 1] - 0.15)
            assert np.mean(person.material_ids[seen.corners[torso, 0]] == 0) < 0.005


def test_loose_clothes_widen_the_silhouette(body):
    def share_of_box(outfit):
        render = t_posed(body, outfit)
        return render.mask.sum() / np.ptp(render.keypoints_2d, axis=0).prod()

    assert share_of_box("loose") > 1.1 * share_of_box("tight")


def test_visibility_follows_the_view(body):
    front, back, side = (t_posed(body, "regular", yaw) for yaw in (0, 180, 90))
    assert front.visible[LIMB_KEYPOINTS].all() and front.visible[KEYPOINT["nose"]]
    assert not back.visible[KEYPOINT["nose"]]
    assert side.visible[KEYPOINT["right_knee"]] and not side.visible[KEYPOINT["left_elbow"]]


def test_renders_are_seeded_and_their_keypoints_lie_on_the_mask(body):
    def first(split):
        return list(islice(render_people(body, RenderConfig(split, 256), seeded(split, 0)), 12))

    renders, again, training = first("test"), first("test"), first("train")
    assert all(np.array_equal(a.image, b.image) for a, b in zip(renders, again, strict=True))
    assert not np.allclose(renders[0].person.betas, training[0].person.betas)
    hits = [r.mask[tuple(np.round(r.keypoints_2d[5:, ::-1]).astype(int).T)] for r in renders]
    assert np.mean(hits) > 0.98


def test_a_kernel_runs_where_nothing_can_be_cached():
    exec("def double(x): return 2 * x", names := {})  # it has no file to keep a cache beside
    assert compiled(names["double"])(21) == 42


def test_a_broken_link_among_the_backgrounds_is_passed_over(tmp_path):
    (tmp_path / "wall.jpg").symlink_to(tmp_path / "gone.jpg")
    backgrounds, rng = Backgrounds.open(str(tmp_path)), np.random.default_rng(0)
    assert all(backgrounds.sample(rng, (8, 6)).shape == (6, 8, 3) for _ in range(10))
