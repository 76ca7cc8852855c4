import json

import numpy as np
import pytest

from raybody.body.family import BodyFamily
from raybody.body.measurements import measure
from raybody.body.population import approximate_bmi, prior, sample_betas
from raybody.errors import ImageError, RaybodyError
from raybody.evaluation.shape import GIRTHS, render_errors, summarise
from raybody.io.images import encode_image, load_image
from raybody.io.videos import encode_video
from raybody.rendering.backgrounds import Backgrounds
from raybody.rendering.outfits import OUTFITS
from raybody.shape.estimate import ShapeEstimate
from raybody.shape.height import parse_height
from raybody.shape.known import Known
from raybody.synthesis.filming import FilmedPerson, Filming
from raybody.synthesis.renders import RenderConfig


@pytest.fixture(scope="module")
def scores(model):
    return summarise(render_errors(model, RenderConfig("test"), seed=7, count=80))


def test_the_shipped_weights_beat_the_mean_shape_on_unseen_renders(scores):
    shares = scores.loc["model"] / scores.loc["mean shape"]
    assert shares["mpve_mm"] < 0.78 and shares["scale_corrected_mm"] < 0.71
    assert shares[list(GIRTHS)].max() < 0.55
    assert 0.72 < scores.loc["model", "slope"] < 1.1


def test_nine_in_ten_intervals_hold_the_true_girths(scores):
    assert 0.87 <= scores.loc["model", "in_interval"] <= 0.97
    assert scores.loc["model", "interval_cm"] < 29


def test_a_known_height_takes_away_most_of_the_error(model):
    errors = render_errors(model, RenderConfig("test"), seed=7, count=40, known_height=True)
    assert summarise(errors).loc["model", "mpve_mm"] < 10.5


def test_a_known_height_is_met_and_narrows_the_other_intervals(body):
    unknown = ShapeEstimate(body, np.zeros(10), np.eye(10), prior(body))
    before, after = (e.to_shape().measurements for e in (unknown, unknown.given(Known(188))))
    assert after["height_cm"].low == pytest.approx(188, abs=0.05)
    assert after["height_cm"].high == pytest.approx(188, abs=0.05)
    assert after["mass_kg"].value > before["mass_kg"].value + 10
    assert after["inseam_cm"].high - after["inseam_cm"].low < 0.7 * (
        before["inseam_cm"].high - before["inseam_cm"].low
    )


@pytest.mark.parametrize("text", ["172", "172cm", " 172 CM", "1.72m", "1,72 m", "1.72", "5'7.7\""])
def test_heights_as_people_type_them(text):
    assert parse_height(text) == pytest.approx(172, abs=0.1)


@pytest.mark.parametrize(
    "text",
    [
        *("68in", '68"', "68 Inches", "5-8", "5 feet 8 inches", "5 ft. 8 in.", "5ft8", "5 foot 8"),
        *("5'-8\"", "5\u20198\u201d", "5' 8''", "1m72.7", "1 m 72,7 cm", "1.727 metres", "1727mm"),
    ],
)
def test_heights_in_other_units_and_words(text):
    assert parse_height(text) == pytest.approx(172.7, abs=0.1)


def test_whole_feet_and_halves():
    heights = [parse_height(text) for text in ("1m72", "6ft", "6'", "5'11\u00bd", "5' 11 1/2\"")]
    assert heights == pytest.approx([172, 182.88, 182.88, 181.61, 181.61])


@pytest.mark.parametrize("text", ["", "tall", "17", "5.8", "172m", "5'13", "nan", "-172", "1m7"])
def test_impossible_heights_are_refused(text):
    with pytest.raises(RaybodyError, match="height"):
        parse_height(text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("5.8", "'5.8' has no unit"),
        ("68", "'68' has no unit"),
        ("5.8 ft", "inches or parts of a foot"),
        ("172m", "'172m' is not an adult's"),
    ],
)
def test_a_refused_height_is_quoted_as_it_was_typed(text, cause):
    with pytest.raises(RaybodyError, match=cause):
        parse_height(text)


def width(shape, name="waist_cm"):
    return shape.measurements[name].high - shape.measurements[name].low


@pytest.fixture(scope="module")
def turning(body):
    """A heavy person in tight clothes, from the front, a side, the back and the other side."""
    filming = Filming(BodyFamily.open(None), Backgrounds(), OUTFITS, frames=4, seed=0)
    people = sample_betas(body, rng := np.random.default_rng(3), 50)
    person = FilmedPerson("neutral", body, people[abs(approximate_bmi(body, people) - 38).argmin()])
    sizes = measure(body, person.betas)
    return list(filming.turn_around(person, "tight", 400, rng)), sizes


def test_bodies_span_bmi_16_to_50(body):
    sizes = [measure(body, b) for b in sample_betas(body, np.random.default_rng(0), 300)]
    low, high = np.percentile([s["mass_kg"] / (s["height_cm"] / 100) ** 2 for s in sizes], (2, 98))
    assert 15 < low < 18.5 and 45 < high < 52


def test_more_views_narrow_the_interval_and_copies_do_not(model, turning):
    images, sizes = [render.image for render in turning[0]], turning[1]
    one, four = model.fuse(images[:1], sizes["height_cm"]), model.fuse(images, sizes["height_cm"])
    assert np.allclose(
        one.betas, model.predict(images[0], sizes["height_cm"])[0].shape.betas, atol=1e-3
    )
    assert width(four) < 0.8 * width(one)
    assert (
        four.measurements["waist_cm"].low < sizes["waist_cm"] < four.measurements["waist_cm"].high
    )
    copy = encode_image(images[0], "JPEG")
    copies, copy_alone = (model.fuse(v, sizes["height_cm"]) for v in ([images[0], copy] * 5, copy))
    assert width(copies) > 0.93 * min(width(one), width(copy_alone))


def test_a_video_is_fused_from_the_command_line(run, turning, tmp_path):
    (video := tmp_path / "turn.MP4").write_bytes(encode_video(r.image for r in turning[0]))
    assert "--same-person" in run("raybody", "predict", video, status=1).stderr
    options = ("--same-person", "--json", "--height=1.7m", "--people=one", "--quality=best")
    row = json.loads(run("raybody", "predict", video, *options, "--out", tmp_path).stdout)
    assert row["images"] == 4 and row["shape"]["measurements"]["mass_kg"]["value"] > 90
    assert (tmp_path / "person.0.glb").exists()


def test_a_video_of_two_people_of_like_build_is_refused(model, photos, tmp_path):
    skier = load_image(photos / "skier.jpg")[:424, :640]
    in_white = np.where(skier.mean(axis=-1, keepdims=True) < 110, skier + 130, skier)
    (video := tmp_path / "two.mp4").write_bytes(encode_video([skier] * 2 + [in_white] * 2))
    with pytest.raises(RaybodyError, match="more than one person"):
        model.fuse([video])


def test_a_batch_leaves_out_someone_else_and_fuse_refuses_them(model, body, turning):
    filming = Filming(BodyFamily.open(None), Backgrounds(), OUTFITS, frames=1, seed=0)
    people = sample_betas(body, rng := np.random.default_rng(0), 50)
    thin = FilmedPerson("neutral", body, people[approximate_bmi(body, people).argmin()])
    (stranger,) = filming.turn_around(thin, "tight", 400, rng)
    images = [turning[0][0].image, stranger.image, turning[0][2].image]
    row = model.fuse_row("Ann", zip(["a.jpg", "b.jpg", "c.jpg"], images, strict=True), Known())
    assert (row.status, row.images) == ("ok", 2) and row.error.startswith("b.jpg shows someone")
    with pytest.raises(RaybodyError, match="Image 2 shows someone of another build than Image 1"):
        model.describe(images[:2])


def test_fuse_names_what_is_wrong(model, photos):
    with pytest.raises(ImageError, match=r"gone\.jpg: Cannot read"):
        model.fuse([photos / "skier.jpg", "gone.jpg"])
    with pytest.raises(ImageError, match="Nobody"):
        model.fuse([np.zeros((99, 99, 3), np.uint8)])
    for combine in (model.fuse, model.describe):
        with pytest.raises(ImageError, match="No images were given"):
            combine(iter([]))


def test_head_and_shoulders_give_no_confident_waist(model, turning):
    render = turning[0][0]
    portrait = render.image[: int(render.keypoints_2d[5, 1]) + 20, 120:280]
    whole, cut = (model.predict(image, 170)[0].shape for image in (render.image, portrait))
    assert width(cut) > max(1.3 * width(whole), 30)


def test_two_masks_and_a_height_give_the_girths(model, turning):
    (front, side, *_), sizes = [render.mask for render in turning[0]], turning[1]
    shape = model.fuse_silhouettes([front, side], sizes["height_cm"])
    for name in ("chest_cm", "waist_cm", "hip_cm"):
        assert shape.measurements[name].value == pytest.approx(sizes[name], abs=10)
    mirrored = model.fuse_silhouettes([front[:, ::-1], side[:, ::-1]], sizes["height_cm"])
    assert np.allclose(mirrored.betas, shape.betas, atol=1e-3)
    specked = 255 * front.astype(np.uint8)
    specked[:2, :2] = 255
    assert model.fuse_silhouettes(specked) == model.fuse_silhouettes([front])
    for masks, cause in [
        ([~front], "Make the person True"),
        ([front & False], "nobody"),
        ([], "0 masks"),
        *(
            ([front, np.rot90(view, k)], "Mask 1 is sideways")
            for view in (front, side)
            for k in (1, 3)
        ),
        *(([view[::-1]], "upside down") for view in (front, side)),
    ]:
        with pytest.raises(RaybodyError, match=cause):
            model.fuse_silhouettes(masks)
