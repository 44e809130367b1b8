"""The main path in Firefox, by keyboard alone and at a tablet's width. Playwright cannot drive an installed Firefox."""

import pytest
from browsing import firefox  # noqa: F401
from reviewing import as_written, review, wait_for
from selenium.webdriver import ActionChains, Keys

pytestmark = pytest.mark.slow


def test_the_main_path(firefox, saved, start, tmp_path):
    def text_of(selector):
        return wait_for(
            lambda: firefox.execute_script("return document.querySelector(arguments[0])?.textContent", selector)
        )

    def shown():
        return text_of(".stage[aria-busy=false]:has(.answers[aria-busy=false]) h2")

    def press(*keys):
        ActionChains(firefox).send_keys(*keys).perform()

    def enter_on(selector, backwards=False):
        text_of(selector)
        for _ in range(40):
            if firefox.execute_script("return document.activeElement.matches(arguments[0])", selector):
                return press(Keys.ENTER)
            chain = ActionChains(firefox)
            (chain.key_down(Keys.SHIFT) if backwards else chain).send_keys(Keys.TAB).key_up(Keys.SHIFT).perform()
        pytest.fail(f"Tab never reaches {selector}")

    def type_the_truth(count):
        for _ in range(count):
            name = shown()
            given[name] = f"digit_{name[0]}"
            press(given[name], Keys.ENTER)
            wait_for(lambda: running.on_disk() == given)

    with review(saved.queries, tmp_path / "labels.csv", "-m", saved.tuned) as running:
        firefox.get(running.address)
        firefox.execute_script("window.errors = []; window.onerror = (message) => window.errors.push(message)")
        given = {}
        type_the_truth(4)
        text_of(f".loop[data-learned='{running.learned()['learned']}']")
        name = shown()
        guess = text_of(".stage .accept b")
        press(Keys.ENTER)
        wait_for(lambda: running.on_disk() == given | {name: guess})
        press(Keys.BACKSPACE)
        wait_for(lambda: shown() == name)
        press("1")
        given[name] = next(iter(given.values()))
        wait_for(lambda: running.on_disk() == given)

        enter_on("nav a[href='#find']", backwards=True)
        text_of(".finding")
        press("7-", Keys.ENTER)
        sevens = [path.name for path in saved.queries.glob("7-*")]
        wait_for(lambda: f"Found {len(sevens)} items" in text_of("main"))
        ActionChains(firefox).key_down(Keys.CONTROL).send_keys("a").key_up(Keys.CONTROL).perform()
        press("digit_7", Keys.ENTER)
        given = dict.fromkeys(sevens, "digit_7") | given
        wait_for(lambda: running.on_disk() == given)

        enter_on("nav a[href='#check']", backwards=True)
        enter_on(".check .toolbar button")
        type_the_truth(2)
        enter_on(".check .link")
        wait_for(lambda: "of 2 guesses right" in text_of("#progress"))

        enter_on("nav a[href='#finish']", backwards=True)
        enter_on(".offer button:first-child")
        sheet = as_written(text_of(".offer b"))
        assert dict(sheet[sheet["label"] != ""][["id", "label"]].to_numpy()) == given
        assert firefox.execute_script("return window.errors") == []
        assert firefox.execute_script("return document.documentElement.scrollWidth <= innerWidth")
