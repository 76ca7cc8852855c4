"""What a second run does to a table. The job is whole, but for Ray and the networks."""

import json
import os
import random
import shutil
import tarfile
from dataclasses import dataclass, field
from pathlib import Path
from unittest.mock import MagicMock

import pandas as pd
import pyarrow.parquet as pq
import pytest
import ray
from processes import ROOT

from raybody import cluster
from raybody.cli.export import export
from raybody.cli.label import label
from raybody.errors import ArchivedError, RaybodyError, S3Error
from raybody.io.storage import LocalFolder, open_folder
from raybody.labelling import job
from raybody.labelling.backend import OwnModels
from raybody.labelling.reading import TableReader
from raybody.labelling.table import read_part, to_parquet
from raybody.labelling.worker import Labeller, Setup
from raybody.records.person import Row, SubjectRow


@dataclass
class Job:
    source: Path
    out: Path
    example: Row  # whose people are given to each image that is not tiny
    device: str = "cpu"
    stop_after: int | None = None  # shards
    labelled: list[str] = field(default_factory=list)
    images_at_once = 1

    def __call__(self, **options):
        self.labelled.clear()
        label(str(self.source), str(self.out), **{"previews": 0} | options)
        return sorted(self.labelled)

    def add(self, *names, data=b"photo"):
        for name in names:
            (self.source / name).parent.mkdir(parents=True, exist_ok=True)
            (self.source / name).write_bytes(data)

    def subjects(self, **paths):
        lines = [f"{path},{name}" for name, path in paths.items()]
        (file := self.out.parent / "s.csv").write_text("\n".join(["path,subject", *lines]))
        return str(file)

    def rows(self, table=""):
        return sorted(pq.read_table(self.out / table).to_pylist(), key=str)

    def paths(self):
        return [row["path"] for row in self.rows()]

    def files(self):
        return sorted(open_folder(self.out).files())

    def export(self):
        folder = self.out.with_name(f"export-{len(list(self.out.parent.iterdir()))}")
        export(str(self.out), str(folder), ["coco"])
        images = json.loads((folder / "keypoints.json").read_text())["images"]
        return sorted(image["file_name"] for image in images)

    def predict_row(self, path, image):
        self.labelled.append(path)
        if len(image) > 100:
            return self.example.model_copy(update={"path": path})
        return Row(path=path, status="no_person", width=len(image), height=1, model_id="")

    def fuse_row(self, subject, images, known):
        self.labelled.append(subject)
        shape = self.example.people[0].shape
        return SubjectRow(
            subject=subject, status="ok", images=len(list(images)), model_id="", shape=shape
        )

    def run_here(self, assignments, folders, backend, *_):
        labeller = Labeller(Setup(folders, backend, {}, "cpu"))
        for done, assignment in enumerate(assignments):
            if done == self.stop_after:
                raise KeyboardInterrupt
            yield labeller({"item": assignment})["outcome"]


@pytest.fixture(scope="module")
def version1(tmp_path_factory):
    folder = tmp_path_factory.mktemp("version1")
    with tarfile.open(ROOT / "tests/fixtures/version1.tar.zst") as archive:
        archive.extractall(folder, (one for one in archive if "labels" in one.name), filter="data")
    return folder / "labels"


@pytest.fixture
def run(version1, tmp_path, monkeypatch):
    example = next(Row(**row) for row in pq.read_table(version1).to_pylist() if row["people"])
    run = Job(tmp_path / "in", tmp_path / "out", example)
    named = OwnModels.device_and_precision
    monkeypatch.setattr(cluster, "connect", MagicMock(**{"return_value.__exit__.return_value": 0}))
    monkeypatch.setattr(ray, "get", lambda backend: backend)
    monkeypatch.setattr(job, "run_on_actors", run.run_here)
    for name, stand_in in {
        "check": MagicMock(),
        "actors": MagicMock(),
        "start": lambda *_: run,
        "prepare_image": staticmethod(bytes),
        "prepare_view": staticmethod(bytes),
        "device_and_precision": lambda self, _: named(self, run.device),
    }.items():
        monkeypatch.setattr(OwnModels, name, stand_in)
    return run


def numbered(count, folder=""):
    return [f"{folder}{number:02}.jpg" for number in range(count)]


def fail_to_read(monkeypatch, names, error):
    read = LocalFolder.read

    def failing(folder, name, at_most=None):
        if name in names:
            raise error
        return read(folder, name, at_most)

    monkeypatch.setattr(LocalFolder, "read", failing)


@pytest.mark.parametrize(
    ("names", "gone", "objection"),
    [
        (["a.jpg", *numbered(30, "disk/")], 30, "30 of the 31 rows .* disk/00.jpg"),
        ([*numbered(40), "disk/a.jpg"], 1, "no image is left in .*/in/disk"),
        (numbered(59), 6, "6 of the 59 rows"),
        (numbered(60), 6, None),
        (numbered(6), 5, None),
    ],
)
def test_many_rows_or_a_whole_folder_go_only_with_prune(run, capsys, names, gone, objection):
    run.add(*names, "disk/not mounted.txt")
    run()
    before = run.files()
    for name in names[-gone:]:
        (run.source / name).unlink()
    if objection:
        with pytest.raises(RaybodyError, match=f"{objection}.*--prune"):
            run()
        assert run.files() == before
    assert run(prune=bool(objection)) == []
    assert run.paths() == names[:-gone]
    assert f"rows deleted {gone}" in " ".join(capsys.readouterr().out.split())


def test_links_into_an_unmounted_disk_keep_their_rows(run, tmp_path):
    run.add("a.jpg")
    (disk := tmp_path / "disk").write_bytes(b"photo")
    for name in numbered(6):
        (run.source / name).symlink_to(disk)
    run()
    disk.unlink()
    with pytest.raises(RaybodyError, match="6 of the 7 rows"):
        run()


def test_a_loop_of_links_is_a_broken_link(run):
    run.add("a.jpg")
    for name in ("loop", "loop.jpg"):
        (run.source / name).symlink_to(name)
    run()
    assert [row["status"] for row in run.rows()] == ["no_person", "error"]


@pytest.mark.parametrize("stop_after", [0, 2])
def test_an_interrupted_rerun_leaves_every_row_once(run, capsys, stop_after):
    run.add(*numbered(40))
    run()
    before, changed = run.rows(), numbered(40)[::3]
    run.add(*changed, data=b"edited")
    run.stop_after = stop_after
    with pytest.raises(KeyboardInterrupt):
        run()
    assert run.rows() == before and run.export() == numbered(40)
    assert "has not finished" in capsys.readouterr().err
    run.stop_after, first = None, list(run.labelled)
    assert sorted(first + run()) == changed
    assert [row["path"] for row in run.rows() if row["width"] == len("edited")] == changed
    assert run.export() == run.paths() == numbered(40)
    assert "has not finished" not in capsys.readouterr().err
    assert not list(run.out.glob("_staged/*"))


def test_a_job_killed_within_the_swap_is_exported_once_and_mended(run, monkeypatch):
    run.add(*numbered(20))
    run()
    run.add("03.jpg", data=b"edited")
    delete = LocalFolder.delete
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(LocalFolder, "delete", lambda *at: 1 / 0 if "part" in at[1] else delete(*at))
        run()
    assert len(run.rows()) > 20 and run.export() == numbered(20)
    assert run() == [] and run.paths() == numbered(20)


def test_a_changed_photo_that_cannot_be_fetched_keeps_its_rows(run, monkeypatch, capsys):
    run.add(*numbered(3))
    run(subjects=(subjects := run.subjects(Ann="01.jpg", Bo="02.jpg")))
    before = run.rows(), run.rows("_subjects")
    run.add("01.jpg", data=b"edited")
    with monkeypatch.context() as patch, pytest.raises(RaybodyError, match="not be fetched"):
        fail_to_read(patch, ["01.jpg"], S3Error("S3 is down."))
        run(subjects=subjects)
    assert (run.rows(), run.rows("_subjects")) == before
    assert run.export() == numbered(3) and "out of date" in capsys.readouterr().err
    assert run(subjects=subjects) == ["01.jpg", "Ann"] and run.paths() == numbered(3)


def test_an_archived_photo_is_a_row_until_it_is_restored(run, monkeypatch):
    run.add("a.jpg", "b.jpg")
    with monkeypatch.context() as patch:
        fail_to_read(patch, ["b.jpg"], ArchivedError("It is archived."))
        run()
    assert [row["error"] for row in run.rows()] == [None, "It is archived."]
    assert run() == ["b.jpg"] and [row["error"] for row in run.rows()] == [None, None]


def test_a_subject_s_archived_photo_fails_no_rerun(run, monkeypatch):
    run.add("a.jpg", "b.jpg")
    (subjects := run.out.with_name("s.csv")).write_text("path,subject\na.jpg,Ann\nb.jpg,Ann")
    with monkeypatch.context() as patch:
        fail_to_read(patch, ["b.jpg"], ArchivedError("It is archived."))
        for _ in range(2):
            run(subjects=str(subjects))
            assert [row["error"] for row in run.rows("_subjects")] == ["b.jpg: It is archived."]
    run(subjects=str(subjects))
    assert [(row["images"], row["error"]) for row in run.rows("_subjects")] == [(2, None)]


def test_a_damaged_part_is_not_exported_and_is_labelled_again(run):
    run.add(*numbered(20))
    run()
    before, part = run.rows(), min(run.out.glob("part-*"))
    held = pq.read_table(part)["path"].to_pylist()
    part.write_bytes(part.read_bytes()[:30] + bytes(20) + part.read_bytes()[50:])
    with pytest.raises(RaybodyError, match=f"{part.name} is damaged"):
        run.export()
    assert run() == held and run.rows() == before


def test_no_flipped_bit_reads_back_as_another_value(run, tmp_path):
    data, rng = to_parquet([run.example]), random.Random(0)
    for _ in range(100):
        flipped = bytearray(data)
        flipped[rng.randrange(len(data))] ^= 1 << rng.randrange(8)
        (tmp_path / "part").write_bytes(flipped)
        with pytest.raises(RaybodyError, match="damaged"):
            read_part(open_folder(tmp_path), "part", Row)
    (tmp_path / "part").write_bytes(data)
    column = pq.read_metadata(tmp_path / "part").row_group(0).column(0)
    flipped = bytearray(data)
    flipped[column.dictionary_page_offset + column.total_compressed_size - 1] ^= 1
    (tmp_path / "part").write_bytes(flipped)
    with pytest.raises(OSError, match="checksum"):  # other programs can check the pages too
        pq.read_table(tmp_path / "part", page_checksum_verification=True)


def test_only_our_own_previews_are_deleted(run, photos):
    run.add("a.jpg", "b.jpg", data=(photos / "skier.jpg").read_bytes())
    run(previews=2)
    mine = ["IMG-20240131.jpg", "best/a.jpg", "notes.txt"]
    previews = open_folder(run.out / "_previews")
    for name in mine:
        previews.write(name, b"mine")
    assert len(list(previews.files())) == 5
    run(previews=0)
    assert sorted(file.name for file in previews.files()) == mine


def test_a_second_subjects_file_replaces_the_first_only_with_prune(run):
    run.add(*numbered(3))
    run(subjects=run.subjects(Ann="00.jpg", Bo="01.jpg"))
    before = run.files()
    with pytest.raises(RaybodyError, match=r"2 of the 2 subjects.*does not list.*--prune"):
        run(subjects=run.subjects(Cy="02.jpg"))
    run.add(*numbered(2), data=b"edited")
    with pytest.raises(RaybodyError, match=r"2 of the 2 subjects.*have changed.*--prune"):
        run()
    assert run.files() == before
    run(subjects=run.subjects(Cy="02.jpg"), prune=True)
    assert [row["subject"] for row in run.rows("_subjects")] == ["Cy"]


def test_each_row_keeps_its_device_and_a_mix_is_told(run, capsys):
    run.add(*numbered(3))
    run()
    assert "mixes" not in capsys.readouterr().err
    run.add("01.jpg", data=b"edited")
    run.device, mix = "cuda:1", "answers differ: cpu int8 (2 rows), cuda float16 (1 rows)"
    for command in (run, run, run.export):
        command()
        assert mix in capsys.readouterr().err
    assert mix in (run.out / "_report.html").read_text()


def test_a_table_is_not_resumed_in_another_body_model(run, other_body_file):
    run.add("a.jpg")
    run(body=str(other_body_file))
    assert run(body=str(other_body_file)) == []
    with pytest.raises(RaybodyError, match=r"holds labels with model_id=\S+\+smpl-neutral"):
        run()
    with pytest.raises(RaybodyError, match="give it to `raybody export`"):
        run(body=str(other_body_file), endpoint="http://127.0.0.1:1")


def test_litter_in_out_stops_neither_the_job_nor_pandas(run):
    run.add("a.jpg")
    for _ in ("new", "finished"):
        for name in ("_0a1b.partial", "Thumbs.db", ".DS_Store", "_claims/.DS_Store"):
            open_folder(run.out).write(name, b"litter")
        run()
        assert list(pd.read_parquet(run.out)["path"]) == ["a.jpg"]


def test_the_previews_of_predict_are_not_photos(run):
    run.add("a.jpg", "preview.jpg", "results/a.preview.jpg")
    assert run() == ["a.jpg", "preview.jpg"]


@pytest.mark.parametrize("was_interrupted", [False, True])
def test_a_version_1_table_takes_in_a_new_photo(run, version1, monkeypatch, was_interrupted):
    shutil.copytree(version1, run.out)
    before, subjects = run.rows(), run.rows("_subjects")
    manifest = json.loads((run.out / "_manifest.json").read_text())
    (run.out / "_manifest.json").write_text(json.dumps(manifest | {"source": str(run.source)}))
    files = []
    for number, part in enumerate(sorted(run.out.glob("part-*"))):
        files += json.loads(pq.read_metadata(part).metadata[b"raybody_part"])["files"]
        if was_interrupted:
            (run.out / "_outdated").mkdir(exist_ok=True)
            part.rename(run.out / f"_outdated/{number:016x}")
    assert bool(list(TableReader(open_folder(run.out)).warnings())) == was_interrupted
    for name, size, stamp in files:
        run.add(name, data=bytes(size))
        os.utime(run.source / name, ns=(int(stamp),) * 2)
    run.add("new.jpg")
    monkeypatch.setattr(OwnModels, "model_id", manifest["model_id"])
    assert run(people=manifest["people"]) == ["new.jpg"]
    kept = [row for row in run.rows() if row["path"] != "new.jpg"]
    assert [Row(**row) for row in before] == [Row(**row) for row in kept]
    assert run.rows("_subjects") == subjects and not list(run.out.glob("_outdated/*"))
