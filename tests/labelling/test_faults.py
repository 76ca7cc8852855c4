"""Kills and a failing S3. RAYBODY_TRIALS=20 runs twenty seeded trials of each kind."""

import http.client
import os
import random
import subprocess
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cv2
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from processes import command_of, two_node_cluster, wait_until

from raybody.io.images import encode_image, load_image
from raybody.io.storage import open_folder, s3_client
from raybody.labelling.table import part_names

TRIALS = int(os.environ.get("RAYBODY_TRIALS", "1"))
VICTIMS = ("driver", "actor", "node")


def command(source, out):
    return [
        "raybody",
        "label",
        str(source),
        str(out),
        "--people=one",
        "--previews=0",
        "--workers=3",
    ]


def rows_of(out):
    parts = (pq.read_table(pa.BufferReader(out.read(name))) for name in part_names(out))
    return pa.concat_tables(parts).sort_by("path").to_pylist()


@pytest.fixture(scope="module")
def job(run, photos, s3_server):
    """A source of 90 photos, and the table of an undisturbed run."""
    s3_client().create_bucket(Bucket="faults")
    source, skier = open_folder("s3://faults/in"), load_image(photos / "skier.jpg")
    for number in range(90):
        smaller = cv2.resize(skier, (300 + number, 200))
        source.write(f"{number}.jpg", encode_image(smaller, "JPEG") if number % 30 else b"junk")
    run(*command(source, "s3://faults/undisturbed"))
    return source, rows_of(open_folder("s3://faults/undisturbed"))


@contextmanager
def failing_s3(verdict):
    """A proxy to the test's S3 server. `verdict(path)` is "pass", "503", "stall" or "break"."""
    upstream = os.environ["AWS_ENDPOINT_URL"].removeprefix("http://")

    class Proxy(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def answer(self):
            body, fate = (
                self.rfile.read(int(self.headers["Content-Length"] or 0)),
                verdict(self.path),
            )
            if fate in ("503", "stall"):
                time.sleep(9 * (fate == "stall"))
                return self.send_error(503)
            connection = http.client.HTTPConnection(upstream)
            connection.request(self.command, self.path, body, dict(self.headers))
            reply = connection.getresponse()
            data = reply.read()
            self.send_response_only(reply.status)
            for name, value in reply.getheaders():
                if name.lower() not in ("transfer-encoding", "content-length"):
                    self.send_header(name, value)
            self.send_header("Content-Length", len(data))
            self.end_headers()
            self.close_connection = fate == "break"
            return self.wfile.write(data[: len(data) // 2] if fate == "break" else data)

        do_GET = do_PUT = do_DELETE = do_HEAD = answer

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as server:
        server.handle_error = lambda *_: None  # clients hang up on a stall
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.server_port}"}
        finally:
            server.shutdown()


def kill_one(victim, driver, processes, rng):
    def running(word):
        return [process for process in processes() if word in command_of(process)]

    if victim == "driver":
        driver.kill()
    elif victim == "actor":
        rng.choice(running("MapWorker") or [driver]).kill()
    else:
        raylets = [p for p in processes() if p.name() == "raylet"]
        max(raylets, key=lambda raylet: raylet.create_time()).kill()


@pytest.mark.slow
@pytest.mark.parametrize("is_flaky", [False, True])
@pytest.mark.parametrize("seed", range(TRIALS))
def test_a_kill_and_a_rerun_give_the_undisturbed_table(run, job, seed, is_flaky):
    (source, expected), rng = job, random.Random(seed)
    out, victim = (
        open_folder(f"s3://faults/out-{seed}-{is_flaky}"),
        VICTIMS[(seed + 2 * is_flaky) % 3],
    )
    shares = (90, 8, 1, 1) if is_flaky else (1, 0, 0, 0)
    parts_before_the_kill, delay = rng.randrange(8), rng.random()
    with (
        failing_s3(lambda _: rng.choices(("pass", "503", "stall", "break"), shares)[0]) as storage,
        two_node_cluster() as (cluster, processes),
    ):
        env = cluster | storage
        with subprocess.Popen(command(source, out), env=os.environ | env) as driver:
            wait_until(lambda: not out.is_empty() and len(part_names(out)) >= parts_before_the_kill)
            time.sleep(delay)
            kill_one(victim, driver, processes, rng)
        assert driver.returncode in (0, -9)
        run(*command(source, out), env=env)
    assert rows_of(out) == expected


@pytest.mark.slow
def test_an_outage_leaves_the_job_incomplete_and_a_rerun_does_only_the_rest(run, job):
    (source, expected), out = job, open_folder("s3://faults/outage")
    with failing_s3(lambda path: "break" if path.endswith("/in/17.jpg") else "pass") as storage:
        result = run(*command(source, out), env=storage, status=1)
    assert "1 images could not be fetched" in result.stderr and len(rows_of(out)) == 90
    assert "Labelled 1 images" in run(*command(source, out)).stdout
    assert rows_of(out) == expected
