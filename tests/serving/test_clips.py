"""`POST /v1/track`, and the page playing its answer."""

import asyncio
import threading
import time

import numpy as np
import pytest
from fastapi import HTTPException
from playwright.sync_api import expect

from raybody.io.videos import encode_video
from raybody.mocap.bvh import parse_bvh
from raybody.records.track import VideoRow
from raybody.serving import clip_lane
from raybody.serving.protocol import MAX_CLIP_FRAMES

BLANK = np.zeros((16, 16, 3), np.uint8)


def test_the_row_has_the_python_apis_tracks(server, model, skier_video):
    answer = server.request("POST", "/v1/track?height_cm=181&person=0", body=skier_video)
    row = VideoRow(**answer.json())
    (served,), (direct,) = row.tracks, model.track(skier_video, 181, person=0)
    assert np.allclose(served.keypoints_3d, direct.keypoints_3d, atol=0.02)
    assert answer.headers["X-Caveats"] == ",".join(row.caveats)


def test_a_file_is_named_after_its_video(server, skier_video):
    fields = {"video": ("my run.mov", skier_video), "format": "bvh"}
    answer = server.request("POST", "/v1/track", fields=fields)
    assert answer.headers["Content-Disposition"].endswith("my%20run.0.bvh")
    assert len(parse_bvh(answer.data.decode()).global_rotations) == 3


def test_what_cannot_be_tracked_gets_one_clear_answer(server):
    nobody, long = encode_video([BLANK]), encode_video([BLANK] * (MAX_CLIP_FRAMES + 1))
    assert server.request("POST", "/v1/track?format=glb", body=nobody).json()["tracks"] == []
    for query, content, status, cause in [
        ("", {"body": b""}, 400, "empty"),
        ("", {"fields": {"a": ("a.mp4", nobody), "b": ("b.mp4", nobody)}}, 400, "one video"),
        ("", {"body": long}, 413, f"{MAX_CLIP_FRAMES} frames"),
        ("", {"body": b"no video"}, 415, "not MP4"),
        ("?units=metric", {"body": nobody}, 422, "Choose from person, height_cm"),
        ("?focal_length=-1", {"body": nobody}, 422, "focal length"),
    ]:
        answer = server.request("POST", f"/v1/track{query}", **content)
        assert (answer.status, cause in answer.json()["error"]) == (status, True), answer.data


def test_a_replica_takes_two_clips_and_drops_those_that_nobody_waits_for():
    started = threading.Event()

    def endless(deadline):
        started.set()
        for _ in range(2000):
            deadline.check()
            time.sleep(0.005)

    async def requests():
        lane = clip_lane.ClipLane()
        running = asyncio.create_task(lane.run(endless))
        waiting = asyncio.create_task(lane.run(lambda _: "done"))
        await asyncio.to_thread(started.wait)
        with pytest.raises(HTTPException, match="503"):
            await lane.run(endless)
        running.cancel()
        assert await asyncio.wait_for(waiting, 5) == "done"

    asyncio.run(requests())


def test_a_clip_that_takes_too_long_is_stopped(monkeypatch):
    monkeypatch.setattr(clip_lane, "CLIP_ANSWER_S", 0)
    with pytest.raises(HTTPException, match="Trim it"):
        clip_lane.Deadline().check()


def test_the_page_plays_a_video_and_offers_its_files(server, tab, skier_video):
    page, addresses = tab
    page.goto(server.url)
    page.set_input_files("#photos", {"name": "me.mp4", "mimeType": "", "buffer": skier_video})
    page.get_by_label("API key").fill(server.key)
    page.get_by_label("API key").press("Enter")
    expect(page.locator("#player")).to_have_js_property("videoWidth", 640, timeout=60_000)
    expect(page.locator("#player")).to_have_js_property("paused", False)
    is_drawn = "(c) => c.getContext('2d').getImageData(0, 0, c.width, c.height).data.some(Boolean)"
    assert page.locator("#skeletons").evaluate(is_drawn)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    with page.expect_download() as download:
        page.get_by_role("link", name="BVH").click()
    assert download.value.suggested_filename == "me.0.bvh"
    assert all(address.removeprefix("blob:").startswith(server.url) for address in addresses)
    page.get_by_label("Remove the video").click()
    expect(page.locator(".motion:visible")).to_have_count(0)
    expect(page.locator("#guide")).to_be_visible()
