"""From a request's video to its tracks, in the format that it asks for."""

import io
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_args

from fastapi import HTTPException, Response

from raybody.body.model import BodyModel
from raybody.errors import ClipError
from raybody.export.overlay_video import overlay_frames
from raybody.export.track_files import (
    OVERLAY_SUFFIX,
    SCENE_SUFFIX,
    MotionFormat,
    motion_file,
    scene_file,
)
from raybody.io.videos import TimedFrame, VideoReader, write_video
from raybody.reconstruct import Reconstructor
from raybody.records.track import VIDEO_ADVICE, Track, VideoRow
from raybody.serving.clip_lane import Deadline
from raybody.serving.downloads import Download, bundle, stem_of
from raybody.serving.protocol import CAVEATS_HEADER, MAX_CLIP_FRAMES
from raybody.serving.schema import ClipOptions
from raybody.serving.uploads import Upload
from raybody.shape.known import Known
from raybody.tracking.options import TrackOptions

MEDIA_TYPES = {
    "json": "application/json",
    "glb": "model/gltf-binary",
    "bvh": "application/octet-stream",
    "npz": "application/zip",
    "csv": "text/csv",
    "mp4": "video/mp4",
}


def answer_clip(
    model: Reconstructor, uploads: list[Upload], options: ClipOptions, deadline: Deadline
) -> Response:
    def on_progress(done: int, expected: int) -> None:
        deadline.check()
        if max(done, expected) > MAX_CLIP_FRAMES:
            raise HTTPException(
                413,
                f"The video is over the server's limit of {MAX_CLIP_FRAMES} frames. "
                "Trim it, or use `raybody track`.",
            )

    if len(uploads) > 1:
        raise HTTPException(400, f"The form holds {len(uploads)} files. Send one video.")
    (upload,) = uploads
    if not upload.data:
        raise HTTPException(400, "The video is empty. Send its bytes.")
    asked = TrackOptions(
        Known(options.height_cm), person=options.person, focal_length=options.focal_length
    )
    try:
        row = model.track_row(upload.name, upload.data, asked, on_progress)
    except ClipError as error:
        raise HTTPException(415, str(error)) from None
    files = _Files(row, upload.data, model.body, deadline)
    response = files.in_format(options.format if row.tracks else "json").response()
    response.headers[CAVEATS_HEADER] = ",".join(row.caveats)
    return response


@dataclass(frozen=True)
class _Files:
    row: VideoRow
    video: bytes
    body: BodyModel
    deadline: Deadline

    def in_format(self, kind: str) -> Download:
        match kind:
            case "json":
                return self._json()
            case "scene":
                return self._scene()
            case "mp4":
                return self._overlay()
            case "all":
                return self._all()
        return self._motion(self.row.tracks[0], kind)

    def _all(self) -> Download:
        advice = json.dumps([VIDEO_ADVICE[caveat] for caveat in self.row.caveats])
        parts = {
            "json": self._json(),
            "notes": self._named(".notes.json", advice.encode()),
            "scene": self._scene(),
            "mp4": self._overlay(),
        }
        for track in self.row.tracks:
            for kind in get_args(MotionFormat):
                parts[f"{track.id}.{kind}"] = self._motion(track, kind)
        return bundle(stem_of(self.row.path, "video"), parts)

    def _json(self) -> Download:
        return self._named(".json", self.row.model_dump_json().encode())

    def _scene(self) -> Download:
        return self._named(SCENE_SUFFIX, scene_file(self.row.tracks, self.body))

    def _motion(self, track: Track, kind: str) -> Download:
        return self._named(f".{track.id}.{kind}", motion_file(track, self.body, kind))

    def _overlay(self) -> Download:
        def frames() -> Iterator[TimedFrame]:
            for frame in VideoReader(self.video):
                self.deadline.check()
                yield frame

        write_video(file := io.BytesIO(), overlay_frames(frames(), self.row.tracks, self.body))
        return self._named(OVERLAY_SUFFIX, file.getvalue())

    def _named(self, suffix: str, content: bytes) -> Download:
        kind = suffix.rpartition(".")[2]
        name = stem_of(self.row.path, "video") + suffix
        return Download(name, content, MEDIA_TYPES[kind], is_inline=kind == "json")
