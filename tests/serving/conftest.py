import shutil

import pytest
from playwright.sync_api import sync_playwright
from processes import raybody_server

from raybody import assets


@pytest.fixture(scope="package")
def served_weights(tmp_path_factory):
    return shutil.copytree(assets.WEIGHTS, tmp_path_factory.mktemp("served") / "weights")


@pytest.fixture(scope="package")
def server(served_weights):
    with raybody_server("--weights", served_weights, "--replicas=2", key="open-sesame") as running:
        yield running


@pytest.fixture(scope="package")
def skier(photos):
    return (photos / "skier.jpg").read_bytes()


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def tab(browser):
    """A page of a phone's size, and the addresses that it asks for."""
    page, addresses, errors = browser.new_page(viewport={"width": 360, "height": 700}), [], []
    page.on("request", lambda request: addresses.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    yield page, addresses
    page.close()
    assert not errors
