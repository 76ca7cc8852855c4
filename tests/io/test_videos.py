import io
from fractions import Fraction

import av
import numpy as np
import pytest

from raybody.errors import ClipError
from raybody.io.videos import VideoReader, count_frames, decode_frames, encode_video

FRAMES = [np.full((32, 48, 3), 20 * n, np.uint8) for n in range(10)]


def test_the_wanted_frames_come_back_in_order():
    video = encode_video(FRAMES)
    assert count_frames(video) == 10
    decoded = dict(decode_frames(video, range(1, 10, 4)))
    assert [round(pixels.mean() / 20) for pixels in decoded.values()] == list(decoded) == [1, 5, 9]


def test_a_phone_s_portrait_video_comes_out_upright():
    stored = np.zeros((32, 48, 3), np.uint8)
    stored[:, :16] = 255  # the top of the scene
    video = bytearray(encode_video([stored]))
    matrix = video.index(b"tkhd") + 44
    video[matrix : matrix + 20] = np.array([0, 1 << 16, 0, -1 << 16, 0], ">i4").tobytes()
    ((_, pixels),) = decode_frames(bytes(video), [0])
    assert pixels.shape == (48, 32, 3) and pixels[:12].mean() > 240


def test_damaged_short_and_other_files_are_refused(tmp_path):
    video = encode_video(FRAMES)
    (tmp_path / "other.mp4").write_bytes(video)
    playlist = f"ffconcat version 1.0\nfile {tmp_path}/other.mp4\n".encode()
    with av.open(sound := io.BytesIO(), "w", format="mp4") as file:
        file.add_stream("aac")
        file.start_encoding()
    for data in (b"", b"junk" * 99, video[: len(video) // 2], playlist, sound.getvalue()):
        with pytest.raises(ClipError):
            list(decode_frames(data, [0]))
    with pytest.raises(ClipError, match="ends before frame 10"):
        list(decode_frames(video, [10]))


def recorded(pixels, kind, pixel_aspect=1, **display):
    with av.open(buffer := io.BytesIO(), "w", format=kind) as video:
        stream = video.add_stream("libx264", 30)
        stream.cctx.height, stream.cctx.width = pixels.shape[:2]
        stream.cctx.sample_aspect_ratio = Fraction(pixel_aspect)
        if display:
            stream.set_display_rotation(**display)
        video.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        video.mux(stream.encode())
    return buffer.getvalue()


def first_frame(video):
    return next(decode_frames(video, [0]))[1]


@pytest.mark.parametrize("kind", ["mp4", "matroska", "avi"])
def test_pixels_come_out_square(kind):
    assert first_frame(recorded(FRAMES[0], kind, "4/3")).shape == (32, 64, 3)
    assert first_frame(recorded(FRAMES[0], kind, "3/4")).shape == (32, 36, 3)


def test_the_container_s_pixel_shape_counts_and_comes_before_the_turn():
    video = recorded(FRAMES[0], "mp4", "4/3", degrees=90)
    assert first_frame(video).shape == (64, 32, 3)
    start = video.index(b"pasp") + 4

    def marked(width):
        return video[:start] + np.array([width, 1], ">i4").tobytes() + video[start + 8 :]

    assert first_frame(marked(2)).shape == (96, 32, 3)
    with pytest.raises(ClipError, match="9 times as wide"):
        first_frame(marked(9))


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_a_mirrored_video_comes_out_as_it_is_displayed(degrees):
    stored = np.zeros((32, 48, 3), np.uint8)
    stored[:16, :16] = 255
    shown = first_frame(recorded(stored, "mp4", degrees=degrees, hflip=True))
    assert np.allclose(shown, np.rot90(stored, degrees // 90)[:, ::-1], atol=60)


def filmed(kind, codec, times_ms, pixel_format="yuv420p", degrees=0, **options):
    noise = np.random.default_rng(0).integers(0, 40, (len(times_ms), 64, 96, 3), np.uint8)
    noise[:, :, :32] += 200
    with av.open(buffer := io.BytesIO(), "w", format=kind, options=options) as video:
        stream = video.add_stream(codec, 25)
        stream.cctx.bit_rate = 2_000_000
        stream.cctx.height, stream.cctx.width, stream.cctx.pix_fmt = 64, 96, pixel_format
        stream.cctx.time_base = Fraction(1, 25 if kind == "avi" else 1000)
        if degrees:
            stream.set_display_rotation(degrees)
        for time_ms, pixels in zip(times_ms, noise, strict=True):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts, frame.time_base = time_ms, Fraction(1, 1000)
            video.mux(stream.encode(frame))
        video.mux(stream.encode())
    return buffer.getvalue()


def test_a_phone_s_10_bit_hevc_streams_upright_at_its_own_times(tmp_path):
    times_ms = [0, 33, 67, 167, 183, 200, 600]
    (path := tmp_path / "IMG.MOV").write_bytes(
        filmed("mov", "libx265", times_ms, "yuv420p10le", -90)
    )
    frames = list(reader := VideoReader(path))
    assert [round(1000 * frame.time_s) for frame in frames] == times_ms and not reader.is_truncated
    assert frames[0].photo.size == (64, 96) and frames[0].photo.pixels[:28].mean() > 200
    assert [frame.number for frame in VideoReader(path, 0.1, 0.2)] == [3, 4]
    with pytest.raises(ClipError, match=r"reaches 0\.6 s"):
        list(VideoReader(path, 5))


@pytest.mark.parametrize(
    ("kind", "codec", "options"),
    [
        ("mp4", "libx264", {"movflags": "frag_keyframe+empty_moov"}),
        ("matroska", "libx264", {}),
        ("avi", "mpeg4", {}),
    ],
)
def test_a_truncated_video_gives_its_start_and_says_so(kind, codec, options):
    video = filmed(kind, codec, range(0, 2000, 40), **options)
    whole, short = VideoReader(video), VideoReader(video[: len(video) * 2 // 3])
    assert np.allclose([frame.time_s for frame in whole], np.arange(50) / 25)
    assert 5 < len(list(short)) < 50
    assert short.is_truncated and not whole.is_truncated


def test_a_large_frame_is_scaled_down_and_keeps_its_size():
    (frame,) = VideoReader(encode_video([np.zeros((1440, 2560, 3), np.uint8)]))
    assert frame.photo.size == (2560, 1440) and frame.photo.pixels.shape == (720, 1280, 3)


def test_what_is_no_video_gets_one_message(tmp_path):
    for source in (b"", b"junk" * 99, tmp_path, tmp_path / "none.mp4", np.zeros(3)):
        with pytest.raises(ClipError):
            list(VideoReader(source))
