"""Starts or joins Ray, and shares out its CPUs and GPUs so that no job waits on itself."""

import logging
import os
import re
import secrets
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal
from unittest import mock

import psutil
import ray
import ray.data
from ray._private import node, ray_constants, services, state, worker
from ray.util.queue import Queue
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from raybody.errors import RaybodyError
from raybody.io.storage import Folder, LocalFolder

Device = Literal["auto", "cpu", "cuda"]

_PRIVATE_RAY_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0",  # listen on loopback only
    "RAY_worker_niceness": "0",  # at Ray's 15, workers starve on a busy machine
    # With no dashboard, nothing reads these.
    "RAY_enable_metrics_collection": "0",
    "RAY_task_events_report_interval_ms": "0",
    "RAY_event_stats": "0",
    "RAY_io_context_event_loop_lag_collection_interval_ms": "-1",
}
# Where things are, and never a secret: Ray shows a job's environment in its dashboard.
_FORWARDED = (
    "RAYBODY_CACHE", "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_DEFAULT_REGION", "AWS_PROFILE",
    "AWS_REQUEST_CHECKSUM_CALCULATION", "AWS_RESPONSE_CHECKSUM_VALIDATION",
)  # fmt: skip
_CANNOT_JOIN = (
    "Cannot join the Ray cluster at {}. Check RAY_ADDRESS and Ray's token, "
    "or set RAY_ADDRESS=local to run on this machine."
)


@dataclass(frozen=True)
class TrainingBudget:
    workers: int
    use_gpu: bool
    cpus_per_worker: float
    cpus_per_data_task: float


@dataclass(frozen=True)
class Cluster:
    cpus: float
    gpus: int
    nodes: int
    can_grow: bool = False  # whether an autoscaler adds nodes on demand

    def uses_gpus(self, device: Device) -> bool:
        if device == "cuda" and not (self.gpus or self.can_grow):
            raise RaybodyError("--device is cuda, but Ray has no GPU. Use --device cpu.")
        return device == "cuda" or (device == "auto" and self.gpus > 0)

    def training_budget(self, workers: int | None, device: Device = "auto") -> TrainingBudget:
        """Workers never take more than half the CPUs, or the tasks that feed them could not run."""
        use_gpu = self.uses_gpus(device)
        workers = workers or (use_gpu and self.gpus) or 1
        if self.can_grow:
            return TrainingBudget(workers, use_gpu, 2.0, 1.0)
        if use_gpu and workers > self.gpus:
            raise RaybodyError(f"--workers is {workers}, but Ray has {self.gpus} GPUs.")
        share = self.cpus / 2 / workers
        cpus = float(min(int(share), 2 if use_gpu else 4)) or int(share * 100) / 100
        return TrainingBudget(workers, use_gpu, cpus, min(1.0, self.cpus / 4))

    def require_shared(self, folder: Folder, what: str) -> None:
        if self.nodes > 1 and isinstance(folder, LocalFolder) and not _on_all_nodes(folder):
            raise not_shared(folder, what)


def require_lasting(out: Folder, what: str) -> None:
    if isinstance(out, LocalFolder) and "/runtime_resources/working_dir_files/" in str(out):
        raise RaybodyError(
            f"{what} lies in Ray's temporary copy of --working-dir, where it would be lost. "
            "Give an absolute path or an s3:// prefix."
        )


def not_shared(folder: Folder, what: str) -> RaybodyError:
    return RaybodyError(
        f"{what} ({folder}) is not on every node of this cluster. "
        "Give an s3:// prefix, or a folder that every node mounts."
    )


@contextmanager
def connect(verbose: bool = False) -> Iterator[Cluster]:
    """Use the Ray that is there, or else run a private one for the length of the block."""
    is_ours = not ray.is_initialized()
    if is_ours:
        with nullcontext() if verbose else _native_logs_off():
            _start_or_join(verbose)
        if threading.current_thread() is threading.main_thread():  # Ray's own prints a stack dump
            signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = context.print_on_execution_start = verbose
    if not verbose:
        for name in ("ray", "ray.data", "ray.train"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        resources = ray.cluster_resources()
        cpus, gpus = resources.get("CPU", 0), int(resources.get("GPU", 0))
        yield Cluster(cpus, gpus, len(_node_ids()), _has_autoscaler())
    finally:
        if is_ours:
            _shut_down()


def parallel_map[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> list[Result]:
    call: Any = ray.remote(num_cpus=1)(lambda function, item: function(item))
    shared = ray.put(function)
    try:
        return ray.get([call.remote(shared, item) for item in items])
    except ray.exceptions.RayTaskError as error:
        raise (error.cause if isinstance(error.cause, RaybodyError) else error) from None


@contextmanager
def messages_to(handle: Callable[[Any], None]) -> Iterator[Queue]:
    """A queue for workers to put on, whose messages reach `handle` in this process."""
    queue = Queue(actor_options={"num_cpus": 0})

    def relay() -> None:
        while (message := queue.get()) is not None:
            handle(message)

    thread = threading.Thread(target=relay, daemon=True)
    thread.start()
    try:
        yield queue
    finally:
        queue.put(None)
        thread.join()


@contextmanager
def _native_logs_off() -> Iterator[None]:
    """Ray's C++ code reports harmless things as errors, and announces being told not to."""
    os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")
    stderr = os.dup(2)
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        # It would print each task that Ray retries.
        with mock.patch.object(worker, "listen_error_messages", lambda *_: None):
            yield
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)


def _start_or_join(verbose: bool) -> None:
    options: dict[str, Any] = {
        "logging_level": "INFO" if verbose else "ERROR",
        "log_to_driver": verbose,
    }
    if address := _running_cluster():
        in_job = "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ
        forwarded = {name: os.environ[name] for name in _FORWARDED if name in os.environ}
        try:
            ray.init(address, runtime_env={} if in_job else {"env_vars": forwarded}, **options)
        except ConnectionError as error:
            raise RaybodyError(_CANNOT_JOIN.format(address)) from error
        return
    for name, value in _PRIVATE_RAY_SETTINGS.items():
        os.environ.setdefault(name, value)
    token_file = Path("~/.ray/auth_token").expanduser()
    if "RAY_AUTH_TOKEN_PATH" not in os.environ and not token_file.exists():
        os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))  # or Ray writes that file
    with (
        # Even with the dashboard and usage stats off, this process calls cloud metadata services.
        mock.patch.object(node.Node, "start_api_server"),
        nullcontext() if verbose else mock.patch.object(node.Node, "start_log_monitor"),
        mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
    ):
        ray.init("local", include_dashboard=False, **options)


def _shut_down() -> None:
    """Now and then a worker hangs as it exits, and would outlive a private Ray."""
    workers: list[psutil.Process] = []
    for child in psutil.Process().children():
        with suppress(psutil.NoSuchProcess):
            workers += child.children(recursive=True) if child.name() == "raylet" else []
    ray.shutdown()
    for leftover in workers:
        with suppress(psutil.NoSuchProcess):
            leftover.kill()


def _running_cluster() -> str | None:
    """Ray would retry a dead address for many minutes, and a killed head leaves its own behind."""
    if address := os.environ.get("RAY_ADDRESS"):
        if re.fullmatch(r"[^/]+:\d+", address) and not _answers(address):
            raise RaybodyError(_CANNOT_JOIN.format(address))
        return None if address == "local" else address
    address = services.find_bootstrap_address(None)
    return address if address and _answers(address) else None


def _answers(address: str) -> bool:
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
    except OSError:
        return False
    return True


def _has_autoscaler() -> bool:
    return state.state.get_max_resources_from_cluster_config() is not None


def _node_ids() -> list[str]:
    return [entry["NodeID"] for entry in ray.nodes() if entry["Alive"]]


def _on_all_nodes(folder: LocalFolder) -> bool:
    """Asks each node for a file that is in the folder, or is put there for the purpose."""
    existing = next(folder.files(), None)
    name = existing.name if existing else "_probe"
    if not existing:
        folder.write(name, b"")
    look = ray.remote(num_cpus=0)(lambda: folder.exists(name))
    try:
        pinned = [NodeAffinitySchedulingStrategy(node_id, soft=False) for node_id in _node_ids()]
        return all(ray.get([look.options(scheduling_strategy=pin).remote() for pin in pinned]))
    finally:
        if not existing:
            folder.delete(name)
