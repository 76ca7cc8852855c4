"""Draws the README's pictures with the commands that it shows: python tools/draw_readme.py VIDEO

VIDEO is the one that examples/README.md names. It needs `chromium` on PATH.
"""

import io
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import Page, sync_playwright

from raybody.io.videos import VideoReader

ROOT, RAYBODY = Path(__file__).parents[1], Path(sys.executable).with_name("raybody")
SKIER = ROOT / "examples/photos/skier.jpg"
_MOMENTS = (6, 12, 18, 40)  # frames, counted from the start below
_START_S, _END_S, _COLUMNS = 92.5, 102, slice(290, 700)


def save(picture: Image.Image, name: str) -> None:
    picture.convert("RGB").save(ROOT / "docs" / name, quality=80, optimize=True)


def raybody(*words: object) -> None:
    subprocess.run([RAYBODY, *map(str, words)], cwd=ROOT, check=True)


def draw_video(video: str, folder: Path) -> None:
    raybody("track", video, "--start", _START_S, "--end", _END_S, "--out", folder, "--format=mp4")
    (overlay,) = folder.glob("*.mp4")
    frames = [one.photo.pixels for one in VideoReader(overlay) if one.number in _MOMENTS]
    save(Image.fromarray(np.hstack([pixels[:, _COLUMNS] for pixels in frames])), "video.jpg")


def draw_report(page: Page, folder: Path) -> None:
    raybody("label", "examples/photos", folder)
    page.goto((folder / "_report.html").as_uri())
    save(Image.open(io.BytesIO(page.locator(".wide").screenshot())), "report.jpg")


def draw_page(page: Page) -> None:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [str(RAYBODY), "serve", f"--port={port}", "--replicas=1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout and server.stdout.readline()
            page.goto(f"http://127.0.0.1:{port}")
            page.set_input_files("#photos", SKIER)
            page.locator("#sizes:not(.stale)").wait_for()
            page.wait_for_timeout(3000)  # for the 3D view
            save(Image.open(io.BytesIO(page.screenshot())), "page.jpg")
        finally:
            server.terminate()


def main(video: str) -> None:
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        raybody("predict", SKIER, "--out", Path(scratch, "photo"))
        save(Image.open(Path(scratch, "photo/skier.preview.jpg")), "preview.jpg")
        draw_video(video, Path(scratch, "video"))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 920})
        draw_report(page, Path(scratch, "labels"))
        draw_page(page)


if __name__ == "__main__":
    main(sys.argv[1])
