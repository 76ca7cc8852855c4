"""No run reaches beyond this machine, whatever its dependencies would like."""

import ipaddress
import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psutil
import pytest
from processes import Server, free_ports, wait_until

pytestmark = pytest.mark.skipif(
    not shutil.which("strace") or list(psutil.net_if_stats()) != ["lo"],
    reason="needs strace, and a network namespace with only loopback: see CONTRIBUTING.md",
)


@pytest.fixture
def traced(tmp_path):
    """Starts a command with a fresh HOME and no opt-outs, then checks whom it tried to reach."""
    log = tmp_path / "trace"
    calls = "--trace=connect,sendto,sendmsg,sendmmsg,bind"
    with tempfile.TemporaryDirectory() as home:
        env = {name: os.environ[name] for name in ("PATH", "RAYBODY_CACHE")} | {"HOME": home}
        yield lambda *command: subprocess.Popen(
            ["strace", "-f", "--seccomp-bpf", "-s0", calls, "-o", log, *command],
            env=env | {"RAY_TMPDIR": home},
        )
        assert not list(Path(home).glob("*ray_bootstrap*")) + list(Path(home).glob(".ray/*"))
    lines = [line for line in log.read_text().splitlines() if "AF_INET" in line]
    assert lines and not [line for line in lines if not is_local(line)]


def is_local(line):
    address = ipaddress.ip_address(re.search(r'(?:inet_addr\(|AF_INET6, )"([^"]+)"', line)[1])
    address = getattr(address, "ipv4_mapped", None) or address
    only_finds_a_port = " bind(" in line and "htons(0)" in line
    return (address.is_loopback or only_finds_a_port) and "htons(53)" not in line


def test_labelling_stays_on_loopback(traced, photos, tmp_path):
    assert traced("raybody", "label", photos, tmp_path / "out", "--quality=best").wait(300) == 0


@pytest.mark.slow
def test_serving_stays_on_loopback(traced, photos):
    (port,) = free_ports(1)
    with traced("raybody", "serve", f"--port={port}", "--replicas=1") as tracer:
        server = Server(f"http://127.0.0.1:{port}", tracer, None)
        try:
            wait_until(server.is_healthy)
            photo = (photos / "skier.jpg").read_bytes()
            assert server.request("POST", "/v1/reconstruct?format=all", body=photo).status == 200
        finally:
            psutil.Process(tracer.pid).children()[0].send_signal(signal.SIGTERM)
