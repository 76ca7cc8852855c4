"""Stores a result of tools/train_without_ray.py in a weights folder, as a job would have.

python tools/import_network.py ROLE FILE WEIGHTS --command TEXT --trained-on TEXT [--data DATA...]
"""

import argparse
from pathlib import Path

from raybody.pose.lifter import ARCHITECTURE as LIFTER
from raybody.runtime.network_files import load_state_from
from raybody.training.job import current_commit
from raybody.training.perception import calibration_of
from raybody.training.perception_data import PerceptionData
from raybody.training.perception_recipes import RECIPES
from raybody.weights import Training, Weights, new_network, store_network


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("role", choices=[*RECIPES, "pose"])
    parser.add_argument("file", type=Path, help="safetensors, or one of our ONNX files")
    parser.add_argument("weights")
    parser.add_argument("--command", required=True, help="that trained it")
    parser.add_argument("--trained-on", required=True, help="for model.json")
    parser.add_argument("--steps", type=int, help="for model.json")
    parser.add_argument("--data", nargs="*", default=[], help="photos to calibrate int8 on")
    options = parser.parse_args()
    architecture = LIFTER if options.role == "pose" else RECIPES[options.role].architecture
    network, calibration, extra_files = new_network(architecture), [], {}
    load_state_from(network, options.file)
    if options.data:
        data = PerceptionData.open(tuple(options.data), (), 0, (), None)
        calibration = calibration_of(RECIPES[options.role].validation(data, print))
    if options.role == "pose":  # the paper's method keeps its tables
        shipped = Weights.open()
        names = shipped.card.networks["pose"].sha256
        extra_files = {name: shipped.files[name] for name in names if not name.startswith("pose.")}
    training = Training(
        command=options.command,
        commit=current_commit(),
        data=options.trained_on,
        steps=options.steps,
    )
    store_network(
        options.weights, options.role, architecture, network, training, calibration, extra_files
    )


if __name__ == "__main__":
    main()
