"""What a user may publish: a measured accuracy, the sure items, the shares, and scores on labels never trained on."""

import json
from copy import copy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import latentune as lt
from latentune.labelling.inference.checks import Check
from latentune.labelling.targets.classes import Classes

QUICK = {"steps": 15, "batch_size": 32, "latents": 8, "device": "cpu"}
COUNT = 900


def a_survey(seed=0, count=COUNT):
    """Three classes that overlap. `ill` is rare, and is commoner at the site `north`."""
    random = np.random.default_rng(seed)
    site = random.choice(["north", "south", "tiny"], count, p=[0.3, 0.69, 0.01])
    is_ill = random.random(count) < np.where(site == "north", 0.3, 0.03)
    truth = np.where(is_ill, "ill", random.choice(["old", "young"], count))
    centres = np.array([[1.5, 1.5, 0, 0, 0, 0], [0, 0, 2.2, 2.2, 0, 0], [0, 0, 0, 0, 2.2, 2.2]])
    values = centres[np.unique(truth, return_inverse=True)[1]] + random.normal(size=(count, 6))
    return pd.DataFrame(values.round(3)).add_prefix("x").assign(site=site), truth


ROWS, TRUTH = a_survey()
SHEET = ROWS.assign(label=pd.Series(TRUTH).groupby(TRUTH).head(8))


def answers(ids, truth=TRUTH):
    return {name: truth[int(name)] for name in ids}


@pytest.fixture(scope="module")
def data():
    return lt.load_data(SHEET, drop_columns="site")


@pytest.fixture(scope="module")
def network(data):
    return lt.pretrain(data, objective="views", **QUICK)


@pytest.fixture(scope="module")
def labeller(data, network):
    return lt.Labeller(network).fit(data)


@pytest.fixture(scope="module")
def checks(labeller):
    return answers(labeller.suggest(120, check=True)["id"])


@pytest.fixture(scope="module")
def checked(data, network, checks):
    return lt.label(data, network, checked=checks)


@pytest.fixture
def files(cli, network, checks):
    SHEET.to_csv("rows.csv", index=False)
    pd.DataFrame({"id": checks.keys(), "label": checks.values()}).to_csv("checks.csv", index=False)
    network.save("network")
    return ("rows.csv", "-m", "network", "--drop-column", "site")


def test_a_check_scores_guesses_that_it_did_not_change(labeller, checked, checks):
    before = labeller.predict().set_index("id")["label"]
    assert checked.table["label"].tolist() == before.drop(list(checks)).tolist()
    is_right = before[list(checks)] == list(checks.values())
    check = checked.summary["check"]
    assert (check["checked"], check["right"]) == (120, is_right.sum())
    assert check["interval"][0] < np.mean(before == TRUTH[before.index.astype(int)]) < check["interval"][1]
    assert check["by_class"]["old"]["accuracy"] == is_right[np.array(list(checks.values())) == "old"].mean()
    assert f"Measured accuracy: {is_right.mean():.0%}" in str(checked) and "Estimated" not in str(checked)


def test_with_a_check_sure_has_a_guarantee(checked, checks):
    full = checked.full
    is_sure = (full["latentune_status"] == "sure").to_numpy()
    assert is_sure.mean() > 0.4 and np.mean(full["latentune_label"][is_sure] == TRUTH[is_sure]) > 0.9
    assert "With 95% confidence, at least 90% of the sure items are right" in str(checked)
    hers = full.iloc[list(map(int, checks))]
    assert set(hers["latentune_status"]) == {"given"}
    assert hers["latentune_label"].tolist() == hers["label"].tolist() == list(checks.values())


def test_too_few_checks_say_how_many_more_would_help(data, network, checks):
    few = lt.label(data, network, checked=dict(list(checks.items())[:20]))
    more = few.summary["check"]["more_checks"]
    assert few.summary["sure"] == 0 and f"{more} more random checks" in str(few)
    assert lt.label(data, network, checked=dict(list(checks.items())[: 20 + more])).summary["sure"] > 0


def test_a_check_that_fails_leaves_nothing_sure(data, network, labeller, checks):
    wrong = {name: "other" if place % 3 == 0 else label for place, (name, label) in enumerate(checks.items())}
    summary = lt.label(data, network, checked=wrong).summary
    assert summary["sure"] == 0 < labeller.summary["sure"]
    assert summary["check"]["other_classes"] == ["other"]


def test_a_checked_label_does_not_train_though_it_is_in_the_sheet(data, network, checked, checks):
    sheet = SHEET.assign(label=SHEET["label"].fillna(pd.Series(checks).rename(int)))
    again = lt.label(lt.load_data(sheet, drop_columns="site"), network, checked=checks)
    assert again.summary == checked.summary
    name = next(iter(checks))
    assert copy(again.labeller).update({name: "other"}).summary["examples"] == 24
    with pytest.raises(lt.LatentuneError, match=f"'{name}' is labelled .* Make them agree"):
        lt.load_data(sheet, checked={name: "other"})
    with pytest.raises(lt.LatentuneError, match="too few others are left to learn from"):
        lt.label(data, network, checked=answers(data.ids[data.labelled]))


@pytest.mark.parametrize("how", ["suggested", "surest", "least sure", "of one class"])
def test_a_sample_that_is_not_random_is_refused(data, network, labeller, how):
    guesses = labeller.predict()
    picked = {
        "suggested": labeller.suggest(20),
        "surest": guesses.nlargest(40, "confidence"),
        "least sure": guesses.nsmallest(40, "confidence"),
        "of one class": guesses.query("label == 'young'").head(30),
    }[how]
    for verb in (lt.label, lt.shares):
        with pytest.raises(lt.LatentuneError, match="not a random sample"):
            verb(data, network, checked=answers(picked["id"]))


def test_files_that_say_that_we_chose_them_are_no_random_sample(cli, files, labeller):
    batch = labeller.suggest(12)
    batch.assign(label=answers(batch["id"]).values()).to_csv("suggested.csv", index=False)
    assert "latentune chose 12 items" in cli("label", *files, "--checked", "suggested.csv", status=2)
    assert lt.load_data("rows.csv", labels="suggested.csv").is_chosen.sum() == 12
    Path("checks.csv.review.json").write_text(
        json.dumps({"chosen": pd.read_csv("checks.csv", dtype=str)["id"][:3].tolist()})
    )
    assert "latentune chose 3 items" in cli("shares", *files, "--checked", "checks.csv", status=2)
    labeller.predict().to_csv("guesses.csv", index=False)
    assert "own guesses" in cli("label", *files, "--checked", "guesses.csv", status=2)
    assert "own guesses" in cli("shares", *files, "--labels", "guesses.csv", status=2)


def test_shares_draws_a_check_and_then_gives_intervals(cli, files, checks):
    assert "share" not in cli("shares", *files, "--count", "120", "-o", "drawn.csv", "--json")
    drawn = pd.read_csv("drawn.csv", dtype=str)
    assert drawn["id"].tolist() == list(checks) and drawn["label"].isna().all()
    assert "has no labels" in cli("shares", *files, "--checked", "drawn.csv", status=2)
    drawn.assign(label=checks.values()).to_csv("drawn.csv", index=False, sep=";")
    table = pd.DataFrame(cli("shares", *files, "--checked", "drawn.csv", "--by", "site", "--json")["rows"])
    assert list(table) == ["site", "label", "share", "low", "high"]
    true = pd.crosstab(ROWS["site"], TRUTH, normalize="index").stack().to_numpy()
    assert ((table["low"] <= true + 1e-5) & (true - 1e-5 <= table["high"])).all()
    assert (table["high"] - table["low"])[table["site"] == "south"].max() < 0.2
    assert "has no column 'place'" in cli("shares", *files, "--by", "place", status=2)


def test_shares_of_items_that_all_have_labels_are_exact():
    table = lt.shares(ROWS.assign(label=TRUTH)).set_index("label")
    for column in table:
        assert table[column].tolist() == pytest.approx(pd.Series(TRUTH).value_counts(True).sort_index().tolist())


def test_a_saved_labeller_is_checked_on_later_rows(cli, labeller):
    later, truth = a_survey(seed=1)
    later.to_csv("later.csv", index=False)
    labeller.in_use.save("labeller")
    drawn = pd.DataFrame(cli("shares", "later.csv", "-m", "labeller", "--json")["rows"])
    drawn.assign(label=answers(drawn["id"], truth).values()).to_csv("checks.csv", index=False)
    result = cli("classify", "later.csv", "-m", "labeller", "--checked", "checks.csv", "--json")
    guesses = pd.DataFrame(result["rows"])["label"]
    assert result["check"]["right"] == (guesses == truth)[drawn["id"].astype(int)].sum() and result["sure"] > 300
    table = pd.DataFrame(cli("shares", "later.csv", "-m", "labeller", "--checked", "checks.csv", "--json")["rows"])
    true = pd.Series(truth).value_counts(True).sort_index().to_numpy()
    assert ((table["low"] < true) & (true < table["high"])).all()


def test_a_model_is_not_checked_on_labels_that_it_was_trained_on(data, network, labeller, checks):
    trained = copy(labeller).update(checks).in_use
    with pytest.raises(lt.LatentuneError, match="was trained on the checked labels"):
        lt.classify(trained, ROWS, checked=checks)
    partly = copy(labeller).update(dict(list(checks.items())[:20])).in_use
    assert 97 <= lt.classify(partly, ROWS, checked=checks).attrs["summary"]["check"]["checked"] <= 100
    with pytest.raises(lt.LatentuneError, match="was trained on the checked labels"):
        lt.classify(network, ROWS, support=ROWS.assign(label=TRUTH), checked=checks)


def test_prototypes_are_sure_of_nothing_until_they_are_checked(data, network, checks):
    assert "sure" not in set(lt.classify(network, ROWS, support=data, full=True)["latentune_status"])
    assert lt.classify(network, ROWS, support=data, checked=checks, sure=0.6).attrs["summary"]["sure"] > 100


def test_the_report_gives_the_shares_and_a_paragraph_of_methods(checked, tmp_path):
    checked.report().save(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    for row in checked.labeller.shares().itertuples():
        assert f'["{row.label}",{row.share},{row.low},{row.high}]' in page
    assert f"with latentune {lt.__version__}" in page
    assert f"predicted {checked.summary['check']['right']} of them correctly" in page


def test_no_model_is_scored_on_labels_that_it_was_trained_on(network, tmp_path):
    noise = ROWS[:300].drop(columns="site").assign(label=np.random.default_rng(0).permutation(TRUTH[:300]))
    few = lt.load_data(noise.assign(label=noise["label"][:60]))
    tuned = lt.finetune(network, few, steps=100, batch_size=30)
    lt.report(tuned, few, compare=network).save(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "of the 60 labels, there are none that neither model was trained on" in page and "better</td>" not in page
    with pytest.raises(lt.LatentuneError, match="none to score it on"):
        lt.evaluate(tuned, few, ways=2)
    scores = [lt.evaluate(tuned, each, ways=2, episodes=50) for each in (noise, noise[60:])]
    assert scores[0]["accuracy"] == pytest.approx(scores[1]["accuracy"], abs=0.06)
    events = []
    with lt.listening(events.append):
        lt.evaluate(tuned, noise, ways=2, episodes=2)
    assert any("labels that the model was fine-tuned on" in getattr(event, "message", "") for event in events)


def test_noise_is_never_sure_and_its_interval_holds_chance():
    noise = lt.Labeller(**QUICK).fit(np.random.default_rng(0).normal(size=(300, 10)))
    for seed in range(12):
        random = np.random.default_rng(seed)
        truth = random.integers(2, size=300)
        given = pd.Series(truth).groupby(truth).sample(3 if seed % 2 else 30, random_state=seed)
        summary = copy(noise).update(given.to_dict()).summary
        assert summary["sure"] == 0
        if summary["accuracy_interval"]:
            assert summary["accuracy_interval"][0] < 0.45 and "no better than guessing" in summary["caveats"][0]


@pytest.mark.parametrize(("jitter", "labelled"), [(0.01, 90), (0.2, 90), (0.01, 300)])
def test_near_duplicates_share_a_fold(jitter, labelled):
    random = np.random.default_rng(0)
    rows = random.normal(size=(100, 10)).repeat(3, 0) + jitter * random.normal(size=(300, 10))
    labels = np.where(np.arange(300) < labelled, random.integers(3, size=100).repeat(3), -1)
    summary = lt.Labeller(**QUICK).fit(lt.load_data(rows, labels=labels)).summary
    assert summary["accuracy_interval"][0] < 1 / 3 and summary["sure"] == 0
    assert "no better than guessing" in summary["caveats"][0]


def test_duplicates_that_the_unlabelled_items_have_too_do_count():
    random = np.random.default_rng(0)
    rows = random.normal(size=(30, 10)).repeat(10, 0) + 0.01 * random.normal(size=(300, 10))
    truth = random.integers(3, size=30).repeat(10)
    labeller = lt.Labeller(**QUICK).fit(lt.load_data(rows, labels=np.where(np.arange(300) % 2, truth, -1)))
    low, high = labeller.summary["accuracy_interval"]
    assert 0.8 < low < np.mean(labeller.predict()["label"].astype(int) == truth[::2]) <= high + 0.005


@pytest.mark.parametrize("exact", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_emptier_and_stranger_rows_get_less_confidence_and_are_named(labeller, exact):
    model = labeller.in_use if exact else labeller.model
    later = a_survey(seed=2, count=200)[0]

    def classified(rows):
        events = []
        with lt.listening(events.append):
            table = lt.classify(model, rows, full=True)
        said = " ".join(event.message for event in events if isinstance(event, lt.Notice))
        return table["latentune_confidence"].astype(float), table["latentune_status"] == "sure", said

    usual, is_sure, said = classified(later)
    assert is_sure.sum() > 40 and not said
    confidence, is_sure, said = classified(later.assign(x2=np.nan, x3=np.nan, x4=np.nan))
    assert confidence.max() < 0.85 and not is_sure.any() and "3 columns: 'x2', 'x3', 'x4'" in said
    confidence, is_sure, said = classified(later.assign(x2=later["x2"] + 30))
    assert confidence.mean() < usual.mean() - 0.05 and not is_sure.any() and "of them are novel" in said
    is_gappy = later.index < 10
    confidence, is_sure, _ = classified(
        later.assign(**{name: later[name].mask(is_gappy) for name in ("x2", "x3", "x4")})
    )
    assert not is_sure[is_gappy].any() and confidence[~is_gappy].equals(usual[~is_gappy]) and is_sure.any()


def test_skipping_the_hard_checks_flatters_nothing(data, network, labeller, checked, checks):
    guesses = labeller.predict().set_index("id")["label"]
    only_right = {name: label if guesses[name] == label else None for name, label in checks.items()}
    result = lt.label(data, network, checked=only_right)
    assert result.summary["check"]["interval"][0] == pytest.approx(checked.summary["check"]["interval"][0], abs=0.01)
    assert result.summary["sure_from"] == checked.summary["sure_from"] and "You skipped" in str(result)
    table = result.labeller.shares()
    true = pd.Series(TRUTH).value_counts(True).sort_index().to_numpy()
    assert ((table["low"] < true) & (true < table["high"])).all()
    stopped = {name: label if place < 50 else "" for place, (name, label) in enumerate(checks.items())}
    assert not len(lt.load_data(data, checked=stopped).skipped)


def test_a_check_may_be_typed_in_another_case_or_encoding(cli, files, checked, labeller, checks):
    shouted = {name: label.upper() for name, label in checks.items()}
    summary = lt.classify(labeller.in_use, ROWS, checked=shouted).attrs["summary"]
    assert summary["check"]["right"] == checked.summary["check"]["right"]
    russian = {"ill": "больная", "old": "старая", "young": "юная"}
    SHEET.replace({"label": russian}).to_csv("rows.csv", index=False, encoding="cp1251")
    pd.read_csv("checks.csv").replace({"label": russian}).to_csv("checks.csv", index=False)
    data = lt.load_data("rows.csv", checked="checks.csv", encoding="cp1251")
    assert set(data.checked) == {"", *data.classes} == {"", *russian.values()}


def test_labelling_goes_on_after_a_check(cli, files, checks):
    picked = cli("suggest", *files, "--checked", "checks.csv", "--count", 60, "--json")["rows"]
    assert not {row["id"] for row in picked} & set(checks)
    drawn = cli("shares", *files, "--count", 3, "--json")["rows"]
    assert [row["row"] for row in drawn] == [int(row["id"]) + 2 for row in drawn]


def test_a_network_that_was_fine_tuned_on_the_checks_is_not_scored_on_them(data, network, checks):
    tuned = lt.finetune(network, lt.load_data(data, checked=checks).with_checks_as_labels(), steps=2)
    for verb in (lt.label, lt.shares):
        with pytest.raises(lt.LatentuneError, match="was trained on the checked labels"):
            verb(data, tuned, checked=checks)


@pytest.mark.slow
def test_a_model_that_is_better_on_unseen_labels_is_called_so(digits, base):
    tuned = lt.finetune(base, digits.subset(slice(900)), steps=300, batch_size=40)
    page = lt.report(tuned, digits.subset(slice(900, None)), compare=lt.pretrain(digits, latents=2, steps=2))
    assert "pretrain + finetune parts classes better" in page._repr_html_()


def test_our_own_draw_is_never_refused_however_unusual_it_looks(data, checks):
    drawn = lt.load_data(data, checked=checks)
    predictions = pd.DataFrame({"label": "ill", "confidence": np.where(drawn.is_checked, 0.4, 0.9), "novelty": 0})
    assert Check(drawn, predictions, Classes(data.classes), seed=0).summary(0.9)["checked"] == 120
    with pytest.raises(lt.LatentuneError, match="not a random sample"):
        Check(drawn, predictions, Classes(data.classes), seed=1)
