"""Redraw docs/measurements.png: python tools/draw_measurements.py"""

from pathlib import Path

import numpy as np
import typer
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from raybody.body.measurements import MeasurementName, tape_for
from raybody.body.model import BETAS, open_body
from raybody.geometry.camera import R_CAMERA_FRONTAL, Camera, project
from raybody.geometry.rotations import matrix_from_euler
from raybody.rendering.materials import Light
from raybody.rendering.outfits import mannequin
from raybody.rendering.scene import draw

SIZE, DISTANCE_M = 1400, 60.0
# Where each label stands, as x and y in metres from the picture's middle.
FRONT: dict[MeasurementName, tuple[float, float]] = {
    "neck_cm": (0.3, 0.8), "upper_arm_cm": (0.5, 0.7), "wrist_cm": (0.72, 0.38),
    "chest_cm": (0.42, 0.36), "underbust_cm": (0.48, 0.28), "natural_waist_cm": (0.5, 0.2),
    "waist_cm": (0.42, 0.12), "hip_cm": (0.4, 0.01), "thigh_cm": (0.42, -0.08),
    "calf_cm": (0.38, -0.48), "shoulder_width_cm": (-0.45, 0.76),
}  # fmt: skip
BACK: dict[MeasurementName, tuple[float, float]] = {
    "height_cm": (0.7, -0.6), "across_shoulders_cm": (0.48, 0.76), "sleeve_cm": (-0.5, 0.72),
    "arm_length_cm": (0.55, 0.38), "back_length_cm": (0.5, 0.22), "outseam_cm": (-0.5, -0.3),
    "inseam_cm": (0.45, -0.4),
}  # fmt: skip


def tape_lines() -> dict[MeasurementName, np.ndarray]:
    body = open_body()
    vertices, tape = body.vertices.template, tape_for(body)
    lines = tape.paths(vertices, body.joints.template)
    for name, girth in tape.girths.items():
        loop = girth.points(vertices)
        across = np.ptp(loop[:, :2], axis=0).argmax()
        lines[name] = loop[[loop[:, across].argmin(), loop[:, across].argmax()]]
    lines["height_cm"] -= (0.92, 0, 0)
    lines["arm_length_cm"] *= (-1, 1, 1)  # on the other arm than the sleeve
    return lines


def draw_view(axes: Axes, labels: dict[MeasurementName, tuple[float, float]], yaw: float) -> None:
    figure = mannequin(open_body(), np.zeros(BETAS), np.full(3, 1.0))
    camera = Camera.for_image(SIZE, SIZE, 0.52 * SIZE * DISTANCE_M)
    middle = (figure.vertices.min(axis=0) + figure.vertices.max(axis=0)) / 2
    R_camera_body = R_CAMERA_FRONTAL @ matrix_from_euler("y", [yaw])

    def placed(points: np.ndarray) -> np.ndarray:
        return (points - middle) @ R_camera_body.T + (0, 0, DISTANCE_M)

    canvas = np.full((SIZE, SIZE, 3), 255, np.uint8)
    light = Light(np.array([0, 0, -1]), np.full(3, 0.4), 0.6)
    draw(canvas, figure, placed(figure.vertices), camera, light)
    axes.imshow(canvas // 2 + 128)
    lines = tape_lines()
    for name, (x, y) in labels.items():
        pixels = project(placed(lines[name]), camera)
        (line,) = axes.plot(*pixels.T, linewidth=2.5)
        label = project(np.array([x, -y, DISTANCE_M]), camera)
        along = np.linspace(pixels[:-1], pixels[1:], 20).reshape(-1, 2)
        nearest = along[np.linalg.norm(along - label, axis=1).argmin()]
        leader = {"arrowstyle": "-", "color": line.get_color(), "linewidth": 0.6}
        axes.annotate(name, nearest, tuple(label), ha="center", va="center", arrowprops=leader)
    axes.axis("off")


def main(out: Path = Path("docs/measurements.png")) -> None:
    figure = Figure((12, 6), layout="tight")
    front, back = figure.subplots(1, 2)
    draw_view(front, FRONT, yaw=0)
    draw_view(back, BACK, yaw=180)
    figure.savefig(out)


if __name__ == "__main__":
    typer.run(main)
