"""One Chromium for a file of tests, with the network and WebGL off."""

import shutil

import pytest
from page_reader import SHARE
from playwright.sync_api import sync_playwright

import bettilens as bl


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        flags = ["--disable-3d-apis", "--disable-gpu"]
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture(scope="module")
def tabs(browser):
    """A desktop's tab and a phone's, each opened when first asked for, and what went wrong."""
    opened, faults = {}, []

    def tab(phone):
        if phone not in opened:
            size = {"width": 390, "height": 800} if phone else {"width": 1280, "height": 900}
            page = browser.new_page(offline=True, viewport=size, has_touch=phone, is_mobile=phone)
            page.set_default_timeout(20_000)
            page.on("console", lambda said: said.type == "error" and faults.append(said.text))
            page.on("pageerror", lambda error: faults.append(error.stack))
            page.on(
                "request",
                lambda asked: asked.url[:5] not in ("file:", "data:") and faults.append(asked.url),
            )
            opened[phone] = page
        return opened[phone]

    return tab, faults


@pytest.fixture
def open_page(tabs, tmp_path):
    """Opens a report, with the script's exports as `app`. Any error or request fails the test."""
    tab, faults = tabs
    faults.clear()

    def open_report(report, phone=False, **options):
        path, page = tmp_path / "new" / "report.html", tab(phone)
        bl.write_html(report, path, **options)
        page.goto(path.as_uri())
        page.evaluate(SHARE)
        return page

    yield open_report
    assert faults == []
