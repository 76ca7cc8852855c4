"""Lost replicas, overload and new weights. These change the server, so they run last."""

import asyncio
import os
import re
import signal
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import aiohttp
import cv2
import numpy as np
import pyarrow.parquet as pq
import pytest
from processes import wait_until

from raybody.io.images import encode_image, load_image
from raybody.io.storage import open_folder
from raybody.reconstruct import model_id
from raybody.serving.admission import LONGEST_WAIT_S
from raybody.weights import Weights


def resized(skier, width):
    return encode_image(cv2.resize(load_image(skier), (width, 200)), "JPEG")


@pytest.mark.slow
def test_the_endpoint_s_table_is_label_s_though_a_replica_dies(run, server, skier, tmp_path):
    source = open_folder(tmp_path / "in")
    for number in range(80):
        source.write(f"{number}.jpg", resized(skier, 300 + number) if number % 30 else b"junk")
    (tmp_path / "s.csv").write_text("path,subject,height\n1.jpg,A,170\n0.jpg,A\n9.jpg,A\n30.jpg,B")
    command = ["raybody", "label", str(source), "--people=one", f"--subjects={tmp_path}/s.csv"]
    run(*command, local := tmp_path / "local", "--previews=0")
    command += [remote := tmp_path / "remote", f"--endpoint={server.url}", "--previews=1"]
    assert "RAYBODY_API_KEY" in run(*command, status=1).stderr
    with subprocess.Popen(command, env=os.environ | {"RAYBODY_API_KEY": server.key}) as job:
        wait_until(lambda: job.poll() is not None or list(remote.glob("part-*")))
        server.replicas()[0].kill()
    assert job.returncode == 0
    for table, key in (("", "path"), ("_subjects", "subject")):
        ours, theirs = (pq.read_table(out / table).sort_by(key) for out in (remote, local))
        assert ours.to_pylist() == theirs.to_pylist()
    resumed = run(*command[:-3], remote, "--previews=0")
    assert "Labelled 0 images" in resumed.stdout and "cpu int8 (82 rows)" in resumed.stdout
    wait_until(lambda: len(server.replicas()) == 2)


async def flood(server, bodies, per_second, seconds):
    """Each request's status, time and whether the answer was its own, at a fixed rate."""

    async def post(number):
        await asyncio.sleep(number / per_second)
        started, width = time.monotonic(), list(bodies)[number % len(bodies)]
        async with session.post(f"{server.url}/v1/reconstruct", data=bodies[width]) as reply:
            answer = await reply.json()
        is_right = answer["width"] == width if reply.ok else "Retry-After" in reply.headers
        return reply.status, time.monotonic() - started, is_right

    unlimited, headers = aiohttp.TCPConnector(limit=0), {"X-API-Key": server.key}
    async with aiohttp.ClientSession(connector=unlimited, headers=headers) as session:
        return np.array(await asyncio.gather(*map(post, range(int(per_second * seconds)))))


@contextmanager
def paused(processes):
    with ExitStack() as stack:
        for process in processes:
            process.suspend()
            stack.callback(process.resume)
        yield


def refusals(server):
    metrics = server.request("GET", "/metrics").data.decode()
    count = re.search(r'_total{route="/v1/reconstruct",status="503"} (\S+)', metrics)
    return float(count[1]) if count else 0


def test_overload_gets_quick_refusals_and_leaves_no_trace(server, skier):
    """The replicas stand still until the last refusal, so none can have waited for them."""
    bodies = {width: resized(skier, width) for width in range(300, 316)}
    memory_before, refused_before = server.memory_bytes(), refusals(server)
    with ThreadPoolExecutor() as pool, paused(server.replicas()):
        time.sleep(LONGEST_WAIT_S)  # after which earlier answers no longer widen the queue
        running = pool.submit(asyncio.run, flood(server, bodies, 160, 1))
        wait_until(lambda: refusals(server) - refused_before >= 128, 20)
        assert server.is_healthy()
    statuses, _, are_right = running.result().T
    assert Counter(statuses) == {200: 32, 503: 128} and are_right.all()
    assert server.request("POST", "/v1/reconstruct", body=skier).status == 200
    assert server.memory_bytes() - memory_before < 200e6


@pytest.mark.slow
def test_two_minutes_at_five_times_the_capacity(server, skier):
    bodies, seconds = {width: resized(skier, width) for width in range(300, 316)}, 120
    started = time.monotonic()
    asyncio.run(flood(server, bodies, 1000, 0.032))
    capacity, before = 32 / (time.monotonic() - started), server.memory_bytes()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(asyncio.run, flood(server, bodies, 5 * capacity, seconds))
        time.sleep(seconds / 2)
        assert server.is_healthy()
    statuses, times, are_right = running.result().T
    assert set(statuses) == {200, 503} and are_right.all()
    assert np.median(times[statuses == 503]) < np.median(times[statuses == 200]) / 5
    assert (statuses == 503).mean() > 0.4 and times.max() < 10 * 32 / capacity
    assert server.request("POST", "/v1/reconstruct", body=skier).status == 200
    assert server.memory_bytes() - before < 200e6


def test_new_weights_drop_no_request(server, served_weights, skier):
    old = Weights.open(served_weights)
    card = old.card.model_copy(deep=True)
    del card.networks["masks"]
    (new := Weights(card, old.files)).save(open_folder(served_weights))
    server.process.send_signal(signal.SIGHUP)
    answered_by = []

    def has_changed_over():
        reply = server.request("POST", "/v1/pose?people=one", body=skier)
        assert reply.status == 200
        answered_by.append(reply.json()["model_id"])
        return set(answered_by[-12:]) == {model_id(new)}

    wait_until(has_changed_over)
    assert answered_by[0] == model_id(old)


def test_health_fails_while_no_replica_lives(server):
    for replica in server.replicas():
        replica.kill()
    wait_until(lambda: not server.is_healthy(), 20)
