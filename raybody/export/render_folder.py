"""Rendered people as files: images, masks, their truth and a contact sheet."""

import json
from collections.abc import Iterable
from typing import Any

import cv2
import numpy as np

from raybody.body.measurements import measure
from raybody.geometry.rotations import axis_angle_from_matrix
from raybody.geometry.skeletons import KEYPOINT_BONES
from raybody.io.images import Pixels, encode_image
from raybody.io.storage import Folder
from raybody.rendering.scene import Render

FORMAT_VERSION = 1
CONTACT_SHEET = "contact_sheet.jpg"
_TILE, _COLUMNS, _ON_SHEET = 320, 6, 18


def write_renders(renders: Iterable[Render], out: Folder) -> None:
    lines, tiles = [], []
    for index, render in enumerate(renders):
        image, mask = f"images/{index:06}.jpg", f"masks/{index:06}.png"
        out.write(image, encode_image(render.image, "JPEG"))
        out.write(mask, encode_image(render.mask.astype(np.uint8) * 255, "PNG"))
        truth = {"format_version": FORMAT_VERSION, "image": image, "mask": mask} | _truth(render)
        lines.append(json.dumps(truth, default=lambda array: array.tolist()) + "\n")
        if index < _ON_SHEET:
            tiles.append(_tile(render))
    out.write("truth.jsonl", "".join(lines).encode())
    columns = min(_COLUMNS, len(tiles))
    tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % columns)
    rows = [np.hstack(tiles[start : start + columns]) for start in range(0, len(tiles), columns)]
    out.write(CONTACT_SHEET, encode_image(np.vstack(rows), "JPEG"))


def _truth(render: Render) -> dict[str, Any]:
    person, axis_angles = render.person, axis_angle_from_matrix(render.local_rotations)
    return {
        "outfit": person.outfit,
        "body_model": person.body.id,
        "betas": person.betas,
        "measurements": measure(person.body, person.betas),
        "global_orient": axis_angles[0],
        "body_pose": axis_angles[1:].ravel(),
        "transl": render.translation,
        "focal_length": render.camera.focal_px,
        "keypoints_2d": render.keypoints_2d,
        "keypoints_3d": render.keypoints_3d,
        "visible": render.visible,
    }


def _tile(render: Render) -> Pixels:
    """The picture, with an inset of its mask and keypoints: green if visible, and red if not."""
    tile = cv2.resize(render.image, (_TILE, _TILE), interpolation=cv2.INTER_AREA)
    side = _TILE // 3
    mask = cv2.resize(
        render.mask.astype(np.uint8) * 110, (side, side), interpolation=cv2.INTER_AREA
    )
    inset = cv2.cvtColor(mask, cv2.COLOR_GRAY2RGB)
    points = np.round(render.keypoints_2d * side / len(render.image)).astype(int).tolist()
    for start, end in KEYPOINT_BONES:
        cv2.line(inset, points[start], points[end], (220, 220, 220), 1, cv2.LINE_AA)
    for point, visible in zip(points, render.visible, strict=True):
        cv2.circle(inset, point, 1, (0, 255, 0) if visible else (255, 0, 0), cv2.FILLED)
    cv2.putText(
        inset, render.person.outfit, (2, 10), cv2.FONT_HERSHEY_SIMPLEX, 0.35, (255, 255, 255)
    )
    tile[:side, :side] = inset
    return tile
