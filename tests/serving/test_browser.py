import json
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from raybody.io.storage import open_folder
from raybody.labelling.digest import Digest
from raybody.labelling.report import REPORT, Summary, write_report
from raybody.labelling.table import to_parquet


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def phone(browser):
    """The page, and the addresses that it asks for."""
    page, addresses, errors = browser.new_page(viewport={"width": 360, "height": 700}), [], []
    page.on("request", lambda request: addresses.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    yield page, addresses
    assert not errors
    page.close()


def test_photos_become_a_body_on_a_phone(server, phone, photos):
    page, addresses = phone
    page.goto(server.url)
    page.fill("#height", "168")
    page.set_input_files("#photos", [photos / "skier.jpg", photos / "street.jpg"])
    page.fill("#key", server.key)  # which appears once the server has asked for it
    page.click("button")
    expect(page.locator("#message")).to_contain_text("2 of 2 photos", timeout=30_000)
    expect(page.locator("tbody tr").first).to_have_text("height168 cm168 to 168")
    assert page.evaluate("overlay.decode().then(() => overlay.naturalHeight)") == 640
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

    front = page.locator("canvas").screenshot()
    page.locator("canvas").drag_to(page.locator("canvas"), target_position={"x": 300, "y": 200})
    assert len(front) > 8000 and page.locator("canvas").screenshot() != front
    with page.expect_download() as download:
        page.click("#json")
    assert json.loads(download.value.path().read_text())["status"] == "ok"

    page.set_input_files("#photos", {"name": "<b>.jpg", "mimeType": "", "buffer": b"junk"})
    expect(page.locator("#message")).to_contain_text("not a readable")
    expect(page.locator("#chosen")).to_have_text("<b>.jpg")
    page.goto(f"{server.url}/docs")
    expect(page.get_by_text("Pose, without measurements")).to_be_visible()
    assert all(one.removeprefix("blob:").startswith((server.url, "data:")) for one in addresses)


def test_a_labelling_report_needs_no_other_file(phone, model, photos, tmp_path):
    (page, addresses), source, out = phone, open_folder(photos), open_folder(tmp_path)
    files = sorted(source.files())[-2:]
    rows = [
        model.predict_row(files[0].name, photos / files[0].name),
        model.predict_row("<script>alert(1)</script>.jpg", b""),
    ]
    out.write("part", to_parquet(rows))
    digest = Digest.of(rows, files, "part", picks=1)
    write_report(Summary(source, out, model.model_id, digest, 2, 0, 0, 0, 1.0), 1, model.body)
    page.goto((tmp_path / REPORT).as_uri())
    expect(page.get_by_text(rows[1].path)).to_be_visible()
    assert page.evaluate("document.images[0].naturalHeight") == 640
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert [one for one in addresses if not one.startswith("data:")] == [page.url]
