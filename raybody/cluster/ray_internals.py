"""Every use of Ray's private API. tests/cluster/test_ray_internals.py names what has moved."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from unittest import mock

import ray
from ray._private import node, ray_constants, services, utils, worker

# Environment variables that Ray reads, and does not document.
PRIVATE_RAY_SETTINGS = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # listen on loopback only
    "RAY_worker_niceness": "0",  # at Ray's 15, workers starve on a busy machine
    # With no dashboard, nothing reads these.
    "RAY_enable_metrics_collection": "0",
    "RAY_task_events_report_interval_ms": "0",
    "RAY_event_stats": "0",
    "RAY_io_context_event_loop_lag_collection_interval_ms": "-1",
}
# A patch release changes no bytecode, so Ray's pickles still load.
JOINING_SETTINGS = {"RAY_DEFAULT_PYTHON_VERSION_MATCH_LEVEL": "minor"}
# At Serve's defaults, a server with nothing to do keeps a tenth of a core busy.
THRIFTY_SERVE_SETTINGS = {
    "RAY_SERVE_CONTROL_LOOP_INTERVAL_S": "0.25",
    "RAY_SERVE_METRICS_EXPORT_INTERVAL_MS": "60000",
    "RAY_SERVE_RUN_ROUTER_IN_SEPARATE_LOOP": "0",
    "RAY_SERVE_RUN_USER_CODE_IN_SEPARATE_THREAD": "0",  # the models have a thread of their own
}


def proxy_settings(middlewares: str, inline_bytes: int) -> dict[str, str]:
    """For Serve's proxies: the import path of their middlewares, and the largest call that goes
    straight to a replica, and not through the object store."""
    return {
        "RAY_SERVE_HTTP_PROXY_CALLBACK_IMPORT_PATH": middlewares,
        "RAY_max_direct_call_object_size": str(inline_bytes),
        "RAY_task_rpc_inlined_bytes_limit": str(inline_bytes),
    }


def is_in_job() -> bool:
    return "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ


def is_in_working_dir_copy(path: str) -> bool:
    return f"/{ray_constants.DEFAULT_RUNTIME_ENV_DIR_NAME}/working_dir_files/" in path


def last_head_address() -> str | None:
    """Where `ray start` last ran a head on this machine, which may be gone."""
    return services.find_bootstrap_address(None)


def version_mismatch(error: RuntimeError) -> str | None:
    """The versions on both sides, if that is why `ray.init` failed."""
    _, _, versions = str(error).partition("Version mismatch:")
    return " ".join(versions.split()) or None


def serve_host() -> str:
    """The address that Serve's proxies listen on."""
    from ray.serve import context  # slow, and only servers need it

    controller = context._get_global_client()._controller  # type: ignore[union-attr]
    return ray.get(controller.get_http_config.remote()).host or ""


@contextmanager
def without_retry_notices() -> Iterator[None]:
    """A Ray that starts in this block does not print each task that it retries."""
    with mock.patch.object(worker, "listen_error_messages", lambda *_: None):
        yield


@contextmanager
def keeping_to_itself(with_logs: bool) -> Iterator[None]:
    """A Ray that starts in this block listens on loopback, calls nobody, and runs no more than
    one machine needs."""
    with (
        # Even with the dashboard and usage stats off, this process calls cloud metadata services.
        mock.patch.object(node.Node, "start_api_server"),
        nullcontext() if with_logs else mock.patch.object(node.Node, "start_log_monitor"),
        mock.patch.object(node.Node, "start_monitor"),  # the autoscaler
        # Ray then starts its agent without the parts that feed a dashboard.
        mock.patch.object(utils, "get_dashboard_dependency_error", ImportError),
        mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
    ):
        yield
