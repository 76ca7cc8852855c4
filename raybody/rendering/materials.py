"""Procedural colours, as functions of a point's place on the T-posed body, and lights."""

import colorsys
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float

from raybody.geometry.rotations import unit
from raybody.geometry.skeletons import KEYPOINT

Colour = Float[np.ndarray, " 3"]

_SKIN_TONES = np.array([[0.96, 0.8, 0.7], [0.82, 0.6, 0.45], [0.58, 0.38, 0.26], [0.3, 0.19, 0.13]])
_HAIR_TONES = np.array([[0.04, 0.04, 0.04], [0.16, 0.1, 0.06], [0.4, 0.25, 0.12], [0.8, 0.7, 0.5]])


@dataclass(frozen=True)
class Spot:
    """An ellipsoid of paint, mirrored left and right."""

    centre: Float[np.ndarray, " 3"]
    radii: tuple[float, float, float]
    colour: Colour


@dataclass(frozen=True)
class Material:
    colour: Colour
    pattern_colour: Colour | None = None
    pattern_waves: Float[np.ndarray, "3 waves"] | None = None  # one gives stripes, two checks
    spots: tuple[Spot, ...] = ()

    @cached_property
    def as_arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Both colours, the waves, and each spot's centre, radii and colour."""
        other = self.colour if self.pattern_colour is None else self.pattern_colour
        waves = np.empty((3, 0)) if self.pattern_waves is None else self.pattern_waves
        spots = [(spot.centre, spot.radii, spot.colour) for spot in self.spots]
        colours = np.array([self.colour, other], float)
        return colours, np.array(waves, float, order="C"), np.array(spots, float).reshape(-1, 3, 3)


@dataclass(frozen=True)
class Light:
    towards_camera_frame: Float[np.ndarray, " 3"]
    direct: Colour
    ambient: float

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Light":
        direction = unit(rng.normal((0, -0.7, -0.9), (0.7, 0.4, 0.4)))
        return cls(
            direction, rng.uniform(0.35, 0.8) * rng.normal(1, 0.06, 3), rng.uniform(0.3, 0.6)
        )


def random_cloth(rng: np.random.Generator) -> Material:
    def colour() -> Colour:
        hue = rng.uniform(0.13, 1)  # no skin tones, in which people would look undressed
        return np.array(colorsys.hsv_to_rgb(hue, rng.beta(0.8, 1.3), rng.uniform(0.1, 1)))

    if rng.random() < 0.6:
        return Material(colour())
    waves = rng.normal(0, rng.uniform(20, 90), (3, rng.integers(1, 5))).astype(np.float32)
    return Material(colour(), colour(), waves)


def random_hair(rng: np.random.Generator) -> Material:
    colour = _between(_HAIR_TONES, rng.random() ** 1.5)
    return Material(colour, 0.75 * colour, rng.normal(0, (300, 20, 300), (3, 3)).T)


def random_skin(
    rng: np.random.Generator, rest_keypoints: Float[np.ndarray, "17 3"], hair: Colour
) -> Material:
    colour = _between(_SKIN_TONES, rng.random())
    eye, nose = rest_keypoints[KEYPOINT["left_eye"]], rest_keypoints[KEYPOINT["nose"]]
    spots = (
        Spot(eye, (0.015, 0.006, 0.04), np.full(3, 0.8)),
        Spot(eye, (0.007, 0.007, 0.04), np.full(3, 0.08)),
        Spot(np.add(eye, (0.002, 0.019, 0)), (0.022, 0.004, 0.04), 0.7 * hair),
        Spot(np.add(nose, (0, -0.036, -0.01)), (0.024, 0.007, 0.04), colour * (0.85, 0.55, 0.6)),
    )
    return Material(colour, spots=spots)


def _between(tones: np.ndarray, share: float) -> Colour:
    index, part = divmod(share * (len(tones) - 1), 1)
    return (1 - part) * tones[int(index)] + part * tones[int(index) + 1]
