"""A video again, with the tracked bodies drawn over it and numbered."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

import cv2
import numpy as np

from raybody.body.model import BodyModel
from raybody.export.previews import Figure, drawn_over
from raybody.geometry.camera import Camera, project
from raybody.geometry.rotations import matrix_from_axis_angle
from raybody.io.images import Photo, Pixels
from raybody.io.videos import TimedFrame
from raybody.records.track import Track
from raybody.rendering.outfits import DressedBody, mannequin, mannequin_colour

_MAX_PIXELS = 1280 * 720
_OPACITY = 0.8  # so that the person shows through, and a bad fit can be seen
_MANNEQUINS_KEPT = 64
_FONT, _INK, _TAG_RADIUS_PX = cv2.FONT_HERSHEY_SIMPLEX, (20, 20, 20), 14


def overlay_frames(
    frames: Iterable[TimedFrame], tracks: list[Track], body: BodyModel
) -> Iterator[tuple[float, Pixels]]:
    """Each one's time and picture. A body is drawn in its track's colour."""

    @lru_cache(_MANNEQUINS_KEPT)
    def dressed(place: int) -> DressedBody:
        return mannequin(body, tracks[place].shape.betas, mannequin_colour(tracks[place].id))

    for frame in frames:
        figures: dict[int, Figure] = {}
        for place, track in enumerate(tracks):
            if person := track.person_in(frame.number):
                posed = dressed(place).posed(matrix_from_axis_angle(person.axis_angles))
                figures[track.id] = dressed(place), posed + person.transl
        pixels = _scaled_down(frame.photo)
        if figures:
            focal_px = tracks[0].focal_length * pixels.shape[1] / frame.photo.size[0]
            pixels = _with_figures(pixels, figures, focal_px)
        yield frame.time_s, pixels


def _scaled_down(photo: Photo) -> Pixels:
    """With even sides, as H.264 needs."""
    scale = min(np.sqrt(_MAX_PIXELS / np.prod(photo.size)), 1)
    size = [max(round(side * scale / 2) * 2, 2) for side in photo.size]
    return cv2.resize(photo.pixels, size, interpolation=cv2.INTER_AREA)


def _with_figures(pixels: Pixels, figures: dict[int, Figure], focal_px: float) -> Pixels:
    drawn = drawn_over(pixels, list(figures.values()), focal_px, supersampling=1)
    drawn = cv2.addWeighted(drawn, _OPACITY, pixels, 1 - _OPACITY, 0)
    size = np.array(pixels.shape[1::-1])
    camera = Camera.for_image(size[0], size[1], focal_px)
    for number, (_, vertices) in figures.items():
        top = project(vertices[vertices[:, 1].argmin()], camera) - (0, 1.5 * _TAG_RADIUS_PX)
        _tag(drawn, number, np.clip(top, _TAG_RADIUS_PX, size - _TAG_RADIUS_PX))
    return drawn


def _tag(pixels: Pixels, number: int, centre_px: np.ndarray) -> None:
    x, y = centre_px.astype(int).tolist()
    colour = (255 * mannequin_colour(number)).tolist()
    cv2.circle(pixels, (x, y), _TAG_RADIUS_PX, colour, cv2.FILLED, cv2.LINE_AA)
    (width, height), _ = cv2.getTextSize(str(number), _FONT, 0.55, 1)
    corner = x - width // 2, y + height // 2
    cv2.putText(pixels, str(number), corner, _FONT, 0.55, _INK, 1, cv2.LINE_AA)
