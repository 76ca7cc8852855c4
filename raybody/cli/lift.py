"""`raybody lift`."""

import json
import re
from collections import defaultdict
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from raybody.cli import options
from raybody.cli.output import notify
from raybody.errors import RaybodyError

if TYPE_CHECKING:
    from raybody.geometry.camera import Camera
    from raybody.pose.keypoint_files import MarkedPerson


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
    import numpy as np

    from raybody.io.storage import open_new_file
    from raybody.pose.keypoint_files import read_keypoints
    from raybody.pose.keypoints import MIN_GIVEN, count_given
    from raybody.reconstruct import Reconstructor

    target = None if out is None else open_new_file(out)
    rows: list[dict[str, Any]] = []
    by_camera = defaultdict(list)
    for path, person in read_keypoints(files):
        rows.append({"path": path, **person.labels, "error": None, "keypoints_3d": None})
        if count_given(person.keypoints) < MIN_GIVEN:
            rows[-1]["error"] = f"Fewer than {MIN_GIVEN} keypoints are given."
        else:
            by_camera[_camera(person, focal_length, image_size)].append(
                (rows[-1], person.keypoints)
            )
    model = Reconstructor(weights=weights)
    for camera, people in by_camera.items():
        joints = model.lift(np.array([keypoints for _, keypoints in people]), method, camera)
        for (row, _), points in zip(people, joints.round(5).tolist(), strict=True):
            row["keypoints_3d"] = points
    if target:
        target[0].write(target[1], json.dumps(rows).encode())
    else:
        print(json.dumps(rows))
    lifted = sum(map(len, by_camera.values()))
    notify(f"Lifted {lifted} people. {len(rows) - lifted} had too few keypoints.")


def _camera(person: "MarkedPerson", focal_px: float | None, size: str | None) -> "Camera | None":
    from raybody.geometry.camera import Camera

    if focal_px is None:
        return None
    typed = re.fullmatch(r"\s*(\d+)\s*[x\u00d7*,]\s*(\d+)\s*", (size or "").lower())
    sides = (float(typed[1]), float(typed[2])) if typed else None if size else person.image_size
    if sides is None:
        raise RaybodyError("--focal-length needs the image's size. Give --image-size 1920x1080.")
    return Camera(focal_px, (sides[0] / 2, sides[1] / 2))
