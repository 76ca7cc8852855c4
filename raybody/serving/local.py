"""A server on this machine, in a Ray of its own."""

import logging
import os
import socket
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import psutil
from ray import serve

from raybody import cluster
from raybody.cluster.ray_internals import THRIFTY_SERVE_SETTINGS
from raybody.errors import RaybodyError
from raybody.io.storage import open_folder
from raybody.reconstruct import Reconstructor, model_id
from raybody.runtime import GPU_SHARE
from raybody.serving import gate
from raybody.serving.access import key_for
from raybody.serving.deployment import build
from raybody.shape.estimator import Quality
from raybody.weights import Weights

_APPLICATION = "raybody"
_REPLICA_BYTES = 3 << 29


@contextmanager
def local_server(
    host: str,
    port: int,
    weights: str | None,
    quality: Quality,
    replicas: int | None,
    device: cluster.Device,
    verbose: bool,
) -> Iterator[Callable[[], str]]:
    """Gives `deploy()`, which loads the weights as they are now and returns the model's id."""
    key_for(host)
    _check_port(host, port)

    def checked_weights() -> Weights:
        """Downloads what is missing, and fails here with one message, not in every replica."""
        opened = Weights.open(weights)
        Reconstructor(weights=opened, quality=quality, threads=1).load_all()
        return opened

    unserved = [checked_weights()]
    os.environ.update(THRIFTY_SERVE_SETTINGS | gate.PROXY_SETTINGS, RAY_ADDRESS="local")
    with cluster.connect(verbose) as resources, tempfile.TemporaryDirectory() as copies:
        if not verbose:
            logging.getLogger("ray.serve").disabled = True
        arguments = {"quality": quality} | _budget(resources, device, replicas)
        serve.start(
            http_options={"host": host, "port": port},
            logging_config={"enable_access_log": False},
        )

        def deploy() -> str:
            # Replicas that start later must find these, whatever becomes of the user's folder.
            current = unserved.pop() if unserved else checked_weights()
            current.save(copy := open_folder(copies) / current.id)
            try:
                serve.run(build(arguments | {"weights": str(copy)}), name=_APPLICATION)
            except RuntimeError as error:
                cause = str(error).strip().splitlines()[-1]
                raise RaybodyError(f"The replicas did not start: {cause}") from error
            return model_id(current)

        try:
            yield deploy
        finally:
            serve.delete(_APPLICATION)  # which lets the requests in hand finish


def _budget(resources: cluster.Cluster, device: cluster.Device, most: int | None) -> dict[str, Any]:
    """Replicas claim less than they use, so that new ones can start beside the old."""
    gpu_share = GPU_SHARE if resources.uses_gpus(device) else 0
    fitting = min(resources.cpus, psutil.virtual_memory().available // _REPLICA_BYTES)
    if gpu_share:
        fitting = min(fitting, resources.gpus / gpu_share * 0.75)
    most = most or max(int(fitting), 1)
    return {"max_replicas": most, "cpus_per_replica": 0, "gpus_per_replica": gpu_share}


def _check_port(host: str, port: int) -> None:
    """Serve would share a port with another Serve, and each would get half the requests."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        raise RaybodyError(
            f"Cannot listen on {host}:{port}: {os.strerror(error.errno or 0)}. "
            "Give another --host or --port."
        ) from error
