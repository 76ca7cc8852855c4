"""From a customer's masks to a row of the user's spreadsheet."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from raybody.body.population import approximate_bmi, sample_betas
from raybody.errors import RaybodyError
from raybody.export.size_book import add_to_book
from raybody.samples import masks


@pytest.fixture(scope="module")
def files(body, tmp_path_factory):
    """The front and side of a thin and of a heavy person. The sides are black on white."""
    folder, rng = tmp_path_factory.mktemp("masks"), np.random.default_rng(0)
    people, paths = sample_betas(body, rng, 100), {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(masks, "_SHARE_MEASURING", 1)
        for name, bmi in (("thin", 20), ("heavy", 45)):
            betas = people[abs(approximate_bmi(body, people) - bmi).argmin()]
            front, side, *_ = masks.person_masks(body, betas, "test", rng)
            for view, mask in (("front", front), ("side", ~side)):
                paths[name, view] = str(folder / f"{name}_{view}.png")
                Image.fromarray(mask).save(paths[name, view])
    return paths


def test_each_customer_adds_a_row(run, files, tmp_path):
    book, pair = tmp_path / "book.csv", [files["thin", "front"], files["thin", "side"]]
    command = (
        "raybody",
        "predict",
        "--silhouettes",
        "--csv",
        book,
        "--units=imperial",
        "--height=5-8",
    )
    assert "130 (130-130)" in run(*command, *pair, "--mass=130 lb", "--sex=F", "--name==Zoë").stdout
    pd.read_csv(book).assign(notes="paid").iloc[:, ::-1].to_csv(book, index=False)
    assert "No picture is from the side" in run(*command, pair[0]).stdout
    first, second = pd.read_csv(book, keep_default_na=False).to_dict("records")
    assert (first["name"], first["height_in"], first["mass_lb"]) == ("'=Zoë", 68, 130)
    assert (first["notes"], first["caveats"]) == ("paid", "")
    assert (second["name"], second["notes"], second["caveats"]) == (pair[0], "", "no_side_view")
    assert second["waist_in"] == pytest.approx(first["waist_in"], abs=3)


@pytest.mark.parametrize(
    ("old", "cause"), [(b"name,height_in\r\n", "no column height_cm"), (b"\xff\xfen\0", "UTF-8")]
)
def test_a_spreadsheet_that_does_not_fit_is_left_as_it_was(model, files, tmp_path, old, cause):
    (book := tmp_path / "book.csv").write_bytes(old)
    with pytest.raises(RaybodyError, match=cause):
        add_to_book(book, [("Ann", model.fuse_silhouettes(files["thin", "front"]))], "metric")
    assert book.read_bytes() == old


def test_masks_of_two_people_widen_the_interval(model, files):
    views = [files["thin", "front"], files["heavy", "side"]]
    mixed = model.fuse_silhouettes(views, 170)
    thin, heavy = (model.fuse_silhouettes(one, 170).measurements["waist_cm"] for one in views)
    waist = mixed.measurements["waist_cm"]
    assert waist.high - waist.low > max(thin.high - thin.low, heavy.high - heavy.low)
    assert mixed.caveats == ["views_disagree"]


def test_a_photo_is_not_taken_for_a_mask(model, photos):
    with pytest.raises(RaybodyError, match=r"skier\.jpg is not a mask"):
        model.fuse_silhouettes(photos / "skier.jpg")


def test_a_mask_that_is_cut_off_says_so_and_a_tight_crop_does_not(model, files):
    image = Image.open(files["heavy", "front"])
    tight = np.array(image.crop(image.getbbox()))
    assert "cut_off" not in model.fuse_silhouettes(tight).caveats
    assert "cut_off" in model.fuse_silhouettes(np.pad(tight[:-10], ((9, 0), (9, 9)))).caveats
    assert "cut_off" in model.fuse_silhouettes(tight[:, : tight.shape[1] * 2 // 3]).caveats
