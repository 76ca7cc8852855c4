import shutil

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import ray

from raybody import Reconstructor
from raybody.conversion.records import Conversion
from raybody.errors import RaybodyError
from raybody.io.storage import FileInfo, open_folder
from raybody.labelling.backend import OwnModels
from raybody.labelling.manifest import MANIFEST
from raybody.labelling.plan import Assignment
from raybody.labelling.shards import Shard
from raybody.labelling.subjects import Subject, read_subjects
from raybody.labelling.table import provisional
from raybody.labelling.worker import Folders, Labeller, Setup
from raybody.shape.known import Known
from raybody.weights import Weights

IMAGES = [FileInfo(name, 1, "") for name in ("a/1.jpg", "a/2.jpg", "zoe\u0308.jpg")]
CLEAN = "path,subject,height\na/1.jpg,007,172\na/2.jpg,007,\nzoë.jpg,Zoë,\n"


def read(tmp_path, text, encoding="utf-8", notify=print):
    (tmp_path / "s.csv").write_bytes(text.encode(encoding))
    subjects = read_subjects(str(tmp_path / "s.csv"), open_folder("/photos"), IMAGES, notify)
    return [
        (s.name, s.known.height_cm and round(s.known.height_cm), len(s.files)) for s in subjects
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace("172", "1,72 m").replace("\n", "\r\n"),
        "Shoot 3\n\n" + CLEAN.replace(",", "\t").replace("a/", "a\\") + "\t\t\n",
        "Note, Subject ID, File name, Height (cm)\nx, 007, ./a/1.jpg, 5'7.7\"\n"
        ",007,/photos/a/2.jpg,172\n,Zoë ,zoë.jpg,N/A",
    ],
)
def test_tables_as_people_save_them(tmp_path, text, encoding):
    assert read(tmp_path, text, encoding) == [("007", 172, 2), ("Zoë", None, 1)]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("a/2.jpg", "a/3.jpg", "line 3: 'a/3.jpg' is not an image"),
        ("172", "1,72", "line 2 has more cells"),
        ("172", "17", "line 2: The height '17' has no unit, and is not an adult"),
        ("007,\n", "007,180\n", "line 3: 007 is 172 cm above"),
        ("zoë.jpg", "a/1.jpg", "line 4: a/1.jpg also shows 007"),
        ("2.jpg,007", "2.jpg,ZOË", "line 4: 'Zoë' is 'ZOË' above"),
        ("2.jpg,007", "2.jpg,007\0", "line 3: .* is '007' above"),
        ("2.jpg,007", "2.jpg,\u200b007", "line 3: .* is '007' above"),
        ("height", "Hieght (cm)", "the column 'hieght cm' is unclear"),
        ("height", "heigth", "the column 'heigth' is unclear"),
        ("path,subject", "a,b", "no columns called path and subject"),
    ],
)
def test_a_doubtful_table_is_refused_by_line(tmp_path, old, new, cause):
    with pytest.raises(RaybodyError, match=cause):
        read(tmp_path, CLEAN.replace(old, new))


def test_columns_that_are_not_used_are_named(tmp_path):
    notices = []
    table = "path,subject,Age,status,empty,\na/1.jpg,A,68,new,,x\n"
    assert read(tmp_path, table, notify=notices.append) == [("A", None, 1)]
    (notice,) = notices
    assert "not used: 'Age', 'status', 'column 6'." in notice


@pytest.mark.parametrize(
    ("heading", "cell"), [("stature", "173"), ("Height (in)", '"68,0"'), ("height in cm", "173")]
)
def test_other_headings_for_the_height(tmp_path, heading, cell):
    assert read(tmp_path, f"path,subject,{heading}\na/1.jpg,A,{cell}") == [("A", 173, 1)]


def known_in(tmp_path, text):
    (tmp_path / "s.csv").write_text(text)
    (subject,) = read_subjects(str(tmp_path / "s.csv"), open_folder("/photos"), IMAGES, print)
    return subject.known


@pytest.mark.parametrize(
    ("headings", "first", "second"),
    [
        ("weight;sex", "68,0 kg;female", "150 lb;F"),
        ("Mass (kg);Gender", "68;", "n/a;Woman"),
        ("Weight (lbs);Sex (M/F)", "150;f", "10 st 10;prefer not to say"),
    ],
)
def test_weight_and_sex_may_be_on_any_of_a_subjects_lines(tmp_path, headings, first, second):
    known = known_in(tmp_path, f"path;subject;{headings}\na/1.jpg;A;{first}\na/2.jpg;A;{second}")
    assert (round(known.mass_kg), known.sex) == (68, "female")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("A,,,", "A,,75,", "line 3: A is 68 kg above"),
        ("A,,,", "A,,,m", "line 3: A is female above"),
        (",68,", ",6.8,", "line 2: '6.8' is not an adult's weight"),
        (",68,f\na/2.jpg,A,,", ",,f\na/2.jpg,A,,290", "line 3: .* is a BMI of 98"),
        (",f\n", ",1\n", "line 2: Cannot read the sex '1'"),
        ("weight", "wieght", "'wieght' is unclear. Call it weight"),
        ("weight", "weight (g)", "'weight g' is unclear"),
    ],
)
def test_a_doubtful_weight_or_sex_is_refused_by_line(tmp_path, old, new, cause):
    table = "path,subject,height,weight,sex\na/1.jpg,A,172,68,f\na/2.jpg,A,,,\n"
    with pytest.raises(RaybodyError, match=cause):
        known_in(tmp_path, table.replace(old, new))


def test_a_name_that_starts_with_a_hash_is_no_comment(tmp_path):
    assert read(tmp_path, "subject,path\n# Monday\n# 1,a/1.jpg\n") == [("# 1", None, 1)]
    table = "path,subject\n# Monday\n# a/2.jpg,Bo\na/1.jpg,# 1\n"
    assert read(tmp_path, table) == [("# 1", None, 1)]


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        *(("cp1251", name) for name in ("Иван Петров", "Ян", "Оля 2")),
        *(("shift_jis", name) for name in ("山田太郎", "さくら", "林", "森", "田中", "鈴木")),
        ("gbk", "王伟"),
        ("euc_kr", "김민준"),
        ("cp1250", "Łukasz"),
    ],
)
def test_other_alphabets_are_read_from_unicode_and_never_garbled(tmp_path, encoding, name):
    table = f"path,subject\na/1.jpg,{name}\n"
    assert read(tmp_path, table) == read(tmp_path, table, "utf-16") == [(name, None, 1)]
    with pytest.raises(RaybodyError, match="Save it as UTF-8"):
        read(tmp_path, table, encoding)


@pytest.mark.parametrize(
    "name", ["Þórður Guðríðarson", "Conceição", "D\u2019Éon", "Määttä", "É. “Bo” Öz", "Nº 3"]
)
def test_western_names_are_read_from_windows_1252(tmp_path, name):
    assert read(tmp_path, f"path,subject\na/1.jpg,{name}\n", "cp1252") == [(name, None, 1)]


@pytest.mark.slow
def test_label_writes_a_fused_row_for_each_subject(run, model, photos, tmp_path):
    source = shutil.copytree(photos, tmp_path / "in")
    (source / "cut.jpg").write_bytes(b"x")
    table = "path,subject,height\nskier.jpg,A,165\nstreet.jpg,A\ncut.jpg,A\nbaker.jpg,B\n"
    (tmp_path / "s.csv").write_text(table)
    run("raybody", "label", source, out := tmp_path / "out", "--subjects", tmp_path / "s.csv")
    assert len(pq.read_table(out)) == 5
    first, second = pq.read_table(out / "_subjects").sort_by("subject").to_pylist()
    assert (first["images"], second["images"]) == (2, 1) and "cut.jpg" in first["error"]
    direct = model.fuse([photos / "skier.jpg", photos / "street.jpg"], 165)
    assert np.allclose(first["shape"]["betas"], direct.betas, atol=0.05)
    run("raybody", "export", out, tmp_path / "files", "--format=csv")
    assert pd.read_csv(tmp_path / "files/subjects.csv")["height_cm"][0] == 165
    assert (
        "Give the OUT"
        in run("raybody", "export", out / "_subjects", tmp_path / "x", status=1).stderr
    )
    (source / "baker.jpg").unlink()
    assert "subjects dropped" in run("raybody", "label", source, out).stdout
    assert pq.read_table(out / "_subjects").to_pylist() == [first]


def test_a_failure_at_one_subject_is_a_row_to_retry(photos, tmp_path, monkeypatch):
    source, out = open_folder(photos), open_folder(tmp_path)
    out.write(MANIFEST, b"")
    files = tuple(source.files())
    monkeypatch.setattr(ray, "get", lambda backend: backend)
    monkeypatch.setattr(Reconstructor, "fuse_row", lambda *_: 1 / 0)
    weights = Weights.open()
    backend = OwnModels(weights, "one", "learned", "default", Conversion.open(weights.body, None))
    shard = Shard((), (Subject("A", Known(), files[:1]),))
    labeller = Labeller(Setup(Folders(source, out, list(files)), backend, {}, "cpu"))
    outcome = labeller({"item": Assignment(shard)})["outcome"]
    assert outcome.failure is None and outcome.digest.counts["unfetched"] == 1
    (row,) = pq.read_table(tmp_path / provisional(shard.part)).to_pylist()
    assert row["status"] == "error" and "ZeroDivisionError" in row["error"]
