"""The check and the results, in a real browser: the page, its files and the commands that it prints all agree."""

import shlex
import shutil
import subprocess
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from browsing import serious_findings
from openpyxl.styles import Font, PatternFill
from playwright.sync_api import expect
from reviewing import PATIENCE, QUICK, as_written, review, wait_for, write_rows
from visiting import answer, go, has_saved, listed, shown, tiles, type_class, visit  # noqa: F401

import latentune as lt

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("start")]


def answer_all(running, truth, ids):
    """The waiting items of the check, without the page."""
    while waiting := running.ask("state")["check"]["next"]:
        running.ask("label", labels=[[truth[ids[at]], [at]] for at in waiting], blind=True)


def test_only_blind_answers_are_scored_and_checks_add_up(visit, tmp_path, blobs, cli):
    truth = write_rows(tmp_path / "rows.csv", blobs, labelled=48, count=360)
    ids, arguments = list(truth), (tmp_path / "rows.csv", tmp_path / "labels.csv", *QUICK)
    order = list(lt.shares(tmp_path / "rows.csv", count=100)["id"])
    with review(*arguments) as running:
        running.learned()
        tab, before = visit(running), visit(running, f"#find/text%3D{order[9]}")
        expect(tab.locator(".advice")).to_contain_text("a random check")
        expect(tab.locator(".advice button")).to_contain_text("Check")
        go(tab, "Check")
        tab.get_by_role("button", name="Draw 30 items").click()
        assert list(answer(tab, truth, 3)) == order[:3]
        assert tab.locator(".stage .accept").count() == 0

        # No view gives a drawn item's guess away. Labelled there, it leaves the check, and an answer cannot be changed.
        expect(tiles(before)).to_contain_text("in the check")
        guessed = [at for name in set(truth.values()) for at in running.ask("find", name=name)]
        assert set(order[3:30]).isdisjoint(ids[at] for at in guessed)
        tiles(before).click()
        type_class(before, truth[order[9]])
        has_saved(tab, 52)
        refused = running.ask("label", labels=[["other", [ids.index(order[0])]]], replace=[ids.index(order[0])])
        assert refused["checked"] == [ids.index(order[0])]
        expect(tab.locator(".check")).to_contain_text("26 of 29 to go")
        running.kill()

    with review(*arguments) as running:
        tab = visit(running, "#check")
        assert shown(tab) == order[3]
        tab.keyboard.press("ArrowRight")
        expect(tab.locator(".check")).to_contain_text("25 of 29 to go")
        answer_all(running, truth, ids)
        expect(tab.locator("#progress")).to_contain_text("of 28 guesses right")
        expect(tab.locator(".advice")).to_contain_text("You skipped 1 item")
        assert running.learned()["counts"]["sure"] == 0
        tab.get_by_role("button", name="See or correct").click()
        assert listed(tab)[:4] == order[:4]
        tiles(tab).nth(3).click()
        type_class(tab, truth[order[3]])
        go(tab, "Check")
        tab.get_by_role("button", name="Draw 50 more").click()
        assert shown(tab) == order[30]
        answer_all(running, truth, ids)
        checked = [name for name in order[:80] if name != order[9]]
        assert list(running.check_on_disk().items()) == [(name, truth[name]) for name in checked]

        # Later labels change the model, and the same answers score the new one.
        running.ask("label", labels=[[truth[name], [ids.index(name)]] for name in order[90:]])
        state = running.learned()
        expect(tab.locator(".advice h2")).to_have_text("That is enough")
        finished = running.ask("finish", result="csv")
        full = as_written(finished["path"])
        summary = cli(*shlex.split(finished["command"])[1:], "--json")
        assert as_written(finished["path"]).equals(full)
        assert summary["check"] == state["check"]["result"]
        assert summary["sure"] == state["counts"]["sure"] == (full["latentune_status"] == "sure").sum() > 150
        expect(tab.locator("#progress")).to_contain_text(f"{summary['check']['right']} of 79 guesses right")

        finished = running.ask("finish", result="shares")
        shares = pd.read_csv(finished["path"])
        cli(*shlex.split(finished["command"])[1:])
        assert pd.read_csv(finished["path"]).equals(shares)
        expect(tab.locator(".shares-table td:nth-child(2)")).to_have_text([f"{each:.1%}" for each in shares["share"]])
        assert serious_findings(tab) == []

        running.ask("label", labels=[[truth[ids[at]], [at]] for at in running.ask("find", status="sure")[:70]])
        expect(tab.locator(".advice h2")).to_have_text("The check is out of date")
        tab.get_by_role("button", name="Learn from them").click()
        expect(tab.locator("#progress")).to_contain_text("Estimated accuracy")
        assert running.check_on_disk() == {} and running.on_disk().keys() >= set(checked)


@pytest.fixture(scope="module")
def workbook(tmp_path_factory, blobs, start):
    folder = tmp_path_factory.mktemp("workbook")
    write_rows(folder / "rows.csv", blobs, labelled=18, count=60)
    pd.read_csv(folder / "rows.csv").to_excel(folder / "hers.xlsx", sheet_name="Trees", index=False)
    book = openpyxl.load_workbook(folder / "hers.xlsx")
    sheet = book["Trees"]
    sheet["A2"].number_format = "0.0"
    sheet["L2"].font, sheet["L2"].fill = Font(italic=True), PatternFill("solid", fgColor="FFFF00")
    sheet.column_dimensions["K"].width = 30
    book.create_sheet("Totals")["A1"] = '=COUNTIF(Trees!L:L,"kind b")'
    book.save(folder / "hers.xlsx")
    with review(folder / "hers.xlsx", folder / "labels.csv", *QUICK) as running:
        yield running


def test_the_workbook_has_her_corrections_and_her_formats(visit, workbook, cli, tmp_path):
    tab = visit(workbook, "#find")
    for place, key in ((0, "2"), (2, "2"), (3, "Delete")):
        tiles(tab).nth(place).click()
        tab.keyboard.press(key)
    has_saved(tab, 17)
    go(tab, "Finish")
    tab.get_by_role("button", name="Write Excel").click()
    path = Path(tab.locator(".offer b").inner_text())
    sheet = as_written(path)
    assert sheet["label"][:5].tolist() == ["kind b", "kind b", "kind b", "", "kind e"]
    assert sheet["latentune_label"][:3].tolist() == ["kind b"] * 3
    cli(*shlex.split(tab.locator(".command").inner_text())[1:])
    assert as_written(path).equals(sheet)
    workbook.undo_all()

    if not shutil.which("soffice"):
        pytest.skip("needs LibreOffice's soffice on the PATH")
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", tmp_path / "saved", path]
    subprocess.run(command, check=True, capture_output=True, timeout=3 * PATIENCE)
    book = openpyxl.load_workbook(tmp_path / "saved" / path.name, data_only=True)
    hers = book["Trees"]
    assert (hers["L2"].value, hers["L2"].font.italic, hers["L2"].fill.fgColor.rgb) == ("kind b", True, "FFFFFF00")
    assert (hers["A2"].number_format, round(hers.column_dimensions["K"].width)) == ("0.0", 30)
    assert book["Totals"]["A1"].value == 5


def test_a_locked_file_and_a_full_disk_lose_nothing(visit, workbook):
    resource = pytest.importorskip("resource")
    if not hasattr(resource, "prlimit"):
        pytest.skip("needs to limit another process")
    workbook.learned()
    tab, expected = visit(workbook), workbook.on_disk()
    lock = workbook.output.with_name(".~lock.labels.csv#")
    limits = resource.prlimit(workbook.process.pid, resource.RLIMIT_FSIZE)

    def limit_files_to(size):
        resource.prlimit(workbook.process.pid, resource.RLIMIT_FSIZE, (size, limits[1]))

    for block, unblock, cause in [
        (lock.touch, lock.unlink, "open in LibreOffice"),
        (lambda: limit_files_to(10), lambda: limit_files_to(limits[0]), "File too large"),
    ]:
        name = shown(tab)
        block()
        tab.keyboard.press("1")
        expect(tab.get_by_role("alert")).to_contain_text(cause)
        expect(tab.get_by_role("alert")).to_contain_text("Not saved: your last 1 change")
        assert workbook.on_disk() == expected
        unblock()
        expected[name] = "kind a"
        has_saved(tab, len(expected))
        assert workbook.on_disk() == expected

    go(tab, "Finish")
    before = set(workbook.output.parent.iterdir())
    limit_files_to(2000)
    tab.get_by_role("button", name="Write Excel").click()
    expect(tab.locator(".offer .failure")).to_contain_text("File too large")
    limit_files_to(limits[0])
    wait_for(lambda: set(workbook.output.parent.iterdir()) == before)

    go(tab, "Label")
    stuck = shown(tab)
    workbook.kill()
    expect(tab.get_by_role("alert")).to_contain_text("The server is not answering")
    tab.keyboard.press("1")
    assert shown(tab) == stuck
