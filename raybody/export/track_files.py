"""A video's tracks as files for other programs."""

from collections.abc import Collection
from typing import Literal, get_args

from raybody.body.model import BodyModel
from raybody.export.amass_file import to_amass_npz
from raybody.export.bvh_file import to_bvh
from raybody.export.gltf import to_animated_glb
from raybody.export.joint_table import joint_table
from raybody.export.performance import Performance
from raybody.export.spreadsheets import to_csv
from raybody.io.storage import Folder
from raybody.records.track import Track

MotionFormat = Literal["glb", "bvh", "npz", "csv"]
SCENE_SUFFIX, OVERLAY_SUFFIX = ".scene.glb", ".overlay.mp4"


def motion_file(track: Track, body: BodyModel, kind: str) -> bytes:
    performance = Performance.of(track, body)
    match kind:
        case "glb":
            return to_animated_glb([performance])
        case "bvh":
            return to_bvh(performance)
        case "npz":
            return to_amass_npz(performance)
    return to_csv(joint_table(track, performance))


def scene_file(tracks: list[Track], body: BodyModel) -> bytes:
    return to_animated_glb([Performance.of(track, body) for track in tracks])


def write_motion_files(
    out: Folder, stem: str, tracks: list[Track], body: BodyModel, kinds: Collection[str]
) -> None:
    for kind in get_args(MotionFormat):
        if kind in kinds:
            for track in tracks:
                out.write(f"{stem}.{track.id}.{kind}", motion_file(track, body, kind))
    if tracks and "glb" in kinds:
        out.write(stem + SCENE_SUFFIX, scene_file(tracks, body))
