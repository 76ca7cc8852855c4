import io

import av
import numpy as np
import pytest

from raybody.errors import ClipError
from raybody.io.videos import count_frames, decode_frames, encode_video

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
