import numpy as np

from raybody.geometry.metrics import aligned_distance, mean_distance, scale_corrected_distance
from raybody.geometry.rotations import matrix_from_euler

POINTS = np.random.default_rng(0).normal(size=(3, 12, 3))


def test_each_metric_ignores_only_what_it_should():
    resized, turned = 1.3 * POINTS + 2, POINTS @ matrix_from_euler("xy", [40, 70])
    assert np.allclose(mean_distance(np.add(POINTS, (3, 0, 4)), POINTS), 5)
    assert np.allclose(scale_corrected_distance(resized, POINTS), 0)
    assert (scale_corrected_distance(turned, POINTS) > 0.5).all()
    assert np.allclose(aligned_distance(2 * turned + 1, POINTS), 0)


def test_alignment_does_not_mirror():
    assert (aligned_distance(POINTS * (1, 1, -1), POINTS) > 0.3).all()
