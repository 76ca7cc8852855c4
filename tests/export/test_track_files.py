"""The files of `raybody track`, and `raybody export` making them again."""

import io

import av
import numpy as np
import pytest
from made_tracks import walk

from raybody.cli.export import export
from raybody.cli.track import track
from raybody.errors import BodyError, RaybodyError, StorageError
from raybody.export.overlay_video import overlay_frames
from raybody.io.images import Photo
from raybody.io.videos import TimedFrame, VideoReader, write_video
from raybody.records.track import VideoRow

MOTION_FILES = {"me.0.glb", "me.0.bvh", "me.0.npz", "me.0.csv", "me.scene.glb"}


def names_in(folder):
    return {path.name for path in folder.iterdir()}


def test_track_writes_every_file_beside_the_video_and_over_none(
    model, skier_video, tmp_path, monkeypatch
):
    monkeypatch.setattr("raybody.reconstruct.Reconstructor", lambda *_, **__: model)
    (video := tmp_path / "me.mp4").write_bytes(skier_video)
    track(str(video), str(tmp_path), person=0)
    first = MOTION_FILES | {"me.mp4", "me.json", "me.overlay.mp4"}
    assert names_in(tmp_path) == first and video.read_bytes() == skier_video
    assert len(list(VideoReader(tmp_path / "me.overlay.mp4"))) == 3
    track(str(video), str(tmp_path), ["BVH"], person=0, end=0.01)
    assert names_in(tmp_path) - first == {"me-2.json", "me-2.0.bvh"}


@pytest.mark.parametrize(
    ("out", "kind", "cause"), [("out", "fbx", "Choose from glb,bvh"), (None, "glb", "--out")]
)
def test_a_wrong_format_is_refused_before_any_work(out, kind, cause):
    with pytest.raises(RaybodyError, match=cause):
        track("me.mp4", out, [kind])


def test_a_folder_that_cannot_be_written_is_refused_before_any_work(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(StorageError, match="file/out"):
        track("me.mp4", str(tmp_path / "file/out"))


def test_export_makes_the_files_from_the_json(body, tmp_path):
    def saved(made):
        row = VideoRow(path="me", status="ok", model_id="", tracks=[made])
        (tmp_path / "me.json").write_text(row.model_dump_json())
        return str(tmp_path / "me.json")

    made = walk(body, 3)[0]
    export(saved(made), str(tmp_path / "files"))
    assert names_in(tmp_path / "files") == MOTION_FILES
    with pytest.raises(RaybodyError, match="Choose from glb,bvh,npz,csv"):
        export(saved(made), str(tmp_path / "other"), ["coco"])
    foreign = made.shape.model_copy(update={"body_model": "smpl-male-0"})
    with pytest.raises(BodyError, match="smpl-male-0"):
        export(saved(made.model_copy(update={"shape": foreign})), str(tmp_path / "other"))


def test_the_overlay_covers_the_person_and_keeps_the_videos_times(body):
    made, times_s = walk(body, 2, first_frame=11)[0], [5, 5.04, 5.2, 5.25]
    black = Photo(np.zeros((120, 160, 3), np.uint8), (321, 241))  # odd, and decoded at half size
    frames = [TimedFrame(10 + number, time_s, black) for number, time_s in enumerate(times_s)]
    write_video(file := io.BytesIO(), overlay_frames(frames, [made], body))
    played = list(VideoReader(file.getvalue()))
    assert [frame.time_s for frame in played] == pytest.approx([0, 0.04, 0.2, 0.25])
    assert [frame.photo.pixels.max() > 50 for frame in played] == [False, True, True, False]
    for frame, keypoints in zip(played[1:3], made.keypoints_2d, strict=True):
        x, y = keypoints[[5, 6, 11, 12, 13, 14]].astype(int).T
        assert frame.photo.pixels[y, x].max(axis=1).min() > 30


@pytest.mark.parametrize("rate", [10, 30, 60])
def test_the_overlay_has_the_videos_frame_rate(rate):
    frames = ((number / rate, np.zeros((16, 16, 3), np.uint8)) for number in range(12))
    write_video(file := io.BytesIO(), frames)
    with av.open(io.BytesIO(file.getvalue())) as video:
        assert video.streams.video[0].average_rate == rate
