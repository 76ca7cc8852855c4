import numpy as np
import pandas as pd
import pytest
import smplx
import torch
from smplx.utils import Struct

from raybody import assets
from raybody.body.kinematics import local_from_global, pose_skeleton
from raybody.body.measurements import Girth, measure
from raybody.body.population import prior
from raybody.geometry.rotations import matrix_from_axis_angle
from raybody.shape.estimate import ShapeEstimate
from raybody.shape.known import Known


@pytest.fixture(scope="module")
def reference():
    return smplx.SMPL("", data_struct=Struct(**np.load(assets.OPEN_BODY)))


def test_smplx_agrees_with_our_kinematics(body, reference):
    rng = np.random.default_rng(0)
    betas, pose = rng.normal(size=(4, 10)), rng.normal(0, 0.6, (4, 24, 3))
    flat = torch.tensor(pose).float().flatten(1)
    theirs = reference(torch.tensor(betas).float(), flat[:, 3:], flat[:, :3], torch.zeros(4, 3))
    rotations = matrix_from_axis_angle(pose)
    assert np.allclose(body.posed_vertices(betas, rotations), theirs.vertices, atol=1e-5)
    skeleton = pose_skeleton(body.joints.at(betas), rotations)
    assert np.allclose(skeleton.joints, theirs.joints[:, :24], atol=1e-5)
    assert np.allclose(local_from_global(skeleton.global_rotations), rotations)


def test_smplx_finds_its_landmarks_at_the_right_vertices(body, reference):
    landmarks = reference().joints[0, 24:].detach().numpy()
    nose_eyes_ears = body.keypoints.template[[0, 2, 1, 4, 3]]
    assert np.linalg.norm(landmarks[:5] - nose_eyes_ears, axis=1).max() < 0.02
    assert (landmarks[5:11, 1] < body.vertices.template[:, 1].min() + 0.06).all()
    assert (landmarks[11:16, 0] > 0.7).all() and (landmarks[16:21, 0] < -0.7).all()


def test_the_mesh_is_closed_and_has_smpl_s_counts(body):
    edges = {(face[i], face[i - 1]) for face in body.faces.tolist() for i in range(3)}
    assert (len(body.vertices.template), len(body.faces)) == (6890, 13776)
    assert len(edges) == 3 * 13776 and all((b, a) in edges for a, b in edges)


def test_random_adults_measure_like_surveyed_ones(body):
    people = [measure(body, betas) for betas in body.population_betas[::3]]
    means = pd.DataFrame(people).mean()
    # ANSUR II, with the sexes weighted equally. Our people are stretched to BMI 50.
    survey = {"height_cm": 169.4, "chest_cm": 100.7, "waist_cm": 90.8, "hip_cm": 102.3}
    for name, value in (survey | {"inseam_cm": 81.4, "mass_kg": 77.2}).items():
        assert means[name] == pytest.approx(value, abs=4)


@pytest.mark.parametrize(
    ("sex", "height_cm", "mass_kg", "survey"),
    [  # ANSUR II's means. The last two are from the natural waist, which it gives as a height.
        ("female", 162.8, 67.8, (94.7, 86.1, 102.1, 33.0, 15.5, 37.3, 54.4, 38.0, 102.6)),
        ("male", 175.6, 85.5, (105.9, 94.1, 102.0, 39.8, 17.6, 39.2, 59.3, 44.3, 109.1)),
    ],
)
def test_each_sex_measures_as_in_the_survey(body, sex, height_cm, mass_kg, survey):
    mean, precision = population = prior(body)
    anyone = ShapeEstimate(body, mean, np.linalg.inv(precision), population)
    sizes = measure(body, anyone.given(Known(height_cm, mass_kg, sex)).mean)
    names = ["chest", "waist", "hip", "neck", "wrist", "calf", "sleeve", "back_length", "outseam"]
    assert [sizes[f"{name}_cm"] for name in names] == pytest.approx(survey, abs=2)
    assert sizes["underbust_cm"] < sizes["chest_cm"] - 5
    assert sizes["natural_waist_cm"] < sizes["waist_cm"] + 0.5
    assert 3 < sizes["across_shoulders_cm"] - sizes["shoulder_width_cm"] < 7


def test_a_tape_bridges_hollows():
    angles = np.linspace(0, 2 * np.pi, 80, endpoint=False)
    radii = np.where(np.arange(80) % 2, 0.5, 1)
    ring = np.stack([radii * np.cos(angles), np.zeros(80), radii * np.sin(angles)], axis=1)
    tube = np.concatenate([ring, np.add(ring, (0, 1, 0))])
    faces = np.array([[i + 80, i, (i + 1) % 80 + 80] for i in range(80)])
    girth = Girth.cut(tube, faces, np.ones(160, bool), normal=np.array([0, 1, 0]), level=0.5)
    assert girth.length(tube) == pytest.approx(2 * np.pi, rel=0.005)
