"""`raybody label --videos`. Only the slow test starts Ray; the others run its worker here."""

from pathlib import Path
from unittest.mock import MagicMock

import numpy as np
import pandas as pd
import pytest
import ray
from made_tracks import walk

from raybody import cluster
from raybody.cli.export import export
from raybody.cli.label import label
from raybody.errors import RaybodyError, S3Error
from raybody.io.storage import LocalFolder, open_folder
from raybody.io.videos import VideoReader, encode_video
from raybody.labelling import job
from raybody.labelling.backend import OwnModels
from raybody.labelling.table import part_names, read_part
from raybody.labelling.worker import Setup
from raybody.records.track import VideoRow


def video_of(frames):
    return encode_video([np.zeros((32, 32, 3), np.uint8)] * frames)


class Tracker:
    """Stands in for the networks: somebody walks through every video of several frames."""

    images_at_once = 1

    def __init__(self, body):
        self.body, self.tracked, self.stops_at = body, [], None

    def track_row(self, path, video):
        if path == self.stops_at:
            raise KeyboardInterrupt
        self.tracked.append(path)
        frames = len(list(VideoReader(video)))
        tracks = [walk(self.body, frames)[0]] if frames > 1 else []
        status = "ok" if tracks else "no_person"
        return VideoRow(path=path, status=status, frames=frames, model_id="", tracks=tracks)


@pytest.fixture
def tracker(body, tmp_path, monkeypatch):
    def run_here(assignments, folders, backend, _actors, _resources, _verbose, worker):
        labeller = worker(Setup(folders, backend, {}, "cpu"))
        return (labeller({"item": assignment})["outcome"] for assignment in assignments)

    tracker = Tracker(body)
    monkeypatch.setattr(cluster, "connect", MagicMock(**{"return_value.__exit__.return_value": 0}))
    monkeypatch.setattr(ray, "get", lambda backend: backend)
    monkeypatch.setattr(job, "run_on_actors", run_here)
    monkeypatch.setattr(OwnModels, "check", MagicMock())
    monkeypatch.setattr(OwnModels, "actors", MagicMock())
    monkeypatch.setattr(OwnModels, "start", lambda *_: tracker)
    monkeypatch.chdir(tmp_path)
    files = {"a.mp4": video_of(2), "b/c.MOV": video_of(3), "empty room.mp4": video_of(1)}
    others = {"junk.mkv": b"junk", "a.overlay.mp4": video_of(2), "notes.txt": b"text"}
    for name, data in (files | others).items():
        open_folder("in").write(name, data)
    return tracker


def frames_by_path():
    table = pd.read_parquet("out")
    assert table["path"].is_unique
    return dict(zip(table["path"], table["frames"], strict=True))


def test_each_video_gets_a_row_whose_tracks_can_be_exported(tracker, body, capsys):
    label("in", "out", videos=True)
    table = pd.read_parquet("out").set_index("path")
    assert table["status"].to_dict() == {
        "a.mp4": "ok", "b/c.MOV": "ok", "empty room.mp4": "no_person", "junk.mkv": "error",
    }  # fmt: skip
    assert np.allclose(np.stack(table["tracks"]["b/c.MOV"][0]["transl"]), walk(body, 3)[0].transl)
    assert "Labelled 4 videos" in capsys.readouterr().out
    assert "not MP4, MOV" in Path("out/_report.html").read_text()
    export("out", "all", ["bvh"])
    assert {one.name for one in open_folder("all").files()} == {"a.mp4.0.bvh", "b/c.MOV.0.bvh"}
    table.loc[["a.mp4"]].reset_index().to_parquet("some.parquet")
    export("some.parquet", "some", ["csv"])
    assert open_folder("some").names() == ["a.mp4.0.csv"]


def test_a_rerun_tracks_only_what_is_left_or_has_changed(tracker):
    tracker.stops_at = "b/c.MOV"
    with pytest.raises(KeyboardInterrupt):
        label("in", "out", videos=True)
    tracker.stops_at = None
    label("in", "out", videos=True)
    assert tracker.tracked == ["a.mp4", "b/c.MOV", "empty room.mp4", "junk.mkv"]
    Path("in/a.mp4").write_bytes(video_of(4))
    Path("in/junk.mkv").unlink()
    label("in", "out", videos=True)
    assert tracker.tracked[4:] == ["a.mp4"]
    assert frames_by_path() == {"a.mp4": 4, "b/c.MOV": 3, "empty room.mp4": 1}
    Path("in/b/c.MOV").unlink()
    with pytest.raises(RaybodyError, match="no video is left"):
        label("in", "out", videos=True)


def test_a_video_that_cannot_be_fetched_keeps_its_row_until_it_can(tracker, monkeypatch):
    label("in", "out", videos=True)
    Path("in/a.mp4").write_bytes(video_of(4))
    with monkeypatch.context() as patch, pytest.raises(RaybodyError, match="1 videos could not"):
        patch.setattr(LocalFolder, "reading", MagicMock(side_effect=S3Error("It timed out.")))
        label("in", "out", videos=True)
    assert frames_by_path()["a.mp4"] == 2
    label("in", "out", videos=True)
    assert frames_by_path()["a.mp4"] == 4


def test_videos_and_images_are_kept_apart(tracker):
    with pytest.raises(RaybodyError, match="add --videos"):
        label("in", "out")
    with pytest.raises(RaybodyError, match="--endpoint is only for images"):
        label("in", "out", endpoint="http://127.0.0.1:1", videos=True)
    label("in", "out", videos=True)
    with pytest.raises(RaybodyError, match="videos=True"):
        label("in", "out")


@pytest.mark.slow
def test_ray_labels_a_bucket_of_videos(run, bucket, model, skier_video):
    open_folder(f"{bucket}/in").write("me.mp4", skier_video)
    run("raybody", "label", f"{bucket}/in", f"{bucket}/out", "--videos")
    out = open_folder(f"{bucket}/out")
    (row,) = read_part(out, *part_names(out), VideoRow)
    assert np.allclose(row.tracks[0].transl, model.track(skier_video)[0].transl, atol=0.02)
