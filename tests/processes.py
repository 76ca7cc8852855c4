"""Servers and clusters that tests start, and end again by their own process ids."""

import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import urllib3

ROOT = Path(__file__).parents[1]

_TWO_NODES = """
import socket, sys, time
from ray.cluster_utils import Cluster
ready = socket.socket()
ready.bind(("127.0.0.1", int(sys.argv[2])))  # before Ray can take the port
cluster = Cluster(True, head_node_args={
    "num_cpus": 2, "gcs_server_port": int(sys.argv[1]), "include_dashboard": False,
    "object_store_memory": 500 << 20,
})
cluster.add_node(num_cpus=2, object_store_memory=500 << 20)
ready.listen()
time.sleep(3600)
"""


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def free_ports(count):
    with ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [server.getsockname()[1] for server in servers]


@contextmanager
def serving(command, port, **options):
    """Starts a server in a process group of its own, and ends that group afterwards."""
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            command, stdout=log, stderr=log, start_new_session=True, **options
        )
        try:
            deadline = time.monotonic() + 90
            while True:
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                log.seek(0)
                assert process.poll() is None and time.monotonic() < deadline, log.read().decode()
                time.sleep(0.2)
            yield process
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(5)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@contextmanager
def private_ray_environment():
    # Not tmp_path: the paths of Ray's sockets must be short.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")  # stops Ray's cloud probe
        yield {
            "HOME": home,
            "RAY_TMPDIR": home,
            "RAY_AUTH_TOKEN": secrets.token_hex(16),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_worker_niceness": "0",
            "RAY_ADDRESS": "",
        }


@contextmanager
def head_node(*options):
    """Runs `ray start --head`, and yields the environment to reach it."""
    gcs, dashboard, agent, client = free_ports(4)
    with private_ray_environment() as env:
        command = [
            *("ray", "start", "--head", "--block", "--disable-usage-stats", *options),
            *(f"--port={gcs}", f"--dashboard-port={dashboard}"),
            *(f"--dashboard-agent-listen-port={agent}", f"--ray-client-server-port={client}"),
        ]
        with serving(command, agent, env=os.environ | env, cwd=ROOT):
            url = f"http://127.0.0.1:{dashboard}"
            yield env | {"RAY_API_SERVER_ADDRESS": url, "RAY_DASHBOARD_ADDRESS": url}


@contextmanager
def two_node_cluster():
    """Yields the environment to reach it, and a function that lists its live processes."""
    gcs, ready = free_ports(2)
    command = [sys.executable, "-c", _TWO_NODES, str(gcs), str(ready)]
    with private_ray_environment() as env, serving(command, ready, env=os.environ | env) as owner:

        def processes():
            children = psutil.Process(owner.pid).children(recursive=True)
            return [child for child in children if child.status() != psutil.STATUS_ZOMBIE]

        yield env | {"RAY_ADDRESS": f"127.0.0.1:{gcs}"}, processes


@dataclass(frozen=True)
class Server:
    url: str
    process: subprocess.Popen
    key: str | None

    def request(self, method, path, headers=None, **options):
        keyed = {"Authorization": f"Bearer {self.key}"} if self.key else {}
        options = {"headers": keyed | (headers or {}), "retries": False, "timeout": 60} | options
        return urllib3.request(method, self.url + path, **options)

    def is_healthy(self):
        with suppress(urllib3.exceptions.HTTPError):
            return self.request("GET", "/healthz").status == 200

    def family(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def replicas(self):
        return [one for one in self.family() if "ServeReplica" in command_of(one)]

    def memory_bytes(self):
        return sum(one.memory_full_info().uss for one in self.family() if command_of(one))


def command_of(process):
    """Empty once it has ended."""
    try:
        return " ".join(process.cmdline())
    except psutil.NoSuchProcess:
        return ""


@contextmanager
def raybody_server(*options, key=None):
    (port,) = free_ports(1)
    command = ["raybody", "serve", f"--port={port}", *map(str, options)]
    access = {"RAYBODY_API_KEY": key or "", "RAYBODY_ALLOWED_ORIGINS": "https://app.example/"}
    with serving(command, port, env=os.environ | access) as process:
        server = Server(f"http://127.0.0.1:{port}", process, key)
        wait_until(lambda: len(server.replicas()) >= 2 and server.is_healthy())
        yield server
