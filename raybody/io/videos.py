"""Video files to upright RGB frames with square pixels, and back."""

import io
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypeGuard

import numpy as np

from raybody.errors import ClipError
from raybody.io.images import Pixels

if TYPE_CHECKING:
    import av

MAX_BYTES = 4 << 30
_MAX_PIXEL_ASPECT = 4
_EXTENSIONS = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm")
# FFmpeg also reads playlists, which would let a file name other files and hosts.
_OPTIONS = {"format_whitelist": "mov,avi,matroska"}


def has_video_extension(name: str) -> bool:
    return name.lower().endswith(_EXTENSIONS)


def is_video(source: object) -> TypeGuard[str | os.PathLike[str]]:
    return isinstance(source, str | os.PathLike) and has_video_extension(os.fspath(source))


def read_frames(path: str | os.PathLike[str], at_most: int) -> Iterator[Pixels]:
    """Evenly spread over a local video."""
    try:
        check_size(Path(path).stat().st_size)
        data = Path(path).read_bytes()
    except OSError as error:
        raise ClipError(f"Cannot read the file: {error.strerror}.") from error
    count = count_frames(data)
    return (pixels for _, pixels in decode_frames(data, range(0, count, count // at_most + 1)))


def check_size(size_bytes: int) -> None:
    if size_bytes > MAX_BYTES:
        raise ClipError(f"The video is over the limit of {MAX_BYTES >> 30} GiB. Trim it.")


def count_frames(data: bytes) -> int:
    """Without decoding them."""
    with _opened(data) as video:
        return sum(packet.size > 0 and not packet.is_discard for packet in video.demux(video=0))


def decode_frames(data: bytes, wanted: Iterable[int]) -> Iterator[tuple[int, Pixels]]:
    """One pass from the start. Seeking would decode each group of pictures again and again."""
    remaining = set(wanted)
    with _opened(data) as video:
        video.streams.video[0].cctx.thread_count = 1
        pixel_aspect = float(video.streams.video[0].sample_aspect_ratio or 1)
        if not 1 / _MAX_PIXEL_ASPECT <= pixel_aspect <= _MAX_PIXEL_ASPECT:
            raise ClipError(
                f"The video says that its pixels are {pixel_aspect:.3g} times as wide as tall. "
                "Save it again with square pixels."
            )
        for index, frame in enumerate(video.decode(video=0)):
            if frame.is_corrupt:
                raise ClipError(f"The video is damaged at frame {index}.")
            if index in remaining:
                remaining.remove(index)
                yield index, _as_displayed(frame, pixel_aspect)
            if not remaining:
                return
    raise ClipError(f"The video ends before frame {min(remaining, default=0)}.")


def encode_video(frames: Iterable[Pixels]) -> bytes:
    """H.264 in MP4, at 30 frames a second. The sides must be even."""
    import av

    buffer = io.BytesIO()
    with av.open(buffer, "w", format="mp4") as video:
        stream = video.add_stream("libx264", 30, {"crf": "18", "preset": "veryfast"})
        for index, pixels in enumerate(frames):
            if index == 0:
                stream.cctx.height, stream.cctx.width = pixels.shape[:2]
            video.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        video.mux(stream.encode())
    return buffer.getvalue()


def _as_displayed(frame: "av.VideoFrame", pixel_aspect: float) -> Pixels:
    pixels = frame.to_ndarray(format="rgb24", width=max(round(frame.width * pixel_aspect), 1))
    if _is_mirrored(frame):  # FFmpeg's angle is that after a vertical flip
        pixels = pixels[::-1]
    return np.ascontiguousarray(np.rot90(pixels, round(frame.rotation / 90)))


def _is_mirrored(frame: "av.VideoFrame") -> bool:
    if (stored := frame.side_data.get("DISPLAYMATRIX")) is None:
        return False
    matrix = np.frombuffer(bytes(stored), np.int32).reshape(3, 3)
    return bool(np.linalg.det(matrix[:2, :2]) < 0)


@contextmanager
def _opened(data: bytes) -> "Iterator[av.container.InputContainer]":
    import av

    try:
        with av.open(io.BytesIO(data), "r", options=_OPTIONS) as video:
            if not video.streams.video:
                raise ClipError("The file holds no video.")
            yield video
    except (av.FFmpegError, OSError) as error:
        raise ClipError("The video is damaged, cut short, or not MP4, MOV, AVI or MKV.") from error
