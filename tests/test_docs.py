"""The manual's commands and Python examples run, at a small size, its links lead somewhere, and its figures agree."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import write_video

ROOT = Path(__file__).parents[1]
README, DOCS = ROOT / "README.md", ROOT / "docs"
PAGES = [README, ROOT / "CHANGELOG.md", *sorted(DOCS.glob("*.md"))]


def blocks(page, language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL))


def commands_in(page):
    return [shlex.split(line, comments=True) for line in blocks(page, "sh").splitlines()]


def sections_of(page):
    """The text under each heading, with its subsections, by the heading's anchor."""
    found = re.findall(r"^(#+) ([^\n]*)(?=(.*?)(?:\n(?!\1#)#+ |\Z))", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-"): text for _, heading, text in found}


def figures_in(text):
    return set(re.findall(r"\d+(?:[.,]\d+)*", text))


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks(page, "python") and page.name != "contributing.md"],  # see test_contributing.py
    ids=lambda page: page.name,
)
@pytest.mark.slow
def test_python_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(re.sub(r"steps=\d+", "steps=3", blocks(page, "python")), {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        assert not anchor or anchor in sections_of(path), anchor


def test_the_readme_leads_to_every_page():
    manual = sections_of(README)["manual"]
    assert [page for page in PAGES[1:] if f"({page.relative_to(ROOT).as_posix()})" not in manual] == []


def test_the_readmes_figures_are_in_the_results_that_they_link_to():
    results = sections_of(DOCS / "results.md")
    _heading, _rule, *rows = re.findall(r"^\|.*", sections_of(README)["how-well-it-works"], re.MULTILINE)
    assert rows
    for row in rows:
        (anchor,) = re.findall(r"\(docs/results\.md#(.*?)\)", row)
        assert figures_in(row) - figures_in(results[anchor]) == set(), row


@pytest.fixture
def a_users_files(cli, saved, blobs):
    """Under the names that the README gives them."""
    table = pd.DataFrame(blobs.read(slice(60), (10,))).add_prefix("x")
    table.assign(label=np.where(table.index < 12, blobs.label_names[:60], "")).to_csv("my-data.csv", index=False)
    for digit, name in enumerate(["cat", "dog"]):
        for folder in ("images", "examples"):
            Path(folder, name).mkdir(parents=True)
            for number, path in enumerate(sorted((saved.support / str(digit)).iterdir())):
                shutil.copy(path, f"{folder}/{name}/{number}.png")
    for folder in ("images/unlabelled", "new-images"):
        shutil.copytree(saved.queries, folder)
    write_video("video.mp4", range(0, 200, 10))


@pytest.mark.parametrize("page", [README, DOCS / "sharing.md", DOCS / "factors.md"], ids=lambda page: page.name)
@pytest.mark.slow
def test_commands(page, cli, a_users_files):
    commands = commands_in(page)
    assert len(commands) > 3
    for program, *arguments in commands:
        if program != "latentune":  # installing is for `make check-install`
            assert program in ("pip", "make")
            continue
        if arguments[0] in ("demo", "review", "export"):  # they have tests of their own
            continue
        trains = "--steps" in cli(arguments[0], "--help")
        assert cli(*arguments, *["--steps", 2] * trains)
        for flag in {"-o", "--report", "--save-model"} & set(arguments):
            assert Path(arguments[arguments.index(flag) + 1]).exists()


def test_the_tutorial_ends_in_a_checked_sheet(cli):
    page = DOCS / "tutorial.md"
    example = {}
    exec(blocks(page, "python"), example)
    truth = example["wines"].target_names[example["wines"].target]
    suggest, label, audit, again, draw, check = ([*command[1:], "--steps", 60] for command in commands_in(page))

    sheet = pd.read_csv("wines.csv", dtype={"label": object})
    for _ in range(2):
        cli(*suggest, "--force")
        picked = pd.read_csv("next.csv")["id"]
        sheet.loc[picked, "label"] = truth[picked]
        sheet.to_csv("wines.csv", index=False)
    cli(*label)
    book = pd.read_excel("labelled.xlsx")
    is_open = ~book["latentune_status"].isin(["sure", "given"])
    book.assign(label=book["label"].mask(is_open, truth)).to_excel("labelled.xlsx", index=False)
    cli(*audit)
    cli(*again)
    cli(*draw)
    drawn = pd.read_csv("check.csv")
    drawn.assign(label=truth[drawn["id"]]).to_csv("check.csv", index=False)
    assert cli(*check, "--json")["check"]["right"] == (drawn["guess"] == truth[drawn["id"]]).sum()
    final = pd.read_excel("final.xlsx")
    assert np.mean(final["latentune_label"] == truth) > 0.95
    assert final["label"].notna().sum() < len(final) / 2
    assert len(pd.read_csv("check.csv")) == 30
