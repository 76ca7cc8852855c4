"""An endless, seeded stream of rendered people."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import cycle

import cv2
import numpy as np

from raybody.body.model import BodyModel
from raybody.body.population import sample_betas
from raybody.io.images import Pixels
from raybody.mocap.pose_set import PoseSet, Split, cmu_poses
from raybody.mocap.sampling import sample_poses
from raybody.rendering.backgrounds import Backgrounds
from raybody.rendering.outfits import OUTFIT_SHARES, OUTFITS, Outfit, dress
from raybody.rendering.scene import Render, render_person
from raybody.rendering.views import sample_views
from raybody.shape.fusion import VIEWS_PER_PERSON

_PEOPLE_AT_ONCE = 16


@dataclass(frozen=True)
class RenderConfig:
    split: Split
    size: int = 512
    backgrounds: Backgrounds = field(default_factory=Backgrounds)
    views_per_person: int = 1  # dressing costs more than drawing
    outfits_per_person: int = 1  # worn in turns
    bystander_share: float = 0.0
    outfits: tuple[Outfit, ...] = OUTFITS
    mocap: PoseSet | None = None  # in place of CMU's and the procedural poses
    standing_share: float = 0.45
    seated_share: float = 0.08
    frontal_share: float = 0.6
    tilt: float = 1.0  # scales the camera's pitch and roll


def training_renders(
    backgrounds: Backgrounds, outfits: tuple[Outfit, ...] = OUTFITS
) -> RenderConfig:
    return RenderConfig(
        "train", 320, backgrounds, views_per_person=VIEWS_PER_PERSON, outfits_per_person=2,
        bystander_share=0.12, outfits=outfits,
    )  # fmt: skip


def seeded(split: Split, *seeds: int) -> np.random.Generator:
    """No seed of one split gives the people of the other."""
    return np.random.default_rng([int(split == "test"), *seeds])


def render_people(
    body: BodyModel, config: RenderConfig, rng: np.random.Generator
) -> Iterator[Render]:
    shares = np.where(np.isin(OUTFITS, config.outfits), OUTFIT_SHARES, 0)
    mocap = config.mocap or cmu_poses(config.split)
    everyday_shares = (0.0, 0.0) if config.mocap else (config.standing_share, config.seated_share)
    previous = None
    while True:
        poses = sample_poses(
            rng, _PEOPLE_AT_ONCE * config.views_per_person, mocap, *everyday_shares
        )
        poses[:, 0] = sample_views(rng, len(poses), config.frontal_share, config.tilt) @ poses[:, 0]
        for number, betas in enumerate(sample_betas(body, rng, _PEOPLE_AT_ONCE)):
            kinds = rng.choice(len(OUTFITS), config.outfits_per_person, p=shares / shares.sum())
            outfits = [dress(body, betas, OUTFITS[kind], rng) for kind in kinds]
            for pose, person in zip(poses[number::_PEOPLE_AT_ONCE], cycle(outfits)):
                background = config.backgrounds.sample(rng, (config.size, config.size))
                if previous and rng.random() < config.bystander_share:
                    _add_bystander(background, previous, rng)
                previous = render_person(person, pose, background, rng)
                yield previous


def _add_bystander(background: Pixels, other: Render, rng: np.random.Generator) -> None:
    size, scale = len(background), rng.uniform(0.5, 1)
    offset = rng.uniform((0.15, -0.1), (0.4, 0.05)) * (int(rng.choice([-1, 1])), 1)
    x, y = size * ((1 - scale) / 2 + offset)
    cut_out = np.dstack([other.image, other.parts])
    moved = cv2.warpAffine(
        cut_out, np.array([[scale, 0, x], [0, scale, y]]), (size, size), flags=cv2.INTER_NEAREST
    )
    np.copyto(background, moved[..., :3], where=moved[..., 3:] > 0)


def as_photographed(image: Pixels, rng: np.random.Generator) -> Pixels:
    """A little soft, and sometimes coarse or compressed."""
    size = len(image)
    if rng.random() < 0.2:
        small = int(size * rng.uniform(0.25, 0.7))
        image = cv2.resize(
            cv2.resize(image, (small, small), interpolation=cv2.INTER_AREA), (size, size)
        )
    else:
        image = cv2.GaussianBlur(image, (3, 3), rng.uniform(0.3, 0.8))
    if rng.random() < 0.3:
        _, jpeg = cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(35, 90))))
        image = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))
    return image
