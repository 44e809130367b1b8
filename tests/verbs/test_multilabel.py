"""Every verb, with several codes an item."""

import json
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn.metrics import f1_score

import latentune as lt

CODES = ["big", "hot", "wet"]
QUICK = ("--steps", 2)


@pytest.fixture(scope="module")
def truth():
    """Each code follows one of six columns."""
    random = np.random.default_rng(0)
    members = random.random((300, 3)) < [0.4, 0.3, 0.2]
    rows = random.normal(size=(300, 6))
    rows[:, :3] += 5 * members
    labels = [";".join(np.array(CODES)[own]) or "none" for own in members]
    return pd.DataFrame(rows.round(3)).add_prefix("x").assign(label=labels).rename_axis("id").reset_index()


def first(truth, count):
    return truth.assign(label=truth["label"].where(truth.index < count))


def members(labels):
    return np.array([[code in label.split(";") for code in CODES] for label in labels])


@pytest.fixture(scope="module")
def labeller(truth):
    return lt.Labeller(steps=2).fit(first(truth, 60))


def test_codes_are_learned_and_the_estimate_holds(labeller, truth):
    table, summary = labeller.predict(), labeller.summary
    found = f1_score(members(truth["label"][60:]), members(table["label"]), average="micro")
    assert list(table) == ["id", "label", "confidence"]
    assert found > 0.93
    assert summary["micro_f1_interval"][0] < found <= summary["micro_f1_interval"][1]
    assert table["confidence"].mean() == pytest.approx(
        np.mean(table["label"] == truth["label"][60:].to_numpy()), abs=0.1
    )
    assert ((labeller.predict_proba() >= pd.Series(summary["thresholds"])) == members(table["label"])).all(axis=None)
    assessed = labeller.assess()
    assert (assessed["label"] == truth["label"])[assessed["status"] == "sure"].mean() >= 0.9
    assert "class" not in str(labeller)


def test_audit_gives_the_set_that_was_meant(truth):
    wrong = first(truth, 60)
    slips = [wrong.index[wrong["label"] == each][0] for each in ("big;hot", "none")]
    wrong.loc[slips, "label"] = ["big", "wet"]
    found = lt.audit(wrong, top=2, steps=2).set_index("id")["suggested"]
    assert found.to_dict() == {str(each): truth["label"][each] for each in slips}


def test_from_no_labels_by_suggest_and_update(truth):
    labeller = lt.Labeller(target="multilabel", steps=2).fit(truth.drop(columns="label"))
    for count in (3, 12, 15):
        picked = truth["label"][labeller.suggest(count)["id"].astype(int)]
        labeller.update({at: set(label.split(";")) - {"none"} for at, label in picked.items()}, chosen=True)
    assert labeller.summary["examples"] == 30
    assert np.mean(labeller.assess()["label"] == truth["label"]) > 0.85
    assert "new" in labeller.update({"299": ["big", "new"]}).classes


def test_a_blank_row_gets_each_codes_usual_share(labeller, truth):
    blank = truth[:2].assign(**dict.fromkeys(truth.filter(like="x"), np.nan))
    np.testing.assert_allclose(labeller.predict_proba(blank).iloc[0], members(truth["label"]).mean(0), atol=0.07)


def test_a_check_measures_f1_and_corrects_each_codes_share(cli, truth):
    first(truth, 40).assign(site=["a", "b"] * 150).to_csv("t.csv", index=False)
    cli("shares", "t.csv", "-o", "check.csv", "--count", 60)
    drawn = pd.read_csv("check.csv")["id"]
    ticks = pd.DataFrame(members(truth["label"][drawn]).astype(int), drawn, CODES)
    ticks.assign(odd=(np.arange(60) < 2).astype(int)).to_csv("check.csv")
    result = cli("label", "t.csv", "--checked", "check.csv", "--full", "-o", "full.csv", "--json", *QUICK)
    assert result["check"]["other_classes"] == ["odd"]
    guesses = pd.read_csv("full.csv").filter(like="latentune_p_").iloc[drawn] >= list(result["thresholds"].values())
    expected = f1_score(pd.read_csv("check.csv", index_col=0), guesses.assign(odd=False), average="micro")
    assert result["check"]["micro_f1"] == pytest.approx(expected)
    shares = pd.DataFrame(cli("shares", "t.csv", "--checked", "check.csv", "--by", "site", "--json", *QUICK)["rows"])
    own = shares[shares["site"] == "a"].set_index("label").loc[CODES]
    real = members(truth["label"][::2]).mean(0)
    assert ((own["low"] <= real) & (real <= own["high"])).all()
    np.testing.assert_allclose(own["share"], real, atol=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
@pytest.mark.parametrize("is_ticked", [False, True])
def test_a_full_sheet_can_be_labelled_again(cli, truth, suffix, is_ticked):
    sheet, flags = first(truth, 40), ["--target", "multilabel", *QUICK]
    if is_ticked:
        sheet = truth.drop(columns="label").join(pd.DataFrame(members(truth["label"][:40]).astype(int), columns=CODES))
    sheet.to_csv("t.csv", index=False)
    cli("label", "t.csv", "--full", "-o", f"once.{suffix}", *flags)
    cli("label", f"once.{suffix}", "--full", "-o", "twice.csv", *flags)
    read = {"csv": pd.read_csv, "xlsx": partial(pd.read_excel, engine="calamine"), "parquet": pd.read_parquet}[suffix]
    once, twice = read(f"once.{suffix}"), pd.read_csv("twice.csv")
    assert list(once) == list(twice)
    assert [name for name in once if not name.startswith("latentune_")] == list(sheet)
    assert list(once)[-3:] == [f"latentune_p_{code}" for code in CODES]
    assert once["latentune_label"].tolist() == twice["latentune_label"].tolist()
    twice.loc[200, "latentune_label"] = twice["latentune_runner_up"][200]
    twice.to_csv("typed.csv", index=False)
    assert "was changed in 1 row" in cli("label", "typed.csv", *flags, status=2)


@pytest.mark.slow
@pytest.mark.parametrize("flags", [(), ("--keep-examples",)])
def test_a_saved_labeller_never_reads_tick_columns_and_exports(cli, truth, flags):
    bare, ticks = truth.drop(columns="label"), pd.DataFrame(members(truth["label"]).astype(int), columns=CODES)
    bare.join(ticks[:60]).to_csv("t.csv", index=False)
    named = [word for code in CODES for word in ("--label-column", code)]
    result = cli("label", "t.csv", *named, "--save-model", "model", "--json", *flags, *QUICK)
    bare.to_csv("bare.csv", index=False)
    bare.join(1 - ticks).to_csv("lying.csv", index=False)
    later, lied_to = (cli("classify", name, "-m", "model", "--json")["rows"] for name in ("bare.csv", "lying.csv"))
    assert later == lied_to
    assert np.mean(pd.DataFrame(later)["label"][60:].to_numpy() == pd.DataFrame(result["rows"])["label"]) > 0.95
    assert "prototypes" in cli("classify", "bare.csv", "-m", "model", "--refine", status=2)
    assert "several codes" in cli("evaluate", "t.csv", *named, "-m", "model", status=2)
    assert "`multilabel`" in Path("model/README.md").read_text()
    cli("export", "model", "-o", "model.onnx")
    session = onnxruntime.InferenceSession("model.onnx")
    target = json.loads(session.get_modelmeta().custom_metadata_map["target"])
    probabilities = session.run(["probabilities"], {"x": bare.filter(like="x").to_numpy(np.float32)})[0]
    assert ((probabilities >= target["thresholds"]) == members(pd.DataFrame(later)["label"])).mean() > 0.995


def test_finetune_refuses_codes(cli, truth):
    truth.to_csv("t.csv", index=False)
    assert "hold several codes" in cli("finetune", "t.csv", "-o", "out.csv", status=2)


def test_with_target_class_a_combination_is_a_class(truth):
    assert "big;hot" in lt.Labeller(target="class", steps=2).fit(first(truth, 40)).classes


def test_replicates_are_held_out_together(truth):
    noise = truth[:30].assign(label=np.random.default_rng(0).permutation(truth["label"][:30]), animal=range(30))
    data = lt.load_data(pd.concat([noise] * 4).drop(columns="id").reset_index(drop=True), group_column="animal")
    assert lt.Labeller(steps=2).fit(data).summary["estimated_accuracy"] < 0.5


@pytest.mark.slow
def test_images_are_copied_into_a_folder_for_each_set(cli, saved):
    shutil.copytree(saved.support, "images")
    data = lt.load_data("images")
    labels = [
        ";".join(["even"] * (int(each) % 2 == 0) + ["high"] * (int(each) > 4)) or "none" for each in data.label_names
    ]
    pd.DataFrame({"id": data.ids, "label": labels})[np.arange(60) % 6 > 0].to_csv("labels.csv", index=False)
    flags = ["--labels", "labels.csv", "--backbone", "none", "--save-model", "model", *QUICK]
    cli("label", "images", "--into", "sorted", "-o", "out.csv", *flags)
    cli("report", "images", "--labels", "labels.csv", "-m", "model")
    assert "60 items, 50 labelled" in Path("report.html").read_text()
    assert {"even", "even;high", "high", "none"} <= {path.name for path in Path("sorted").iterdir()}
    guesses = pd.read_csv("out.csv")["label"]
    assert np.mean(guesses == labels[::6]) > 0.5


@pytest.mark.slow
def test_cells_get_a_probability_for_each_code(cli, truth):
    anndata = pytest.importorskip("anndata")
    with pd.option_context("future.infer_string", False):
        obs = pd.DataFrame({"label": pd.Categorical(first(truth, 60)["label"].tolist())}, list(map(str, range(300))))
        anndata.AnnData(truth.filter(like="x").to_numpy(np.float32), obs=obs).write_h5ad("cells.h5ad")
    cli("label", "cells.h5ad", "--full", "-o", "once.h5ad", *QUICK)
    cli("label", "once.h5ad", "--full", "-o", "twice.h5ad", *QUICK)
    found = anndata.read_h5ad("twice.h5ad").obs
    assert np.mean((found["latentune_p_hot"] > 0.5) == members(truth["label"])[:, 1]) > 0.9


@pytest.mark.parametrize("form", ["matrix", "frame", "sets"])
def test_the_estimator_takes_a_matrix_or_sets(truth, form):
    x, y = truth.filter(like="x").to_numpy(), members(truth["label"])[:, ::-1]
    given = np.where(np.arange(300)[:, None] < 40, y, -1)
    sets = [set(label.split(";")) - {"none"} for label in truth["label"][:40]] + [None] * 260
    given = {"matrix": given, "frame": pd.DataFrame(given, columns=CODES[::-1]), "sets": sets}[form]
    fitted = lt.FewShotClassifier(steps=2).fit(x, given)
    assert fitted.classes_.tolist() == {"matrix": [0, 1, 2], "frame": CODES[::-1], "sets": CODES}[form]
    y = y[:, ::-1] if form == "sets" else y
    assert f1_score(y, fitted.predict(x), average="macro") > 0.9
    assert fitted.score(x, given) == np.mean((fitted.predict(x) == y).all(1)[:40])
