"""Tracks against single frames, on rendered clips of CMU's motion capture.

Usage: python benchmarks/motion.py CMU_FOLDER --rate 120 [--split train] [--backgrounds FOLDER]
"""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import typer
from scipy.interpolate import CubicSpline

from raybody import Reconstructor
from raybody.body.model import open_body
from raybody.body.population import sample_betas
from raybody.cli.output import counted, print_scores
from raybody.geometry.boxes import box_of_mask
from raybody.geometry.camera import R_CAMERA_FRONTAL, Camera
from raybody.geometry.metrics import aligned_distance, mean_distance
from raybody.geometry.rotations import matrix_from_6d, matrix_from_euler
from raybody.geometry.skeletons import HIP_KEYPOINTS, JOINT, LIMB_KEYPOINTS
from raybody.io.videos import VideoReader, encode_video
from raybody.mocap.acclaim import parse_acclaim
from raybody.mocap.pose_set import Split
from raybody.mocap.retarget import retarget
from raybody.rendering.backgrounds import Backgrounds
from raybody.rendering.materials import Light
from raybody.rendering.outfits import Outfit, dress
from raybody.rendering.scene import Shot, render_person
from raybody.synthesis.renders import seeded

RATE, LONGEST_S, SIZE = 30, 2.5, (960, 540)
OUTFITS: tuple[Outfit, ...] = ("tight", "regular", "loose")
# Each clip, and the second at which it starts. No weights were trained on the test's subjects.
CLIPS = {
    "train": {
        "16_17": 1, "16_35": 0, "35_04": 0, "05_02": 4, "135_07": 3, "13_29": 2, "14_26": 5,
        "14_32": 2, "49_03": 2, "01_01": 3, "07_04": 0, "16_11": 0, "16_05": 0, "35_16": 0,
        "127_18": 0, "14_13": 6, "14_20": 8, "05_11": 1, "135_04": 3, "13_30": 6, "49_12": 2,
        "14_04": 1,
    },
    "test": {
        "06_01": 0, "08_04": 0, "39_05": 0, "39_10": 0, "09_05": 0, "09_11": 0, "02_07": 2,
        "02_08": 3, "02_10": 5, "86_01": 6,
    },
}  # fmt: skip


@dataclass(frozen=True)
class Clip:
    video: bytes
    boxes: np.ndarray
    keypoints: np.ndarray  # in the camera frame
    up: np.ndarray
    focal_px: float


def motion_of(amc: Path, rate: float, start_s: float, betas: np.ndarray) -> tuple[np.ndarray, ...]:
    """Local rotations and translations at RATE, in a Y-up frame."""
    body, text = open_body(), amc.read_text()
    motion = parse_acclaim(amc.with_name(f"{amc.parent.name}.asf").read_text(), text)
    rotations = retarget(motion, body).local_rotations
    theirs = motion.rest_positions[[motion.names.index(name) for name in ("lfemur", "lfoot")]]
    ours = body.joints.at(betas)[[JOINT["left_hip"], JOINT["left_ankle"]]]
    scale = np.linalg.norm(np.subtract(*ours)) / np.linalg.norm(np.subtract(*theirs))
    path = scale * np.array(re.findall(r"^root (\S+) (\S+) (\S+)", text, re.M), float)
    recorded_s = np.arange(len(path)) / rate
    times_s = np.arange(start_s, min(start_s + LONGEST_S, recorded_s[-1]), 1 / RATE)
    columns = CubicSpline(recorded_s, rotations.mT[..., :2, :].reshape(-1, 24, 6))(times_s)
    return matrix_from_6d(columns), CubicSpline(recorded_s, path)(times_s)


def filmed(folder: Path, rate: float, split: Split, name: str, backgrounds: Backgrounds) -> Clip:
    """By a fixed camera that looks down by up to 25 degrees, and sees all of the motion."""
    body, rng = open_body(), seeded(split, *map(int, name.split("_")))
    betas = sample_betas(body, rng, 1)[0]
    amc = folder / name.partition("_")[0] / f"{name}.amc"
    rotations, path = motion_of(amc, rate, CLIPS[split][name], betas)
    R_camera_world = R_CAMERA_FRONTAL @ matrix_from_euler("yx", rng.uniform(0, (360, 25)))
    rotations[:, 0] = R_camera_world @ rotations[:, 0]
    path = path @ R_camera_world.T
    points = (body.posed_keypoints(betas, rotations) + path[:, None]).reshape(-1, 3)
    camera = Camera.for_image(*SIZE, rng.uniform(0.75, 1.2) * np.hypot(*SIZE))
    middle = (points.min(axis=0) + points.max(axis=0)) / 2
    slopes = np.array(camera.centre_px) / camera.focal_px
    distance = ((abs(points - middle)[:, :2] + 0.25) / slopes - (points - middle)[:, 2:]).max()
    person = dress(body, betas, OUTFITS[rng.integers(len(OUTFITS))], rng)
    background, light = backgrounds.sample(rng, SIZE), Light.random(rng)
    renders = [
        render_person(person, pose, background.copy(), Shot(camera, place, light))
        for pose, place in zip(rotations, path - middle + (0, 0, distance), strict=True)
    ]
    return Clip(
        video=encode_video(render.image for render in renders),
        boxes=np.stack([box_of_mask(render.mask) for render in renders]),
        keypoints=np.stack([render.keypoints_3d for render in renders]),
        up=R_camera_world[:, 1],
        focal_px=camera.focal_px,
    )


def scores(keypoints: np.ndarray, true: np.ndarray) -> dict[str, float]:
    """Of the 12 limb joints. Accelerations are multiples of the truth's."""

    def from_hips(points: np.ndarray) -> np.ndarray:
        return (points - points[:, HIP_KEYPOINTS].mean(axis=1, keepdims=True))[:, LIMB_KEYPOINTS]

    def acceleration(points: np.ndarray) -> float:
        return np.linalg.norm(np.diff(points, 2, axis=0), axis=-1).mean()

    return {
        "error_mm": 1000 * mean_distance(from_hips(keypoints), from_hips(true)).mean(),
        "aligned_mm": 1000 * aligned_distance(from_hips(keypoints), from_hips(true)).mean(),
        "acceleration": acceleration(keypoints) / acceleration(true),
    }


def frame_by_frame(model: Reconstructor, clip: Clip, with_boxes: bool) -> dict[int, np.ndarray]:
    """`track` never gets the true boxes."""
    frames = zip(VideoReader(clip.video), clip.boxes, strict=True)
    found = (model.predict(one.photo, boxes=[box] if with_boxes else None) for one, box in frames)
    return {n: people[0].keypoints_3d for n, people in enumerate(found) if people and people[0]}


def main(folder: Path, rate: float = 120, split: Split = "test", backgrounds: str = "") -> None:
    model, photos = Reconstructor(), Backgrounds.open(backgrounds or None)
    results = defaultdict[str, list[dict[str, float]]](list)
    for name in counted(CLIPS[split], len(CLIPS[split]), "clips"):
        clip = filmed(folder, rate, split, name, photos)
        track = model.track(clip.video)[0]
        answers = {
            "frame by frame": frame_by_frame(model, clip, with_boxes=False),
            "the same, with true boxes": frame_by_frame(model, clip, with_boxes=True),
            "track": dict(zip(track.frames.tolist(), track.keypoints_3d, strict=True)),
        }
        for method, found in answers.items():
            own = scores(np.stack([*found.values()]), clip.keypoints[[*found]])
            results[method].append(own | {"frames_%": 100 * len(found) / len(clip.boxes)})
    means = {
        method: {name: round(np.mean([row[name] for row in rows]), 2) for name in rows[0]}
        for method, rows in results.items()
    }
    print_scores({f"Rendered clips of CMU's {split} subjects": means})


if __name__ == "__main__":
    typer.run(main)
