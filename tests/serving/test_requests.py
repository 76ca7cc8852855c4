"""Which requests get as far as the models. These need no server."""

import asyncio

import pytest
import urllib3
from fastapi import HTTPException, Request

from raybody.serving.access import ORIGINS_VARIABLE, why_not_local
from raybody.serving.admission import LONGEST_WAIT_S, Admission
from raybody.serving.schema import Options
from raybody.serving.uploads import read_request


def read(body, content_type):
    async def receive():
        return {"type": "http.request", "body": body}

    headers = [(b"content-type", content_type.encode())]
    request = Request({"type": "http", "headers": headers, "query_string": b""}, receive)
    return asyncio.run(read_request(request, Options()))


def test_a_form_that_is_cut_short_anywhere_is_refused():
    fields = [("image", ("a", b"front")), ("image", ("b", b"side")), ("height_cm", "172")]
    body, content_type = urllib3.encode_multipart_formdata(fields, boundary="cut")
    for whole in (body, body.rstrip(), body + b"an epilogue"):
        uploads, options = read(whole, content_type)
        assert [one.data for one in uploads] == [b"front", b"side"] and options.height_cm == 172
    for size in range(len(body.rstrip())):
        with pytest.raises(HTTPException, match="400"):
            read(body[:size], content_type)


def test_the_queue_is_as_long_as_the_replicas_have_lately_answered(monkeypatch):
    admission = Admission()
    monkeypatch.setattr("time.monotonic", lambda: 0)
    for _ in range(100):
        admission.note_answer()
    for now, limit in ((LONGEST_WAIT_S, 100), (LONGEST_WAIT_S + 1, 32)):
        monkeypatch.setattr("time.monotonic", lambda now=now: now)
        admission.in_hand = limit - 1
        assert not admission.is_full()
        admission.in_hand = limit
        assert admission.is_full()


@pytest.mark.parametrize(
    ("host", "origin", "fix"),
    [
        ("127.0.0.1:8000", None, None),
        ("[::1]", None, None),
        ("[::1]:8000", "http://[::1]:8000", None),
        ("LocalHost:9000", "http://localhost:9000", None),
        ("localhost:8000", "https://app.example", None),
        (None, None, None),
        ("site.example:8000", "http://site.example:8000", "RAYBODY_API_KEY"),
        ("localhost.site.example", None, "RAYBODY_API_KEY"),
        ("127.0.0.1.site.example:8000", None, "RAYBODY_API_KEY"),
        ("localhost:8000", "https://site.example", ORIGINS_VARIABLE),
        ("localhost:8000", "http://localhost:3000", ORIGINS_VARIABLE),
        ("localhost:8000", "null", ORIGINS_VARIABLE),
    ],
)
def test_with_no_key_only_this_machine_and_the_named_sites_get_in(monkeypatch, host, origin, fix):
    monkeypatch.setenv(ORIGINS_VARIABLE, "https://app.example/")
    cause = why_not_local(host, origin)
    assert fix in cause if fix else cause is None
