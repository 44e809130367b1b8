"""The review page's main paths in a real browser: by mouse, and by keyboard alone."""

import re
from pathlib import Path

import pandas as pd
import pytest
from browsing import serious_findings, tab_to
from playwright.sync_api import expect
from reviewing import QUICK, review, wait_for, write_rows
from visiting import answer, go, has_saved, listed, settled, shown, tiles, type_class, visit  # noqa: F401

pytestmark = pytest.mark.usefixtures("start")
HOSTILE = "<img src=x onerror=alert(1)> 花"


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
        name = settled(tab, running)
        truth[name] = tab.locator(".stage .accept b").inner_text()
        tab.locator(".stage .accept").click()
        has_saved(tab, 5)
        assert running.on_disk() == truth

        small = tab.locator(".subject img").bounding_box()["height"]
        tab.locator(".subject img").click()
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
        tiles(tab).nth(0).click()
        tiles(tab).nth(3).click(modifiers=["Shift"])
        picked = [name for place, name in enumerate(listed(tab)[:4]) if not place or name not in truth]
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
def test_a_table_by_keyboard_alone_at_tablet_width(visit, tmp_path, blobs):
    truth = write_rows(tmp_path / "rows.csv", blobs, labelled=18)
    with review(tmp_path / "rows.csv", tmp_path / "labels.csv", *QUICK) as running:
        tab, expected = visit(running), running.on_disk()
        tab.set_viewport_size({"width": 768, "height": 1024})
        settled(tab, running)
        guess = tab.locator(".accept b").inner_text()
        expect(tab.locator(".values thead")).to_contain_text(f"Usual for {guess} A range holds at least 95%")
        column, value = tab.locator(".values tbody tr").first.inner_text().split()[:2]
        assert float(value) == pytest.approx(
            pd.read_csv(tmp_path / "rows.csv", index_col="id")[column][shown(tab)], abs=1
        )
        for keys, label in [
            (["Enter"], guess),
            (["3"], "kind c"),
            ([*"d f", "ArrowDown", "Enter"], "kind f"),
            ([*"zz", "Enter"], "zz"),
        ]:
            expected[shown(tab)] = label
            for key in keys:
                tab.keyboard.press(key)
            tab.wait_for_timeout(400 * (keys == ["3"]))  # a letter any sooner would go on a name that starts with 3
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
        answers = answer(tab, truth, 3)
        tab_to(tab, ".check .link")
        tab.keyboard.press("Enter")
        expect(tab.locator("#progress")).to_contain_text("of 3 guesses right")
        assert running.check_on_disk() == answers

        tab_to(tab, "nav a[href='#finish']")
        tab.keyboard.press("Enter")
        tab_to(tab, ".offer button")
        tab.keyboard.press("Enter")
        expect(tab.locator(".offer b")).to_have_text(str(tmp_path / "labels-full.csv"))
        assert tab.evaluate("document.documentElement.scrollWidth") == 768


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
    table = pd.DataFrame(blobs.read(slice(None), (10,))).astype(int).add_prefix("x")  # counts, which need a VAE
    table.assign(label=[f"taxon {row}" if row < 200 else "" for row in table.index]).to_csv(tmp_path / "rows.csv")
    with review(tmp_path / "rows.csv", tmp_path / "labels.csv", "--counts", "--steps", 10**6) as running:
        tab = visit(running)
        expect(tab.locator("#progress")).to_contain_text("Pretrain: 0%")
        expect(tab.locator("#classes li")).to_have_count(200)
        name = shown(tab)
        tab.keyboard.type("on 17")
        expect(tab.locator("#classes li")).to_have_count(12)
        for key in ("ArrowDown", "ArrowDown", "Enter"):
            tab.keyboard.press(key)
        has_saved(tab, 201)
        assert running.on_disk()[name] == "taxon 170"
        assert tab.evaluate("document.documentElement.scrollHeight") == 800


@pytest.mark.slow
def test_finding_and_near_duplicates(visit, tmp_path):
    subjects = ["card", "parcel", "refund", "login", "invoice", "address", "voucher", "courier"]
    troubles = ["never came to me", "is wrong once more", "costs far too much", "was stolen today", "has a mistake"]
    texts = [f"My {subject} {trouble}" for subject in subjects for trouble in troubles]
    sheet = pd.DataFrame({"message": [*texts, *[texts[0]] * 2, texts[0].upper()] * 2})
    sheet = sheet.assign(age=sheet.index + 20, town=["Leeds", "New Leeds"] * 43)
    sheet.to_csv(tmp_path / "texts.csv", index=False)
    flags = ("--text-column", "message", "--text-backbone", "ngrams", "--drop-column", "age", "--drop-column", "town")
    with review(tmp_path / "texts.csv", tmp_path / "labels.csv", *QUICK, *flags) as running:
        running.learned()
        tab = visit(running)
        name = settled(tab, running)
        copies = sheet.index[sheet["message"].str.lower() == sheet["message"][int(name)].lower()].astype(str)
        expect(tab.locator(".duplicates")).to_contain_text(f"Same answer for {len(copies) - 1} near-duplicate")
        type_class(tab, "once")
        has_saved(tab, len(copies))
        assert running.on_disk() == dict.fromkeys(copies, "once")
        tab.keyboard.press("Backspace")
        expect(tab.locator(".stage h2")).to_have_text(name)
        shown(tab)
        tab.get_by_label("near-duplicate").uncheck()
        type_class(tab, "once")
        has_saved(tab, 1)
        assert len(running.ask("cards", items=[0], duplicates=True)[0]["duplicates"]) in (6, 7)

        def finds(matching):
            tab.get_by_role("button", name="Find").click()
            expect(tab.locator("main")).to_contain_text(f"Found {matching.sum()} item")
            wait_for(lambda: listed(tab) == list(sheet.index[matching].astype(str))[:60])

        go(tab, "Find")
        tab.get_by_label("Text").fill("my  PARCEL")
        finds(is_parcel := sheet["message"].str.contains("parcel"))
        tab.get_by_label("Column").select_option("town")
        tab.get_by_label("Value").fill("leeds")
        finds(is_parcel & (sheet["town"] == "Leeds"))
        tab.get_by_label("Text").fill("")
        tab.get_by_label("Value").fill("30")
        tab.get_by_label("Column").select_option("age")
        tab.get_by_label("Test").select_option("at least")
        finds(sheet["age"] >= 30)
        assert serious_findings(tab) == []
        tab.get_by_role("button", name="Select all 76").click()
        type_class(tab, "older")
        wait_for(lambda: running.on_disk() == dict.fromkeys(sheet.index[10:].astype(str), "older") | {name: "once"})
        tab.get_by_label("Column").select_option("")
        tab.get_by_label("Status").select_option("labelled")
        tab.get_by_label("Class", exact=True).select_option("once")
        finds(sheet.index == int(name))
        tab.get_by_label("Status").select_option("")
        tab.get_by_label("Class", exact=True).select_option("")
        tab.get_by_label("Phrase").fill("stolen voucher")
        tab.keyboard.press("Enter")
        expect(tiles(tab).first).to_contain_text("My voucher was stolen")
