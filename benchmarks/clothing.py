"""Tests the shape paper's claim on renders: python benchmarks/clothing.py FOLDER

Phase 1 sees tight clothes only. Phase 2 labels other people from their tight sequence, and a
control gets their true betas instead. All three are scored on a third set of people. Steps that
are already in FOLDER are not run again.
"""

import subprocess
import sys
from pathlib import Path

import pandas as pd
import typer

RAYBODY = Path(sys.executable).with_name("raybody")
CLOTHES = {"sport": "tight", "plaza": "loose", "outdoor": "loose"}


def main(folder: Path, seeds: int = 3) -> None:
    test = people(folder / "test", count=80, frames=4, seed=100)
    runs = []
    for seed in range(seeds):
        here = folder / f"seed-{seed}"
        tuning = people(here / "people", count=200, frames=5, seed=seed + 1)
        phase1 = run(here / "phase 1", "train phase1 --outfits tight --steps 1000", "--seed", seed)
        phase2 = ("train phase2 --steps 400", "--seed", seed, "--weights", phase1, "--data", tuning)
        # So that the control trains on the same people, although it needs no reference.
        unreferenced = ",".join(f"male-{number}" for number in range(3, 101, 3))
        for weights in (
            phase1,
            run(here / "phase 2", *phase2),
            run(here / "control", *phase2, "--labels", "truth", "--test-subjects", unreferenced),
        ):
            scoring = ("evaluate shape", "--weights", weights, "--data", test)
            report = run(here / f"{weights.name} report", *scoring)
            errors = pd.read_csv(report / "by_outfit.csv").replace(
                {"model": {"model": weights.name}}
            )
            runs.append(errors.assign(seed=seed, clothes=errors["outfit"].map(CLOTHES)))
    print_results(pd.concat(runs))


def print_results(errors: pd.DataFrame) -> None:
    metrics = ["mpve_mm", "scale_corrected_mm"]
    print(errors.pivot_table(metrics, "model", "clothes").round(1))
    loose = errors[errors["clothes"] == "loose"].pivot_table(metrics[1], "seed", "model")
    loose.loc["mean"] = loose.mean()
    closed = (loose["phase 1"] - loose["phase 2"]) / (loose["phase 1"] - loose["control"])
    print("\nScale-corrected error in loose clothes, mm")
    print(loose.assign(**{"gap closed": closed}).round(2))


def people(out: Path, count: int, frames: int, seed: int) -> Path:
    options = f"--count {count} --frames {frames} --seed {seed} --size 320"
    outfits = "--outfits tight,loose,skirt,dress,coat"
    return run(out, f"render --layout people-snapshot {options} {outfits}")


def run(out: Path, command: str, *arguments: object) -> Path:
    done = out.with_name(f"{out.name}.done")
    if not done.exists():
        target = [out] if command.startswith("render") else ["--out", out]
        subprocess.run([RAYBODY, *command.split(), *map(str, [*arguments, *target])], check=True)
        done.touch()
    return out


if __name__ == "__main__":
    typer.run(main)
