import json
import shutil
from importlib.metadata import version

import numpy as np

from raybody.io.images import load_image
from raybody.records.person import Row


def test_predict_prints_a_table_with_the_given_height(run, photos):
    lines = run(
        "raybody", "predict", photos / "street.jpg", "--height", "1,83 m"
    ).stdout.splitlines()
    assert ["height_cm", "183", "(183-183)"] in [line.split() for line in lines]


def test_predict_goes_on_after_a_bad_file_and_overwrites_nothing(run, photos, tmp_path):
    photo = shutil.copy(photos / "skier.jpg", tmp_path / "[red]a.jpg")
    (tmp_path / "[red]a.json").write_text("mine")
    result = run("raybody", "predict", "gone.jpg", photo, "--json", "--out", tmp_path, status=1)
    assert [Row(**row).status for row in json.loads(result.stdout)] == ["error", "ok"]
    assert (tmp_path / "[red]a.json").read_text() == "mine"
    assert load_image(tmp_path / "[red]a-2.preview.jpg").shape[0] == 640


def test_render_writes_people_with_their_truth(run, photos, tmp_path):
    run("raybody", "render", tmp_path, "--count=7", "--size=200")
    truths = [json.loads(line) for line in (tmp_path / "truth.jsonl").read_text().splitlines()]
    assert len(truths) == 7 and load_image(tmp_path / "contact_sheet.jpg").shape == (640, 1920, 3)
    x, y = np.round(truths[0]["keypoints_2d"][11]).astype(int)
    assert load_image(tmp_path / truths[0]["mask"])[y, x].all()


def test_models_that_cannot_be_had_end_with_one_message(run, tmp_path):
    offline = {"HF_HUB_OFFLINE": "1", "RAYBODY_CACHE": str(tmp_path)}
    result = run("raybody", "download", "--all", env=offline, status=1)
    assert "raybody download" in result.stderr.splitlines()[-1]


def test_version(run):
    assert run("raybody", "--version").stdout == f"raybody {version('raybody')}\n"
