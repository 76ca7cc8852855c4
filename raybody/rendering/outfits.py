"""Whole outfits. The least that anyone wears is sportswear."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

import numpy as np
from jaxtyping import Float, Int

from raybody.body.kinematics import pose_skeleton
from raybody.body.model import BodyModel
from raybody.rendering.drape import Cut
from raybody.rendering.garments import CLOTH_M, Dressing
from raybody.rendering.layers import Layer
from raybody.rendering.materials import Colour, Material, random_cloth, random_hair, random_skin

Outfit = Literal["tight", "regular", "loose", "skirt", "dress", "coat"]
OUTFITS: tuple[Outfit, ...] = get_args(Outfit)
OUTFIT_SHARES = (0.22, 0.33, 0.2, 0.07, 0.08, 0.1)
CLOSE_FITTING: tuple[Outfit, ...] = ("tight", "regular")
MANNEQUIN_BLUE = np.array([0.62, 0.8, 1])
_MANNEQUIN_COLOURS = np.array(
    [MANNEQUIN_BLUE, [0.6, 1, 0.65], [0.88, 0.68, 1], [1, 1, 0.5], [0.5, 1, 1]]
)


@dataclass(frozen=True, eq=False)
class DressedBody:
    """One T-posed mesh of skin, hair and clothes, which can be posed many times."""

    body: BodyModel
    betas: Float[np.ndarray, " betas"]
    outfit: Outfit
    vertices: Float[np.ndarray, "vertices 3"]
    faces: Int[np.ndarray, "faces 3"]
    skin_weights: Float[np.ndarray, "vertices 24"]
    inside_hem_m: Float[np.ndarray, " vertices"]
    material_ids: Int[np.ndarray, " vertices"]
    materials: tuple[Material, ...]

    @cached_property
    def main_joints(self) -> Int[np.ndarray, " vertices"]:
        return self.skin_weights.argmax(axis=1).astype(np.uint8)

    def posed(
        self, local_rotations: Float[np.ndarray, "24 3 3"]
    ) -> Float[np.ndarray, "vertices 3"]:
        skeleton = pose_skeleton(
            self.body.joints.at(self.betas), local_rotations.astype(np.float32)
        )
        return skeleton.skin(self.vertices, self.skin_weights)


def dress(
    body: BodyModel,
    betas: Float[np.ndarray, " betas"],
    outfit: Outfit,
    rng: np.random.Generator,
    cloth_m: float = CLOTH_M,
) -> DressedBody:
    hair = random_hair(rng)
    dressing = Dressing(
        body, betas, random_skin(rng, body.keypoints.at(betas), hair.colour), rng, cloth_m
    )
    dressing.shoes(random_cloth(rng))
    _put_on_clothes(dressing, outfit, rng)
    fall_m = rng.uniform(0.1, 0.3) if rng.random() < 0.35 else 0
    dressing.hair(hair, 0.03 * rng.random() ** 2, fall_m)
    if outfit != "tight" and rng.random() < 0.15:
        dressing.bag(random_cloth(rng), is_backpack=rng.random() < 0.5)
    return _joined(body, betas, outfit, dressing.layers())


def mannequin(body: BodyModel, betas: Float[np.ndarray, " betas"], colour: Colour) -> DressedBody:
    """A one-coloured figure in a close top and shorts, for showing a result."""
    return _joined(body, betas, "tight", _in_sportswear(body, betas, colour).layers())


def mannequin_colour(number: int) -> Colour:
    """Tells several people apart. The first is blue."""
    return _MANNEQUIN_COLOURS[number % len(_MANNEQUIN_COLOURS)]


def painted_sportswear(
    body: BodyModel, betas: Float[np.ndarray, " betas"], colour: Colour
) -> Float[np.ndarray, "vertices 3"]:
    """The mannequin's clothes as colours, for a mesh that must stay the body's own."""
    return _in_sportswear(body, betas, colour).colours()


def _in_sportswear(body: BodyModel, betas: np.ndarray, colour: Colour) -> Dressing:
    dressing = Dressing(body, betas, Material(colour), np.random.default_rng(0))
    dressing.trousers(Material(0.45 * colour), 0.3, None)
    dressing.top(Material(0.68 * colour), 0.2, Cut(ease_m=0.007, taper=0.5))
    return dressing


def _joined(body: BodyModel, betas: np.ndarray, outfit: Outfit, layers: list[Layer]) -> DressedBody:
    sizes = [len(layer.vertices) for layer in layers]
    starts = np.cumsum([0, *sizes[:-1]])
    faces = [layer.faces + start for layer, start in zip(layers, starts, strict=True)]
    return DressedBody(
        body=body,
        betas=betas,
        outfit=outfit,
        vertices=np.ascontiguousarray(
            np.concatenate([layer.vertices for layer in layers]), np.float32
        ),
        faces=np.concatenate(faces, dtype=np.int32),
        skin_weights=np.concatenate([layer.skin_weights for layer in layers]),
        inside_hem_m=np.concatenate([layer.inside_hem_m for layer in layers]),
        material_ids=np.repeat(np.arange(len(layers)), sizes),
        materials=tuple(layer.material for layer in layers),
    )


def _put_on_clothes(dressing: Dressing, outfit: Outfit, rng: np.random.Generator) -> None:
    upper, lower = random_cloth(rng), random_cloth(rng)
    sleeve_ranges = [(0, 0.05), (0.2, 0.4), (0.9, 1)]
    sleeves = rng.uniform(*sleeve_ranges[rng.choice(3, p=(0.15, 0.45, 0.4))])
    legs = rng.uniform(0.3, 0.55) if rng.random() < 0.25 else rng.uniform(0.94, 1)

    def fitted() -> Cut:
        return Cut(rng.uniform(0.004, 0.012), rng.uniform(0.05, 0.3), 0.002)

    def baggy() -> Cut:
        return Cut(rng.uniform(0.012, 0.032), rng.uniform(0, 0.08), 0.004)

    def flared() -> Cut:
        return Cut(rng.uniform(0.008, 0.02), rng.uniform(-0.18, 0.03), 0.005)

    match outfit:
        case "tight":
            dressing.trousers(lower, rng.uniform(0.3, 1), None)
            dressing.top(upper, sleeves, None)
        case "regular":
            dressing.trousers(lower, legs, fitted())
            dressing.top(upper, sleeves, fitted())
        case "loose":
            dressing.trousers(lower, legs, baggy() if rng.random() < 0.7 else fitted())
            dressing.top(upper, max(sleeves, 0.3), baggy())
            if rng.random() < 0.15:  # a jacket over it
                dressing.top(random_cloth(rng), 1, Cut(rng.uniform(0.004, 0.014), 0.02, 0.003))
        case "skirt" | "dress":
            dressing.trousers(lower, 0.25, None)
            dressing.top(upper, sleeves, fitted() if rng.random() < 0.6 else None)
            dressing.skirt(upper if outfit == "dress" else lower, rng.uniform(0.35, 0.9), flared())
        case "coat":
            dressing.trousers(lower, 1, fitted())
            dressing.top(upper, 1, baggy())
            dressing.skirt(upper, rng.uniform(0.2, 0.6), Cut(0.008, rng.uniform(-0.08, 0), 0.004))
