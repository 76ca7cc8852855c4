import os
import re
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from processes import ROOT

from raybody import cluster
from raybody.io.claims import claimed
from raybody.io.images import encode_image, load_image
from raybody.io.storage import FileInfo, open_folder
from raybody.labelling.manifest import MANIFEST
from raybody.labelling.plan import Assignment
from raybody.labelling.shards import find_candidates, plan_shards
from raybody.labelling.worker import Folders, Labeller, Setup
from raybody.records.person import Person

STATUSES = {
    "_DSC [1] #é.JPG": "ok",
    "deep/no extension": "ok",
    "blank.png": "no_person",
    "cut.jpg": "error",
    "empty.jpg": "error",
}


@pytest.fixture(scope="module")
def source(tmp_path_factory, photos):
    path = tmp_path_factory.mktemp("photos")
    skier = (photos / "skier.jpg").read_bytes()
    blank = encode_image(np.zeros((50, 80, 3), np.uint8), "PNG")
    contents = [skier, (photos / "dinner.jpg").read_bytes(), blank, skier[:20_000], b""]
    others = {"notes.txt": b"not an image", "._blank.png": b"\0\5\26\7"}
    for name, data in (dict(zip(STATUSES, contents, strict=True)) | others).items():
        open_folder(path).write(name, data)
    return path


@pytest.fixture(scope="module")
def labelled(run, source, tmp_path_factory):
    out = tmp_path_factory.mktemp("labels")
    return out, run("raybody", "label", source, out)


def rows_by_path(table):
    rows = {row["path"]: row for row in table.to_pylist()}
    assert len(rows) == len(table)
    return rows


def test_each_image_gets_one_row_with_the_python_api_s_people(labelled, source, model):
    rows = rows_by_path(pq.read_table(labelled[0]))
    assert {path: row["status"] for path, row in rows.items()} == STATUSES
    assert "cut short" in rows["cut.jpg"]["error"] and rows["cut.jpg"]["people"] == []
    row = rows["deep/no extension"]
    assert (row["width"], row["height"], row["model_id"]) == (640, 422, model.model_id)
    for stored, direct in zip(row["people"], model.predict(source / row["path"]), strict=True):
        assert np.allclose(Person(**stored).keypoints_3d, direct.keypoints_3d, atol=0.02)


def test_it_shows_progress_a_summary_and_previews(labelled):
    out, result = labelled
    assert all(line.startswith("images ") for line in result.stderr.splitlines())
    assert re.search(r"other files, skipped +2", result.stdout)
    assert re.search(r"device +cpu int8 \(5 rows\)", result.stdout)
    assert "5/5" in result.stderr and re.search(r"ok +2 \(\d people", result.stdout)
    previews = [load_image(path) for path in (out / "_previews").iterdir()]
    assert len(previews) == 2 and all(preview[:, -500:].std() > 10 for preview in previews)


def test_the_report_shows_counts_causes_and_pictures(labelled):
    page = (labelled[0] / "_report.html").read_text()
    assert "<th>Rows<td>5" in page and "The file is empty." in page and "waist_cm" in page
    confidences = [float(number) for number in re.findall(r"confidence (\d\.\d+)", page)]
    assert len(confidences) == page.count("<img") == 2 and confidences == sorted(confidences)


def test_s3_gives_the_same_table(run, labelled, source, bucket):
    remote = open_folder(f"{bucket}/in")
    for file in open_folder(source).files():
        remote.write(file.name, (source / file.name).read_bytes())
    run("raybody", "label", remote, f"{bucket}/in/labels")
    out = remote / "labels"
    parts = [pa.BufferReader(out.read(f.name)) for f in out.files() if not f.name.startswith("_")]
    table = pa.concat_tables(map(pq.read_table, parts))
    assert rows_by_path(table) == rows_by_path(pq.read_table(labelled[0]))
    assert "Labelled 0 images" in run("raybody", "label", remote, out).stdout


@pytest.mark.slow
def test_a_rerun_takes_in_changes(run, photos, tmp_path):
    source = shutil.copytree(photos, tmp_path / "photos")
    (source / "link.jpg").symlink_to(tmp_path / "later.jpg")
    command = ("raybody", "label", source, source / "out", "--people=one")
    run(*command)
    assert rows_by_path(pq.read_table(source / "out"))["link.jpg"]["status"] == "error"
    (source / "skier.jpg").rename(tmp_path / "later.jpg")
    (source / "baker.jpg").rename(source / os.fsdecode(b"caf\xe9.jpg"))
    assert "Labelled 2 images" in run(*command).stdout
    rows = rows_by_path(pq.read_table(source / "out"))
    assert set(rows) == {"link.jpg", "caf\\xe9.jpg", "dinner.jpg", "street.jpg"}
    assert all(len(row["people"]) == 1 for row in rows.values())
    assert not list(source.glob("out/_previews/skier*"))


def test_each_refusal_is_one_line_and_loses_nothing(run, labelled, source, photos, tmp_path):
    out, new = labelled[0], tmp_path / "new"
    before = sorted(open_folder(out).files())
    (text := tmp_path / "text").mkdir()
    (text / "a.txt").write_text("hello")
    (empty := tmp_path / "empty").mkdir()
    for arguments, cause in [
        ((tmp_path / "missing", new), "does not exist"),
        ((empty, new), "no files"),
        ((text, new), "no images"),
        ((source, new, "--weights", empty), "No usable weights"),
        ((source, text), "not raybody's labels"),
        ((source, out, "--people=one"), "people=all"),
        ((source, "s3:/labels"), "Cannot open"),
        ((source, new / "runtime_resources/working_dir_files/x"), "would be lost"),
        ((photos, out), "holds labels with source"),
    ]:
        (line,) = run("raybody", "label", *arguments, status=1).stderr.splitlines()
        assert cause in line
    with claimed(open_folder(out)):
        assert "Another job" in run("raybody", "label", source, out, status=1).stderr
    assert sorted(open_folder(out).files()) == before and not new.exists()


@given(st.sets(st.text("abc/", min_size=1), min_size=1))
def test_shards_hold_each_file_once(names):
    files = [FileInfo(name, 1, "") for name in sorted(names)]
    assert [file for shard in plan_shards(files) for file in shard.files] == files


def test_another_job_s_previews_are_not_photos(tmp_path):
    source = open_folder(tmp_path)
    for name in ("a/_manifest.json", "a/_previews/1.jpg", "b/_previews/2.jpg"):
        source.write(name, b"x")
    names = [file.name for file in find_candidates(source, source / "out")[0]]
    assert [name for name in names if name.endswith(".jpg")] == ["b/_previews/2.jpg"]


def test_one_new_file_leaves_most_shards_alone():
    files = [FileInfo(f"{number:04}.jpg", 1, "") for number in range(900)]
    before, after = ({s.part for s in plan_shards(chosen)} for chosen in (files[1:], files))
    assert len(after - before) <= 2 and len(after) > 90


def test_a_missing_bucket_or_profile_fails_with_one_message(run, bucket, tmp_path):
    for source, env, cause in [
        ("s3://no-such-bucket/in", {}, "NoSuchBucket"),
        (bucket, {"AWS_PROFILE": "nobody"}, "profile (nobody)"),
        (bucket, {"AWS_ENDPOINT_URL": "127.0.0.1:8333"}, "Invalid endpoint"),
    ]:
        (line,) = run("raybody", "label", source, tmp_path, status=1, env=env).stderr.splitlines()
        assert cause in line and "AWS_ENDPOINT_URL" in line


@pytest.mark.slow
def test_the_docs_ways_of_reading_the_table_agree(labelled, tmp_path, monkeypatch):
    (tmp_path / "labels").symlink_to(labelled[0])
    monkeypatch.chdir(tmp_path)
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/labelling.md").read_text(), re.S)
    with cluster.connect():
        exec(code, names := {})
        assert len(names["table"]) == len(names["dataset"].take_all()) == len(STATUSES)
    assert len(names["waists"].fetchall()) == sum(map(len, names["table"]["people"]))


def test_a_worker_that_cannot_see_the_folders_writes_nothing(photos, tmp_path):
    source, out = open_folder(photos), open_folder(tmp_path / "out")
    files = list(source.files())
    task = {"item": Assignment(plan_shards(files)[0])}

    def failure(source):
        setup = Setup(Folders(source, out, files), None, {}, "cpu")
        return str(Labeller(setup)(task)["outcome"].failure)

    assert "not on every node" in failure(source) and out.is_empty()
    out.write(MANIFEST, b"")
    assert "Cannot read" in failure(open_folder(tmp_path / "unmounted"))
    assert out.names() == [MANIFEST]
