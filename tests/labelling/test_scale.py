import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from processes import wait_until

from raybody.io.storage import open_folder
from raybody.labelling.table import part_names


def driver_memory_once_under_way(source, out):
    command = ["raybody", "label", str(source), str(out), "--people=one"]
    started, peak = time.monotonic(), 0
    with subprocess.Popen(command, env=os.environ) as job:
        try:
            wait_until(lambda: part_names(out), 300)
            print(f"The first part of {source} took {time.monotonic() - started:.0f} s")
            while len(part_names(out)) < 20:
                peak = max(peak, psutil.Process(job.pid).memory_info().rss)
                time.sleep(1)
        finally:
            job.terminate()
    print(f"Its driver held {peak >> 20} MiB")
    return peak


@pytest.mark.slow
def test_ten_times_the_keys_take_little_more_memory(bucket, photos):
    source, skier = open_folder(f"{bucket}/in"), (photos / "skier.jpg").read_bytes()

    def upload(number):  # the first are real, and only those are reached
        source.write(f"{number // 10_000}/{number:06}.jpg", skier if number < 2000 else b"x")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(upload, range(100_000)))
    few = driver_memory_once_under_way(source / "0", open_folder(f"{bucket}/few"))
    assert driver_memory_once_under_way(source, open_folder(f"{bucket}/many")) < 1.5 * few
