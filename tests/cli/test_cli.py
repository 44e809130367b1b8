import io
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import installed
from PIL import Image

import latentune as lt


def test_the_installed_command_labels_a_sheet(tmp_path, blobs):
    sheet = pd.DataFrame(blobs.read(slice(120), (10,))[:, :3]).add_prefix("x")
    truth = pd.Series(np.char.add("kind ", blobs.label_names[:120]))
    sheet.assign(label=truth[:30]).to_csv(tmp_path / "sheet.csv", index=False)
    arguments = ["label", "sheet.csv", "-o", "labelled.csv", "--save-model", "model", "--steps", "20", "--json"]
    printed = subprocess.check_output([installed("latentune"), *arguments], cwd=tmp_path)
    assert json.loads(printed)["output"] == "labelled.csv"
    guessed = pd.read_csv(tmp_path / "labelled.csv", index_col="id")["label"]
    assert np.mean(guessed == truth[30:]) > 0.9
    assert np.mean(lt.classify(tmp_path / "model", sheet)["label"] == truth) > 0.9


@pytest.mark.slow
def test_the_installed_command_runs_the_demo(tmp_path):
    command = [installed("latentune"), "demo", "--steps", "40", "--json"]
    result = json.loads(subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout)
    assert result["accuracy_after"] > max(0.7, result["accuracy_before"])
    assert result["search_precision"] > 0.7
    assert result["tc_after"] < 0.01 < result["tc_before"]
    digits, sprites = ((tmp_path / page).read_text("utf-8") for page in result["reports"])
    assert f"{result['accuracy_after']:.1%}" in digits
    assert "Factors by axis" in sprites


@pytest.mark.parametrize("arguments", [["--help"], ["finetune", "--help"]])
def test_help_does_not_import_torch(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "latentune", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Usage: latentune" in done.stdout
    assert not {line.split("|")[-1].strip() for line in done.stderr.splitlines()} & {"torch", "numpy"}


def test_from_a_folder_to_labels(cli, saved):
    cli("pretrain", saved.support, "-o", "base", "--steps", 20, "--latents", 8, "--batch-size", 16)
    cli("finetune", saved.support, "-m", "base", "-o", "tuned", "--steps", 30, "-C", "inf", "--checkpoint-every", 10)
    cli("classify", saved.queries, "-m", "tuned", "-o", "labels.csv")
    table = pd.read_csv("labels.csv", dtype={"label": str})
    assert list(table) == ["id", "label", "confidence"]
    assert table["id"].tolist() == sorted(path.name for path in saved.queries.iterdir())
    assert np.mean(table["label"] == table["id"].str[0]) > 0.7
    assert sorted(path.name for path in Path().iterdir()) == ["base", "labels.csv", "tuned"]
    assert [step["verb"] for step in cli("info", "tuned", "--json")["history"]] == ["pretrain", "finetune"]
    assert "2. finetune" in cli("info", "-m", "tuned")


def test_tables_go_to_standard_output(cli, saved):
    labelled = cli("classify", saved.queries, "-m", saved.base, "--support", saved.support, "--refine")
    assert pd.read_csv(io.StringIO(labelled)).shape == (60, 3)
    found = cli("search", saved.queries, "-m", saved.tuned, "--like", "3-060.png", "--like", "3-062.png", "--top", 2)
    assert [line[:2] for line in found.splitlines()] == ["id", "3-", "3-"]
    assert len(cli("classify", saved.queries, "-m", saved.tuned, "--json")["rows"]) == 60


def test_embed_decorrelate_and_score(cli, saved, digits):
    np.savez("d.npz", x=digits.read(slice(None), (8, 8, 1)), factors=digits.labels, factor_names=["digit"])
    pd.DataFrame({"id": range(600), "is_zero": digits.labels[:600] == 0}).to_csv("factors.csv", index=False)
    cli("decorrelate", "d.npz", "-m", saved.tuned, "-o", "white", "--rotate", "labels", "--factors", "factors.csv")
    cli("embed", "d.npz", "-m", "white", "-o", "codes.npz", "--covariance")
    cli("embed", "d.npz", "-m", "white", "-o", "codes.csv")
    with np.load("codes.npz") as codes:
        assert codes["covariance"].shape == (1797, 12, 12)
        assert codes["id"].tolist() == digits.ids.tolist()
        assert np.corrcoef(codes["mean"][:, 0], digits.labels == 0)[0, 1] > 0.8
        np.testing.assert_allclose(pd.read_csv("codes.csv")["mean_3"], codes["mean"][:, 3], rtol=1e-6)
    scored = cli("score", "codes.npz", "--metrics", "mig,irs", "--json")
    assert list(scored) == ["mig", "irs"]
    direct = cli("evaluate", "d.npz", "-m", "white", "--task", "factors", "--metrics", "mig,irs", "--json")
    assert direct == pytest.approx(scored, abs=1e-3)


def test_evaluate(cli, saved):
    evaluate = ("evaluate", "digits", "-m", saved.tuned, "--episodes", 300, "--json")
    assert 0.8 < cli(*evaluate)["accuracy"] < cli(*evaluate, "--shots", 5, "--refine")["accuracy"]
    assert cli(*evaluate, "--task", "retrieval")["map"] > 0.8
    assert cli("evaluate", "digits", "-m", saved.tuned, "--task", "generative", "--json")["elbo"] < 0


def test_generate(cli, saved, blob_base):
    for data, flags, tiles in (
        ([], [], (2, 2)),
        (["digits"], [], (4, 2)),
        (["digits"], ["--kind", "traversals"], (9, 4)),
    ):
        cli("generate", *data, "-m", saved.base, "-o", "g.png", "--count", 4, "--force", *flags)
        with Image.open("g.png") as picture:
            assert picture.size == (50 * tiles[0], 50 * tiles[1])
    blob_base.save("rows")
    cli("generate", "-m", "rows", "-o", "rows.csv")
    np.testing.assert_allclose(pd.read_csv("rows.csv").mean(), 1000, atol=40)


def test_info_on_data(cli):
    facts = cli("info", "digits", "--labelled-fraction", 0.028, "--json")
    assert (facts["items"], facts["labelled"], facts["classes"]) == (1797, 50, 10)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("pretrain empty -o out", "empty holds no images"),
        ("pretrain nowhere -o out", "no file or folder nowhere"),
        ("pretrain corrupt -o out", "cat.png"),
        ("pretrain digits -o out --arch conv64", "--size 64"),
        ("pretrain digits -o out --device tpu", "--device tpu"),
        ("pretrain digits -o taken.csv/out", "not a writable folder"),
        ("finetune digits -o out", "give it with -m"),
        ("finetune {queries} -m {base} -o out", "at least 2 classes"),
        ("finetune digits -m {base} -o {base} --force", "also an input"),
        ("finetune digits -m {base} -o {base}/inside", "also an input"),
        ("embed digits -m {base} --labels taken.csv -o taken.csv --force", "also an input"),
        ("evaluate digits -m {base} --metrics mig", "is for --task factors"),
        ("finetune digits -m {base} -o {tuned}", "--force"),
        ("classify digits -m {base}", "--support"),
        ("classify digits -m empty", "no config.json"),
        ("classify digits -m {tuned} -o taken.csv", "--force"),
        ("classify digits -m {tuned} -o out.pdf", ".csv"),
        ("search digits -m {tuned} --like nothing", "neither a file nor an id"),
        ("decorrelate digits -m {base} -o out --rotate labels", "--factors"),
        ("embed digits -m {base} -o out.csv --covariance", ".npz"),
        ("evaluate digits -m {base} --ways 11", "Lower --ways"),
        ("evaluate digits -m {base} --task factors --metrics mig", "needs ground-truth factors"),
        ("evaluate digits -m {base} --task factors --metrics migg", "'migg'"),
        ("report digits -m {base} -o out.pdf", ".html"),
        ("report digits -m {base} --compare empty", "no config.json"),
        ("label digits --labelled-fraction 0.1 --report taken.csv", ".html"),
        ("pretrain digits -m {base} -o out --latents 3", "the model fixes --latents"),
        ("score taken.csv", "codes_train"),
    ],
)
def test_mistakes_exit_with_2_and_write_nothing(cli, saved, command, message):
    Path("empty").mkdir()
    Path("corrupt").mkdir()
    Path("corrupt/cat.png").write_bytes(next(saved.queries.iterdir()).read_bytes()[:50])
    Path("taken.csv").write_text("mine")
    assert message in cli(*(word.format(**vars(saved)) for word in command.split()), status=2)
    assert sorted(path.name for path in Path().iterdir()) == ["corrupt", "empty", "taken.csv"]
    assert Path("taken.csv").read_text() == "mine"


def test_a_diverged_run_keeps_good_weights_and_spares_the_old_model(cli, saved):
    shutil.copytree(saved.base, "model")
    error = cli("pretrain", "digits", "-o", "model", "--steps", 5, "--learning-rate", 1e20, "--force", status=2)
    assert "non-finite" in error
    assert "model.last-good-1" in error
    assert np.isfinite(lt.load_model("model.last-good-1").embed(saved.queries).mean).all()
    assert lt.load_model("model").fingerprint() == lt.load_model(saved.base).fingerprint()
