import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from raybody.errors import RaybodyError
from raybody.io import claims
from raybody.io.claims import claimed
from raybody.io.storage import open_folder


@pytest.fixture(params=["local", "s3"])
def folder(request, tmp_path, monkeypatch):
    monkeypatch.setattr(claims, "_BEAT_S", 0.1)
    monkeypatch.setattr(claims, "_EXPIRY_S", 1.5)
    folder = open_folder(
        tmp_path if request.param == "local" else request.getfixturevalue("bucket")
    )
    folder.write("first", b"a new bucket's first write is slow")
    folder.delete("first")
    return folder


def test_of_jobs_that_start_together_exactly_one_gets_the_folder(folder, monkeypatch):
    monkeypatch.setattr(claims, "_EXPIRY_S", 60)  # on a busy machine, a live job can be slow
    all_answered = threading.Barrier(4, timeout=30)

    def job(_):
        try:
            with claimed(folder):
                all_answered.wait()
                return "ran"
        except RaybodyError as error:
            all_answered.wait()
            return str(error)[:22]

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(job, range(4))) == ["Another job is writing"] * 3 + ["ran"]
    assert folder.is_empty()


def test_a_killed_job_s_claim_expires(folder):
    folder.write("_claims/abc.elsewhere.1", b"holding 1")
    with claimed(folder):
        assert not folder.exists("_claims/abc.elsewhere.1")


def test_a_job_that_was_replaced_stops_writing(folder):
    with claimed(folder) as claim, pytest.raises(RaybodyError, match="took over"):
        for _ in range(50):
            for file in folder.files():
                folder.delete(file.name)
            time.sleep(0.1)
            claim.check()
