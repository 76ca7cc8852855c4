"""Labels a folder of images on Ray Data, and skips what an earlier run finished."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Literal

import ray

from raybody import cluster
from raybody.detection.pretrained import download_all
from raybody.errors import RaybodyError
from raybody.labelling.manifest import Manifest, claim
from raybody.labelling.shards import (
    PREVIEWS,
    Shard,
    find_images,
    plan_shards,
    plan_subject_shards,
    preview_name,
    shard_size_for,
)
from raybody.labelling.subjects import read_subjects
from raybody.labelling.table import SUBJECTS, count_rows, is_part
from raybody.labelling.worker import Assignment, Labeller
from raybody.pose.estimator import PoseMethod
from raybody.reconstruct import model_id
from raybody.runtime import Runtime
from raybody.shape.estimator import Quality
from raybody.shape.image_features import DINOV2
from raybody.storage import Folder, open_folder, open_source
from raybody.weights import Weights


@dataclass(frozen=True)
class LabelConfig:
    source: str
    out: str
    people: Literal["all", "one"] = "all"
    pose_method: PoseMethod = "learned"
    quality: Quality = "default"
    subjects: str | None = None
    weights: str | None = None
    workers: int | None = None
    previews: int = 24
    device: cluster.Device = "auto"
    verbose: bool = False


@dataclass(frozen=True)
class Summary:
    out: Folder
    counts: Counter[str]  # rows by status, `people`, and the `unfetched` among the errors
    images: int
    already_labelled: int
    other_files: int
    subjects: int
    seconds: float


def label_folder(config: LabelConfig, on_progress: Callable[[int, int], None]) -> Summary:
    started = time.monotonic()
    source, out = open_source(config.source), open_folder(config.out)
    files, other_files = find_images(source, out)
    if not files:
        raise RaybodyError(f"There are no images among the {other_files} files in {source}.")
    weights = Weights.open(config.weights)
    subjects = read_subjects(config.subjects, source, files) if config.subjects else []
    download_all()
    if config.quality == "best":
        weights.load("image", Runtime())  # fails here, and not in every worker
        DINOV2.onnx_path()
    wanted = Manifest(
        source=str(source),
        model_id=model_id(weights),
        people=config.people,
        pose_method=config.pose_method,
        quality=config.quality,
        shard_size=shard_size_for(len(files)),
    )
    size = claim(out, wanted).shard_size
    shards = plan_shards(files, size) + plan_subject_shards(subjects, size)
    kept = _drop_outdated(out, shards)
    with ThreadPoolExecutor(10) as pool:
        counts = sum(
            pool.map(lambda part: count_rows(out.read(part)), filter(is_part, kept)), Counter[str]()
        )
    already_labelled = _rows(counts)
    if remaining := [shard for shard in shards if shard.part not in kept]:
        on_progress(already_labelled, len(files))
        for shard_counts in _label_shards(remaining, source, out, weights, config):
            counts += shard_counts
            on_progress(_rows(counts), len(files))
    return Summary(
        out,
        counts,
        len(files),
        already_labelled,
        other_files,
        len(subjects),
        time.monotonic() - started,
    )


def _drop_outdated(out: Folder, shards: list[Shard]) -> set[str]:
    """Deletes the rows and previews of files that changed or went. Returns the parts that stay."""
    present, planned = {file.name for file in out.files()}, {shard.part for shard in shards}
    # Without --subjects, their table is left as it is.
    prefix = f"{SUBJECTS}/" if any(shard.subjects for shard in shards) else ""
    outdated = {name for name in present - planned if is_part(name.removeprefix(prefix))}
    if outdated:
        current = {preview_name(f.name) for s in shards if s.part in present for f in s.files}
        outdated |= {name for name in present - current if name.startswith(f"{PREVIEWS}/")}
    for name in outdated:
        out.delete(name)
    return present & planned


def _label_shards(
    shards: list[Shard], source: Folder, out: Folder, weights: Weights, config: LabelConfig
) -> Iterator[Counter[str]]:
    assignments = _share_previews(shards, config.previews)
    options = {name: getattr(config, name) for name in ("people", "pose_method", "quality")}
    with cluster.connect(config.verbose) as resources:
        resources.require_shared(source, "SRC")
        resources.require_shared(out, "OUT")
        device = "cuda" if resources.uses_gpus(config.device) else "cpu"
        slots = max(resources.gpus if device == "cuda" else int(resources.cpus), 1)
        actors = min(config.workers or slots, len(shards))
        if not resources.can_grow:
            actors = min(actors, slots)
        outcomes = ray.data.from_items(assignments, override_num_blocks=len(shards)).map(
            Labeller,  # type: ignore[arg-type]
            fn_constructor_args=(source, out, ray.put(weights), options | {"device": device}),
            compute=ray.data.ActorPoolStrategy(
                min_size=1, initial_size=actors, max_size=actors, max_tasks_in_flight_per_actor=2
            ),
            num_cpus=1,
            num_gpus=int(device == "cuda"),
        )
        for batch in outcomes.iter_batches(batch_size=None, prefetch_batches=0):
            for outcome in batch["outcome"]:
                if outcome.failure:
                    raise outcome.failure
                yield outcome.counts


def _share_previews(shards: list[Shard], previews: int) -> list[Assignment]:
    """In proportion to their sizes, so that the sample spans the folder."""
    total, seen, assignments = sum(len(shard.files) for shard in shards) or 1, 0, []
    for shard in shards:
        before, seen = seen, seen + len(shard.files)
        assignments.append(Assignment(shard, previews * seen // total - previews * before // total))
    return assignments


def _rows(counts: Counter[str]) -> int:
    return counts["ok"] + counts["no_person"] + counts["error"]
