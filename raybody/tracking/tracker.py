"""A video to its tracks: follow everyone, then give each one shape, one motion and a floor."""

from array import array
from dataclasses import dataclass
from typing import Any

import numpy as np

from raybody.errors import OptionError
from raybody.geometry.camera import Camera
from raybody.io.videos import VideoInput, VideoReader
from raybody.records.track import Track, VideoCaveat
from raybody.shape.known import NOTHING_KNOWN, Known
from raybody.tracking.assembly import Draft, Footage, finished
from raybody.tracking.following import Follower
from raybody.tracking.options import Progress, TrackOptions
from raybody.tracking.stages import Stages
from raybody.tracking.trail import Trail

_SHORTEST_TRACK_S = 0.4


@dataclass(frozen=True)
class Tracked:
    footage: Footage
    tracks: list[Track]
    caveats: list[VideoCaveat]

    def fields(self) -> dict[str, Any]:
        """Those of a VideoRow that come from the video, but for the tracks."""
        width, height = self.footage.size
        return {
            "status": "ok" if self.tracks else "no_person",
            "width": width,
            "height": height,
            "frames": len(self.footage.times_s),
            "caveats": self.caveats,
        }


def track_video(
    video: VideoInput, stages: Stages, options: TrackOptions, progress: Progress | None = None
) -> Tracked:
    reader = VideoReader(video, options.start_s, options.end_s)
    follower, times_s = Follower(stages), array("d")
    for frame in reader:
        follower.add(frame)
        times_s.append(frame.time_s)
        if progress:
            progress(len(times_s), max(reader.expected_frames, len(times_s)))
    camera = Camera.for_image(*frame.photo.size, options.focal_length)
    footage = Footage(frame.number + 1 - len(times_s), np.array(times_s), frame.photo.size, camera)
    drafts = [
        Draft(number, trail, trail.views.fused().given(known), footage, stages)
        for number, trail, known in _chosen(follower.trails, footage, options)
    ]
    tracks = finished(drafts)
    has_floor = [track.floor_from_camera is not None for track in tracks]
    is_fixed = [draft.viewpoint is not None for draft in drafts]
    holds: dict[VideoCaveat, bool] = {
        "truncated": reader.is_truncated,
        "camera_moves": not all(is_fixed),
        "no_floor": has_floor != is_fixed,
    }
    return Tracked(footage, tracks, [caveat for caveat, is_so in holds.items() if is_so])


def _chosen(
    trails: list[Trail], footage: Footage, options: TrackOptions
) -> list[tuple[int, Trail, Known]]:
    """With their ids, which count from the main person, and what the user knows of each."""
    shortest_s = min(_SHORTEST_TRACK_S, np.ptp(footage.times_s) / 2)
    lasting = [trail for trail in trails if trail.seen_s - trail.first_s >= shortest_s]
    lasting = [trail for trail in lasting if trail.is_steady or not shortest_s]
    lasting.sort(key=footage.area_over_time, reverse=True)
    if options.person is None or not lasting:
        return [
            (n, trail, NOTHING_KNOWN if n else options.known) for n, trail in enumerate(lasting)
        ]
    if options.person >= len(lasting):
        raise OptionError(
            f"The video has no person {options.person}. Pick from 0 to {len(lasting) - 1}.",
            "person",
        )
    return [(options.person, lasting[options.person], options.known)]
