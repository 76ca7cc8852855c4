"""Redraw docs/measurements.png: python tools/draw_measurements.py"""

from pathlib import Path

import numpy as np
import typer
from matplotlib.figure import Figure

from raybody.body.measurements import MEASUREMENT_NAMES, tape_for
from raybody.body.model import BETAS, open_body
from raybody.geometry.camera import R_CAMERA_FRONTAL, Camera, project
from raybody.geometry.skeletons import JOINT
from raybody.rendering.materials import Light
from raybody.rendering.outfits import mannequin
from raybody.rendering.scene import draw

SIZE, DISTANCE_M = 1400, 60.0


def main(out: Path = Path("docs/measurements.png")) -> None:
    body, camera = open_body(), Camera.for_image(SIZE, SIZE, 0.52 * SIZE * DISTANCE_M)
    vertices, joints, tape = body.vertices.template, body.joints.template, tape_for(body)
    top, sole = vertices[:, 1].max(), vertices[:, 1].min()

    def placed(points: np.ndarray) -> np.ndarray:
        return (points - (0, (top + sole) / 2, 0)) @ R_CAMERA_FRONTAL + (0, 0, DISTANCE_M)

    figure = mannequin(body, np.zeros(BETAS), np.full(3, 0.95))
    canvas = np.full((SIZE, SIZE, 3), 255, np.uint8)
    draw(
        canvas,
        figure,
        placed(figure.vertices),
        camera,
        Light(np.array([0, 0, -1]), np.full(3, 0.4), 0.6),
    )
    loops = [girth.points(vertices) for girth in tape.girths]
    lines = {
        "height_cm": np.array([(-0.9, top, 0), (-0.9, sole, 0)]),
        **{
            name: loop[np.argsort(loop[:, 0] + loop[:, 1])[[0, -1]]]
            for name, loop in zip(MEASUREMENT_NAMES[1:6], loops, strict=True)
        },
        "inseam_cm": np.array([vertices[tape.crotch], (0, sole, 0)]),
        "arm_length_cm": joints[[JOINT["right_shoulder"], JOINT["right_wrist"]]],
        "shoulder_width_cm": joints[[JOINT["right_shoulder"], JOINT["left_shoulder"]]],
    }
    label_offsets = {
        "inseam_cm": (-25, -14),
        "arm_length_cm": (0, 22),
        "shoulder_width_cm": (-12, 34),
        "upper_arm_cm": (14, 14),
    }
    axes = Figure((6.5, 6.5), layout="tight").subplots()
    axes.imshow(canvas)
    for name, points in lines.items():
        pixels = project(placed(points), camera)
        (line,) = axes.plot(*pixels.T, linewidth=2.5)
        offset = label_offsets.get(name, (6, -3))
        axes.annotate(name, pixels[-1], offset, textcoords="offset points", color=line.get_color())
    axes.axis("off")
    axes.figure.savefig(out)  # type: ignore[union-attr]


if __name__ == "__main__":
    typer.run(main)
