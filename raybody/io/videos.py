"""Video files to upright RGB frames with square pixels, and back."""

import io
import math
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import IO, TYPE_CHECKING, BinaryIO, TypeGuard

import numpy as np

from raybody.errors import ClipError, OptionError
from raybody.io.images import Photo, Pixels

if TYPE_CHECKING:
    import av

VideoInput = str | os.PathLike[str] | bytes | BinaryIO

MAX_BYTES = 4 << 30  # of a video that is held in memory
MAX_SIDE = 8192
_ENOUGH_PIXELS = 1920 * 1088  # larger frames are scaled down as they are decoded
_MISSING_S = 0.3  # a whole file's streams end within this of the length that it states
_USUAL_RATE = 30
_TICK_S, _BT601 = Fraction(1, 90_000), 6
_MAX_PIXEL_ASPECT = 4
_EXTENSIONS = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm")
# FFmpeg also reads playlists, which would let a file name other files and hosts.
_OPTIONS = {"format_whitelist": "mov,avi,matroska"}
_UNREADABLE = "The video is damaged, cut short, or not MP4, MOV, AVI or MKV."


@dataclass(frozen=True)
class TimedFrame:
    number: int
    time_s: float  # since the video's first frame
    photo: Photo


class VideoReader:
    """Iterating gives the frames from `start_s` up to `end_s`, with one in memory at a time.

    It reads past damage, and then `is_truncated` is true. Raises ClipError if no frame is left.
    """

    def __init__(self, source: VideoInput, start_s: float = 0, end_s: float | None = None) -> None:
        self._source, self._start_s = source, start_s
        self._end_s = math.inf if end_s is None else end_s
        if not 0 <= start_s < self._end_s:
            raise OptionError(
                f"The time range is from {start_s:g} s to {self._end_s:g} s. "
                "Start at 0 or later, and end after the start.",
                "start_s",
            )
        self.is_truncated = False
        self.expected_frames = 0  # in the range, by the file's header; 0 where it does not say

    def __iter__(self) -> Iterator[TimedFrame]:
        time_s, size = -math.inf, None
        with _opened(self._source) as video:
            stream = video.streams.video[0]
            pixel_aspect, rate = _pixel_aspect(stream), float(stream.average_rate or _USUAL_RATE)
            length_s = min(_stated_length_s(video), self._end_s) - self._start_s
            self.expected_frames = max(round(length_s * rate), 0)
            for number, time_s, frame in _timed(self._decoded(video), rate):
                if time_s >= self._end_s:
                    break
                if time_s >= self._start_s:
                    size = size or _square_size(frame, pixel_aspect)  # a stream may change it
                    yield TimedFrame(number, time_s, _photo_of(frame, size))
        if time_s < 0:
            raise ClipError(_UNREADABLE)
        if size is None:
            raise ClipError(
                f"The video has no frame in that time range, and reaches {time_s:.1f} s. "
                "Start earlier, or end later."
            )

    def _decoded(self, video: "av.container.InputContainer") -> "Iterator[av.VideoFrame]":
        import av

        stream = video.streams.video[0]
        reached_s = first_s = (video.start_time or 0) / av.time_base
        try:
            for packet in video.demux():  # of all streams, since the sound may last longer
                if (ticks := packet.pts or packet.dts) and packet.time_base:
                    end_s = float((ticks + (packet.duration or 0)) * packet.time_base)
                    reached_s = max(reached_s, end_s)
                if packet.stream is stream:
                    self.is_truncated |= packet.is_corrupt
                    try:
                        yield from stream.decode(packet)
                    except av.FFmpegError:
                        self.is_truncated = True
        except av.FFmpegError:
            self.is_truncated = True
        self.is_truncated |= reached_s - min(first_s, 0) < _stated_length_s(video) - _MISSING_S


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
        pixel_aspect = _pixel_aspect(video.streams.video[0])
        for index, frame in enumerate(video.decode(video=0)):
            if frame.is_corrupt:
                raise ClipError(f"The video is damaged at frame {index}.")
            if index in remaining:
                remaining.remove(index)
                yield index, _as_displayed(frame, _square_size(frame, pixel_aspect))
            if not remaining:
                return
    raise ClipError(f"The video ends before frame {min(remaining, default=0)}.")


def encode_video(frames: Iterable[Pixels]) -> bytes:
    """H.264 in MP4, at 30 frames a second. The sides must be even."""
    timed = ((number / _USUAL_RATE, pixels) for number, pixels in enumerate(frames))
    write_video(file := io.BytesIO(), timed)
    return file.getvalue()


def write_video(file: IO[bytes], frames: Iterable[tuple[float, Pixels]]) -> None:
    """H.264 in MP4, with each frame at its time after the first. The sides must be even."""
    import av

    with av.open(file, "w", format="mp4") as video:
        stream = video.add_stream("libx264", _USUAL_RATE, {"crf": "18", "preset": "veryfast"})
        stream.cctx.time_base = stream.time_base = _TICK_S
        stream.cctx.colorspace = _BT601  # which the conversion uses, and players assume only of SD
        first_s, ticks, step = 0.0, 0, round(1 / _USUAL_RATE / _TICK_S)
        for number, (time_s, pixels) in enumerate(frames):
            if number == 0:
                first_s, (stream.cctx.height, stream.cctx.width) = time_s, pixels.shape[:2]
            else:
                step = max(round((time_s - first_s) / _TICK_S) - ticks, 1)
                ticks += step
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts, frame.time_base = ticks, _TICK_S
            video.mux(stream.encode(frame))
        for packet in stream.encode():
            packet.duration = step  # the last frame lasts as long as the one before
            video.mux(packet)


def _timed(
    frames: "Iterable[av.VideoFrame]", rate: float
) -> "Iterator[tuple[int, float, av.VideoFrame]]":
    """Each frame's number and time. A time that is missing, or goes back, follows the last."""
    origin_s, time_s = 0.0, -1 / rate
    for number, frame in enumerate(frames):
        if frame.time is None:
            time_s += 1 / rate
        elif number and frame.time - origin_s > time_s:
            time_s = frame.time - origin_s
        else:
            time_s += 1 / rate
            origin_s = frame.time - time_s
        yield number, round(time_s, 6), frame


def _stated_length_s(video: "av.container.InputContainer") -> float:
    import av

    stream = video.streams.video[0]
    if video.format.name == "avi" and stream.average_rate:  # FFmpeg guesses a short one's length
        return float(stream.frames / stream.average_rate)
    return (video.duration or 0) / av.time_base


def _pixel_aspect(stream: "av.VideoStream") -> float:
    pixel_aspect = float(stream.sample_aspect_ratio or 1)
    if not 1 / _MAX_PIXEL_ASPECT <= pixel_aspect <= _MAX_PIXEL_ASPECT:
        raise ClipError(
            f"The video says that its pixels are {pixel_aspect:.3g} times as wide as tall. "
            "Save it again with square pixels."
        )
    return pixel_aspect


def _square_size(frame: "av.VideoFrame", pixel_aspect: float) -> tuple[int, int]:
    """Before the frame is turned upright."""
    return max(round(frame.width * pixel_aspect), 1), frame.height


def _photo_of(frame: "av.VideoFrame", size: tuple[int, int]) -> Photo:
    width, height = size
    factor = math.ceil(math.sqrt(width * height / _ENOUGH_PIXELS))
    pixels = _as_displayed(frame, (max(width // factor, 1), max(height // factor, 1)))
    return Photo(pixels, (height, width) if round(frame.rotation / 90) % 2 else size)


def _as_displayed(frame: "av.VideoFrame", size: tuple[int, int]) -> Pixels:
    pixels = frame.to_ndarray(format="rgb24", width=size[0], height=size[1])
    if _is_mirrored(frame):  # FFmpeg's angle is that after a vertical flip
        pixels = pixels[::-1]
    return np.ascontiguousarray(np.rot90(pixels, round(frame.rotation / 90)))


def _is_mirrored(frame: "av.VideoFrame") -> bool:
    if (stored := frame.side_data.get("DISPLAYMATRIX")) is None:
        return False
    matrix = np.frombuffer(bytes(stored), np.int32).reshape(3, 3)
    return bool(np.linalg.det(matrix[:2, :2]) < 0)


@contextmanager
def _opened(source: VideoInput) -> "Iterator[av.container.InputContainer]":
    import av

    with ExitStack() as stack:
        file = _as_file(source, stack)  # FFmpeg would take a name for a URL
        try:
            video = stack.enter_context(av.open(file, "r", options=_OPTIONS))
            if not video.streams.video:
                raise ClipError("The file holds no video.")
            if (decoder := video.streams.video[0].cctx) is None:
                raise ClipError("The video's codec is unknown. Save it again as H.264.")
            if max(decoder.width, decoder.height) > MAX_SIDE:
                raise ClipError(f"The video is over {MAX_SIDE} pixels on a side. Scale it down.")
            decoder.thread_count = 1
            yield video
        except (av.FFmpegError, OSError) as error:
            raise ClipError(_UNREADABLE) from error


def _as_file(source: VideoInput, stack: ExitStack) -> BinaryIO:
    if isinstance(source, bytes | bytearray | memoryview):
        return io.BytesIO(source)
    if isinstance(source, str | os.PathLike):
        try:
            return stack.enter_context(Path(source).open("rb"))
        except OSError as error:
            raise ClipError(f"Cannot read the file: {error.strerror}.") from error
    if not hasattr(source, "seek"):
        raise ClipError(f"Got a {type(source).__name__}. Give a video's path, bytes or open file.")
    source.seek(0)
    return source
