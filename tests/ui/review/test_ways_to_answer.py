"""Several codes, numbers and disagreements on the page, by keyboard, and the files that come of them."""

from pathlib import Path

import pandas as pd
import pytest
from browsing import serious_findings
from playwright.sync_api import expect
from reviewing import QUICK, as_from_a_terminal, review, wait_for, write_facts
from visiting import go, has_saved, listed, settled, shown, tiles, type_class, visit  # noqa: F401

import latentune as lt

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("start")]


def codes_in(label):
    return set(label.split(";")) - {"none"}


def joined(codes):
    return ";".join(sorted(codes)) or "none"


def codes_on(tab):
    return set(tab.locator(".toggles [aria-pressed=true] b").all_inner_texts())


def add_columns(**columns):
    pd.read_csv("rows.csv", index_col="id").assign(**columns).to_csv("rows.csv")


def check(tab, running, count, give):
    """Gives the measurement."""
    running.ask("draw", count=count)
    go(tab, "Check")
    for _ in range(count):
        name = shown(tab)
        assert tab.locator(".stage :is(.estimate, .code), #classes .chance").count() == 0
        give(name)
    return wait_for(lambda: running.learned()["check"]["result"])


def test_codes_from_a_sheet_of_ticks(visit, tmp_path, cli):
    truth = write_facts("rows.csv")["multilabel"]
    expected = truth[:30].to_dict()
    add_columns(
        **{code: truth[:30].map(lambda label, code=code: str(int(code in label))) for code in ("big", "red", "wet")}
    )
    with review(tmp_path / "rows.csv", tmp_path / "labels.csv", "--target", "multilabel", *QUICK) as running:
        tab = visit(running)
        name = settled(tab, running)
        (card,) = running.ask("cards", items=[truth.index.get_loc(name)])
        assert codes_on(tab) == codes_in(card["guess"]) and tab.locator("#classes .chance").count() == 3
        assert serious_findings(tab) == []
        type_class(tab, "odd")
        type_class(tab, "WET")
        tab.keyboard.press("1")
        expected[name] = joined(codes_in(card["guess"]) ^ {"odd", "wet", "big"})
        assert running.on_disk() == truth[:30].to_dict()
        tab.keyboard.press("Enter")
        has_saved(tab, 31)
        expected[settled(tab, running)] = "none"
        tab.keyboard.press("-")
        has_saved(tab, 32)
        assert running.on_disk() == expected

        settled(tab, running)
        go(tab, "Find")
        assert listed(tab) == list(truth.index[:60])
        before = {each["id"]: each["label"] or each["guess"] for each in running.ask("cards", items=[*range(60)])}
        tab.locator("main").focus()
        tab.keyboard.press("Control+a")
        type_class(tab, "seen")
        expected |= {name: joined(codes_in(label) | {"seen"}) for name, label in before.items()}
        wait_for(lambda: running.on_disk() == expected)
        expect(tiles(tab).last).to_contain_text("seen")
        tab.keyboard.press("-")
        type_class(tab, "seen")
        wait_for(lambda: running.on_disk() == expected | before)
        for _ in range(2):
            tab.keyboard.press("Backspace")
        wait_for(lambda: len(running.on_disk()) == 32)
        expected = running.on_disk()

        tab.evaluate("location.hash = 'class/odd'")
        tab.get_by_label("New name").fill("Red")
        tab.keyboard.press("Enter")
        expect(tab.locator("main h2")).to_have_text("red")
        expected[name] = joined(codes_in(expected[name]) - {"odd"} | {"red"})
        assert running.on_disk() == expected

        def give(name):
            expected[name] = truth[name]
            type_class(tab, truth[name])
            if truth[name] != "none":
                tab.keyboard.press("Enter")

        measured = check(tab, running, 4, give)
        expect(tab.locator("#progress")).to_contain_text(f"{measured['right']} of 4 guesses wholly right")
        shares = as_from_a_terminal(running, cli, "shares")
        expect(tab.locator(".shares-table tbody td:nth-child(2)")).to_have_text(
            [f"{float(each):.1%}" for each in shares["share"]]
        )
        left = 90 - len(expected)
        expect(tab.get_by_role("button", name="Draw").last).to_have_text(f"Draw {left} more")
        cards = running.ask("cards", items=[*range(90)])
        for result in ("csv", "xlsx"):
            sheet = as_from_a_terminal(running, cli, result).set_index("id")
            ticks = sheet.loc[sheet["big"] != "", ["big", "red", "wet"]]
            assert "label" not in sheet and set(ticks.to_numpy().flat) == {"0", "1"}
            assert {name: joined(own.index[own == "1"]) for name, own in ticks.iterrows()} == expected
            assert list(sheet["latentune_label"]) == [each["label"] or each["guess"] for each in cards]
        for result in ("report", "model"):
            finished = running.ask("finish", result=result)
            assert Path(finished["path"]).exists() and finished["notices"] == []


def test_long_names_and_commas_stay_whole(visit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = write_facts("rows.csv")
    often, never = "Yes, often and on most days of the week", "never"
    is_big = rows["class"] == "big"
    labels = is_big.map({True: f"{often};big", False: never})[:60]
    wrong = pd.read_csv("rows.csv", index_col="id")["x"][:60].idxmax()
    add_columns(label=labels.mask(labels.index == wrong, never), site=rows["class"] + "_plot_by_the_old_northern_road")
    with review(tmp_path / "rows.csv", tmp_path / "labels.csv", "--target", "multilabel", *QUICK) as running:
        tab = visit(running)
        name = settled(tab, running)
        lines = "th => { const text = new Range(); text.selectNodeContents(th); return text.getClientRects().length }"
        assert tab.locator(".values thead th").first.evaluate(lines) == 1
        before = codes_on(tab)
        type_class(tab, f"{often.lower()}; odd, rare")
        tab.keyboard.press("Enter")
        has_saved(tab, 61)
        assert codes_in(running.on_disk()[name]) == before | {often, "odd", "rare"}

        go(tab, "Suspect")
        likelier = tab.locator(f".tile[title={wrong}] .guess small")
        expect(likelier).to_have_text(f"or {often}; big?")
        assert likelier.evaluate("each => each.scrollWidth <= each.clientWidth")


def test_numbers_are_typed_and_never_accepted(visit, tmp_path, cli):
    truth = write_facts("rows.csv")["number"]
    expected = truth[:25].to_dict()
    add_columns(label=truth[:25])
    with review(tmp_path / "rows.csv", tmp_path / "labels.csv", *QUICK) as running:
        tab = visit(running)
        name = settled(tab, running)
        (card,) = running.ask("cards", items=[truth.index.get_loc(name)])
        expect(tab.locator(".estimate")).to_have_text(f"Our guess: {card['guess']} 90% interval {card['interval']}")
        assert not {"Classes", "Unsure"} & set(tab.locator("nav").inner_text().split())
        assert "sure" not in tab.locator("#progress").inner_text() and serious_findings(tab) == []
        expect(tab.locator("#finding")).to_contain_text("taken to be in kg")
        tab.keyboard.press("Enter")
        expect(tab.locator("#toast")).to_contain_text("never saved as a measurement")
        type_class(tab, "heavy")
        expect(tab.locator("#finding")).to_contain_text("is not a number")
        assert shown(tab) == name and running.on_disk() == expected
        assert running.request("label", {"labels": [["heavy", [80]]]})[0] == 400
        tab.keyboard.press("Escape")
        for count, (typed, saved) in enumerate([("19,5", "19.5 kg"), ("21500 g", "21.5 kg")], 26):
            expected[shown(tab)] = saved
            type_class(tab, typed)
            has_saved(tab, count)
        assert running.on_disk() == expected

        def give(name):
            expected[name] = truth[name]
            type_class(tab, truth[name])
            has_saved(tab, len(expected))

        measured = check(tab, running, 4, give)
        expect(tab.locator("#progress .accuracy .figure b")).to_have_text(f"{measured['rmse']:.3g} kg")
        (mean,) = as_from_a_terminal(running, cli, "shares")["share"]
        on_the_page = tab.locator(".shares-table tbody td:nth-child(2)").inner_text()
        assert float(on_the_page.removesuffix(" kg")) == pytest.approx(float(mean), abs=0.05)
        assert not running.ask("state")["advice"]["is_enough"]
        cards = running.ask("cards", items=[*range(90)])
        for result in ("csv", "xlsx"):
            sheet = as_from_a_terminal(running, cli, result).set_index("id")
            assert sheet["label"][sheet["label"] != ""].to_dict() == expected
            said = [float((each["label"] or each["guess"]).removesuffix(" kg")) for each in cards]
            assert list(sheet["latentune_label"].astype(float)) == said
        for result in ("report", "model"):
            assert Path(running.ask("finish", result=result)["path"]).exists()


@pytest.mark.parametrize(("target", "other"), [("class", "tiny"), ("multilabel", "big;old"), ("number", "40 kg")])
def test_disagreements_are_settled_and_the_coders_files_stay(visit, tmp_path, cli, target, other):
    first = write_facts("rows.csv")[target][:30].rename("label")
    second = first.mask(first.index.isin(["r03", "r04", "r05"]), other)
    files = {tmp_path / "ann.csv": first.to_csv(), tmp_path / "bo.csv": second.to_csv()}
    for path, text in files.items():
        path.write_text(text)
    flags = ("--labels", tmp_path / "ann.csv", "--labels", tmp_path / "bo.csv")
    kappa = f"{cli('info', 'rows.csv', *flags, '--json')['kappa']:.2f}"
    assert "also an input" in cli("review", "rows.csv", *flags, "-o", "bo.csv", status=2)
    with review(tmp_path / "rows.csv", tmp_path / "labels.csv", *flags, *QUICK) as running:
        tab = visit(running)
        assert settled(tab, running) == "r03"
        expect(tab.locator(".side small")).to_contain_text(["ann.csv", "bo.csv"])
        assert tab.locator(".answers :is(.accept, .estimate)").count() == 1 and serious_findings(tab) == []
        for name, key in (("r03", "ArrowLeft"), ("r04", "ArrowRight"), ("r05", "ArrowDown")):
            assert shown(tab) == name
            tab.keyboard.press(key)
        has_saved(tab, 29)
        expect(tab.locator(".settle .figure b")).to_have_text(kappa)
        expected = first.drop("r04").to_dict() | {"r05": other}
        sheet = as_from_a_terminal(running, cli, "csv").set_index("id")
        assert sheet["label"][sheet["label"] != ""].to_dict() == running.on_disk() == expected
    assert {path: path.read_text() for path in files} == files


@pytest.mark.parametrize("target", ["multilabel", "number"])
def test_a_later_batch_has_its_labellers_target_and_a_majority_meets_our_guess(tmp_path, cli, target):
    truth = write_facts("rows.csv")[target].rename("label")
    rows = pd.read_csv("rows.csv", index_col="id")
    rows[:50].assign(label=truth[:30]).to_csv("may.csv")
    rows[50:].to_csv("june.csv")
    lt.Labeller(steps=2).fit("may.csv").save("may", keep_examples=True)
    right = truth[50:56]
    coders = {"ann": right, "bo": right, "cy": right.mask(right.index == "r50", truth[truth != truth["r50"]].iloc[0])}
    flags = ["-m", tmp_path / "may"]
    for name, labels in coders.items():
        labels.to_csv(f"{name}.csv")
        flags += ["--labels", tmp_path / f"{name}.csv"]
    with review(tmp_path / "june.csv", tmp_path / "labels.csv", *flags) as running:
        assert running.learned()["unsettled"] == [0]
        (card,) = running.ask("cards", items=[0], settling=True)
        assert [each["coders"] for each in card["codings"]] == [["ann.csv", "bo.csv"], ["cy.csv"]] and card["guess"]
        assert running.ask("label", labels=[[truth["r50"], [0]]], replace=[0])["state"]["unsettled"] == []
        assert f"--target {target}" in running.ask("finish", result="csv")["command"]
        as_from_a_terminal(running, cli, "csv")


@pytest.mark.parametrize("target", ["multilabel", "number"])
def test_from_no_labels_to_guesses(visit, tmp_path, target):
    truth = write_facts(tmp_path / "rows.csv")[target]
    with review(tmp_path / "rows.csv", tmp_path / "labels.csv", "--target", target, *QUICK) as running:
        tab, expected = visit(running), {}
        shown(tab)
        tab.keyboard.press("Enter")  # with no guess, that says nothing of the item
        for count in range(1, 5):
            name = settled(tab, running)
            expected[name] = truth[name]
            type_class(tab, truth[name])
            if tab.locator(".toggles").count() and truth[name] != "none":
                for code in codes_on(tab) ^ codes_in(truth[name]):
                    type_class(tab, code)
                tab.keyboard.press("Enter")
            has_saved(tab, count)
        state = running.learned()
        assert running.on_disk() == expected and state["canPredict"] and not state["error"]
