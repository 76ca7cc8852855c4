"""Times raybody beside its peers, in turns. Run it on an otherwise idle machine."""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", RAY_ADDRESS="local")

import compileall
import tempfile
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import cv2
import inference
import interfaces
import training
import typer
from measuring import install_peers

import raybody
from raybody.io.storage import open_folder


def main(
    annotations: Annotated[Path, typer.Argument(help="COCO keypoint labels, beside the photos.")],
    rows: Annotated[str, typer.Option(help="Some rows' names, or `none` to only install.")] = "",
    scratch: Annotated[str, typer.Option(help="An s3:// prefix for the labelling row.")] = "",
    images: Annotated[int, typer.Option(help="For the labelling row.")] = 2000,
) -> None:
    install_peers()
    compileall.compile_dir(raybody.__path__[0], quiet=1)  # as the peers are
    cv2.setNumThreads(1)
    photos = inference.read_photos(annotations)
    folder = open_folder(scratch or tempfile.gettempdir())
    benchmarks: dict[str, Any] = {
        "networks": inference.networks,
        "one": inference.one_person,
        "everyone": inference.everyone,
        "each": inference.each_person,
        "large": inference.large_jpegs,
        "label": partial(interfaces.labelling, scratch=folder, count=images),
        "http": interfaces.serving,
        "predict": inference.first_photo,
        "render": training.rendering,
        "train": training.surreal_layout,
        "lift": inference.lifting,
    }
    print("| Work | raybody, ms | Beside, ms | Times as fast | Note |\n|---|---|---|---|---|")
    for name in (name for name in benchmarks if not rows or name in rows.split(",")):
        for row in benchmarks[name](photos):
            times = (f"{1000 * s:.4g}" if s else "" for s in (row.ours_s, row.beside_s))
            ratio = f"{row.beside_s / row.ours_s:.2f}" if row.beside_s else ""
            print("|", " | ".join([row.work, *times, ratio, row.note]), "|", flush=True)


if __name__ == "__main__":
    typer.run(main)
