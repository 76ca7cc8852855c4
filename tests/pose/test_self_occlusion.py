from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from raybody.geometry.crops import Pyramid, inverse, transform
from raybody.geometry.skeletons import KEYPOINT
from raybody.io.images import load_image
from raybody.perception.front_end import FrontEnd
from raybody.pose.multiview import self_occlusion
from raybody.pose.multiview.self_occlusion import infer_parts
from raybody.pose.multiview.springs import FILE_NAME, PARENTS, Springs
from raybody.runtime import Runtime
from raybody.weights import Weights

WRIST, KNEE = KEYPOINT["left_wrist"], KEYPOINT["right_knee"]


@pytest.fixture(scope="module")
def springs():
    return Springs.from_bytes(Weights.open().files[FILE_NAME])


@pytest.fixture(scope="module")
def skier(photos):
    photo = Pyramid(load_image(photos / "skier.jpg"))
    return FrontEnd(Weights.open(), Runtime()).everyone([photo], "large")[0].people[0]


def with_wrist(person, place, share, visible=1.0):
    """The network's answer is `place`, which gets this share of the wrist's heat."""
    points, heatmaps, states = (
        one.copy() for one in (person.points, person.heatmap_logits, person.states)
    )
    heat = np.exp(heatmaps[WRIST] - heatmaps[WRIST].max())
    heat *= (1 - share) / heat.sum()
    x, y = (transform(inverse(person.image_from_crop), place) // 4).astype(int)
    heat[y, x] += share
    points[WRIST], heatmaps[WRIST] = place, np.log(heat + 1e-12)
    states[WRIST] = visible, 1 - visible, 0
    return replace(person, points=points, heatmap_logits=heatmaps, states=states)


def test_clear_joints_stay_where_they_are(skier, springs):
    parts = infer_parts(skier, springs)
    assert not parts.hidden[5:].any() and np.allclose(parts.points, skier.points)


def test_a_stray_answer_gives_way_to_another_peak(skier, springs):
    corner = transform(skier.image_from_crop, np.array([5.0, 186]))
    parts = infer_parts(with_wrist(skier, corner, share=0.45), springs)
    assert not parts.hidden[WRIST]
    assert np.linalg.norm(parts.points[WRIST] - skier.points[WRIST]) < 8


def test_a_joint_on_top_of_a_surer_part_is_hidden(skier, springs):
    on_knee, in_place = (
        infer_parts(with_wrist(skier, skier.points[place], share=1, visible=0.45), springs)
        for place in (KNEE, WRIST)
    )
    assert on_knee.hidden[5:].sum() == on_knee.hidden[WRIST] == 1 and not in_place.hidden[WRIST]


def test_max_product_finds_the_best_configuration(springs):
    rng = np.random.default_rng(0)
    states, scores = rng.normal(0, 0.5, (14, 2, 2)), rng.normal(size=(14, 2))
    scores[6:, 1] = -np.inf

    def moved(part, offset):
        return np.eye(14)[part, :, None, None] * offset

    def total(chosen):
        best = np.zeros((14, 8))  # of each subtree, by the type of its root
        for part in range(13, 0, -1):
            offset = states[part, chosen[part]] - states[PARENTS[part], chosen[PARENTS[part]]]
            own = best[part] + springs.log_densities(moved(part, offset))[part - 1, 0, 0]
            best[PARENTS[part]] += (springs.log_transitions[part - 1] + own).max(axis=1)
        return best[0].max() + scores[range(14), chosen].sum()

    everything = [[*head, *[0] * 8] for head in product((0, 1), repeat=6)]
    assert self_occlusion.max_product(states, scores, springs).tolist() == max(
        everything, key=total
    )
