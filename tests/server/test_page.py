"""The web page, in Chromium. Set FRAMEIN_SCREENSHOTS to a folder to keep pictures of it."""

import os
import shutil
import zipfile
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.server.harness import BLOCK, ENDLESS, eventually
from tests.support import exit_and_entrance, unavailable

QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
NO_OTHER_HOSTS = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'


@pytest.fixture(scope="module")
def browser():
    if not (chromium := next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)):
        unavailable("apt-get install chromium")
    expect.set_options(timeout=600_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[*QUIET, NO_OTHER_HOSTS, "--disable-gpu"])


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 1280, "height": 900}, permissions=["clipboard-read"]) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        yield page
        assert faults == []


def screenshot(page, name):
    if folder := os.environ.get("FRAMEIN_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"))


def test_signing_in_and_connecting_blender(studio, page):
    line = f"{studio.url}/#{studio.token}"
    page.goto(studio.url)
    expect(page.locator("main")).to_be_hidden()
    page.get_by_label("Paste the line").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_text("This token is wrong")).to_be_visible()
    screenshot(page, "sign-in")
    page.get_by_label("Paste the line").fill(line)
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Copy").click()
    assert page.evaluate("navigator.clipboard.readText()") == line
    with page.expect_download() as download:
        page.get_by_role("button", name="Download add-on").click()
    assert "blender_manifest.toml" in zipfile.ZipFile(download.value.path()).namelist()
    page.get_by_role("button", name="Sign out").click()
    page.reload()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_the_queue_shows_a_live_preview_and_cancels(studio, page, many_clips):
    running, waiting = (studio.owner.submit(many_clips, ENDLESS, name=name) for name in ("sh010", "sh020"))
    page.goto(f"{studio.url}/#{studio.token}")
    first, second = (page.locator(f"#queue [data-key='{job}']") for job in (running, waiting))
    expect(first).to_contain_text("denoise")
    expect(second).to_contain_text("next")
    assert studio.token not in page.url
    preview = first.locator("img")
    expect(preview).to_be_visible()
    expect(preview).not_to_have_attribute("src", preview.get_attribute("src"))
    assert eventually(lambda: preview.evaluate("image => image.naturalWidth"))
    expect(page.locator("#workers")).to_contain_text("busy")
    screenshot(page, "queue")
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    screenshot(page, "phone")
    for row, job in [(second, waiting), (first, running)]:
        row.get_by_role("button", name="Cancel").click()
        expect(page.locator(f"#takes [data-key='{job}']")).to_contain_text("cancelled")
    expect(page.locator("#workers")).to_contain_text("idle · checkpoint loaded")


def test_a_take_plays_and_its_words_stay_text(studio, page, tmp_path):
    job = studio.owner.render(exit_and_entrance(tmp_path, frames=24, prompt=MARKUP), BLOCK, name=MARKUP)["id"]
    page.goto(f"{studio.url}/#{studio.token}")
    take = page.locator(f"#takes [data-key='{job}']")
    expect(take.get_by_text(MARKUP)).to_have_count(2)
    take.get_by_role("button", name="Play").click()
    assert (
        eventually(lambda: page.locator("video").evaluate("video => video.currentTime > 0.2 && video.videoWidth")) == 96
    )
    expect(page.locator("#player strong")).to_have_text(MARKUP)
    assert (page.title(), page.locator("b").count()) == ("framein", 0)
    screenshot(page, "player")
    page.keyboard.press("Escape")
    page.once("dialog", lambda dialog: dialog.accept())
    take.get_by_role("button", name="Delete").click()
    expect(take).to_have_count(0)
    assert studio.owner.get(f"/v1/jobs/{job}").status_code == 404


def test_it_states_terms_before_a_download_and_says_when_the_server_is_away(start, page, tmp_path):
    server = start(env={"HF_HUB_CACHE": str(tmp_path)})
    page.goto(f"{server.url}/#{server.token}")
    wan, asked = page.locator("#models [data-key=wan]"), []
    page.once("dialog", lambda dialog: (asked.append(dialog.message), dialog.dismiss()))
    wan.get_by_role("button", name="Download").click()
    assert ("academic use only" in asked[0], "10.0 GB" in asked[0]) == (True, True)
    assert not any(model["download"] for model in server.owner.get("/v1/models").json()["models"])
    screenshot(page, "empty")
    server.kill()
    expect(page.get_by_text("The server does not answer")).to_be_visible()
    server.start()
    expect(page.get_by_text("The server does not answer")).to_be_hidden()
