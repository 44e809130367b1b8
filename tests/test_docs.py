"""The manual's commands and Python examples run, at a small size, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import write_video

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in page.read_text("utf-8")], ids=lambda p: p.name
)
def test_python_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = "\n".join(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
    exec(re.sub(r"steps=\d+", "steps=3", code), {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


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


def test_the_readmes_commands(cli, a_users_files):
    lines = "".join(re.findall(r"```sh\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)).splitlines()
    commands = [shlex.split(line, comments=True) for line in lines]
    assert len(commands) > 5
    for program, *arguments in commands:
        if program != "latentune":  # installing is for `make check-install`
            assert program in ("pip", "make")
            continue
        if arguments[0] in ("demo", "review"):  # they have tests of their own
            continue
        trains = "--steps" in cli(arguments[0], "--help")
        assert cli(*arguments, *["--steps", 2] * trains)
        for flag in {"-o", "--report", "--save-model"} & set(arguments):
            assert Path(arguments[arguments.index(flag) + 1]).exists()


def test_the_tutorial_ends_in_a_checked_sheet(cli):
    text = (ROOT / "docs" / "tutorial.md").read_text("utf-8")
    example = {}
    exec(re.findall(r"```python\n(.*?)```", text, re.DOTALL)[0], example)
    truth = example["wines"].target_names[example["wines"].target]
    lines = "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)).splitlines()
    suggest, label, audit, again, check = ([*shlex.split(line)[1:], "--steps", 60] for line in lines)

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
    cli(*check)
    final = pd.read_excel("final.xlsx")
    assert np.mean(final["latentune_label"] == truth) > 0.95
    assert final["label"].notna().sum() < len(final) / 2
    assert len(pd.read_csv("check.csv")) == 30
