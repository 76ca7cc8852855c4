"""Labels a folder of images or videos, and does only what earlier runs left undone."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from raybody import cluster
from raybody.conversion.records import Conversion
from raybody.errors import RaybodyError, S3Error
from raybody.export.units import Units
from raybody.io.claims import claimed
from raybody.io.storage import open_folder, open_source
from raybody.io.videos import has_video_extension
from raybody.labelling.annotated_images import annotated_images
from raybody.labelling.backend import Backend, OwnModels
from raybody.labelling.digest import Digest
from raybody.labelling.endpoint import Endpoint
from raybody.labelling.fetching import check_readable
from raybody.labelling.manifest import Manifest
from raybody.labelling.media import Images, Medium, Videos
from raybody.labelling.plan import Plan
from raybody.labelling.pool import run_on_actors
from raybody.labelling.pruning import StaleSubjects, lost_images, unlisted_subjects
from raybody.labelling.report import Summary, write_report
from raybody.labelling.shards import Shard, plan_shards, plan_subject_shards
from raybody.labelling.subjects import read_subjects
from raybody.labelling.table import SUBJECTS, UNFINISHED, hide_litter
from raybody.labelling.video_worker import VideoLabeller
from raybody.labelling.worker import Folders, Labeller
from raybody.pose.estimator import PoseMethod
from raybody.reconstruct import People
from raybody.shape.estimator import Quality
from raybody.weights import Weights

_ROUNDS, _PROBES = 2, 8
_MAX_FAILED_SHARDS_IN_A_ROW = 5


@dataclass(frozen=True)
class LabelConfig:
    source: str
    out: str
    people: People = "all"
    pose_method: PoseMethod = "learned"
    quality: Quality = "default"
    subjects: str | None = None
    weights: str | None = None
    workers: int | None = None
    previews: int = 24
    device: cluster.Device = "auto"
    verbose: bool = False
    endpoint: str | None = None
    prune: bool = False
    body: str | None = None
    units: Units = "metric"
    boxes: str | None = None
    masks: bool = False
    videos: bool = False

    @property
    def medium(self) -> Medium:
        return Videos() if self.videos else Images()

    def check(self) -> None:
        if self.boxes and self.subjects:
            raise RaybodyError(
                "--subjects finds each photo's person itself. Leave it or --boxes out."
            )
        for option in ("subjects", "endpoint", "boxes", "masks"):
            if self.videos and getattr(self, option):
                raise RaybodyError(f"--{option} is only for images. Leave it or --videos out.")


def label_folder(
    config: LabelConfig, on_progress: Callable[[int, int], None], notify: Callable[[str], None]
) -> Summary:
    started, medium = time.monotonic(), config.medium
    config.check()
    source, out = open_source(config.source), open_folder(config.out)
    cluster.require_lasting(out, "OUT")
    weights = Weights.open(config.weights)
    conversion = Conversion.open(weights.body, config.body)
    backend = _backend(config, weights, conversion)
    manifest = Manifest(
        source=str(source), model_id=backend.model_id, people=config.people,
        pose_method=config.pose_method, quality=backend.quality,
        masks=config.masks, boxes=bool(config.boxes), videos=config.videos,
    )  # fmt: skip
    manifest.check(out)
    files, other_files = medium.candidates(source, out)
    probes = files[:: len(files) // _PROBES + 1]
    check_readable(source, probes)
    if not medium.is_among(source, files):
        count = len(files) + other_files
        has_videos = any(has_video_extension(file.name) for file in files)
        hint = " To label its videos, add --videos." if has_videos else ""
        raise RaybodyError(
            f"There are no {medium.name}s among the {count} files in {source}.{hint}"
        )
    subjects = read_subjects(config.subjects, source, files, notify) if config.subjects else []
    backend.check(subjects)
    annotations = None
    if config.boxes:
        named = annotated_images(config.boxes, source, files, notify)
        other_files += sum(file.name not in named.annotations for file in files)
        files, annotations = named.files, named.annotations
    shards = plan_shards(files, annotations, medium.rows_per_part) + plan_subject_shards(subjects)
    with claimed(out) as claim:
        manifest.write(out)
        plan = Plan(out, shards)
        stale = None if subjects else StaleSubjects(out / SUBJECTS, files)
        images_lost = lost_images(plan.images, source, files, bool(config.boxes), medium)
        subjects_lost = stale.deletion if stale else unlisted_subjects(plan.subjects, subjects)
        if not config.prune and (objection := images_lost.objection or subjects_lost.objection):
            raise RaybodyError(objection)
        out.write(UNFINISHED, b"")
        run = _Run(config, Folders(source, out, probes), backend, claim.check)
        digest = run.complete(
            plan,
            shards,
            lambda so_far: on_progress(so_far.rows, len(files) - so_far.counts["other"]),
        )
        if stale:
            stale.delete()
        summary = Summary(
            source,
            out,
            manifest.model_id,
            digest,
            labelled=run.labelled,
            other_files=other_files + digest.counts["other"],
            subjects=len(subjects),
            dropped_subjects=subjects_lost.count,
            seconds=time.monotonic() - started,
            dropped_images=images_lost.count,
            damaged_parts=plan.damaged_parts,
            medium=medium.name,
        )
        claim.check()
        has_body = backend.body_model == conversion.target.id
        write_report(summary, config.previews if has_body else 0, conversion.target, config.units)
        hide_litter(out)
        hide_litter(out / SUBJECTS)
        if not digest.counts["unfetched"]:
            out.delete(UNFINISHED)
    return summary


def _backend(config: LabelConfig, weights: Weights, conversion: Conversion) -> Backend:
    own = OwnModels(
        weights, config.people, config.pose_method, config.quality, conversion, config.masks
    )
    if config.endpoint is None:
        return own
    if conversion.mapping:
        raise RaybodyError(
            "A server answers in its own body model. Leave --body out, and give it to "
            "`raybody export` afterwards."
        )
    endpoint = Endpoint.open(config.endpoint, config.people, config.pose_method, config.masks)
    if config.weights and own.model_id != endpoint.model_id:
        raise RaybodyError(f"{endpoint.url} serves other weights. Leave --weights out.")
    if config.quality not in ("default", endpoint.quality):
        raise RaybodyError(f"{endpoint.url} does not serve the best quality. Leave --quality out.")
    return endpoint


@dataclass
class _Run:
    config: LabelConfig
    folders: Folders
    backend: Backend
    check_claim: Callable[[], None]
    labelled: int = 0

    def complete(
        self, plan: Plan, shards: list[Shard], on_progress: Callable[[Digest], None]
    ) -> Digest:
        """A second round takes up what storage failed at in the first."""
        out = self.folders.out
        if plan.remaining:
            on_progress(plan.digest)
            with cluster.connect(self.config.verbose) as resources:
                resources.require_shared(self.folders.source, "SRC")
                resources.require_shared(out, "OUT")
                for rounds_left in reversed(range(_ROUNDS)):
                    failure = self._round(plan, resources, on_progress)
                    if not (rounds_left and (failure or plan.digest.counts["unfetched"])):
                        break
                    self.labelled -= plan.digest.counts["unfetched"]
                    plan = Plan(out, shards)
            if failure:
                raise RaybodyError(f"{failure} Run the same command again to go on.")
        self.check_claim()
        plan.swap()
        return plan.digest

    def _round(
        self, plan: Plan, resources: cluster.Cluster, on_progress: Callable[[Digest], None]
    ) -> RaybodyError | None:
        """Adds to `plan`, and returns why some shard could not be written."""
        failure, failures_in_a_row = None, 0
        config = self.config
        actors = self.backend.actors(resources, config.device, config.workers)
        worker = VideoLabeller if config.videos else Labeller
        for outcome in run_on_actors(
            plan.remaining, self.folders, self.backend, actors, resources, config.verbose, worker
        ):
            self.check_claim()
            failure = outcome.failure or failure
            failures_in_a_row = failures_in_a_row + 1 if outcome.failure else 0
            if outcome.failure and not isinstance(outcome.failure, S3Error):
                raise outcome.failure
            if failures_in_a_row == _MAX_FAILED_SHARDS_IN_A_ROW:
                break
            if not outcome.failure:
                self.labelled += outcome.labelled
                plan.add(outcome.shard, outcome.place, outcome.digest)
                on_progress(plan.digest)
        return failure
