"""The review page in a real browser, used as a person would: by mouse, and by keyboard alone."""

import re
from pathlib import Path

import pandas as pd
import pytest
from browsing import serious_findings, tab_to
from playwright.sync_api import expect
from reviewing import PATIENCE, review, wait_for, write_rows

pytestmark = pytest.mark.usefixtures("start")
resource = pytest.importorskip("resource")
expect.set_options(timeout=1000 * PATIENCE)
QUICK = ("--steps", 5, "--latents", 4)
HOSTILE = "<img src=x onerror=alert(1)> 花"


@pytest.fixture
def visit(browser):
    """Opens a review in a new tab. A script's error, a dialog, or a request to anywhere else fails the test."""
    context, complaints = browser.new_context(viewport={"width": 1280, "height": 800}), []
    context.set_default_timeout(1000 * PATIENCE)

    def opened(running):
        tab = context.new_page()
        tab.on("pageerror", complaints.append)
        tab.on("dialog", complaints.append)
        tab.on("request", lambda request: request.url.startswith(running.address) or complaints.append(request.url))
        tab.goto(running.address)
        return tab

    yield opened
    context.close()
    assert complaints == []


def shown(tab):
    return tab.locator(".stage h2").inner_text()


def has_saved(tab, count):
    expect(tab.locator("#saved")).to_have_text(re.compile(f"^{count} labels? saved"))


def settled(tab, running):
    """Until the guesses on show are from every label, and have been there long enough to read."""
    expect(tab.locator(".loop")).to_have_attribute("data-learned", str(running.learned()["learned"]))
    tab.wait_for_timeout(450)


def type_class(tab, name):
    tab.keyboard.type(name)
    tab.keyboard.press("Enter")


@pytest.mark.slow
def test_images_by_mouse(visit, tmp_path, saved):
    with review(saved.queries, tmp_path / "labels.csv", "-m", saved.tuned) as running:
        tab, truth = visit(running), {}
        for count in range(1, 5):
            name = shown(tab)
            truth[name] = f"digit {name[0]}"
            tab.get_by_label("Find or make a class").fill(truth[name])
            tab.locator(".highlighted .choice").click()
            has_saved(tab, count)
        settled(tab, running)
        truth[shown(tab)] = tab.locator(".accept b").inner_text()
        tab.locator(".accept").click()
        has_saved(tab, 5)
        assert running.on_disk() == truth

        small = tab.locator(".subject img").bounding_box()["height"]
        tab.locator(".subject").click()
        assert tab.locator("#zoom img").bounding_box()["height"] > 1.5 * small
        assert tab.locator("#zoom img").evaluate("image => image.decode().then(() => image.naturalWidth)") == 8
        tab.get_by_role("button", name="Close").click()
        assert serious_findings(tab) == []

        tab.get_by_role("link", name="Map").click()
        expect(tab.locator("canvas")).to_be_visible()
        box = tab.locator("canvas").bounding_box()
        tab.mouse.move(box["x"] + 4, box["y"] + 4)
        tab.mouse.down()
        for across, down in ((0.5, 0.01), (0.5, 0.99), (0.01, 0.99)):
            tab.mouse.move(box["x"] + across * box["width"], box["y"] + down * box["height"], steps=2)
        tab.mouse.up()
        mapped = running.ask("map")
        left = [at for at, (x, _) in zip(mapped["items"], mapped["points"], strict=True) if x < 0.5]
        expect(tab.locator(".grid img")).to_have_count(len(left))
        assert serious_findings(tab) == []

        tab.get_by_role("button", name="More like these").click()
        expect(tab.locator("main h2")).to_have_text("More like these")
        tiles = tab.locator(".grid .tile[title]")
        tiles.nth(0).click()
        tiles.nth(3).click(modifiers=["Shift"])
        picked = [tiles.nth(place).get_attribute("title") for place in range(4)]
        tab.get_by_label("Find or make a class").fill(HOSTILE)
        tab.get_by_role("button", name="New class").click()
        wait_for(lambda: running.on_disk() == truth | dict.fromkeys(picked, HOSTILE))

        tab.get_by_role("button", name=f"Open {HOSTILE}").click()
        other = next(label for name, label in truth.items() if name not in picked)
        tab.get_by_label("New name").fill(other)
        tab.get_by_role("button", name="Merge").click()
        expect(tab.locator("main h2")).to_have_text(other)
        assert running.on_disk() == truth | dict.fromkeys(picked, other)
        for expected in (truth | dict.fromkeys(picked, HOSTILE), truth):
            tab.get_by_role("button", name="Undo").click()
            wait_for(lambda: running.on_disk() == expected)  # noqa: B023

        tab.get_by_role("link", name="Finish").click()
        tab.get_by_role("button", name="Write the report").click()
        with tab.expect_download() as download:
            tab.get_by_role("link", name="Download a copy").click()
        assert Path(download.value.path()).read_bytes() == (tmp_path / "labels-report.html").read_bytes()
        tab.set_viewport_size({"width": 768, "height": 1024})
        assert tab.evaluate("document.documentElement.scrollWidth") == 768


@pytest.mark.slow
def test_a_table_by_keyboard_alone(visit, tmp_path, blobs):
    truth = write_rows(tmp_path / "rows.csv", blobs, labelled=18)
    with review(tmp_path / "rows.csv", tmp_path / "labels.csv", *QUICK) as running:
        tab, expected = visit(running), running.on_disk()
        settled(tab, running)
        guess = tab.locator(".accept b").inner_text()
        expect(tab.locator(".values thead")).to_contain_text(f"Usual for {guess}")
        column, value = tab.locator(".values tbody tr").first.inner_text().split()[:2]
        assert float(value) == pytest.approx(
            pd.read_csv(tmp_path / "rows.csv", index_col="id")[column][shown(tab)], abs=1
        )
        for keys, label in [
            (["Enter"], guess),
            (["3"], "kind c"),
            ([*"d f", "Enter"], "kind f"),
            ([*"zz", "Enter"], "zz"),
        ]:
            expected[shown(tab)] = label
            for key in keys:
                tab.keyboard.press(key)
        has_saved(tab, 22)
        assert running.on_disk() == expected

        skipped = shown(tab)
        tab.keyboard.press("ArrowRight")
        assert shown(tab) != skipped
        for key, back in (("Backspace", skipped), ("Control+z", expected.popitem()[0])):
            tab.keyboard.press(key)
            expect(tab.locator(".stage h2")).to_have_text(back)
        assert running.on_disk() == expected
        assert serious_findings(tab) == []

        tab_to(tab, "nav a[href='#class']")
        tab.keyboard.press("Enter")
        expect(tab.locator(".grid .guess").first).to_be_visible()
        tab_to(tab, ".grid .tile")
        for key in ("ArrowRight", "Space", "Shift+ArrowRight", "Delete"):
            tab.keyboard.press(key)
        has_saved(tab, 19)
        assert {name for name, label in running.on_disk().items() if not label} == {"r006", "r012"}
        assert serious_findings(tab) == []

        tab_to(tab, "nav a[href='#map']")
        tab.keyboard.press("Enter")
        expect(tab.locator("canvas")).to_be_visible()
        tab_to(tab, "canvas")
        expect(tab.locator("#tip b")).to_have_text(re.compile(r"r\d+"))
        for count in (10, 20):
            tab.keyboard.press("Space")
            expect(tab.locator(".grid .guess")).to_have_count(count)

        tab_to(tab, "nav a[href='#check']")
        tab.keyboard.press("Enter")
        tab_to(tab, ".check button")
        tab.keyboard.press("Enter")
        answers = {}
        for _ in range(20):
            expect(tab.locator(".stage small")).to_have_text("drawn at random")
            answers[shown(tab)] = truth[shown(tab)]
            assert tab.locator(".accept").count() == 0
            tab.keyboard.press(str("abcdef".index(truth[shown(tab)][-1]) + 1))
        guesses = pd.read_json(f"{running.output}.review.json", typ="series")["check"]["guesses"]
        right = sum(guesses[name] == label for name, label in answers.items())
        expect(tab.locator("#progress")).to_contain_text(f"{right} of 20 guesses right")
        expect(tab.locator("#progress svg")).to_be_visible()


def test_text_from_nothing(visit, tmp_path):
    topics = {"weather": "rain and wind are forecast over", "money": "the bank has lowered my interest in"}
    texts = [f"{HOSTILE} {words} district {number}" for number in range(20) for words in topics.values()]
    pd.DataFrame({"message": texts, "id": range(40)}).to_csv(tmp_path / "texts.csv", index=False)
    with review(tmp_path / "texts.csv", tmp_path / "labels.csv", *QUICK, "--text-backbone", "ngrams") as running:
        tab, given = visit(running), {}
        while len(set(given.values())) < 2 or len(given) < 4:
            number = shown(tab)
            assert tab.locator("blockquote").inner_text() == texts[int(number)]
            given[number] = list(topics)[int(number) % 2]
            type_class(tab, given[number])
            has_saved(tab, len(given))
        settled(tab, running)
        tab.get_by_role("button", name="Label several at once").click()
        expect(tab.locator(".grid .words").first).to_contain_text(HOSTILE)
        count = tab.locator(".grid .tile").count()
        for key in ("Control+a", "Enter"):
            tab.keyboard.press(key)
        has_saved(tab, len(given) + count)
        assert all(label == list(topics)[int(number) % 2] for number, label in running.on_disk().items())


@pytest.mark.slow
def test_two_hundred_classes_while_the_model_trains(visit, tmp_path, blobs):
    table = pd.DataFrame(blobs.read(slice(None), (10,))).add_prefix("x")
    table.assign(label=[f"taxon {row}" if row < 200 else "" for row in table.index]).to_csv(tmp_path / "rows.csv")
    with review(tmp_path / "rows.csv", tmp_path / "labels.csv", "--steps", 10**6) as running:
        tab = visit(running)
        expect(tab.locator("#progress")).to_contain_text("Pretrain: 0%")
        expect(tab.locator("#classes li")).to_have_count(200)
        name = shown(tab)
        tab.keyboard.type("on 17")
        expect(tab.locator("#classes li")).to_have_count(12)
        for key in ("ArrowDown", "Enter"):
            tab.keyboard.press(key)
        has_saved(tab, 201)
        assert running.on_disk()[name] == "taxon 170"
        assert tab.evaluate("document.documentElement.scrollHeight") == 800


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs to limit another process")
def test_a_second_tab_a_full_disk_and_a_killed_server(visit, tmp_path, blobs):
    write_rows(tmp_path / "rows.csv", blobs, labelled=6)
    with review(tmp_path / "rows.csv", tmp_path / "labels.csv", *QUICK) as running:
        running.learned()
        tabs, expected = (visit(running), visit(running)), running.on_disk()
        first = expected[shown(tabs[1])] = shown(tabs[0])
        type_class(tabs[0], first)
        expect(tabs[1].locator(".stage h2")).not_to_have_text(first)
        expected[shown(tabs[1])] = "second"
        type_class(tabs[1], "second")
        tabs[0].reload()
        has_saved(tabs[0], 8)
        tab = tabs[0]

        limits = resource.prlimit(running.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(running.process.pid, resource.RLIMIT_FSIZE, (10, limits[1]))
        waiting = shown(tab)
        tab.keyboard.press("1")
        expect(tab.get_by_role("alert")).to_contain_text("Not saved: your last 1 label")
        assert running.on_disk() == expected
        resource.prlimit(running.process.pid, resource.RLIMIT_FSIZE, limits)
        has_saved(tab, 9)
        assert running.on_disk() == expected | {waiting: "kind a"}

        running.kill()
        expect(tab.get_by_role("alert")).to_contain_text("The server is not answering")
        stuck = shown(tab)
        tab.keyboard.press("1")
        assert shown(tab) == stuck
