"""Labels a folder of images on Ray Data, and does only what earlier runs left undone."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import ray

from raybody import cluster
from raybody.claims import claimed
from raybody.detection.pretrained import FRONT_END
from raybody.errors import RaybodyError, S3Error
from raybody.images import has_image_extension
from raybody.labelling import parts
from raybody.labelling.digest import Digest
from raybody.labelling.endpoint import Endpoint
from raybody.labelling.fetching import check_readable, may_be_image
from raybody.labelling.manifest import Manifest
from raybody.labelling.report import Summary, write_report
from raybody.labelling.shards import Shard, find_candidates, plan_shards, plan_subject_shards
from raybody.labelling.subjects import Subject, read_subjects
from raybody.labelling.worker import Labeller, Outcome, Setup
from raybody.pose.estimator import PoseMethod
from raybody.reconstruct import model_id
from raybody.runtime import GPU_SHARE, Runtime
from raybody.serving.protocol import MAX_BODY_BYTES, MAX_IMAGES
from raybody.shape.estimator import Quality
from raybody.shape.image_features import DINOV2
from raybody.storage import FileInfo, Folder, open_folder, open_source
from raybody.weights import Weights

_ROUNDS, _PROBES = 2, 8
_PATIENCE_S = 24 * 3600  # for spot machines to come back
_MAX_ACTORS = 512  # for an autoscaler, which has limits of its own
_ENDPOINT_ACTORS = 4
_MAX_FAILED_SHARDS_IN_A_ROW = 5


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
    endpoint: str | None = None


def label_folder(config: LabelConfig, on_progress: Callable[[int, int], None]) -> Summary:
    started = time.monotonic()
    source, out = open_source(config.source), open_folder(config.out)
    weights = Weights.open(config.weights)
    options = {name: getattr(config, name) for name in ("people", "pose_method", "quality")}
    endpoint = _open_endpoint(config, weights)
    if endpoint:
        options["quality"] = endpoint.health.quality
    labeller_id = endpoint.health.model_id if endpoint else model_id(weights)
    manifest = Manifest(source=str(source), model_id=labeller_id, **options)
    manifest.check(out)
    files, other_files = find_candidates(source, out)
    probes = files[:: len(files) // _PROBES + 1]
    check_readable(source, probes)
    if not any(has_image_extension(file.name) for file in files) and not any(
        may_be_image(source, file) for file in files
    ):
        count = len(files) + other_files
        raise RaybodyError(f"There are no images among the {count} files in {source}.")
    subjects = read_subjects(config.subjects, source, files) if config.subjects else []
    if endpoint:
        _check_fit_in_requests(subjects)
    elif config.quality == "best":
        weights.load("image", Runtime())  # fails here, and not in every worker
    _pretrained_files(config, "cpu")
    shards = plan_shards(files) + plan_subject_shards(subjects)
    with claimed(out) as claim:
        manifest.write(out)
        run = _Run(config, source, out, endpoint or weights, options, probes, claim.check)
        digest = run.complete(
            shards, lambda so_far: on_progress(so_far.rows, len(files) - so_far.counts["other"])
        )
        other_files += digest.counts["other"]
        summary = Summary(
            source, out, manifest.model_id, digest, run.labelled, other_files, len(subjects),
            time.monotonic() - started,
        )  # fmt: skip
        claim.check()
        has_body = not endpoint or endpoint.health.body_model == weights.body.id
        write_report(summary, config.previews if has_body else 0, weights.body)
    return summary


def _open_endpoint(config: LabelConfig, weights: Weights) -> Endpoint | None:
    if config.endpoint is None:
        return None
    endpoint = Endpoint.open(config.endpoint, config.people, config.pose_method)
    if config.weights and model_id(weights) != endpoint.health.model_id:
        raise RaybodyError(f"{endpoint.url} serves other weights. Leave --weights out.")
    if config.quality not in ("default", endpoint.health.quality):
        raise RaybodyError(f"{endpoint.url} does not serve the best quality. Leave --quality out.")
    return endpoint


def _check_fit_in_requests(subjects: list[Subject]) -> None:
    for subject in subjects:
        sizes = [file.size for file in subject.files]
        if len(sizes) > MAX_IMAGES or sum(sizes) > MAX_BODY_BYTES:
            raise RaybodyError(
                f"{subject.name} has more than the {MAX_IMAGES} photos or {MAX_BODY_BYTES >> 20} "
                "MiB that a server takes at once. Keep the best, or leave --endpoint out."
            )


@dataclass
class _Run:
    config: LabelConfig
    source: Folder
    out: Folder
    models: Weights | Endpoint
    options: dict[str, str]
    probes: list[FileInfo]
    check_claim: Callable[[], None]
    labelled: int = 0

    def complete(self, shards: list[Shard], on_progress: Callable[[Digest], None]) -> Digest:
        """A second round takes up what storage failed at in the first."""
        digest, remaining = parts.plan_work(self.out, shards)
        if remaining:
            on_progress(digest)
            with cluster.connect(self.config.verbose) as resources:
                resources.require_shared(self.source, "SRC")
                resources.require_shared(self.out, "OUT")
                for rounds_left in reversed(range(_ROUNDS)):
                    failure = self._round(remaining, resources, digest, on_progress)
                    if not (rounds_left and (failure or digest.counts["unfetched"])):
                        break
                    self.labelled -= digest.counts["unfetched"]
                    digest, remaining = parts.plan_work(self.out, shards)
            if failure:
                raise RaybodyError(f"{failure} Run the same command again to go on.")
        self.check_claim()
        # A killed job's workers can outlive it by a few seconds, and write one more part.
        parts.set_aside_outdated(self.out, shards, keep_provisional=True)
        parts.forget_outdated(self.out)
        return digest

    def _round(
        self,
        assignments: list[parts.Assignment],
        resources: cluster.Cluster,
        digest: Digest,
        on_progress: Callable[[Digest], None],
    ) -> RaybodyError | None:
        """Adds to `digest`, and returns why some shard could not be written."""
        failure, failures_in_a_row = None, 0
        for outcome in self._outcomes(assignments, resources) if assignments else ():
            self.check_claim()
            failure = outcome.failure or failure
            failures_in_a_row = failures_in_a_row + 1 if outcome.failure else 0
            if outcome.failure and not isinstance(outcome.failure, S3Error):
                raise outcome.failure
            if failures_in_a_row == _MAX_FAILED_SHARDS_IN_A_ROW:
                break
            self.labelled += outcome.digest.counts.pop("new", 0)
            digest.add(outcome.digest)
            on_progress(digest)
        return failure

    def _outcomes(
        self, assignments: list[parts.Assignment], resources: cluster.Cluster
    ) -> Iterator[Outcome]:
        is_remote = isinstance(self.models, Endpoint)
        device = "cuda" if not is_remote and resources.uses_gpus(self.config.device) else "cpu"
        slots = max(int(resources.gpus / GPU_SHARE if device == "cuda" else resources.cpus), 1)
        wanted = self.config.workers or (_MAX_ACTORS if resources.can_grow else slots)
        actors = min(wanted, len(assignments), wanted if resources.can_grow else slots)
        if is_remote:  # they mostly wait, and the server may hold all of this cluster's CPUs
            actors = slots = min(self.config.workers or _ENDPOINT_ACTORS, len(assignments))
        is_spread = resources.nodes > 1 or resources.can_grow
        shipped = _pretrained_files(self.config, device) if is_spread else []
        setup = Setup(
            self.source,
            self.out,
            ray.put(self.models),
            {path.name: ray.put(path.read_bytes()) for path in shipped},
            self.options | {"device": device},
            self.probes,
        )
        pool = ray.data.ActorPoolStrategy(
            min_size=1,
            initial_size=min(actors, slots),
            max_size=actors,
            max_tasks_in_flight_per_actor=2,
        )
        outcomes = ray.data.from_items(assignments, override_num_blocks=len(assignments)).map(
            Labeller,  # type: ignore[arg-type]
            fn_constructor_args=(setup,),
            compute=pool,
            num_cpus=int(
                device == "cpu" and not is_remote
            ),  # a GPU's actor leaves the CPUs to its decoders
            num_gpus=GPU_SHARE * (device == "cuda"),
        )
        outcomes.context.execution_no_progress_timeout_s = _PATIENCE_S
        try:
            for batch in outcomes.iter_batches(batch_size=None, prefetch_batches=0):
                yield from batch["outcome"]
        except ray.exceptions.RayError as error:
            if self.config.verbose:
                raise
            raise RaybodyError(
                f"Ray stopped the job with {type(error).__name__}. "
                "Run the same command again to go on, and add --verbose to see Ray's logs."
            ) from error


def _pretrained_files(config: LabelConfig, device: str) -> list[Path]:
    """Downloads them, so that no worker has to."""
    if config.endpoint:
        return []
    networks = (*FRONT_END, DINOV2) if config.quality == "best" else FRONT_END
    return sorted({net.onnx_path() if device == "cpu" else net.checkpoint() for net in networks})
