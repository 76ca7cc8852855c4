"""`raybody lift`."""

import io
import json
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from itertools import batched
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from raybody.cli import options
from raybody.cli.output import notify
from raybody.errors import RaybodyError

if TYPE_CHECKING:
    from raybody.geometry.camera import Camera
    from raybody.pose.keypoint_files import MarkedPerson
    from raybody.reconstruct import Reconstructor

_PEOPLE_AT_ONCE = 256


def lift(
    files: Annotated[list[str], Argument(help="COCO or OpenPose JSON files, or folders of them.")],
    method: Annotated[
        options.PoseMethodName, Option("--method", "--pose-method", help=options.POSE_METHOD_HELP)
    ] = "learned",
    focal_length: Annotated[
        float | None, Option(min=1, help="In pixels.", show_default="a camera some way off")
    ] = None,
    image_size: Annotated[
        str | None, Option(help="Such as 1920x1080, for --focal-length if the file has no sizes.")
    ] = None,
    out: Annotated[str | None, Option(help="A new JSON file.", show_default="print it")] = None,
    weights: options.Weights = None,
) -> None:
    """Turn 2D keypoints into 3D ones: metres in the camera's axes, from between the hips."""
    from raybody.io.storage import open_new_file
    from raybody.pose.keypoint_files import read_keypoints
    from raybody.reconstruct import Reconstructor

    target = None if out is None else open_new_file(out)
    model = Reconstructor(weights=weights, pose_method=method)
    camera_of = partial(_camera, focal_px=focal_length, size=image_size)
    # Only the text is kept, and none is written until every file has been read.
    text, people, failed = io.BytesIO(), 0, 0
    text.write(b"[")
    for batch in batched(read_keypoints(files), _PEOPLE_AT_ONCE, strict=False):
        for row in _rows(model, batch, camera_of):
            text.write((b", " if people else b"") + json.dumps(row).encode())
            people, failed = people + 1, failed + bool(row["error"])
    text.write(b"]\n")
    if target:
        folder, name = target
        folder.write(name, text.getvalue())
    else:
        sys.stdout.buffer.write(text.getvalue())
        sys.stdout.flush()
    notify(f"Lifted {people - failed} people. {failed} had too few keypoints.")


def _rows(
    model: "Reconstructor",
    people: "Iterable[tuple[str, MarkedPerson]]",
    camera_of: "Callable[[MarkedPerson], Camera | None]",
) -> list[dict[str, Any]]:
    import numpy as np

    from raybody.pose.keypoints import MIN_GIVEN, count_given

    rows: list[dict[str, Any]] = []
    by_camera = defaultdict(list)
    for path, person in people:
        rows.append({"path": path, **person.labels, "error": None, "keypoints_3d": None})
        if count_given(person.keypoints) < MIN_GIVEN:
            rows[-1]["error"] = f"Fewer than {MIN_GIVEN} keypoints are given."
        else:
            by_camera[camera_of(person)].append((rows[-1], person.keypoints))
    for camera, seen in by_camera.items():
        joints = model.lift(np.array([keypoints for _, keypoints in seen]), camera=camera)
        for (row, _), points in zip(seen, joints.round(5).tolist(), strict=True):
            row["keypoints_3d"] = points
    return rows


def _camera(person: "MarkedPerson", focal_px: float | None, size: str | None) -> "Camera | None":
    from raybody.geometry.camera import Camera

    if focal_px is None:
        return None
    sides = person.image_size
    if size:
        typed = re.fullmatch(r"\s*(\d+)\s*[x\u00d7*,]\s*(\d+)\s*", size.lower())
        sides = (float(typed[1]), float(typed[2])) if typed else None
    if sides is None:
        raise RaybodyError("--focal-length needs the image's size. Give --image-size 1920x1080.")
    return Camera(focal_px, (sides[0] / 2, sides[1] / 2))
