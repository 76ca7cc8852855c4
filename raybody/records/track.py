"""What raybody says about a video. These classes define both the JSON and the Parquet schema."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field, field_validator

from raybody.geometry.camera import Camera
from raybody.io.storage import as_utf8
from raybody.records.person import Person, Points, Shape, Vector, _array, _Record

VideoCaveat = Literal["truncated", "camera_moves", "no_floor"]
VIDEO_ADVICE: dict[VideoCaveat, str] = {
    "truncated": "The video is damaged or cut short. This is the part that could be read.",
    "camera_moves": "The camera moves, so motion there is relative to it, with no floor.",
    "no_floor": "Somebody's feet were not seen on the ground, so their track has no floor.",
}

Numbers = Annotated[np.ndarray, _array(list[int], np.int64)]
FlagsByFrame = Annotated[np.ndarray, _array(list[list[bool]], bool)]
PointsByFrame = Annotated[np.ndarray, _array(list[list[list[float]]], np.float64)]


class Track(_Record):
    """One person over consecutive frames. The arrays are `Person`'s, with time first."""

    id: int
    shape: Shape
    frames: Numbers  # counted from the video's first, which is 0
    times_s: Vector
    box: Points
    confidence: Vector  # 0 where the person was not seen, and the motion is filled in
    keypoints_2d: PointsByFrame
    occluded: FlagsByFrame
    keypoints_3d: PointsByFrame
    global_orient: Points
    body_pose: Points
    transl: Points
    focal_length: float
    floor_from_camera: Points | None = None  # 4x4, to a Y-up frame whose XZ plane is the floor

    @property
    def axis_angles(self) -> np.ndarray:
        """In each frame, the local rotation of each of the 24 joints."""
        return np.hstack([self.global_orient, self.body_pose]).reshape(len(self.frames), -1, 3)

    def person_in(self, frame: int) -> Person | None:
        """As if that frame of the video were a photo."""
        index = int(np.searchsorted(self.frames, frame))
        if index == len(self.frames) or self.frames[index] != frame:
            return None
        names = (
            "box", "keypoints_2d", "occluded", "keypoints_3d", "global_orient", "body_pose",
            "transl",
        )  # fmt: skip
        return Person(
            **{name: getattr(self, name)[index] for name in names},
            score=self.confidence[index],
            keypoint_confidence=self.confidence[index] * ~self.occluded[index],
            focal_length=self.focal_length,
            shape=self.shape,
        )


class VideoRow(_Record):
    path: str
    status: Literal["ok", "no_person", "error"]
    error: str | None = None
    width: int | None = None  # as displayed
    height: int | None = None
    frames: int = 0  # how many were read
    model_id: str
    caveats: list[VideoCaveat] = Field(default=[])
    tracks: list[Track] = Field(default=[])  # the main person first

    @classmethod
    def failed(cls, path: str, error: Exception, model_id: str) -> "VideoRow":
        return cls(path=path, status="error", error=str(error), model_id=model_id)

    def camera_of(self, track: Track) -> Camera:
        return Camera.for_image(self.width or 0, self.height or 0, track.focal_length)

    @field_validator("path", "error", mode="before")
    @classmethod
    def _escape_stray_bytes(cls, text: str | None) -> str | None:
        return text and as_utf8(text)
