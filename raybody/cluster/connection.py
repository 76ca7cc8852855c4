"""Joins the Ray that is there, or runs a private one."""

import logging
import os
import re
import secrets
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import psutil
import ray

from raybody.cluster import ray_internals
from raybody.cluster.resources import Cluster
from raybody.errors import RaybodyError

# Where things are, and never a secret: Ray shows a job's environment in its dashboard.
_FORWARDED = (
    "RAYBODY_CACHE", "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_DEFAULT_REGION", "AWS_PROFILE",
    "AWS_REQUEST_CHECKSUM_CALCULATION", "AWS_RESPONSE_CHECKSUM_VALIDATION",
)  # fmt: skip
_CANNOT_JOIN = (
    "Cannot join the Ray cluster at {}. Check RAY_ADDRESS and Ray's token, "
    "or set RAY_ADDRESS=local to run on this machine."
)


@contextmanager
def connect(verbose: bool = False) -> Iterator[Cluster]:
    """Use the Ray that is there, or else run a private one for the length of the block."""
    from ray.data import DataContext  # not above, where each of Serve's proxies would load it

    is_ours = not ray.is_initialized()
    if is_ours:
        with nullcontext() if verbose else _native_logs_off():
            _start_or_join(verbose)
        if threading.current_thread() is threading.main_thread():  # Ray's own prints a stack dump
            signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    context = DataContext.get_current()
    context.enable_progress_bars = context.print_on_execution_start = verbose
    if not verbose:
        for name in ("ray", "ray.data", "ray.train"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        yield Cluster.current()
    except ray.exceptions.OutOfMemoryError as error:
        raise RaybodyError(
            "A node ran out of memory. Close other programs or lower --workers, "
            "and run the same command again."
        ) from error
    finally:
        if is_ours:
            _shut_down()


@contextmanager
def _native_logs_off() -> Iterator[None]:
    """Ray's C++ code reports harmless things as errors, and announces being told not to."""
    os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")
    stderr = os.dup(2)
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        with ray_internals.without_retry_notices():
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
        _join(address, options)
        return
    _set_defaults({"RAY_USAGE_STATS_ENABLED": "0"} | ray_internals.PRIVATE_RAY_SETTINGS)
    token_file = Path("~/.ray/auth_token").expanduser()
    if "RAY_AUTH_TOKEN_PATH" not in os.environ and not token_file.exists():
        os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))  # or Ray writes that file
    with ray_internals.keeping_to_itself(with_logs=verbose):
        ray.init("local", include_dashboard=False, **options)


def _join(address: str, options: dict[str, Any]) -> None:
    _set_defaults(ray_internals.JOINING_SETTINGS)
    forwarded = {name: os.environ[name] for name in _FORWARDED if name in os.environ}
    runtime_env = {} if ray_internals.is_in_job() else {"env_vars": forwarded}
    try:
        ray.init(address, runtime_env=runtime_env, **options)
    except ConnectionError as error:
        raise RaybodyError(_CANNOT_JOIN.format(address)) from error
    except RuntimeError as error:
        if not (versions := ray_internals.version_mismatch(error)):
            raise
        ray.shutdown()
        raise RaybodyError(
            f"The Ray cluster at {address} has another Ray or Python. {versions}. Restart it from "
            "this environment, or set RAY_ADDRESS=local to run on this machine."
        ) from error


def _set_defaults(variables: dict[str, str]) -> None:
    for name, value in variables.items():
        os.environ.setdefault(name, value)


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
    address = ray_internals.last_head_address()
    return address if address and _answers(address) else None


def _answers(address: str) -> bool:
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
    except OSError:
        return False
    return True
