"""A number as the label, through every verb."""

import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from conftest import write_image

import latentune as lt

KNOWN = 40


@pytest.fixture(scope="module")
def houses():
    """Skewed prices, by a size and a district, among columns of noise."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(300, 4)).round(3), columns=["size", "a", "b", "c"])
    frame["district"] = random.choice(["north", "south", "west"], 300)
    logs = 0.8 * frame["size"] + 0.6 * (frame["district"] == "west") + random.normal(0, 0.15, 300)
    return frame, (20 * np.exp(logs)).round(2)


def few_of(houses, count=KNOWN):
    frame, prices = houses
    return frame.assign(label=prices.where(prices.index < count))


@pytest.fixture(scope="module")
def labeller(houses):
    return lt.Labeller(steps=2).fit(few_of(houses))


@pytest.fixture(scope="module")
def vae(labeller):
    return labeller.without_head


def rmse(table, truth):
    return np.sqrt(np.mean((table["label"].to_numpy() - truth[table["id"].astype(int)].to_numpy()) ** 2))


def coverage(table, truth):
    return (
        truth[table["id"].astype(int)].reset_index(drop=True).between(table["low"].values, table["high"].values).mean()
    )


def test_skewed_values_get_intervals_that_grow_with_them(labeller, houses):
    table, prices = labeller.predict(), houses[1]
    assert list(table) == ["id", "label", "low", "high"]
    assert rmse(table, prices) < 0.45 * prices.std()
    assert (table["low"] >= 0).all()
    assert table["label"].between(table["low"], table["high"]).all()
    assert (table["high"] - table["low"]).corr(table["label"]) > 0.8
    assert all(len(f"{value:g}".replace(".", "").strip("0")) <= 4 for value in table["label"])


@pytest.mark.slow
def test_the_intervals_hold_nine_in_ten_over_draws_of_the_labels(vae, houses):
    frame, prices = houses
    fitted = lt.Labeller(vae, target="number").fit(frame)
    draws = (prices.where(np.random.default_rng(seed).permutation(300) < KNOWN).to_dict() for seed in range(10))
    assert 0.86 < np.mean([coverage(fitted.update(labels).predict(), prices) for labels in draws]) < 0.95


def test_the_estimate_is_of_held_out_predictions(labeller, houses):
    items, summary, prices = labeller.assess(), labeller.summary, houses[1][:KNOWN]
    assert list(items) == ["id", "label", "low", "high", "status", "predicted", "novelty"]
    assert items["label"][:KNOWN].tolist() == prices.tolist()
    assert summary["rmse"] == pytest.approx(np.sqrt(np.mean((items["predicted"][:KNOWN] - prices) ** 2)), rel=0.02)
    assert summary["rmse_interval"][0] < summary["rmse"] < summary["rmse_interval"][1]
    assert summary["estimated"] + summary["novel"] == summary["items"]
    assert summary["columns"][0] == "size"
    assert "R²" in str(labeller)
    assert not any(word in str(labeller).lower() for word in ("class", "accura", "sure:", "confiden"))


def test_labels_that_are_noise_are_not_flattered(vae, houses):
    noise = pd.Series(np.random.default_rng(1).normal(size=300).round(3))
    fitted = lt.Labeller(vae).fit(few_of((houses[0], noise)))
    assert fitted.summary["r2"] < 0.1
    assert "no better than guessing" in str(fitted)
    assert coverage(fitted.predict(), noise) > 0.8


def test_three_labels_give_numbers_and_say_that_the_intervals_are_a_guess(vae, houses):
    fitted = lt.Labeller(vae, target="number").fit(few_of(houses, 0))
    assert not fitted.can_predict
    assert len(fitted.suggest(3)) == 3
    fitted.update({0: 3.5, 1: "8", 2: -1})
    assert fitted.assess()["label"][:3].tolist() == [3.5, 8, -1]
    assert np.isfinite(fitted.predict()[["label", "low", "high"]]).all(axis=None)
    assert "only a guess" in str(fitted)


def test_the_first_labels_of_an_update_decide_the_target(vae, houses):
    fitted = lt.Labeller(vae).fit(houses[0]).update(houses[1][:10].to_dict())
    assert fitted.summary["target"] == "number"
    assert fitted.suggest(3)["reason"].str.match("could be from|unlike|may be").all()


def test_strange_and_empty_rows_get_wider_intervals(labeller, houses):
    usual = houses[0][houses[0]["size"].abs() < 0.5]

    def width(rows):
        table = labeller.predict(rows)
        return np.median((table["high"] - table["low"]) / table["label"])

    assert width(usual.assign(size=np.nan)) > 2 * width(usual)
    assert width(usual.assign(a=30.0, b=-30.0)) > 1.1 * width(usual)
    assert set(labeller.assess(usual.assign(a=30.0, b=-30.0))["status"]) == {"novel"}


def test_audit_finds_a_slipped_decimal_point_which_does_not_spoil_the_rest(labeller, vae, houses):
    table = few_of(houses)
    table.loc[7, "label"] *= 100
    fitted = lt.Labeller(vae).fit(table)
    worst = fitted.audit().iloc[0]
    assert (worst["id"], fitted.assess()["status"][7]) == ("7", "suspect")
    assert worst["suggested"] == pytest.approx(houses[1][7], rel=0.5)
    assert len(labeller.audit()) < KNOWN / 3
    assert rmse(fitted.predict(), houses[1]) < 0.6 * houses[1].std()


def test_a_check_measures_and_widens_only_intervals_that_are_too_narrow(labeller, houses):
    frame, prices = houses
    drawn = labeller.suggest(80, check=True)["id"].astype(int)
    before = lt.classify(labeller.in_use, frame)
    same = lt.classify(labeller.in_use, frame, checked=(before["label"] * 1.01)[drawn])
    pd.testing.assert_frame_equal(same, before)
    noisy = (prices * np.exp(np.random.default_rng(0).normal(0, 0.6, 300))).round(2)
    after = lt.classify(labeller.in_use, frame, checked=noisy[drawn])
    check, others = after.attrs["summary"]["check"], after.drop(drawn)
    assert check["rmse"] == pytest.approx(rmse(before.loc[drawn], noisy))
    assert check["coverage"] == coverage(before.loc[drawn], noisy) < 0.7
    assert coverage(others, noisy) > 0.8
    assert after["label"].equals(before["label"])
    with pytest.raises(lt.LatentuneError, match="not a random sample"):
        lt.classify(labeller.in_use, frame, checked=prices[KNOWN:].nlargest(50))


@pytest.mark.slow
def test_shares_gives_the_mean(vae, houses):
    frame, prices = houses
    drawn = lt.shares(few_of(houses), count=60)["id"].astype(int)
    checked = {each: f"{1000 * prices[each]:.0f} g" for each in drawn}
    table = frame.assign(label=[f"{value} kg" if each < KNOWN else "" for each, value in prices.items()])
    means = lt.shares(table, vae, checked=checked, by="district").set_index("district")
    assert set(means["label"]) == {"mean"}
    truth = prices.groupby(frame["district"]).mean()
    assert truth.between(means["low"], means["high"]).all()
    np.testing.assert_allclose(means["share"], truth, rtol=0.1)
    assert lt.shares(frame.assign(label=prices)).iloc[0].tolist() == ["mean", *[pytest.approx(prices.mean())] * 3]


@pytest.mark.slow
def test_a_sheet_comes_back_with_numbers_and_can_be_run_again(cli, houses):
    few_of(houses).to_csv("in.csv", sep=";", decimal=",", index=False)
    cli("label", "in.csv", "--full", "-o", "once.csv", "--steps", 2)
    cli("label", "once.csv", "--full", "--reject", "-o", "twice.xlsx", "--steps", 2)
    cli("label", "twice.xlsx", "--full", "-o", "thrice.parquet", "--steps", 2)
    once = pd.read_csv("once.csv", sep=";", decimal=",")
    numbers = ["label", *(f"latentune_{name}" for name in ("label", "low", "high", "predicted", "novelty"))]
    assert list(once[numbers].select_dtypes(float)) == numbers
    pd.testing.assert_frame_equal(pd.read_parquet("thrice.parquet")[numbers[:-1]], once[numbers[:-1]])
    header, *rows = openpyxl.load_workbook("twice.xlsx").active.values
    assert not any(isinstance(row[header.index(name)], str) for row in rows for name in numbers)
    assert all((row[header.index("latentune_label")] is None) == ("novel" in row) for row in rows)
    once.loc[99, "latentune_label"] = 123.25
    once.to_csv("typed.csv", sep=";", decimal=",", index=False)
    assert "changed in 1 row (101)" in cli("label", "typed.csv", "--steps", 2, status=2)


@pytest.mark.slow
def test_single_cell_data_comes_back_with_numbers(cli, houses):
    anndata = pytest.importorskip("anndata")
    obs = few_of(houses)[["label"]].set_axis(pd.Index([f"cell{each}" for each in range(300)], dtype=object))
    cells = anndata.AnnData(houses[0].iloc[:, :4].to_numpy("f4"), obs)
    lt.label(cells, steps=2).save_full("once.h5ad")
    cli("label", "once.h5ad", "--full", "-o", "twice.h5ad", "--steps", 2)
    once, twice = (anndata.read_h5ad(name).obs for name in ("once.h5ad", "twice.h5ad"))
    assert once["latentune_label"].corr(houses[1].set_axis(obs.index)) > 0.7
    pd.testing.assert_frame_equal(once, twice)


@pytest.mark.slow
@pytest.mark.parametrize("keep_examples", [False, True])
def test_a_saved_labeller_and_its_export(cli, labeller, houses, keep_examples):
    onnxruntime = pytest.importorskip("onnxruntime")
    frame, prices = houses
    labeller.save("saved", keep_examples=keep_examples)
    frame[KNOWN:].to_csv("later.csv", index_label="id")
    table = pd.DataFrame(cli("classify", "later.csv", "-m", "saved", "--json")["rows"])
    assert rmse(table, prices) < 1.1 * rmse(labeller.predict(), prices)
    assert coverage(table, prices) > coverage(labeller.predict(), prices) - 0.03
    assert cli("info", "saved", "--json")["target"] == "number"
    assert "classes:" not in Path("saved/README.md").read_text()
    stored = json.dumps(json.loads(Path("saved/predictor.json").read_text()))
    assert keep_examples == any(f'"{value}"' in stored or f" {value}," in stored for value in prices[:KNOWN])
    cli("export", "saved", "-o", "saved.onnx")
    rows = frame[KNOWN:].assign(district=pd.Categorical(frame["district"][KNOWN:]).codes)
    session = onnxruntime.InferenceSession("saved.onnx")
    (numbers,) = session.run(["numbers"], {"x": rows.to_numpy("f4")})
    np.testing.assert_allclose(numbers, lt.Labeller.load("saved").predict_proba(frame[KNOWN:]), rtol=1e-3, atol=1e-3)


@pytest.mark.slow
def test_spectra_and_their_student_keep_a_signal_of_tiny_variance():
    random = np.random.default_rng(0)
    amounts, waves = random.uniform(10, 50, 250), np.linspace(0, 1, 60)
    baselines = random.normal(size=(250, 3)) @ np.array([waves**0, waves, np.cos(5 * waves)])
    spectra = baselines + np.outer(amounts, np.exp(-(((waves - 0.4) / 0.1) ** 2))) / 1000
    spectra += random.normal(0, 1e-4, spectra.shape)
    fitted = lt.Labeller(steps=2).fit(lt.load_data(spectra, labels=np.where(np.arange(250) < 40, amounts, np.nan)))
    for each in (fitted, lt.Labeller.load(fitted.model)):
        assert rmse(each.predict(spectra)[40:], pd.Series(amounts)) < 0.04 * amounts.std()


@pytest.mark.slow
def test_images_and_a_used_column(cli):
    random = np.random.default_rng(0)
    radii, weights = random.uniform(2, 7, 80), random.uniform(0, 3, 80).round(2)
    for number, radius in enumerate(radii):
        disc = (radius - np.hypot(*np.indices((16, 16)) - 7.5)).clip(0, 1)
        write_image(Path(f"discs/{number}.png"), (255 * disc).astype(np.uint8))
    truth = pd.Series(radii + weights).round(2)
    sheet = pd.DataFrame({"id": range(80), "file": [f"discs/{each}.png" for each in range(80)], "weight": weights})
    sheet.assign(label=truth[:25]).to_csv("discs.csv", index=False)
    arguments = ("label", "discs.csv", "--steps", 2, "--use-column", "weight")
    assert rmse(pd.DataFrame(cli(*arguments, "--json")["rows"]), truth) < 0.2 * truth.std()
    assert "--into would have no effect" in cli(*arguments, "--into", "sorted", status=2)


def test_groups_stay_in_one_fold(vae, houses):
    copies = houses[0].loc[np.arange(30).repeat(2)].reset_index(drop=True)
    table = copies.assign(label=np.random.default_rng(5).normal(size=30).round(2).repeat(2), sample=copies.index // 2)
    summary = lt.Labeller(vae, target="number").fit(lt.load_data(table, group_column="sample")).summary
    assert summary["held_out"] == 60
    assert summary["r2"] < 0.3


def test_what_needs_classes_refuses_numbers(labeller, vae, houses):
    table, model = few_of(houses), labeller.in_use
    refused = {
        "--sure would have no effect": lambda: lt.label(table, vae, sure=0.8),
        "--classes would have no effect": lambda: lt.label(table, vae, target="number", classes=["low", "high"]),
        "--refine would have no effect": lambda: lt.classify(model, table, refine=True),
        "--support would have no effect": lambda: lt.classify(model, table, support=table),
        "a support set needs classes": lambda: lt.classify(vae, table, support=table),
        "`finetune` needs classes": lambda: lt.finetune(vae, table),
        "--task fewshot needs classes": lambda: lt.evaluate(vae, table),
    }
    for message, call in refused.items():
        with pytest.raises(lt.LatentuneError, match=message):
            call()


def test_the_regressor_learns_beside_unlabelled_rows(labeller, vae, houses):
    frame, prices = houses
    fitted = lt.FewShotRegressor(vae).fit(frame, few_of(houses)["label"])
    both = np.column_stack([fitted.predict(frame), fitted.predict_interval(frame)])
    np.testing.assert_allclose(both, labeller.predict_proba(frame), rtol=1e-4)
    assert fitted.score(frame, prices.mask(prices.index < KNOWN)) > 0.8
