"""Each further interface at a small and a large size: python benchmarks/growth.py COCO.json VIDEO

The video should show one person for 15 s or more. `--body` takes an SMPL file.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import get_args

import numpy as np
import typer
from inference import read_photos

from raybody import Reconstructor
from raybody.conversion.records import Conversion
from raybody.export.label_files import Exporter, Format
from raybody.export.track_files import MotionFormat, motion_file
from raybody.io.storage import FileInfo, Folder, open_folder
from raybody.io.videos import VideoReader, encode_video
from raybody.labelling.digest import Digest
from raybody.labelling.parts import Label, Origin, check_parts, write_part
from raybody.labelling.report import Summary, write_report
from raybody.records.person import Row
from raybody.records.track import Track

Work = Callable[[], object]

_ROWS_PER_PART = 64


@dataclass(frozen=True)
class Case:
    name: str
    sizes: tuple[int, int]
    prepare: Callable[[int], Work]  # which is not timed


def repeated[Item](items: list[Item], count: int) -> list[Item]:
    return list(islice(cycle(items), count))


def photo_cases(
    model: Reconstructor, paths: list[Path], body: str, scratch: Folder
) -> Iterator[Case]:
    rows = [model.predict_row(path.name, path) for path in paths]
    alone = next(path for path, row in zip(paths, rows, strict=True) if len(row.people) == 1)
    yield Case("`fuse`, a view", (4, 200), lambda count: partial(model.fuse, [alone] * count))

    lone = [row.model_copy(update={"people": row.people[:1]}) for row in rows if row.people]

    def exporting(kind: str, conversion: Conversion, count: int) -> Work:
        named = [
            row.model_copy(update={"path": f"{number}.jpg"})
            for number, row in enumerate(repeated(lone, count))
        ]
        exporter = Exporter(scratch / kind, [kind], conversion, [], False, "metric")
        return partial(exporter.write, named, [])

    unchanged = Conversion.open(model.body, None)
    for kind in get_args(Format):
        sizes = (20, 400) if kind in ("glb", "obj", "ply", "npz") else (200, 5000)
        yield Case(f"Export `{kind}`, a person", sizes, partial(exporting, kind, unchanged))
    if body:
        to_smpl = partial(exporting, "training", Conversion.open(model.body, body))
        yield Case("Export `training` with `--body`, a person", (20, 400), to_smpl)
    reporting = partial(_reporting, model, rows, open_folder(paths[0].parent), scratch)
    yield Case("Checking a table, and its report, a row", (1000, 100_000), reporting)


def _reporting(
    model: Reconstructor, rows: list[Row], source: Folder, scratch: Folder, count: int
) -> Work:
    """What `raybody label` does with a finished table. One part stands in for all."""
    out, part, rows = scratch / "table", "part.parquet", repeated(rows, _ROWS_PER_PART)
    by_name: dict[str, FileInfo] = {file.name: file for file in source.files()}
    files = [by_name[row.path] for row in rows]
    labels = [Label(row, Origin((file,), "cpu")) for row, file in zip(rows, files, strict=True)]
    write_part(out, part, labels, Digest.of(rows, files, part, picks=24))

    def report() -> None:
        digest = Digest()
        for checked in filter(None, check_parts(out, [part] * -(-count // len(rows)))):
            digest.add(checked.digest)
        summary = Summary(
            source, out, model.model_id, digest,
            labelled=0, other_files=0, subjects=0, dropped_subjects=0, seconds=1,
        )  # fmt: skip
        write_report(summary, previews=24, body=model.body)

    return report


def video_cases(model: Reconstructor, video: Path) -> Iterator[Case]:
    frames = [frame.photo.pixels for frame in islice(VideoReader(video), 150)]

    def tracking(count: int) -> Work:
        return partial(model.track, encode_video(repeated(frames + frames[::-1], count)))

    yield Case("`track`, a frame", (60, 1200), tracking)
    track = model.track(encode_video(frames))[0]

    def exporting(kind: str, count: int) -> Work:
        return partial(motion_file, _lengthened(track, count), model.body, kind)

    for kind in get_args(MotionFormat):
        yield Case(f"A track's `{kind}`, a frame", (300, 18_000), partial(exporting, kind))


def _lengthened(track: Track, count: int) -> Track:
    rows, frames = np.arange(count) % len(track.frames), np.arange(count)
    columns = {
        name: values[rows]
        for name, values in vars(track).items()
        if np.shape(values)[:1] == track.frames.shape
    }
    return track.model_copy(update=columns | {"frames": frames, "times_s": frames / 30})


def cpu_ms(work: Work) -> float:
    started = time.process_time()
    work()
    return 1000 * (time.process_time() - started)


def main(annotations: Path, video: Path, body: str = "") -> None:
    model, paths = Reconstructor(threads=1), list(read_photos(annotations))[:40]
    print("| Work | Sizes | Small, ms | Large, ms |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        cases = [*photo_cases(model, paths, body, open_folder(scratch)), *video_cases(model, video)]
        for case in cases:
            case.prepare(case.sizes[0])()  # to warm up
            each = [f"{cpu_ms(case.prepare(size)) / size:.3g}" for size in case.sizes]
            sizes = " and ".join(f"{size:,}" for size in case.sizes)
            print("|", " | ".join([case.name, sizes, *each]), "|", flush=True)


if __name__ == "__main__":
    typer.run(main)
