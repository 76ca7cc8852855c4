import numpy as np
import pytest
from staged_videos import R_CAMERA_FLOOR, Stage, acting, room

from raybody.geometry.rotations import degrees_between, matrix_from_axis_angle
from raybody.geometry.skeletons import ANKLE_KEYPOINTS, HIP_KEYPOINTS, KEYPOINT, SHOULDER_KEYPOINTS
from raybody.tracking import motion
from raybody.tracking.least_squares import NormalEquations, derivative, roughness


def errors_m(track, actor):
    errors = track.keypoints_3d - actor.keypoints[track.frames]
    return np.linalg.norm(errors - errors[:, HIP_KEYPOINTS].mean(axis=1, keepdims=True), axis=-1)


def acceleration(keypoints):
    return np.linalg.norm(np.diff(keypoints, 2, axis=0), axis=-1).mean()


def test_jitter_flips_swaps_and_a_gap_are_all_mended():
    actor = acting(
        90, ((-1.5, 0), (1.5, 0)), (40, 40), stride=0.4,
        flipped=[0, *range(10, 22)], legs_swapped=[36, 37, 38, 39], absent=range(60, 64),
    )  # fmt: skip
    (track,) = Stage(actor).track().tracks
    assert track.frames.tolist() == list(range(90))
    assert np.flatnonzero(track.confidence == 0).tolist() == list(actor.absent)
    assert track.occluded[actor.absent].all()
    assert errors_m(track, actor).mean() < 0.025 and errors_m(track, actor).max() < 0.15
    assert acceleration(track.keypoints_3d) < 2 * acceleration(actor.keypoints)


def test_a_punch_keeps_its_reach():
    actor = acting(50, punch=1.4)
    (track,) = Stage(actor).track().tracks
    wrists = [one[:, KEYPOINT["right_wrist"], :2] for one in (track.keypoints_3d, actor.keypoints)]
    reach, true_reach = (np.linalg.norm(wrist[30] - wrist[15]) for wrist in wrists)
    assert reach > 0.92 * true_reach


def test_a_pirouette_is_not_taken_for_a_flip():
    actor = acting(45, heading_deg=(0, 900), flipped=[22])
    (track,) = Stage(actor, noise=0.08).track().tracks
    facing = matrix_from_axis_angle(track.global_orient)[..., 2]
    assert degrees_between(facing, actor.rotations[:, 0, :, 2]).max() < 30


def test_whoever_stands_is_upright_with_planted_feet_across_windows(body, monkeypatch):
    monkeypatch.setattr(motion, "_WINDOW", 25)
    found = Stage(acting(90, heading_deg=(150, 150))).track()
    (track,) = found.tracks
    rotation, shift = track.floor_from_camera[:3, :3], track.floor_from_camera[:3, 3]
    keypoints = track.keypoints_3d @ rotation.T + shift
    trunks = (keypoints[:, SHOULDER_KEYPOINTS] - keypoints[:, HIP_KEYPOINTS]).mean(axis=1)
    vertices = body.posed_vertices(track.shape.betas, matrix_from_axis_angle(track.axis_angles[9]))
    assert not found.caveats and np.linalg.det(rotation) == pytest.approx(1)
    assert degrees_between(rotation[1], R_CAMERA_FLOOR[:, 1]) < 4
    assert degrees_between(trunks, np.array([0.0, 1, 0])).max() < 5
    assert np.ptp(keypoints[:, ANKLE_KEYPOINTS], axis=0).max() < 0.01
    assert abs(((vertices + track.transl[9]) @ rotation[1] + shift[1]).min()) < 0.02


@pytest.mark.parametrize(("seen_deg", "least", "most"), [(-12, 0, 3), (55, 30, 45)])
def test_a_steady_lean_is_taken_out_and_a_bow_is_kept(seen_deg, least, most):
    (track,) = Stage(acting(60, heading_deg=(180, 180), lean_deg=seen_deg)).track().tracks
    trunks = track.keypoints_3d[:, SHOULDER_KEYPOINTS] - track.keypoints_3d[:, HIP_KEYPOINTS]
    leans = degrees_between(trunks.mean(axis=1), track.floor_from_camera[1, :3])
    assert least <= np.median(leans) <= most


def test_feet_that_never_rest_still_show_the_floor():
    (track,) = Stage(acting(30, ((-1.5, 0), (1.5, 0)), (90, 90))).track().tracks
    assert degrees_between(track.floor_from_camera[1, :3], R_CAMERA_FLOOR[:, 1]) < 5


@pytest.mark.parametrize("pixels_per_frame", [0.2, 6])
def test_a_moving_camera_gives_one_track_and_no_floor(pixels_per_frame):
    stage = Stage(acting(40), backdrop=lambda frame: room()[:, int(frame * pixels_per_frame) :])
    found = stage.track()
    (track,) = found.tracks
    assert track.floor_from_camera is None and found.caveats == ["camera_moves"]


def test_the_banded_solver_agrees_with_a_dense_one():
    rng, times_s = np.random.default_rng(0), np.array([0, 0.1, 0.15, 0.4, 0.5, 0.52])
    values, slopes = rng.normal(size=(6, 4)), rng.normal(size=(6, 4, 3))
    equations = NormalEquations.empty(6, 3)
    equations.add_errors(values, slopes, np.ones((6, 4)))
    equations.add_form(values, slopes, roughness(times_s, 2, np.full((4, 4), 1e-4)))

    def residuals(step):
        moved = values + (slopes @ step.reshape(6, 3, 1))[..., 0]
        return np.append(moved, 0.01 * derivative(times_s, moved, 2))

    at_rest = residuals(np.zeros(18))
    jacobian = np.stack([residuals(step) - at_rest for step in np.eye(18)], axis=1)
    assert np.allclose(equations.step().ravel(), np.linalg.lstsq(jacobian, -at_rest)[0])
    assert np.allclose(derivative(times_s, times_s**2, 2), 2)
