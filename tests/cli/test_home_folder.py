"""A shell leaves the `~` of `--output=~/x` alone, so every path must mean the same to the guards and the writers."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import latentune as lt

QUICK = "--steps 2"


@pytest.fixture(scope="module")
def belongings(tmp_path_factory, blobs):
    folder = tmp_path_factory.mktemp("belongings")
    sheet = pd.DataFrame(blobs.read(slice(60), (10,))).add_prefix("x")
    sheet.assign(label=np.where(np.arange(60) < 18, blobs.label_names[:60], "")).to_csv(
        folder / "data.csv", index=False
    )
    pd.DataFrame({"id": range(12), "label": blobs.label_names[:12]}).to_csv(folder / "labels.csv", index=False)
    pd.DataFrame({"first": range(20), "second": range(20, 40)}).to_csv(folder / "pairs.csv", index=False)
    shutil.copy(folder / "data.csv", folder / "other.csv")
    base = lt.pretrain(folder / "data.csv", latents=3, steps=2)
    lt.finetune(base, folder / "data.csv", steps=2).save(folder / "model")
    return folder


@pytest.fixture
def home(belongings, tmp_path_factory, monkeypatch):
    folder = shutil.copytree(belongings, tmp_path_factory.mktemp("home"), dirs_exist_ok=True)
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("USERPROFILE", str(folder))
    return folder


def contents(folder):
    return {path: path.read_bytes() for path in [*folder.glob("*.csv"), *folder.glob("model/*")]}


@pytest.mark.parametrize(("read", "written"), [("{home}", "~"), ("~", "{home}"), ("~", "~")])
@pytest.mark.parametrize(
    "command",
    [
        "embed R/data.csv -m R/model --output=W/data.csv",
        "classify R/data.csv -m R/model --output=W/data.csv",
        "classify R/data.csv -m R/model --support=R/other.csv --output=W/other.csv",
        "search R/data.csv -m R/model --like 0 --output=W/data.csv",
        "search R/data.csv -m R/model --like=R/other.csv --output=W/other.csv",
        "changes R/data.csv -m R/model --pairs=R/pairs.csv --output=W/pairs.csv",
        "generate R/data.csv -m R/model --output=W/data.csv",
        "label R/data.csv --output=W/data.csv",
        "label R/data.csv --labels=R/labels.csv --output=W/labels.csv",
        "label R/data.csv --model=R/model --save-model=W/model",
        "label R/data.csv --model=R/model --report=W/model/page.html",
        "report R/data.csv --model=R/model --output=W/model/page.html",
        "export R/model --output=W/model/model.onnx",
        "pretrain R/data.csv --model=R/model --output=W/model",
        "finetune R/data.csv --model=R/model --output=W/model",
        "decorrelate R/data.csv --model=R/model --output=W/model",
        "disentangle R/data.csv --pairs=R/pairs.csv --model=R/model --output=W/model",
    ],
)
def test_no_spelling_writes_over_an_input(cli, home, command, read, written):
    before = contents(home)
    words = [word.replace("R/", f"{read}/").replace("W/", f"{written}/").format(home=home) for word in command.split()]
    assert "also an input" in cli(*words, "--force", status=2)
    assert contents(home) == before


@pytest.mark.parametrize(
    ("command", "outputs"),
    [
        ("embed ~/data.csv -m ~/model --output=~/e.npz", "e.npz"),
        ("classify ~/data.csv -m ~/model --labels=~/labels.csv --output=~/c.csv", "c.csv"),
        ("search ~/data.csv -m ~/model --like=~/other.csv --output=~/s.csv", "s.csv"),
        ("changes ~/data.csv -m ~/model --pairs=~/pairs.csv --output=~/c.csv", "c.csv"),
        ("generate -m ~/model --output=~/g.csv", "g.csv"),
        (f"label ~/data.csv {QUICK} --output=~/l.csv --save-model=~/new --report=~/l.html", "l.csv new l.html"),
        (f"pretrain ~/data.csv {QUICK} --checkpoint-every 1 --output=~/new", "new"),
        (f"finetune ~/data.csv -m ~/model {QUICK} --output=~/new", "new"),
        (f"disentangle ~/data.csv --pairs=~/pairs.csv {QUICK} --output=~/new", "new"),
        ("decorrelate ~/data.csv -m ~/model --output=~/new", "new"),
        ("info ~/model", ""),
    ],
)
def test_outputs_land_in_the_home_folder(cli, home, command, outputs):
    before = set(home.glob("[!.]*"))
    cli(*command.split())
    assert {path.name for path in set(home.glob("[!.]*")) - before} == set(outputs.split())
    assert list(Path().iterdir()) == []


def test_python_takes_the_same_paths(home):
    data = lt.load_data("~/data.csv", labels="~/labels.csv")
    lt.load_model("~/model").embed(data).save("~/e.npz")
    assert len(data.labelled) == 12
    assert len(lt.search("~/model", "~/e.npz", like="0")) == 59
    assert len(lt.changes("~/model", data, pairs="~/pairs.csv")) == 20


def test_a_name_may_start_with_a_tilde(cli, home):
    shutil.copy(home / "data.csv", "~data.csv")
    cli("embed", "~data.csv", "-m", "~/model", "-o", "~codes.csv")
    assert len(pd.read_csv("./~codes.csv")) == 60


def test_a_link_to_an_input_is_that_input(cli, home):
    (home / "link.csv").hardlink_to(home / "data.csv")
    assert "also an input" in cli("embed", "~/data.csv", "-m", "~/model", "-o", "~/link.csv", "--force", status=2)
