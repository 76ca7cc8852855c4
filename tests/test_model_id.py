"""Tables are resumed by `model_id`, so the same id must give the same answers.

After a change of weights or code, `python tests/test_model_id.py` records the answers again. If
they have moved and the id has not, it first raises the pipeline's version.
"""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np

from raybody import Reconstructor, reconstruct

RECORD = Path(__file__).parent / "fixtures/answers.json"
PHOTOS = Path(__file__).parents[1] / "examples/photos"
RECORD_AGAIN = "Run `python tests/test_model_id.py`, and commit what it changes."
# For the mean change, in each field's own unit.
TOLERANCES = {
    "focal_length": 0.1,
    "box": 0.2,
    "keypoints_2d": 0.2,
    "keypoints_3d": 3e-3,
    "sizes": 0.1,
    "confidence": 0.01,
}


def in_float32():
    """It gives the same answers on every CPU, whereas each rounds int8 in its own way."""
    return Reconstructor(device="torch-cpu")


def answers(model):
    found = {}
    for photo, people, method, height_cm in (
        ("skier.jpg", "one", "learned", None),
        ("skier.jpg", "one", "multiview", 180),
        ("street.jpg", "all", "learned", None),
    ):
        person = model.with_options(people, method).predict(PHOTOS / photo, height_cm)[0]
        sizes = [(size.low, size.value, size.high) for size in person.shape.measurements.values()]
        for field in TOLERANCES:
            values = sizes if field == "sizes" else getattr(person, field)
            found[f"{photo} {people} {method} {field}"] = np.round(values, 3).ravel().tolist()
    return found


def moved(recorded, current):
    """The mean change of each answer that is beyond its tolerance."""
    changes = {}
    for name in recorded.keys() | current.keys():
        old, new = recorded.get(name, []), current.get(name, [])
        change = np.abs(np.subtract(old, new)).mean() if len(old) == len(new) else np.inf
        if not change <= TOLERANCES.get(name.split()[-1], 0):
            changes[name] = float(change)
    return changes


def test_answers_move_only_with_the_model_id():
    model, recorded = in_float32(), json.loads(RECORD.read_text())
    assert model.model_id == recorded.pop("model_id"), RECORD_AGAIN
    assert moved(recorded, answers(model)) == {}, RECORD_AGAIN


def record():
    model, recorded = in_float32(), json.loads(RECORD.read_text())
    current = answers(model)
    if model.model_id == recorded.pop("model_id"):
        if moved(recorded, current):
            raise_pipeline_version()
            subprocess.run([sys.executable, __file__], check=True)
        return  # so that small changes cannot add up unseen
    fields = {"model_id": model.model_id} | current
    lines = ",\n".join(f'  "{name}": {json.dumps(value)}' for name, value in fields.items())
    RECORD.write_text(f"{{\n{lines}\n}}\n")
    print(f"Recorded the answers of {model.model_id}.")


def raise_pipeline_version():
    source = Path(reconstruct.__file__)
    version = re.compile(r"(?<=^_PIPELINE_VERSION = )\d+", re.MULTILINE)
    text, count = version.subn(lambda old: str(int(old[0]) + 1), source.read_text())
    assert count == 1, f"{source} has no _PIPELINE_VERSION."
    source.write_text(text)
    Path(reconstruct.__spec__.cached).unlink(missing_ok=True)  # it tells changes by the second


if __name__ == "__main__":
    record()
