"""Procedural colours, as functions of a point's place on the T-posed body, and lighting."""

import colorsys
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from raybody.geometry.rotations import unit
from raybody.geometry.skeletons import KEYPOINT

Colour = Float[np.ndarray, " 3"]
Points = Float[np.ndarray, "points 3"]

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

    def albedo(self, rest_points: Points) -> Points:
        colours = np.tile(self.colour.astype(np.float32), (len(rest_points), 1))
        if self.pattern_waves is not None:
            colours[np.sin(rest_points @ self.pattern_waves).sum(axis=1) > 0.4] = (
                self.pattern_colour
            )
        if self.spots:
            lowest = min(spot.centre[1] - spot.radii[1] for spot in self.spots)
            near = np.flatnonzero(rest_points[:, 1] > lowest)
            folded = np.column_stack([abs(rest_points[near, 0]), rest_points[near, 1:]])
            for spot in self.spots:
                inside = np.square((folded - spot.centre) / spot.radii).sum(axis=1) < 1
                colours[near[inside]] = spot.colour
        return colours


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

    def shade(self, albedo: Points, normals_camera: Points) -> Points:
        """Values from 0 to 255."""
        facing = np.maximum(normals_camera @ self.towards_camera_frame, 0)
        # Surfaces that turn away get less of the ambient light, which outlines the limbs.
        ambient = self.ambient * (0.6 + 0.4 * abs(normals_camera[:, 2]))
        return np.minimum(255 * albedo * (ambient[:, None] + facing[:, None] * self.direct), 255)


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
    return np.array([np.interp(share, np.linspace(0, 1, len(tones)), tone) for tone in tones.T])
