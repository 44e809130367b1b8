"""Both pages play sounds, in a real browser."""

import json

import pytest
from browsing import serious_findings, tab_to
from playwright.sync_api import expect
from recordings import write_calls
from reviewing import PATIENCE, review

import latentune as lt
from latentune.ui.report import album

pytestmark = pytest.mark.slow


@pytest.fixture
def tab(browser):
    """A script's error, or anything that the page's policy blocks, fails the test."""
    page, complaints = browser.new_page(viewport={"width": 1280, "height": 800}), []
    page.set_default_timeout(1000 * PATIENCE)
    page.on("pageerror", complaints.append)
    page.on("console", lambda message: "Content Security" in message.text and complaints.append(message.text))
    page.add_init_script(
        "heard = []; addEventListener('playing', ({target}) => heard.push([target.src, target.duration]), true)"
    )
    yield page
    page.close()
    assert complaints == []


def played_by(tab, action, *arguments, **options):
    """The address and the seconds of what then plays."""
    tab.wait_for_function("() => document.querySelector('audio').paused")
    tab.evaluate("heard.length = 0")
    action(*arguments, **options)
    return tab.wait_for_function("() => heard[0]").json_value()


@pytest.mark.usefixtures("start")
def test_the_review_page_plays_bats_slowly(tab, tmp_path):
    bats = write_calls(tmp_path / "bats", 8, 250_000, 50, 0.03)
    with review(bats, tmp_path / "labels.csv", "--steps", 2, "--backbone", "none") as running:
        running.learned()
        tab.goto(running.address)
        position = lt.load_data(bats).find([tab.locator(".stage h2").inner_text()])[0]
        address, seconds = played_by(tab, tab.keyboard.press, "Space")
        assert address == f"{running.address}sound/{position}"
        assert 0.24 < seconds < 1.3
        assert played_by(tab, tab.locator(".subject .play").click)[0] == address
        assert serious_findings(tab) == []

        tab.get_by_text("Label several at once").click()
        second = played_by(tab, tab.locator(".grid .play").nth(1).click)[0]
        tab_to(tab, ".grid .tile")
        tab.keyboard.press("ArrowRight")
        selected = tab.locator(".grid [aria-selected=true]").count()
        assert played_by(tab, tab.keyboard.press, "Shift+Space")[0] == second
        expect(tab.locator(".grid [aria-selected=true]")).to_have_count(selected)
        assert serious_findings(tab) == []
        assert running.request("sound/24")[0] == 404


def test_the_report_plays_what_fits_in_it(tab, tmp_path, monkeypatch):
    data = lt.load_data(write_calls(tmp_path / "calls", 14))
    page = lt.report(lt.pretrain(data, steps=2, latents=2), data)
    page.save(tmp_path / "report.html")
    tab.goto((tmp_path / "report.html").as_uri())
    sounds = json.loads(tab.locator("#contents").text_content())["sounds"]
    assert len(sounds) == len(data)
    tab_to(tab, "canvas")
    tab.keyboard.press("ArrowRight")
    assert played_by(tab, tab.keyboard.press, "Enter")[0] in sounds.values()
    tab_to(tab, "#classes .tile")
    assert played_by(tab, tab.keyboard.press, "Enter")[0] == sounds[tab.locator(":focus").get_attribute("data-item")]
    last = tab.locator("#classes .tile").last
    assert played_by(tab, last.click)[0] == sounds[last.get_attribute("data-item")]
    assert serious_findings(tab) == []

    monkeypatch.setattr(album, "BYTES_OF_SOUNDS", 30_000)
    page.save(tmp_path / "small.html")
    tab.goto((tmp_path / "small.html").as_uri())
    sounds = json.loads(tab.locator("#contents").text_content())["sounds"]
    assert 20_000 < sum(map(len, sounds.values())) <= 30_000
    assert tab.locator("#classes .play").count() >= len(sounds)
