"""An endless, seeded stream of rendered people."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from raybody.body.model import BodyModel
from raybody.body.population import sample_betas
from raybody.mocap.pose_set import Split
from raybody.mocap.sampling import sample_poses
from raybody.rendering.backgrounds import Backgrounds
from raybody.rendering.outfits import OUTFIT_SHARES, OUTFITS, dress
from raybody.rendering.scene import Render, render_person
from raybody.rendering.views import sample_views


@dataclass(frozen=True)
class RenderConfig:
    split: Split
    size: int = 512
    backgrounds: Backgrounds = field(default_factory=Backgrounds)
    views_per_person: int = 1  # dressing costs more than drawing


def seeded(split: Split, *seeds: int) -> np.random.Generator:
    """No seed of one split gives the people of the other."""
    return np.random.default_rng([int(split == "test"), *seeds])


def render_people(
    body: BodyModel, config: RenderConfig, rng: np.random.Generator
) -> Iterator[Render]:
    while True:
        for betas in sample_betas(body, rng, 16):
            person = dress(body, betas, OUTFITS[rng.choice(len(OUTFITS), p=OUTFIT_SHARES)], rng)
            poses = sample_poses(rng, config.views_per_person, config.split, 0.45, seated=0.08)
            poses[:, 0] = sample_views(rng, len(poses), frontal=0.6) @ poses[:, 0]
            for pose in poses:
                background = config.backgrounds.sample(rng, (config.size, config.size))
                yield render_person(person, pose, background, rng)
