"""3D errors on the 12 limb joints, beside those of a skeleton with no depth at all."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from raybody.datasets.lifting_tests import LiftingTest, project_mocap
from raybody.geometry.metrics import aligned
from raybody.geometry.skeletons import LIMB_KEYPOINTS
from raybody.mocap.pose_set import TEST_VARIED, TEST_WALKERS, cmu_poses
from raybody.pose.estimator import PoseEstimator
from raybody.pose.keypoints import observe_keypoints
from raybody.pose.multiview.lifter import SYNTHETIC_VIEWS, lift_multiview
from raybody.pose.multiview.views import HIPS
from raybody.pose.observation import Observation
from raybody.pose.poses import Lifted
from raybody.reconstruct import Reconstructor
from raybody.synthesis.renders import RenderConfig, render_people, seeded
from raybody.weights import Weights

Joints = Float[np.ndarray, "poses 12 3"]
Lifters = dict[str, Callable[[Observation], Lifted]]

_ABLATED_VIEWS = (0, 1, 2, 4, 8)


def both_methods(estimator: PoseEstimator) -> Lifters:
    return {
        "learned": partial(estimator.lift, method="learned"),
        "multiview": partial(estimator.lift, method="multiview"),
    }


def ablations(estimator: PoseEstimator) -> Lifters:
    multiview = partial(lift_multiview, estimator.multiview_model)
    return {
        "  no kinematic constraints": partial(multiview, kinematic_constraints=False),
        **{
            f"  {count} synthetic views, not {SYNTHETIC_VIEWS}": partial(
                multiview, synthetic_views=count
            )
            for count in _ABLATED_VIEWS
        },
    }


def held_out_mocap(count: int, seed: int) -> dict[str, LiftingTest]:
    groups = {"walkers and joggers": TEST_WALKERS, "varied motion": TEST_VARIED}
    return {
        f"unseen CMU {name}": project_mocap(
            cmu_poses("test").of_subjects(subjects.__contains__), count, seeded("test", seed)
        )
        for name, subjects in groups.items()
    }


def score_lifting(
    lifters: Lifters, tests: dict[str, LiftingTest], noise: float = 0.015, seed: int = 0
) -> dict[str, Any]:
    """Each test with `noise`, as a share of body height, and again with two joints removed."""
    scores, rng = {}, seeded("test", seed, 1)
    for name, test in tests.items():
        noisy, title = test.with_noise(noise, rng), f"{len(test.joints)} poses of {name}"
        scores[f"{title}, 2D noise of {noise:.1%}"] = _score(lifters, noisy)
        scores[f"{title}, two joints also removed"] = _score(lifters, noisy.without_two_joints(rng))
    return scores


def score_renders(
    weights: Weights,
    config: RenderConfig,
    seed: int,
    count: int,
    on_progress: Callable[[int, int], None],
) -> dict[str, Any]:
    """The whole pipeline, from pixels, on the people that it finds."""
    multiview = partial(Reconstructor, weights=weights, pose_method="multiview")
    pipelines = {
        "learned": Reconstructor(weights=weights),
        "learned, --people one": Reconstructor("one", weights=weights),
        "multiview": multiview(),
        "multiview, no self-occlusion reasoning": multiview(self_occlusion=False),
    }
    ours, pixels, true, visible = defaultdict(list), [], [], []
    renders = render_people(weights.body, config, seeded(config.split, seed))
    for number, render in enumerate(islice(renders, count), start=1):
        found = {name: pipeline.predict(render.image) for name, pipeline in pipelines.items()}
        if all(found.values()):
            for name, people in found.items():
                ours[name].append(people[0].keypoints_3d[LIMB_KEYPOINTS])
            pixels.append(found["learned"][0].keypoints_2d[LIMB_KEYPOINTS])
            true.append(render.keypoints_3d[LIMB_KEYPOINTS])
            visible.append(render.visible[LIMB_KEYPOINTS])
        on_progress(number, count)
    test = LiftingTest(np.array(pixels), np.array(visible), np.array(true))
    rows = {
        name: _errors(np.array(joints), test.joints, test.given) for name, joints in ours.items()
    }
    rows["flat skeleton"] = _errors(test.flat_skeleton(), test.joints, test.given)
    return {f"{len(true)} unseen rendered people of {count}, from pixels": rows}


def _score(lifters: Lifters, test: LiftingTest) -> dict[str, Any]:
    """The flat skeleton is given the removed joints too."""
    seen = observe_keypoints(test.keypoints())
    guesses = {name: lift(seen).keypoints[:, LIMB_KEYPOINTS] for name, lift in lifters.items()}
    guesses["flat skeleton"] = test.flat_skeleton()
    return {name: _errors(joints, test.joints, test.given) for name, joints in guesses.items()}


def _errors(ours: Joints, true: Joints, visible: Bool[np.ndarray, "poses 12"]) -> dict[str, Any]:
    """Unaligned poses only share the point between the hips. The last two errors are aligned."""
    ours, true = (joints - joints[:, HIPS].mean(axis=1, keepdims=True) for joints in (ours, true))
    gaps = np.linalg.norm(aligned(ours, true) - true, axis=-1)
    groups = {
        "aligned_mm": gaps,
        "unaligned_mm": np.linalg.norm(ours - true, axis=-1),
        "visible_mm": gaps[visible],
        "hidden_mm": gaps[~visible],
    }
    return {
        name: round(1000 * float(g.mean()), 1) if g.size else None for name, g in groups.items()
    }
