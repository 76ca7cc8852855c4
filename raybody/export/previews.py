"""A result as a picture: meshes over the photo, and the largest person's side view and T-pose."""

from itertools import cycle

import cv2
import numpy as np

from raybody.body.model import BodyModel
from raybody.geometry.camera import R_CAMERA_FRONTAL, Camera
from raybody.geometry.rotations import matrix_from_axis_angle, matrix_from_euler, unit
from raybody.io.images import Photo, Pixels
from raybody.records.person import Person
from raybody.rendering.materials import Light
from raybody.rendering.outfits import MANNEQUIN_BLUE, DressedBody, mannequin
from raybody.rendering.scene import draw

Figure = tuple[DressedBody, np.ndarray]  # with its vertices in the camera frame

_HEIGHT, _MAX_PHOTO_WIDTH = 640, 1400
_SUPERSAMPLING = 2
_COLOURS = np.array([MANNEQUIN_BLUE, [0.6, 1, 0.65], [0.88, 0.68, 1], [1, 1, 0.5], [0.5, 1, 1]])
_LIGHT = Light(unit(np.array([-0.3, -0.5, -1.0])), np.full(3, 0.6), 0.45)
_PAPER, _INK = 245, (70, 70, 70)


def draw_preview(photo: Photo, people: list[Person], body: BodyModel) -> Pixels:
    """`people` must not be empty. They may lack their pose or their measurements."""
    dressed = [
        mannequin(body, person.shape.betas, colour)
        for person, colour in zip(people, cycle(_COLOURS))
    ]
    largest, sizes, caption = dressed[0], people[0].shape.measurements, "T-pose"
    if sizes:
        caption += f": {sizes['height_cm'].value:.0f} cm, {sizes['mass_kg'].value:.0f} kg"
    t_posed = largest.vertices @ R_CAMERA_FRONTAL.T
    figures = [
        (figure, figure.posed(matrix_from_axis_angle(person.axis_angles)) + person.transl)
        for figure, person in zip(dressed, people, strict=True)
        if person.transl is not None
    ]
    posed = figures[0][1] if figures else t_posed
    focal_px = people[0].focal_length * len(photo.pixels) / photo.size[1]
    panels = [
        _overlay(photo.pixels, figures, focal_px),
        _studio(largest, posed @ matrix_from_euler("y", [90]).T, 360, "from the side"),
        _studio(largest, t_posed, 560, caption),
    ]
    return np.hstack(panels)


def _overlay(photo: Pixels, figures: list[Figure], focal_px: float) -> Pixels:
    scale = min(_HEIGHT / photo.shape[0], _MAX_PHOTO_WIDTH / photo.shape[1])
    size = np.maximum(np.round(np.multiply(photo.shape[1::-1], scale)), 1).astype(int).tolist()
    photo = cv2.resize(photo, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)
    blend = cv2.addWeighted(_drawn_over(photo, figures, focal_px * scale), 0.85, photo, 0.15, 0)
    return np.pad(blend, ((0, _HEIGHT - size[1]), (0, 0), (0, 0)), constant_values=_PAPER)


def _studio(person: DressedBody, vertices: np.ndarray, width: int, caption: str) -> Pixels:
    distance = 8.0
    placed = vertices - (vertices.min(axis=0) + vertices.max(axis=0)) / 2 + (0, 0, distance)
    extent_m = np.maximum(np.ptp(vertices[:, :2], axis=0), (1, 2))
    focal_px = 0.9 * distance * np.min((width, _HEIGHT) / extent_m)
    canvas = _drawn_over(
        np.full((_HEIGHT, width, 3), _PAPER, np.uint8), [(person, placed)], focal_px
    )
    font = cv2.FONT_HERSHEY_SIMPLEX
    return cv2.putText(canvas, caption, (14, _HEIGHT - 14), font, 0.6, _INK, 1, cv2.LINE_AA)


def _drawn_over(canvas: Pixels, figures: list[Figure], focal_px: float) -> Pixels:
    large = canvas.repeat(_SUPERSAMPLING, axis=0).repeat(_SUPERSAMPLING, axis=1)
    camera = Camera.for_image(large.shape[1], large.shape[0], focal_px * _SUPERSAMPLING)
    for person, vertices in sorted(figures, key=lambda figure: -figure[1][:, 2].mean()):
        draw(large, person, vertices, camera, _LIGHT)
    return cv2.resize(large, canvas.shape[1::-1], interpolation=cv2.INTER_AREA)
