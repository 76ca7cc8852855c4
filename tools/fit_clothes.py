"""Refit raybody/assets/clothes.json on renders: python tools/fit_clothes.py BACKGROUNDS"""

from itertools import batched, islice
from pathlib import Path

import numpy as np
import typer
from sklearn.linear_model import LogisticRegression

from raybody import assets
from raybody.body.model import open_body
from raybody.cli.output import print_scores
from raybody.geometry.boxes import box_of_mask
from raybody.geometry.crops import Pyramid
from raybody.mocap.pose_set import Split
from raybody.perception.front_end import FrontEnd
from raybody.rendering.backgrounds import Backgrounds
from raybody.rendering.outfits import CLOSE_FITTING, OUTFITS
from raybody.runtime import Runtime
from raybody.shape.clothes import Looseness, features_of
from raybody.synthesis.renders import RenderConfig, as_photographed, render_people, seeded
from raybody.weights import Weights

_TIGHT_BELOW_ZERO = 0.95  # of single views


def rendered(split: Split, count: int, backgrounds: Backgrounds) -> tuple[np.ndarray, np.ndarray]:
    """Each person's outfit, and the features of two views of them."""
    front_end, rng = FrontEnd(Weights.open(), Runtime(threads=1)), seeded(split, 0)
    config = RenderConfig(
        split, 384, backgrounds, views_per_person=2, standing_share=0.95, seated_share=0
    )
    outfits, features = [], []
    for views in islice(batched(render_people(open_body(), config, rng), 2, strict=False), count):
        photos = [Pyramid(as_photographed(view.image, rng)) for view in views]
        seen = front_end.sightings(photos, [box_of_mask(one.mask)[None] for one in views], "large")
        outfits.append(views[0].person.outfit)
        features.append([features_of(person) for [person] in seen])
    return np.array(outfits), np.array(features)


def main(backgrounds: str, count: int = 1000, out: Path = assets.CLOTHES) -> None:
    photos = Backgrounds.open(backgrounds)
    outfits, features = rendered("train", count, photos)
    is_plain = outfits != "regular"  # which is neither one nor the other
    is_loose = ~np.isin(outfits[is_plain], CLOSE_FITTING).repeat(2)
    [slopes] = LogisticRegression(max_iter=1000).fit(np.vstack(features[is_plain]), is_loose).coef_
    intercept = -np.quantile(features[outfits == "tight"] @ slopes, _TIGHT_BELOW_ZERO)
    fitted = Looseness(intercept=round(intercept, 3), slopes=slopes.round(3).tolist())
    out.write_text(fitted.model_dump_json() + "\n")

    outfits, features = rendered("test", count // 3, photos)
    is_told = (intercept + features @ slopes).mean(axis=1) > 0
    shares = {outfit: is_told[outfits == outfit].mean().round(2) for outfit in OUTFITS}
    print_scores({f"{len(outfits)} unseen rendered people, from two views": {"loose": shares}})


if __name__ == "__main__":
    typer.run(main)
