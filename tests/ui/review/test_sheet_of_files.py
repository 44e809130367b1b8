"""Reviewing the images that a sheet names."""

import shlex

import pandas as pd
import pytest
from playwright.sync_api import expect
from reviewing import review
from visiting import listed, shown, visit  # noqa: F401


@pytest.mark.slow
def test_the_sheet_comes_back_with_the_new_labels(cli, saved, start, tmp_path, visit):
    paths = sorted(saved.support.rglob("*.png"))
    labels = [path.parent.name if place % 2 else "" for place, path in enumerate(paths)]
    sheet = pd.DataFrame({"photo": map(str, paths), "site": ["north", "south", "east"] * 20, "digit": labels})
    sheet.to_csv("sheet.csv", index=False)
    flags = ("--label-column", "digit", "--use-column", "site", "--steps", 2, "--backbone", "none")
    with review(tmp_path / "sheet.csv", tmp_path / "labels.csv", *flags) as running:
        tab = visit(running)
        site = sheet.set_index("photo")["site"][shown(tab)]
        expect(tab.locator(".subject .columns")).to_have_text(f"site{site}")
        tab = visit(running, "#find/column%3Dsite%26value%3DEast")
        assert listed(tab) == list(sheet["photo"][2::3])
        running.ask("label", labels=[["zero", [0]]])
        running.learned()
        finished = running.ask("finish", result="csv")
    full = pd.read_csv(finished["path"], dtype=str, keep_default_na=False)
    sheet.loc[0, "digit"] = "zero"
    assert full[list(sheet)].equals(sheet)
    cli(*shlex.split(finished["command"])[1:])
    assert pd.read_csv(finished["path"], dtype=str)["latentune_label"].equals(full["latentune_label"])
