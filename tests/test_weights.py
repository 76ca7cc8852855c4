import json
import shutil

import numpy as np
import pytest

from raybody import Reconstructor, assets
from raybody.errors import WeightsError
from raybody.runtime import Runtime
from raybody.weights import Weights


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(assets.WEIGHTS, tmp_path / "weights")


@pytest.mark.parametrize("role", ["shape", "pose", "masks"])
def test_the_shipped_networks_answer_alike_in_both_runtimes(role):
    weights = Weights.open()
    rng, examples = np.random.default_rng(0), weights.module(role).example_inputs()
    batch = [rng.uniform(0, 2, (3, *one.shape[1:])).astype(one.dtype) for one in examples]
    outputs = [weights.load(role, Runtime(device))(*batch) for device in ("cpu", "torch-cpu")]
    assert all(np.allclose(a, b, atol=1e-3, rtol=1e-3) for a, b in zip(*outputs, strict=True))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 99}, "newer raybody"),
        ({"body_model": "smpl-neutral"}, "trained for the body model smpl-neutral"),
        ({"networks": 3}, "damaged"),
        ({"networks": {}}, "lists no shape network"),
    ],
)
def test_a_card_that_does_not_fit_is_refused(folder, change, message):
    card = folder / "model.json"
    card.write_text(json.dumps(json.loads(card.read_text()) | change))
    with pytest.raises(WeightsError, match=message):
        Reconstructor(weights=folder)


def test_a_network_keeps_the_prior_that_it_was_trained_with(folder, photos):
    card = json.loads((folder / "model.json").read_text())
    card["networks"]["shape"]["prior"] = {
        "mean": [0] * 10,
        "precision": (1e4 * np.eye(10)).tolist(),
    }
    (folder / "model.json").write_text(json.dumps(card))
    (person,) = Reconstructor("one", weights=folder).predict(photos / "skier.jpg")
    assert person.shape.betas_std == pytest.approx(0.01, rel=0.02)


def test_damaged_and_missing_files_are_refused(folder):
    (folder / "shape.onnx").write_bytes(b"cut")
    with pytest.raises(WeightsError, match=r"shape\.onnx .* does not match"):
        Weights.open(folder)
    (folder / "pose.onnx").unlink()
    with pytest.raises(WeightsError, match=r"No usable weights.*pose\.onnx"):
        Weights.open(folder)
