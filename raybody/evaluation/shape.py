"""Shape errors on rendered people, beside those of always answering the mean shape."""

from itertools import islice
from typing import Any

import numpy as np
from jaxtyping import Float

from raybody.body.model import BETAS, BodyModel, open_body
from raybody.datasets.renders import RenderConfig, render_people, seeded
from raybody.datasets.silhouettes import silhouette_samples
from raybody.metrics import mean_distance, scale_corrected_distance
from raybody.reconstruct import Reconstructor
from raybody.rendering.outfits import CLOSE_FITTING
from raybody.runtime import Runtime
from raybody.weights import Weights

Betas = Float[np.ndarray, "people betas"]


def shape_errors(body: BodyModel, predicted: Betas, true: Betas) -> dict[str, Any]:
    """MPVE between T-posed meshes, in mm."""

    def errors(guesses: Betas) -> dict[str, float]:
        meshes = body.vertices.at(guesses), body.vertices.at(true)
        return {
            "mpve_mm": round(1000 * float(mean_distance(*meshes).mean()), 1),
            "scale_corrected_mm": round(1000 * float(scale_corrected_distance(*meshes).mean()), 1),
        }

    return {"model": errors(predicted), "mean shape": errors(np.zeros_like(true))}


def score_silhouettes(weights: Weights, config: RenderConfig, count: int = 200) -> dict[str, Any]:
    """The network alone, on samples like its training data."""
    samples = silhouette_samples(config, seed=0, block=0, count=count)
    predicted, _ = weights.load("shape", Runtime())(samples["inputs"])
    errors = shape_errors(open_body(), predicted, samples["betas"])
    return {f"{count} unseen rendered people, some cut off or partly hidden": errors}


def score_renders(
    model: Reconstructor, config: RenderConfig, seed: int, count: int
) -> dict[str, Any]:
    """The whole pipeline, from pixels. A missed person is scored as the mean shape."""
    predicted, true, is_close = np.zeros((count, BETAS)), [], np.zeros(count, bool)
    renders = render_people(model.body, config, seeded(config.split, seed))
    for index, render in enumerate(islice(renders, count)):
        if people := model.predict(render.image):
            predicted[index] = people[0].shape.betas
        true.append(render.person.betas)
        is_close[index] = render.person.outfit in CLOSE_FITTING
    groups = {"all outfits": is_close | True, "close-fitting": is_close, "loose": ~is_close}
    return {
        f"{rows.sum()} unseen rendered people, {name}": shape_errors(
            model.body, predicted[rows], np.array(true)[rows]
        )
        for name, rows in groups.items()
        if rows.any()
    }
