"""A saved report in Chromium."""

import json
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def visit(browser):
    """Opens a page. Any message in its console, dialog, or request for more than the page fails the test."""
    tab, complaints = browser.new_page(viewport={"width": 1280, "height": 1000}), []
    for event in ("console", "pageerror", "dialog"):
        tab.on(event, complaints.append)
    tab.on("request", lambda r: r.url.startswith("data:") or r.is_navigation_request() or complaints.append(r.url))

    def opened(path):
        tab.goto(Path(path).resolve().as_uri())
        return tab

    yield opened
    assert tab.frames[-1].evaluate("Promise.all([...document.images].map(i => i.decode())).then(all => all.length)")
    tab.set_viewport_size({"width": 360, "height": 700})
    assert tab.evaluate("document.documentElement.scrollWidth") == 360
    tab.close()
    assert complaints == []


def point_at(tab, model, place):
    """Moves the mouse to a dot of a map, and gives the tip."""
    canvas = tab.locator("canvas").nth(model)
    share = json.loads(tab.locator("#contents").text_content())["maps"][model]["points"][place]
    x, y = (0.04 + 0.92 * np.array(share)) * canvas.bounding_box()["width"]
    canvas.scroll_into_view_if_needed()
    tab.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    canvas.hover(position={"x": x, "y": y})
    return tab.locator("#tip")


def contents_of(tab):
    return json.loads(tab.locator("#contents").text_content())


def headlines_of(tab):
    return tab.locator("header .headlines b").all_inner_texts()
