"""A result as a picture: meshes over the photo, and the largest person's side view and T-pose."""

import cv2
import numpy as np

from raybody.body.measurements import MeasurementName
from raybody.body.model import BodyModel
from raybody.export.units import Units, as_text, converted
from raybody.export.upright import upright
from raybody.geometry.camera import R_CAMERA_FRONTAL, Camera
from raybody.geometry.rotations import matrix_from_axis_angle, matrix_from_euler, unit
from raybody.io.images import Photo, Pixels
from raybody.records.person import Person
from raybody.rendering.materials import Light
from raybody.rendering.outfits import MANNEQUIN_BLUE, DressedBody, mannequin, mannequin_colour
from raybody.rendering.scene import draw

Figure = tuple[DressedBody, np.ndarray]  # with its vertices in the camera frame

_HEIGHT, _MAX_PHOTO_WIDTH = 640, 1400
_LIGHT = Light(unit(np.array([-0.3, -0.5, -1.0])), np.full(3, 0.6), 0.45)
_IN_CAPTION: tuple[MeasurementName, ...] = ("height_cm", "mass_kg")
_PAPER, _INK = 245, (70, 70, 70)
_FONT, _TAG_SCALE, _TAG_LINE_PX = cv2.FONT_HERSHEY_SIMPLEX, 0.5, 19


def draw_preview(
    photo: Photo, people: list[Person], body: BodyModel, units: Units = "metric"
) -> Pixels:
    """`people` must not be empty. They may lack their pose or their measurements."""
    overlay = with_tags(draw_overlay(photo, people, body), people, photo.size)
    return beside_studio_views(overlay, people[0], body, units)


def draw_overlay(photo: Photo, people: list[Person], body: BodyModel) -> Pixels:
    """The bodies over the photo, at the preview's size. The first is blue."""
    figures = []
    for number, person in enumerate(people):
        if person.transl is not None:
            dressed = mannequin(body, person.shape.betas, mannequin_colour(number))
            figures.append((dressed, _posed(dressed, person)))
    width, height = photo.size
    scale = min(_HEIGHT / height, _MAX_PHOTO_WIDTH / width)
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    is_shrunk = size[1] < len(photo.pixels)
    pixels = cv2.resize(
        photo.pixels, size, interpolation=cv2.INTER_AREA if is_shrunk else cv2.INTER_CUBIC
    )
    drawn = drawn_over(pixels, figures, people[0].focal_length * scale)
    return cv2.addWeighted(drawn, 0.85, pixels, 0.15, 0)


def with_tags(overlay: Pixels, people: list[Person], photo_size: tuple[int, int]) -> Pixels:
    """Above each box: the person's number from 1, their confidence and their caveats."""
    tagged, scale = overlay.copy(), overlay.shape[1] / photo_size[0]
    for number, person in reversed(list(enumerate(people, start=1))):  # the largest on top
        confidence = "" if person.confidence is None else f": {person.confidence:.2f}"
        crown = scale * np.array([person.box[::2].mean(), person.box[1]])
        _draw_tag(tagged, [f"{number}{confidence}", *person.all_caveats], crown)
    return tagged


def beside_studio_views(
    overlay: Pixels, person: Person, body: BodyModel, units: Units = "metric"
) -> Pixels:
    dressed = mannequin(body, person.shape.betas, MANNEQUIN_BLUE)
    sizes, caption = person.shape.measurements, "T-pose"
    if sizes:
        shown = (converted(name, sizes[name], units) for name in _IN_CAPTION)
        caption += ": " + ", ".join(as_text(name, size.value) for name, size in shown)
    t_posed = dressed.vertices @ R_CAMERA_FRONTAL.T
    posed = t_posed if person.transl is None else _posed(dressed, upright(person, body))
    panels = [
        np.pad(overlay, ((0, _HEIGHT - len(overlay)), (0, 0), (0, 0)), constant_values=_PAPER),
        _studio(dressed, posed @ matrix_from_euler("y", [90]).T, 360, "from the side"),
        _studio(dressed, t_posed, 560, caption),
    ]
    return np.hstack(panels)


def _draw_tag(canvas: Pixels, lines: list[str], above: np.ndarray) -> None:
    widths = [cv2.getTextSize(line, _FONT, _TAG_SCALE, 1)[0][0] + 6 for line in lines]
    size = np.array([max(widths), _TAG_LINE_PX * len(lines)])
    corner, room = above - size * (0.5, 1), canvas.shape[1::-1] - size
    left, top = np.minimum(corner, room).clip(0).astype(int).tolist()
    for line, width in zip(lines, widths, strict=True):
        canvas[top : top + _TAG_LINE_PX, left : left + width] = _PAPER
        top += _TAG_LINE_PX
        cv2.putText(canvas, line, (left + 3, top - 5), _FONT, _TAG_SCALE, _INK, 1, cv2.LINE_AA)


def _posed(dressed: DressedBody, person: Person) -> np.ndarray:
    return dressed.posed(matrix_from_axis_angle(person.axis_angles)) + person.transl


def _studio(person: DressedBody, vertices: np.ndarray, width: int, caption: str) -> Pixels:
    distance = 8.0
    placed = vertices - (vertices.min(axis=0) + vertices.max(axis=0)) / 2 + (0, 0, distance)
    extent_m = np.maximum(np.ptp(vertices[:, :2], axis=0), (1, 2))
    focal_px = 0.9 * distance * np.min((width, _HEIGHT) / extent_m)
    canvas = drawn_over(
        np.full((_HEIGHT, width, 3), _PAPER, np.uint8), [(person, placed)], focal_px
    )
    return cv2.putText(canvas, caption, (14, _HEIGHT - 14), _FONT, 0.6, _INK, 1, cv2.LINE_AA)


def drawn_over(
    canvas: Pixels, figures: list[Figure], focal_px: float, supersampling: int = 2
) -> Pixels:
    large = cv2.resize(
        canvas, None, fx=supersampling, fy=supersampling, interpolation=cv2.INTER_NEAREST
    )
    camera = Camera.for_image(large.shape[1], large.shape[0], focal_px * supersampling)
    for person, vertices in sorted(figures, key=lambda figure: -figure[1][:, 2].mean()):
        draw(large, person, vertices, camera, _LIGHT)
    return cv2.resize(large, canvas.shape[1::-1], interpolation=cv2.INTER_AREA)
