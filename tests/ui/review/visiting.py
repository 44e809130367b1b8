"""Steps on the review page, as a person would take them."""

import re

import pytest
from playwright.sync_api import expect
from reviewing import PATIENCE

expect.set_options(timeout=1000 * PATIENCE)


@pytest.fixture
def visit(browser):
    """Opens a review in a new tab. A script's error, a dialog, or a request to anywhere else fails the test."""
    context, complaints = browser.new_context(viewport={"width": 1280, "height": 800}), []
    context.set_default_timeout(1000 * PATIENCE)

    def opened(running, view=""):
        tab = context.new_page()
        tab.on("pageerror", complaints.append)
        tab.on("dialog", complaints.append)
        tab.on("request", lambda request: request.url.startswith(running.address) or complaints.append(request.url))
        tab.goto(running.address + view)
        tab.locator("main > *").wait_for(state="attached")
        return tab

    yield opened
    context.close()
    assert complaints == []


def shown(tab):
    """The id of the item that is to be labelled, once it has been there long enough to be seen."""
    seen = "() => document.querySelector('.stage[aria-busy=false]:has(.answers[aria-busy=false]) h2')?.textContent"
    return tab.wait_for_function(seen).json_value()


def has_saved(tab, count):
    expect(tab.locator("#saved")).to_have_text(re.compile(f"^{count} labels? saved"))


def settled(tab, running):
    """Until the guesses on show are from every label. Gives the item's id."""
    expect(tab.locator(".loop")).to_have_attribute("data-learned", str(running.learned()["learned"]))
    return shown(tab)


def type_class(tab, name):
    tab.keyboard.type(name)
    tab.keyboard.press("Enter")


def answer(tab, truth, count):
    """Types the true class of so many items, and gives them by id."""
    given = {}
    for _ in range(count):
        name = shown(tab)
        given[name] = truth[name]
        type_class(tab, truth[name])
    return given


def go(tab, view):
    tab.locator("nav").get_by_role("link", name=view).click()
    expect(tab.locator("nav [aria-current]")).to_contain_text(view)


def tiles(tab):
    """Those of the gallery, once they are filled."""
    tab.locator(".grid .tile[title]").first.wait_for()
    return tab.locator(".grid .tile[title]")


def listed(tab):
    return tiles(tab).evaluate_all("all => all.map(each => each.title)")


def keys_of(tab):
    """Each class's key by its name, as the list shows them."""
    read = "all => all.map(each => [each.querySelector('span').textContent, each.firstChild.textContent])"
    return dict(tab.locator("#classes .choice").evaluate_all(read))
