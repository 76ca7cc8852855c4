import pandas as pd
import pytest

from raybody.body.family import TrueShape
from raybody.evaluation.shape import frame_errors, summarise
from raybody.export.shape_report import write_shape_report
from raybody.io.images import load_image
from raybody.io.storage import open_folder


@pytest.fixture(scope="module")
def frames(body):
    rows = []
    for name, betas in zip(["=1+1", "<b>|x", *"abcdef"], body.population_betas[::99], strict=False):
        for outfit, share in (("tight", 1), (r"$\loose$", 0.5)):
            truth = TrueShape(body, betas)
            rows += frame_errors(
                body, share * betas[None], truth, "model", subject=name, outfit=outfit
            )
    return pd.DataFrame(rows)


def test_errors_and_slopes_of_known_answers(frames):
    table = summarise(frames, ["outfit"])
    assert table.loc["tight", "model"].tolist() == [0, 0, 0, 0, 0, 1, 1]
    half, mean = (table.loc[r"$\loose$", model] for model in ("model", "mean shape"))
    assert half["mpve_mm"] == pytest.approx(mean["mpve_mm"] / 2, abs=0.1)
    assert half["slope"] == pytest.approx(0.5, abs=0.05) and mean["slope"] == 0


def test_names_stay_text_in_the_report(frames, tmp_path):
    write_shape_report(frames, "rendered", open_folder(tmp_path))
    assert "'=1+1" in set(pd.read_csv(tmp_path / "by_subject.csv")["subject"])
    assert r"| \<b\>\|x |" in (tmp_path / "report.md").read_text()
    assert all(load_image(tmp_path / name).std() > 10 for name in ("errors.png", "sizes.png"))
