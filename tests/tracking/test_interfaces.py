"""Through the real networks."""

import json

import av
import pytest

from raybody.io.images import load_image
from raybody.records.track import VideoRow


@pytest.fixture(scope="module")
def cut_short(photos, tmp_path_factory):
    path, pixels = tmp_path_factory.mktemp("video") / "ski.mkv", load_image(photos / "skier.jpg")
    with av.open(path, "w") as video:
        stream = video.add_stream("mjpeg", 5, width=640, height=424, pix_fmt="yuvj420p")
        for _ in range(8):
            video.mux(stream.encode(av.VideoFrame.from_ndarray(pixels[:424, :640], "rgb24")))
        video.mux(stream.encode())
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    return path


def test_python_warns_of_a_truncated_video(model, cut_short):
    with pytest.warns(UserWarning, match="cut short"), cut_short.open("rb") as file:
        (track,) = model.with_options("one", "learned").track(file, 160)
    assert track.times_s[:2].tolist() == [0, 0.2]
    assert track.shape.measurements["height_cm"].value == pytest.approx(160, abs=0.1)


def test_the_command_gives_what_could_be_read_and_says_so(run, cut_short):
    result = run("raybody", "track", cut_short, "--json", "--people=one", "--focal-length=900")
    row = VideoRow(**json.loads(result.stdout))
    assert "truncated" in row.caveats and "cut short" in result.stderr
    assert 1 < row.frames < 8 and row.tracks[0].focal_length == 900


def test_a_photo_is_no_video(run, photos):
    (message,) = run("raybody", "track", photos / "skier.jpg", status=1).stderr.splitlines()
    assert "skier.jpg" in message and "not MP4" in message
