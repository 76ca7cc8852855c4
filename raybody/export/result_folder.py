"""Each photo's or video's results as files, in a folder that may hold the user's own."""

import itertools
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from raybody.body.model import BodyModel
from raybody.export import PREVIEW_SUFFIX
from raybody.export.meshes import PlacedBody
from raybody.export.overlay_video import overlay_frames
from raybody.export.previews import draw_preview
from raybody.export.units import Units
from raybody.io.images import Photo, encode_image
from raybody.io.storage import Folder
from raybody.io.videos import TimedFrame, write_video
from raybody.records.person import Row, SubjectRow
from raybody.records.track import VideoRow

_OUR_FILE = re.compile(
    r"(.*)\.(json|preview\.jpg|overlay\.mp4|scene\.glb|\d+\.(glb|bvh|npz|csv))", re.S
)


class ResultFolder:
    def __init__(self, folder: Folder, body: BodyModel, units: Units = "metric") -> None:
        self._folder, self._body, self._units = folder, body, units
        self._stems = {match[1] for name in folder.names() if (match := _OUR_FILE.fullmatch(name))}

    def write_photo(self, path: str, photo: Photo, row: Row) -> None:
        stem = self._unused_stem(Path(path).stem)
        for number, person in enumerate(row.people):
            mesh = PlacedBody.posed(self._body, person)
            self._folder.write(f"{stem}.{number}.glb", mesh.to_bytes("glb"))
        self._folder.write(f"{stem}.json", row.model_dump_json(indent=1).encode())
        if row.people:
            preview = draw_preview(photo, row.people, self._body, self._units)
            self._folder.write(f"{stem}{PREVIEW_SUFFIX}", encode_image(preview, "JPEG"))

    def write_subject(self, row: SubjectRow) -> None:
        stem, mesh = self._unused_stem("person"), PlacedBody.t_posed(self._body, row.sure_shape())
        self._folder.write(f"{stem}.json", row.model_dump_json(indent=1).encode())
        self._folder.write(f"{stem}.0.glb", mesh.to_bytes("glb"))

    def write_tracks(
        self, row: VideoRow, kinds: Collection[str], frames: Iterable[TimedFrame]
    ) -> str:
        """Returns the files' stem. The row goes first, as `export` can make the rest from it."""
        from raybody.export import track_files  # which imports pandas, so only on demand

        stem = self._unused_stem(Path(row.path).stem)
        self._folder.write(f"{stem}.json", row.model_dump_json().encode())
        track_files.write_motion_files(self._folder, stem, row.tracks, self._body, kinds)
        if row.tracks and "mp4" in kinds:
            with self._folder.writing(stem + track_files.OVERLAY_SUFFIX) as file:
                write_video(file, overlay_frames(frames, row.tracks, self._body))
        return stem

    def _unused_stem(self, wanted: str) -> str:
        """Never over another file: two photos may share a name."""
        stems = itertools.chain([wanted], (f"{wanted}-{copy}" for copy in itertools.count(2)))
        self._stems.add(stem := next(stem for stem in stems if stem not in self._stems))
        return stem
