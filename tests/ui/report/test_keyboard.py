"""The report by keyboard alone, at a tablet's width."""

import numpy as np
import pytest
from browsing import firefox  # noqa: F401
from opening import visit  # noqa: F401
from selenium.webdriver import ActionChains, Keys

import latentune as lt

pytestmark = pytest.mark.slow

KEYS = {
    "Tab": Keys.TAB,
    "Enter": Keys.ENTER,
    "ArrowRight": Keys.RIGHT,
    "ArrowDown": Keys.DOWN,
    "End": Keys.END,
    "Escape": Keys.ESCAPE,
}


@pytest.fixture(scope="module")
def page(blobs, blob_base, tmp_path_factory):
    """It promises so much that the table has over 200 unsure rows."""
    few = blobs.with_labels(np.where(np.arange(len(blobs)) < 24, blobs.label_names, ""))
    path = tmp_path_factory.mktemp("keyboard") / "r.html"
    lt.label(few, blob_base, target="class", augment="none", sure=0.999).report().save(path)
    return path


def take_the_main_path(press, value_of):
    """From the top to the last control, in few steps however many items there are."""
    steps = []

    def text_of(selector):
        return value_of(f"document.querySelector('{selector}').textContent")

    def go_to(selector):
        while not value_of(f"document.activeElement.matches('{selector}')"):
            press("Tab")
            steps.append(selector)
            assert len(steps) < 60, steps

    go_to('nav a[href="#map"]')
    press("Enter")
    go_to("canvas")
    first = text_of("#tip b")
    press("ArrowRight")
    assert text_of("#tip b") != first
    press("Escape")
    assert value_of("document.getElementById('tip').hidden")
    go_to(".legend button")
    press("End")
    press("Enter")
    assert text_of(".legend [aria-pressed=true]") == "5"

    go_to(".checks tbody button")
    press("ArrowDown")
    assert text_of(".shown b") == text_of(".checks tbody tr:nth-child(2) button")
    go_to(".more")
    press("Enter")
    assert value_of("document.activeElement.matches('.checks tbody tr:nth-child(101) button')")

    go_to(".class .tile")
    press("End")
    assert text_of("#tip b") == text_of(".class .group:last-child .tile:last-child b")
    assert value_of("document.activeElement.getBoundingClientRect().top >= document.querySelector('nav').offsetHeight")
    go_to(".axis input")
    middle = text_of(".axis output")
    press("End")
    assert text_of(".axis output") != middle
    go_to(".copy-methods")
    press("Enter")
    assert text_of("#methods output") == "Copied"
    assert value_of("document.documentElement.scrollWidth <= innerWidth")


def test_in_chromium(visit, page):
    tab = visit(page)
    tab.set_viewport_size({"width": 768, "height": 1024})
    take_the_main_path(tab.keyboard.press, tab.evaluate)


def test_in_firefox(firefox, page):
    firefox.get(page.as_uri())
    take_the_main_path(
        lambda key: ActionChains(firefox).send_keys(KEYS[key]).perform(),
        lambda expression: firefox.execute_script(f"return {expression}"),
    )
