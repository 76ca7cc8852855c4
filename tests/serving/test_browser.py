import json

from playwright.sync_api import expect


def test_photos_become_a_body_on_a_phone(server, tab, photos):
    page, addresses = tab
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
