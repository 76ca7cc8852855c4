import numpy as np
import pandas as pd
import pytest
from PIL import Image

from raybody.body.measurements import measure
from raybody.body.survey import survey
from raybody.errors import RaybodyError
from raybody.evaluation.silhouettes import score_silhouettes
from raybody.mocap.sampling import measuring_poses
from raybody.rendering.garments import CLOTH_M
from raybody.rendering.outfits import dress
from raybody.samples.masks import render_mask
from raybody.samples.outlines import sample_outline, with_outline


def test_the_survey_gives_its_own_means():
    """ANSUR II's, for men."""
    girths = (
        survey().girths_from_height_and_mass["male"].expected({"height_cm": 175.6, "mass_kg": 85.5})
    )
    assert list(girths.values()) == pytest.approx([105.9, 94.1, 102.0], abs=0.3)


def test_a_body_is_stretched_to_the_breadth_and_depth_that_are_wanted(body):
    person = dress(body, np.zeros(10), "tight", np.random.default_rng(0), cloth_m=0)
    stretched = with_outline(person, {"hip_breadth_cm": 33, "hip_depth_cm": 27}).vertices
    heights = body.vertices.template[:, 1]
    at_hips = abs(stretched[:, 1] - heights.min() - 0.508 * np.ptp(heights)) < 0.008
    assert 100 * np.ptp(stretched[at_hips], axis=0)[[0, 2]] == pytest.approx([33, 27], abs=1)
    assert np.array_equal(stretched[:, 1], person.vertices[:, 1])


def test_masks_with_surveyed_outlines_are_read_within_2_cm_on_average(model, body, tmp_path):
    rng, people = np.random.default_rng(0), []
    for number in range(0, 1000, 20):
        betas = body.population_betas[number]
        person = dress(body, betas, "tight", rng, cloth_m=CLOTH_M / 2)
        person = with_outline(person, sample_outline(body, betas, rng))
        for view, yaw in (("front", 0), ("side", 90)):
            mask = render_mask(person, measuring_poses(rng, 1)[0], yaw, rng)
            Image.fromarray(mask).save(tmp_path / f"{number}_{view}.png")
        people.append(
            {"id": number, "gender": "M" if number < 500 else "F", **measure(body, betas)}
        )
    pd.DataFrame(people).to_csv(tmp_path / "people.csv")
    from_height, from_all = score_silhouettes(model, str(tmp_path)).values()
    assert list(from_height["bias, cm"].values()) == pytest.approx([0, 0, 0], abs=2)
    for name, error in from_all["mean error, cm"].items():
        assert error < from_height["mean error, cm"][name]


@pytest.mark.parametrize(
    ("files", "cause"),
    [(["a.txt"], "0 CSV files"), (["a.csv", "b.csv"], "2 CSV files"), (["a.csv"], "lists nobody")],
)
def test_a_folder_of_masks_without_one_list_of_people_says_so(model, tmp_path, files, cause):
    for name in files:
        (tmp_path / name).write_text("id,height_cm\n")
    with pytest.raises(RaybodyError, match=cause):
        score_silhouettes(model, str(tmp_path))
