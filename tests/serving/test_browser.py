"""The web page, used as a person would use it."""

import io
import json
import shutil
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
import trimesh
from playwright.sync_api import expect
from processes import free_ports, serving

from raybody.export.upright import upright
from raybody.geometry.camera import R_CAMERA_FRONTAL
from raybody.geometry.rotations import matrix_from_axis_angle
from raybody.io.images import encode_image
from raybody.records.person import Row

DESKTOP = {"width": 1280, "height": 800}
BLANK = encode_image(np.zeros((64, 64, 3), np.uint8), "PNG")
NGINX = """
daemon off; master_process off; pid pid; error_log stderr;
events {}
http {
  access_log off;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .;
  scgi_temp_path .;
  server {
    listen 127.0.0.1:%(port)s;
    location /bodies/ { proxy_pass %(server)s/; }
    location /bodies/v1/ {
      if (-f %(folder)s/down) { rewrite ^ /stopped last; }
      proxy_pass %(server)s/v1/;
    }
    location /stopped { proxy_pass http://127.0.0.1:%(closed_port)s; }
  }
}
"""

expect.set_options(timeout=60_000)


def file(name, content):
    return {"name": name, "mimeType": "", "buffer": content}


def enter(page, field, text):
    page.get_by_label(field).fill(text)
    page.get_by_label(field).press("Enter")


def open_with(page, url, key, photo):
    page.goto(url)
    page.set_input_files("#photos", photo)
    enter(page, "API key", key)
    expect_result(page)


def expect_result(page):
    expect(page.locator("#sizes:not(.stale)")).to_be_visible()


def expect_no_result(page):
    expect(page.locator(".result:visible")).to_have_count(0)


def estimate_of(page, name):
    heading = page.get_by_role("rowheader", name=name, exact=True)
    return page.locator("tr", has=heading).locator("td").first


def downloaded(page, link):
    with page.expect_download() as download:
        page.get_by_role("link", name=link).click()
    return download.value.suggested_filename, download.value.path().read_bytes()


def test_on_a_phone_photos_add_up_to_one_body(server, tab, photos):
    page, addresses = tab
    page.goto(server.url)
    page.get_by_label("Height").fill("172,6")
    page.set_input_files("#photos", photos / "skier.jpg")
    expect(page.get_by_role("status")).to_have_text("Enter this server's API key.")
    for wrong in ("open-barley", "ключ"):
        enter(page, "API key", wrong)
        expect(page.get_by_role("status")).to_contain_text("That API key is wrong")
    enter(page, "API key", server.key)
    expect(estimate_of(page, "Height")).to_have_text("173 cm")

    page.set_input_files("#photos", [file("<b>.jpg", b"junk"), file("wall.png", BLANK)])
    page.set_input_files("#photos", photos / "street.jpg")
    listed = page.locator("#photo-list li")
    expect(listed).to_contain_text(["skier.jpg", "<b>.jpg", "wall.png", "street.jpg"])
    expect(listed).to_contain_text(["erson", "not a readable", "Nobody was found", "erson"])
    expect_result(page)
    expect(page.locator("#glb")).to_have_attribute("download", "street.glb")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    from_both = page.inner_text("table")

    page.get_by_label("Remove street.jpg").click()
    expect(page.locator("#glb")).to_have_attribute("download", "skier.glb")
    assert page.inner_text("table") != from_both
    front = page.locator("#body").screenshot()
    page.locator("#body").drag_to(page.locator("#body"), target_position={"x": 280, "y": 160})
    assert len(front) > 8000 and page.locator("#body").screenshot() != front

    page.get_by_text("Start over").click()
    expect_no_result(page)
    expect(page.get_by_label("Height")).to_be_empty()
    assert all(one.removeprefix("blob:").startswith((server.url, "data:")) for one in addresses)


def test_on_a_desktop_the_person_picked_gets_what_is_typed(server, tab, photos, body):
    page, _ = tab
    page.set_viewport_size(DESKTOP)
    open_with(page, server.url, server.key, photos / "dinner.jpg")
    page.get_by_label("Height").fill("5'8\"")
    page.get_by_label("Weight").fill("11 st")
    page.get_by_label("Sex").select_option("female")
    page.locator("#markers").get_by_text("2", exact=True).click()
    expect(page.get_by_role("heading", name="About person 2")).to_be_visible()
    page.get_by_label("in, lb").check()
    expect(estimate_of(page, "Height")).to_have_text("5' 8\"")

    row = Row(**json.loads(downloaded(page, "All the data")[1]))
    heights = [person.shape.measurements["height_cm"].value for person in row.people]
    assert [height == pytest.approx(172.72, abs=0.05) for height in heights[:2]] == [False, True]
    assert row.people[1].shape.measurements["mass_kg"].value == pytest.approx(69.9, abs=1)
    expect(page.get_by_role("radio", name="Person")).to_have_count(len(heights))
    name, sheet = downloaded(page, "Spreadsheet")
    (line,) = pd.read_csv(io.BytesIO(sheet)).to_dict("records")
    assert (name, line["height_in"]) == ("dinner-person-2.csv", 68)

    # The 3D view poses the GLB by its skin, which must give the body model's own mesh.
    name, glb = downloaded(page, "3D body")
    points = page.evaluate(
        """async (bytes) => (await import("./page/glb.js"))
            .posedMesh(Uint8Array.fromHex(bytes).buffer).points.flatMap(Object.values).join()""",
        glb.hex(),
    )
    person = upright(row.people[1], body)
    ours = body.posed_vertices(person.shape.betas, matrix_from_axis_angle(person.axis_angles))
    skinned = np.array(points.split(","), float).reshape(-1, 3)
    assert np.allclose(skinned, (ours + person.transl) @ R_CAMERA_FRONTAL, atol=1e-4)
    assert name == "dinner-person-2.glb" and skinned[:, 1].min() == pytest.approx(0, abs=1e-4)


def test_what_is_on_screen_is_current_or_marked(server, tab, photos):
    page, _ = tab
    page.set_viewport_size(DESKTOP)
    open_with(page, server.url, server.key, photos / "skier.jpg")
    page.locator("#overlay-frame").drag_to(page.locator("#drop"))
    expect_result(page)
    expect(page.locator("#photo-list li")).to_have_count(1)

    page.get_by_label("Height").fill("tall")
    expect(page.get_by_role("status")).to_contain_text("out of date")
    expect(page.locator("table")).to_have_css("opacity", "0.3")
    expect(page.locator("#downloads")).to_have_attribute("inert", "")
    page.set_input_files("#photos", photos / "street.jpg")
    expect(page.get_by_label("Height")).to_have_accessible_description(
        "Cannot read the height 'tall'. Write it as 172cm, 1.72m, 5'8\" or 68in."
    )
    expect_no_result(page)
    enter(page, "Height", "1.72")
    expect(estimate_of(page, "Height")).to_have_text("172 cm")
    expect(page.locator("[aria-invalid]")).to_have_count(0)

    page.get_by_role("link", name="HTTP API").focus()
    while page.evaluate("document.activeElement.id") != "json":
        page.keyboard.press("Tab")
        ring = page.locator("#drop:has(:focus), .choices label:has(:focus), :focus").first
        expect(ring).to_have_css("outline-width", "3px", timeout=1000)


@contextmanager
def nginx(server, folder):
    """Under a path of its own, with its default limit of 1 MiB. A file `down` cuts the API off."""
    if not shutil.which("nginx"):
        pytest.skip("nginx is not on PATH")
    port, closed_port = free_ports(2)
    settings = {"port": port, "closed_port": closed_port, "server": server.url, "folder": folder}
    (folder / "nginx.conf").write_text(NGINX % settings)
    with serving(["nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"], port):
        yield f"http://127.0.0.1:{port}/bodies/"


def test_behind_a_proxy_its_faults_are_put_in_the_user_s_words(server, tab, photos, tmp_path):
    page, _ = tab
    with nginx(server, tmp_path) as url:
        open_with(page, url, server.key, photos / "skier.jpg")
        page.set_input_files("#photos", file("large.jpg", bytes((1 << 20) + 1)))
        expect(page.locator("#photo-list li").last).to_contain_text("too large for the proxy")

        (tmp_path / "down").touch()
        enter(page, "Height", "180")
        expect(page.get_by_role("status")).to_contain_text("server is not answering")
        expect_no_result(page)
        (tmp_path / "down").unlink()
        page.get_by_text("Try again").click()
        expect(estimate_of(page, "Height")).to_have_text("180 cm")
    enter(page, "Height", "181")
    expect(page.get_by_role("status")).to_contain_text("Cannot reach the server")
    expect_no_result(page)


def test_a_mesh_downloads_whole_from_the_api_s_page(server, tab, photos):
    page, addresses = tab
    page.set_viewport_size(DESKTOP)
    page.set_extra_http_headers({"X-API-Key": server.key})
    page.goto(f"{server.url}/docs")
    page.get_by_text("Pose, without measurements").click()
    page.get_by_role("button", name="Try it out").click()
    page.locator("[data-param-name=format] select").select_option("glb")
    page.set_input_files("input[type=file]", photos / "skier.jpg")
    page.get_by_role("button", name="Execute").click()
    name, glb = downloaded(page, "Download file")
    assert name == "skier.glb"
    assert len(trimesh.load_mesh(io.BytesIO(glb), "glb", process=False).vertices) == 6890
    assert all(one.removeprefix("blob:").startswith((server.url, "data:")) for one in addresses)
