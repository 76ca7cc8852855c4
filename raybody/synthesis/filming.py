"""Rendered people with gendered betas, filmed by a fixed camera."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from raybody.body.family import BodyFamily, Gender
from raybody.body.model import BodyModel
from raybody.body.population import sample_betas
from raybody.geometry.camera import R_CAMERA_FRONTAL, Camera
from raybody.geometry.rotations import matrix_from_euler
from raybody.mocap.pose_set import PoseSet, Split, cmu_poses
from raybody.mocap.sampling import sample_poses
from raybody.rendering.backgrounds import Backgrounds
from raybody.rendering.materials import Light
from raybody.rendering.outfits import Outfit, dress
from raybody.rendering.scene import Render, Shot, render_person
from raybody.synthesis.renders import seeded

_SEQUENCES: dict[str, tuple[Outfit, ...]] = {
    "sport": ("tight",),
    "casual": ("regular",),
    "plaza": ("loose",),
    "outdoor": ("coat", "dress", "skirt"),
}


@dataclass(frozen=True)
class FilmedPerson:
    gender: Gender
    body: BodyModel
    betas: Float[np.ndarray, " betas"]


@dataclass(frozen=True)
class Filming:
    bodies: BodyFamily
    backgrounds: Backgrounds
    outfits: tuple[Outfit, ...]
    frames: int
    seed: int
    split: Split = "test"
    mocap: PoseSet | None = None

    def rng(self, number: int) -> np.random.Generator:
        return seeded(self.split, self.seed, number, 1)

    def subject(self, is_male: bool, rng: np.random.Generator) -> FilmedPerson:
        gender: Gender = "male" if is_male else "female"
        body = self.bodies.by_gender.get(gender, self.bodies.target)
        return FilmedPerson(gender, body, sample_betas(body, rng, 1)[0])

    def wardrobe(self, rng: np.random.Generator) -> dict[str, Outfit]:
        """One person's outfits, under the names of People Snapshot's sequences."""
        allowed = {n: [o for o in kinds if o in self.outfits] for n, kinds in _SEQUENCES.items()}
        return {name: kinds[rng.integers(len(kinds))] for name, kinds in allowed.items() if kinds}

    def turn_around(
        self, subject: FilmedPerson, outfit: Outfit, size: int, rng: np.random.Generator
    ) -> Iterator[Render]:
        poses = sample_poses(
            rng, self.frames, self.mocap or cmu_poses(self.split), standing=1, seated=0
        )
        headings = np.linspace(0, 360, self.frames, endpoint=False) + rng.normal(0, 10)
        views = np.stack([headings, np.full_like(headings, rng.normal(5, 5))], axis=1)
        poses[:, 0] = R_CAMERA_FRONTAL @ matrix_from_euler("yx", views) @ poses[:, 0]
        lens = rng.uniform(1, 1.8)
        place = np.array([0, -0.05, rng.uniform(2.1, 2.5) * lens]) - subject.body.joints.template[0]
        shot = Shot(Camera.for_image(size, size, lens * size), place, Light.random(rng))
        return self.film(subject, outfit, poses, shot, (size, size), rng)

    def film(
        self,
        subject: FilmedPerson,
        outfit: Outfit,
        poses: Float[np.ndarray, "frames 24 3 3"],
        shot: Shot,
        width_height: tuple[int, int],
        rng: np.random.Generator,
    ) -> Iterator[Render]:
        person = dress(subject.body, subject.betas, outfit, rng)
        background = self.backgrounds.sample(rng, width_height)
        return (render_person(person, pose, background.copy(), shot) for pose in poses)
