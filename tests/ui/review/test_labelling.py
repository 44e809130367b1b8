"""In a real browser: each key does what she meant, to the item that she saw."""

import pytest
from browsing import serious_findings, tab_to
from playwright.sync_api import expect
from reviewing import QUICK, as_written, review, wait_for, write_rows
from visiting import go, has_saved, keys_of, listed, settled, shown, tiles, type_class, visit  # noqa: F401

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def server(tmp_path_factory, blobs, start):
    folder = tmp_path_factory.mktemp("labelling")
    write_rows(folder / "rows.csv", blobs, labelled=18)
    with review(folder / "rows.csv", folder / "labels.csv", *QUICK) as started:
        yield started


@pytest.fixture
def running(server):
    before = server.on_disk()
    server.learned()
    yield server
    server.undo_all()
    assert server.on_disk() == before


def held_back(tab, route):
    """The server's answers to that route never come, until the function that this gives is called."""
    held = []
    tab.route(f"**/{route}", held.append)

    def release():
        for each in held:
            each.continue_()
        tab.unroute(f"**/{route}")

    return release


def test_an_exact_name_wins_and_typing_fires_no_shortcut(visit, running):
    tab, expected = visit(running), running.on_disk()
    # The keys 1 to 6 are taken. Each name is part of an earlier one, or starts as a shortcut or a key does.
    for name in ("abnormal", "normal", "type_10", "type_1", "a+b=c?", "2nd_instar", "2nd", "72", "/7", "7", "normal"):
        expected[shown(tab)] = name.removeprefix("/")
        type_class(tab, name)
        has_saved(tab, len(expected))
        assert running.on_disk() == expected
    for keys, name in [([*"NORMAL"], "normal"), ([*"abn", "ArrowDown"], "abnormal"), (["2"], "kind b")]:
        expected[shown(tab)] = name
        for key in (*keys, "Enter"):
            tab.keyboard.press(key)
    has_saved(tab, len(expected))
    assert running.on_disk() == expected
    assert tab.locator("dialog[open]").count() == 0


def test_a_class_keeps_its_key(visit, running):
    tab = visit(running, "#class/kind%20b")
    keys = keys_of(tab)
    assert keys == {f"kind {letter}": key for letter, key in zip("abcdef", "123456", strict=True)}
    for typed, action, heading in (("kind e", "Merge", "kind e"), ("aardvark", "Rename", "aardvark")):
        tab.get_by_label("New name").fill(typed)
        tab.get_by_role("button", name=action).click()
        expect(tab.locator("main h2")).to_have_text(heading)
    merged = {"kind a": "1", "kind c": "3", "kind d": "4", "aardvark": "5", "kind f": "6"}
    assert keys_of(tab) == merged
    go(tab, "Label")
    name = shown(tab)
    tab.keyboard.press("6")
    has_saved(tab, 19)
    assert running.on_disk()[name] == "kind f"
    running.undo_all()
    expect(tab.locator("#classes .choice")).to_have_count(6)
    assert keys_of(tab) == keys


def test_each_key_is_for_the_item_on_screen(visit, running):
    tab, expected = visit(running), running.on_disk()
    name = settled(tab, running)
    expected[name] = tab.locator(".accept b").inner_text()
    # From within the page, since a busy machine could hold a test's own second press back for long.
    twice = "keys => keys.forEach(key => document.activeElement.dispatchEvent(new KeyboardEvent('keydown', {key, bubbles: true})))"  # noqa: E501
    tab.evaluate(twice, ["Enter", "Enter", "3"])
    expect(tab.locator(".stage h2")).not_to_have_text(name)
    has_saved(tab, 19)
    assert running.on_disk() == expected

    release = held_back(tab, "label")
    for key, label in zip("1234", ("kind a", "kind b", "kind c", "kind d"), strict=True):
        expected[shown(tab)] = label
        tab.keyboard.press(key)
    assert len(running.on_disk()) == 19
    release()
    has_saved(tab, 23)
    assert running.on_disk() == expected


def test_a_renamed_class_has_one_name_everywhere(visit, running):
    single, batch = visit(running), visit(running, "#batch")
    first = settled(single, running)
    old = single.locator(".accept b").inner_text()
    of_class = visit(running, f"#class/{old}")
    count = tiles(batch).count()
    # These two hear nothing of the new name until they have answered.
    releases = [held_back(tab, route) for tab in (single, batch) for route in ("cards", "state?*")]
    running.ask("rename", name=old, new="renamed")
    single.keyboard.press("Enter")
    wait_for(lambda: first in running.on_disk())
    batch.keyboard.press("Control+a")
    batch.keyboard.press("Enter")
    wait_for(lambda: len(running.on_disk()) == 18 + count)
    assert running.on_disk()[first] == "renamed"
    assert old not in running.on_disk().values()
    for release in releases:
        release()
    expect(of_class.locator("main h2")).to_have_text("renamed")
    for tab in (single, batch, of_class):
        expect(tab.locator("#desk")).not_to_contain_text(old)


def test_a_sweep_leaves_her_labels_unless_she_asks(visit, running):
    tab, before = visit(running, "#find"), running.on_disk()
    page = listed(tab)
    tab.get_by_role("button", name="Select page").click()
    tab.keyboard.press("1")
    expect(tab.locator(".question")).to_contain_text("15 items had another label")
    assert running.on_disk() == dict.fromkeys(page, "kind a") | before
    tab.get_by_role("button", name="Replace them too").click()
    wait_for(lambda: running.on_disk() == dict.fromkeys(page, "kind a"))
    tab.keyboard.press("Backspace")
    has_saved(tab, 18)
    assert running.on_disk() == before

    expect(tiles(tab).nth(1)).to_contain_text("kind b")
    tiles(tab).nth(1).click()
    tab.keyboard.press("3")
    wait_for(lambda: running.on_disk() == before | {"r001": "kind c"})


def test_flags_notes_and_descriptions_are_saved_and_exported(visit, running):
    tab = visit(running)
    name = settled(tab, running)
    guess = tab.locator(".accept b").inner_text()
    tab.keyboard.press("!")
    tab.keyboard.press("#")
    type_class(tab, "=1+1, or 2?")
    expect(tab.locator(".stage .marks")).to_have_text("⚑ Flagged=1+1, or 2?")
    assert name not in running.on_disk()
    tab.get_by_role("link", name="flagged").click()
    assert listed(tab) == [name]
    for result, note in (("csv", "'=1+1, or 2?"), ("xlsx", "=1+1, or 2?")):
        sheet = as_written(running.ask("finish", result=result)["path"]).set_index("id")
        marks = sheet[["latentune_flag", "latentune_note"]]
        assert marks[(marks != "").any(axis=1)].to_dict("split")["data"] == [["flagged", note]]
        assert marks.loc[name].any()

    tab.get_by_role("button", name=f"Open {guess}").click()
    tab.get_by_label("Description").fill("Round, and red")
    tab.keyboard.press("Enter")
    expect(tab.locator("#classes")).to_contain_text("Round, and red")
    assert as_written(running.output.with_name("labels.review-classes.csv")).set_index("label")["description"][guess]
    assert serious_findings(tab) == []
    go(tab, "Label")
    expect(tab.locator(".stage .description")).to_have_text("Round, and red")


@pytest.mark.parametrize("view", ["label", "class", "find", "map", "check", "finish"])
def test_the_keyboard_is_never_trapped(visit, running, view):
    """Tab leaves the page's last control within a few steps, and Escape leads from any control back to the items."""
    tab = visit(running, f"#{view}")
    tab.locator(
        {"label": ".accept", "map": "canvas", "check": ".check button"}.get(view, "main button")
    ).first.wait_for()
    steps = 0
    while not tab.evaluate("document.activeElement.matches('#progress a, #progress button')"):
        tab.keyboard.press("Tab")
        steps += 1
        assert steps < 30
        if view == "map" and tab.evaluate("document.activeElement.matches('#classes button')"):
            break  # beside the map there is no room for the progress
    for control in (
        "#finder",
        "#classes button",
        *(["main input", "main select"] if view in ("class", "find") else []),
    ):
        tab.locator(control).first.focus()
        tab.keyboard.press("Escape")
        assert tab.evaluate("document.activeElement.matches('main, .tile')")
    tab.locator("main").focus()
    tab.keyboard.press("?")
    tab.keyboard.press("Escape")
    tab_to(tab, "#classes button")
    tab.keyboard.press("ArrowDown")
    expect(tab.locator(":focus")).to_contain_text("kind b")
