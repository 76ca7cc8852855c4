import json
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from raybody.cli.evaluate import shape as evaluate_shape
from raybody.datasets.layouts import open_data
from raybody.errors import RaybodyError
from raybody.evaluation.shape import unseen_clips
from raybody.training.phase1 import Phase1
from raybody.training.phase2 import Phase2
from raybody.weights import Weights


@pytest.fixture
def people(tmp_path, photos, body):
    """Nobody is to be seen in Bo's photo."""
    for name in ("Al", "Bo"):
        (outfit := tmp_path / "people" / name / "sport").mkdir(parents=True)
        scan = {"betas": [1.0] * 10, "body_model": body.id}
        (outfit.parent / "betas.json").write_text(json.dumps(scan))
    shutil.copy(photos / "skier.jpg", tmp_path / "people/Al/sport")
    Image.fromarray(np.zeros((99, 99, 3), np.uint8)).save(tmp_path / "people/Bo/sport/dark.png")
    return tmp_path / "people"


def test_someone_who_is_missed_is_counted_and_scored_as_the_mean_shape(people, tmp_path):
    evaluate_shape(str(people), str(out := tmp_path / "out"))
    errors = pd.read_csv(out / "by_subject.csv").set_index(["subject", "model"])["mpve_mm"]
    assert errors["Bo", "model"] == errors["Bo", "mean shape"] != errors["Al", "model"]
    assert "2 frames of 2 subjects" in (report := (out / "report.md").read_text())
    assert "missed in 1," in report


def test_those_who_were_trained_on_are_left_out_also_from_a_moved_folder(people):
    tuned = Phase2(str(people), test_subjects=("Bo",)).job(print).subjects
    everyone = Phase1(str(people)).job().subjects
    data, weights, notices = open_data(str(people.rename(f"{people}2"))), Weights.open(), []
    weights.card.networks["shape"].training.subjects = sorted(tuned)
    assert [clip.subject for clip in unseen_clips(data, weights, notices.append)] == ["Bo"]
    assert "Left out 1 subjects" in notices[0]
    weights.card.networks["shape"].training.subjects = sorted(everyone)
    with pytest.raises(RaybodyError, match="trained on everyone"):
        unseen_clips(data, weights, print)
