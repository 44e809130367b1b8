"""Steps in a browser, for the tests of the report and of the review page."""

import pytest


def serious_findings(tab):
    """Of axe-core, on the page as it stands."""
    from axe_playwright_python.sync_playwright import Axe

    found = Axe().run(tab).response["violations"]
    return [(each["id"], each["nodes"][0]["html"]) for each in found if each["impact"] in ("serious", "critical")]


def tab_to(tab, selector):
    """Presses Tab until the focus is on such an element."""
    for _ in range(300):
        tab.keyboard.press("Tab")
        if tab.evaluate("selector => document.activeElement.matches(selector)", selector):
            return
    pytest.fail(f"Tab never reaches {selector}")
