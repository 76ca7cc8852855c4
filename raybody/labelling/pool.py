"""Hands shards to a pool of Ray Data actors."""

from collections.abc import Iterator

import ray

from raybody import cluster
from raybody.errors import RaybodyError
from raybody.labelling.backend import Actors, Backend
from raybody.labelling.plan import Assignment
from raybody.labelling.worker import Folders, Labeller, Outcome, Setup


def run_on_actors(
    assignments: list[Assignment],
    folders: Folders,
    backend: Backend,
    actors: Actors,
    resources: cluster.Cluster,
    verbose: bool,
    worker: type[Labeller],
) -> Iterator[Outcome]:
    if not assignments:
        return
    is_spread = resources.nodes > 1 or resources.can_grow
    shipped = backend.pretrained_files(actors.device) if is_spread else []
    pretrained = {path.name: ray.put(path.read_bytes()) for path in shipped}
    pool = ray.data.ActorPoolStrategy(
        min_size=1,
        initial_size=min(actors.at_first, len(assignments)),
        max_size=min(actors.at_most, len(assignments)),
        max_tasks_in_flight_per_actor=2,
    )
    outcomes = ray.data.from_items(assignments, override_num_blocks=len(assignments)).map(
        worker,  # type: ignore[arg-type]
        fn_constructor_args=(Setup(folders, ray.put(backend), pretrained, actors.device),),
        compute=pool,
        num_cpus=actors.cpus_each,
        num_gpus=actors.gpus_each,
    )
    outcomes.context.execution_no_progress_timeout_s = cluster.PATIENCE_S
    try:
        for batch in outcomes.iter_batches(batch_size=None, prefetch_batches=0):
            yield from batch["outcome"]
    except ray.exceptions.RayError as error:
        if verbose:
            raise
        raise RaybodyError(
            f"Ray stopped the job with {type(error).__name__}. "
            "Run the same command again to go on, and add --verbose to see Ray's logs."
        ) from error
