"""A later batch on top of a labeller that kept its examples."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import heard, write_image

import latentune as lt
from latentune.labelling import feature_index
from latentune.labelling.batches import earlier
from latentune.labelling.batches.repeats import Sketches, repeats

CENTRES = {"a": [0, 0, 0], "b": [6, 0, 0], "c": [0, 6, 0], "d": [0, 0, 9]}


def month(seed, classes="abc", count=150, labelled=0, shift=0):
    """The ids are the same every month. The true class is in `attrs`."""
    random, truth = np.random.default_rng(seed), np.resize(list(classes), count)
    values = np.array([CENTRES[name] for name in truth]) + random.normal(size=(count, 3))
    frame = pd.DataFrame(values).add_prefix("x").assign(x3=random.normal(size=count) + shift)
    frame = frame.assign(site=random.choice(["north", "south"], count), tag=[f"t{n}" for n in range(count)])
    frame["kind"] = np.where(frame.index < labelled, truth, "")
    frame.attrs["truth"] = "".join(truth)
    return frame


def truth_of(frame):
    return np.array(list(frame.attrs["truth"]))


def read(frame, **settings):
    return lt.load_data(frame, id_column="tag", label_column="kind", **settings)


JANUARY = month(0, labelled=30)


@pytest.fixture(scope="module")
def january():
    return lt.Labeller(steps=5, latents=4, keep_examples=True).fit(read(JANUARY))


@pytest.fixture(scope="module")
def kept(january):
    return january.model


@pytest.fixture(scope="module")
def student(january, tmp_path_factory):
    path = tmp_path_factory.mktemp("student") / "model"
    january.save(path, keep_examples=False)
    return path


def test_a_batch_with_no_labels_gets_the_earlier_classes_and_their_evidence(kept):
    new = month(1)
    result = lt.label(new, kept)
    assert result.table["id"].tolist() == new["tag"].tolist()
    assert np.mean(result.table["label"] == truth_of(new)) > 0.95
    summary = result.summary
    assert (summary["examples"], summary["items"], summary["held_out"]) == (30, 150, 30)
    assert summary["sure"] > 100
    assert summary["batch"] | {"number": 2, "repeated": 0, "drift": None, "shares": {}} == summary["batch"]
    assert result.labeller.out_of_fold.empty and result.labeller.audit().empty


def test_a_new_class_is_novel_until_it_has_one_label(kept):
    new = month(1, "abcd")
    is_new = truth_of(new) == "d"
    labeller = lt.Labeller.load(kept).fit(new)
    is_novel = labeller.assess()["status"] == "novel"
    assert is_novel[is_new].mean() > 0.9 and is_novel[~is_new].mean() < 0.1
    assert set(labeller.suggest(5)["id"]) & set(new["tag"][is_new])
    items = labeller.update({"t3": "d"}).assess()
    assert np.mean(items["label"] == truth_of(new)) > 0.95
    both = pd.concat([new.assign(kind=np.where(new.index == 3, "d", "")), JANUARY]).drop(columns="tag")
    from_the_start = lt.Labeller(kept, network_only=True).fit(both.reset_index(drop=True)).assess()[: len(new)]
    assert (items["status"] == "novel")[is_new].equals((from_the_start["status"] == "novel")[is_new])
    assert labeller.summary["batch"]["added_classes"] == ["d"]
    assert labeller.summary["batch"]["shares"]["d"] == pytest.approx({"before": 0, "now": 0.25}, abs=0.03)


def test_earlier_items_show_what_is_new_where_the_labels_alone_do_not():
    """Most of the first batch is far from its few labels too, which makes the usual score of novelty lenient."""
    random = np.random.default_rng(0)
    centres = random.normal(size=(13, 6)) * 4

    def rows(clusters):
        return centres[clusters] + random.normal(size=(len(clusters), 6)) / 2

    first = lt.load_data(rows(np.arange(240) % 12), labels=["a", "b"] * 3 + [""] * 234)
    model = lt.Labeller(steps=2, keep_examples=True).fit(first).model
    later = np.append(np.arange(60) % 6, [12] * 30)
    items = rows(later)
    on_top, as_it_is = lt.Labeller(model).fit(items).assess(), lt.Labeller.load(model).assess(items)
    assert np.mean(as_it_is["status"][later == 12] == "novel") < 0.5
    assert np.mean(on_top["status"][later == 12] == "novel") > 0.9
    assert np.mean(on_top["status"][later < 12] == "novel") < 0.1


def test_a_class_in_another_case_is_the_earlier_one(kept):
    new = month(1, labelled=3).replace({"a": "A"})
    assert lt.label(new, kept).labeller.classes == ("a", "b", "c")


def test_a_cumulative_sheet_counts_each_item_once_and_the_newer_label_wins(kept):
    again = JANUARY.copy()
    again.loc[0, "kind"], again.loc[1, "kind"] = "b", ""
    both = pd.concat([month(1, labelled=3), again[::-1]], ignore_index=True).drop(columns="tag")
    result = lt.label(both, kept, keep_model=True, keep_examples=True)
    assert result.summary["examples"] == 33
    assert result.summary["batch"] | {"repeated": 30, "relabelled": 1, "inherited": 1} == result.summary["batch"]
    assert result.table["id"].tolist() == [str(row) for row in both.index[both["kind"] == ""]]
    assert result.table["id"].tolist() == result.labeller.predict()["id"].tolist()
    assert result.full["latentune_status"][-2:].tolist() == ["given", "suspect"]
    assert pd.Series(result.model.predictor.earlier.facts["label"]).value_counts().to_dict() == {
        "": 267,
        "a": 10,
        "b": 12,
        "c": 11,
    }
    assert result.labeller.update({"298": None}).summary["examples"] == 32


@pytest.mark.parametrize("seed", range(3))
def test_repeats_go_by_content_and_not_by_chance(seed):
    random = np.random.default_rng(seed)
    ids = np.arange(300).astype(str)
    old, order = random.normal(size=(200, 16)), random.permutation(300)
    new = np.vstack([old * (1 + 1e-5 * random.normal(size=old.shape)), random.normal(size=(100, 16))])
    assert (order[repeats(Sketches(old, ids[:200]), Sketches(new[order], ids))] == np.arange(200)).all()

    answers = random.normal(size=(8, 16))[random.integers(8, size=500)]  # as of three questions with yes or no
    first = Sketches(answers[:200], ids[:200])
    assert (repeats(first, Sketches(answers[200:], ids)) == -1).all()
    assert (repeats(first, Sketches(answers[:300], ids)) == np.arange(200)).all()


def test_after_drift_only_later_labels_vouch(kept):
    result = lt.label(month(1, shift=3), kept, keep_model=True, keep_examples=True)
    assert "neighbours" in result.summary["batch"]["drift"] and "have drifted" in str(result)
    assert (result.summary["estimated_accuracy"], result.summary["sure"]) == (None, 0)
    like_the_last = lt.label(month(2, shift=3), result.model).summary
    assert (like_the_last["batch"]["drift"], like_the_last["estimated_accuracy"], like_the_last["sure"]) == (
        None,
        None,
        0,
    )

    own = lt.label(month(1, shift=3, labelled=21), kept).summary
    assert (own["examples"], own["held_out"]) == (51, 21) and own["sure"] > 50
    new = month(1, "abd", shift=3)
    of_one_class = lt.label(new.assign(kind=np.where((truth_of(new) == "d") & (new.index < 45), "d", "")), kept).summary
    assert (of_one_class["estimated_accuracy"], of_one_class["sure"]) == (None, 0)


def test_it_names_emptier_columns_and_new_categories(kept):
    new = month(1).assign(x0=np.nan)
    new.loc[:19, "site"], new.loc[20, "site"] = "east", "Ms Smith's"
    result = lt.label(new, kept)
    assert result.summary["batch"]["emptier_columns"] == ["x0"]
    assert result.summary["batch"]["new_categories"] == {"site": ["east"]}
    assert "'east'" in str(result) and result.summary["sure"] == 0
    assert result.table["confidence"].mean() < np.mean(result.table["label"] == truth_of(new)) + 0.1


def test_earlier_checks_become_examples_and_measure_nothing(kept):
    truth = dict(zip(JANUARY["tag"], truth_of(JANUARY), strict=True))
    checks = {name: truth[name] for name in lt.suggest(JANUARY, kept, count=40, check=True)["id"]}
    checked = lt.label(JANUARY, kept, checked=checks, keep_model=True, keep_examples=True)
    assert checked.summary["check"]["checked"] == 40 and checked.summary["batch"] is None
    assert lt.label(JANUARY, checked.model, checked=checks).summary["check"] == checked.summary["check"]
    new = month(1).assign(tag=lambda frame: "new " + frame["tag"])
    for data, given in ((new, None), (pd.concat([JANUARY, new]), checks)):
        summary = lt.label(data, checked.model, checked=given).summary
        assert (summary["check"], summary["examples"]) == (None, 70)


def test_it_is_saved_month_after_month_at_a_bounded_size(kept, monkeypatch, tmp_path):
    monkeypatch.setattr(earlier, "MOST_SAMPLED", 60)
    monkeypatch.setattr(earlier, "MOST_EXAMPLES", 36)
    monkeypatch.setattr(feature_index, "LARGEST_SAMPLE", 100)
    model = kept
    for number, classes in enumerate(["dabc", "abc", "abc"], 2):
        new = month(number, classes, labelled=4)
        new.loc[140, "x1"] = np.nan
        result = lt.label(new, model, keep_model=True, keep_examples=True)
        model = tmp_path / str(number)
        said = heard(result.model.save, model)[1]
        assert result.summary["batch"]["number"] == number
        assert len(result.model.predictor.earlier.table) <= 96
    assert "build on 36 of them" in said
    assert lt.classify(model, new[4:])["label"].equals(result.table["label"])
    assert "d" in lt.Labeller.load(model).classes


def test_a_labeller_with_no_examples_takes_only_its_own_data(student):
    assert lt.label(JANUARY.assign(kind=["", *JANUARY["kind"][1:]]), student).summary["examples"] == 29
    for verb in (lt.label, lt.suggest, lt.audit):
        for new in (month(1), month(1, labelled=30)):
            with pytest.raises(lt.LatentuneError, match=r"kept no examples.*--keep-examples.*--network-only"):
                verb(new, student)
    assert lt.label(month(1, "ab", labelled=4), student, network_only=True).labeller.classes == ("a", "b")


def test_the_network_alone_can_be_had(kept):
    summary = lt.label(month(1, "ab", labelled=4), kept, network_only=True).summary
    assert (summary["examples"], summary["batch"]) == (4, None)
    with pytest.raises(lt.LatentuneError, match="--network-only would have no effect"):
        lt.label(JANUARY, network_only=True)


@pytest.mark.slow
def test_a_labeller_of_format_2_says_how_to_go_on(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "stored" / "format-2.zip", tmp_path)
    own = pd.read_csv(tmp_path / "table.csv", dtype={"label": str})
    with pytest.raises(lt.LatentuneError, match=r"release 2.*Label the earlier data again"):
        lt.label(own.assign(label=""), tmp_path / "table-labeller")
    renewed = lt.label(tmp_path / "table.csv", tmp_path / "table-labeller", keep_model=True, keep_examples=True).model
    assert len(lt.label(own.assign(label="", x1=own["x1"] + 50), renewed).table) == len(own)


def test_later_sheets_are_read_by_the_same_columns(kept, student):
    new = month(1, labelled=3)
    tuned = lt.finetune(kept.alone(), read(JANUARY), steps=1)
    for model in (student, tuned):
        assert lt.classify(model, new)["id"].equals(new["tag"])
    assert lt.classify(student, new, full=True)["latentune_status"][:3].tolist() == ["given"] * 3
    table, said = heard(lt.classify, student, new.drop(columns=["tag", "kind"]))
    assert table["id"][0] == "0" and "has no column 'tag'" in said
    assert lt.classify(student, new.rename(columns={"tag": "id"}))["id"][0] == "t0"


@pytest.mark.slow
def test_a_later_labeller_with_few_examples_is_exported(kept, tmp_path):
    first = lt.Labeller(kept, network_only=True, keep_examples=True).fit(month(0, labelled=6)).model
    later = lt.label(month(1, "abcd"), first, keep_model=True, keep_examples=True).model
    assert lt.export(later, tmp_path / "later.onnx")["holds_examples"]
    assert b"t149" not in (tmp_path / "later.onnx").read_bytes()


@pytest.mark.slow
def test_every_verb_takes_the_next_batch(cli, kept):
    kept.save("january")
    new = month(1, "aaaabd", count=180, labelled=6)
    new.to_csv("new.csv", index=False)
    run = ("new.csv", "-m", "january", "--json")
    assert set(pd.DataFrame(cli("suggest", *run)["rows"])["id"]) <= set(new["tag"][6:])
    assert len(cli("audit", *run, "--top", 99)["rows"]) == 6
    drawn = pd.DataFrame(cli("shares", *run, "--count", 60)["rows"])
    drawn.assign(label=truth_of(new)[drawn["row"] - 2]).to_csv("check.csv", index=False)
    shares = pd.DataFrame(cli("shares", *run, "--checked", "check.csv")["rows"]).set_index("label")["share"]
    assert shares.to_dict() == pytest.approx({"a": 4 / 6, "b": 1 / 6, "c": 0, "d": 1 / 6}, abs=0.03)
    cli("label", *run, "--full", "-o", "full.xlsx", "--report", "report.html", "--save-model", "student")
    assert not any(b'"t1"' in path.read_bytes() for path in Path("student").iterdir())
    assert cli("info", "student", "--json")["holds_examples"] is False
    assert "--keep-examples" in cli("review", "new.csv", "-m", "student", "--no-browser", status=2)
    assert "--steps would have no effect" in cli("label", *run[:3], "--steps", 5, status=2)


@pytest.mark.slow
def test_photographs_whose_names_are_used_again(cli):
    def take(folder, seed, greys, labelled):
        random, truth = np.random.default_rng(seed), np.resize(list(greys), 45)
        for number, name in enumerate(truth):
            write_image(
                Path(folder, f"IMG_{number}.png"), (greys[name] + random.integers(30, size=(8, 8))).astype("u1")
            )
        sheet = {"photo": [f"IMG_{number}.png" for number in range(45)], "depth": random.normal(size=45)}
        sheet["shade"] = np.where(np.arange(45) < labelled, truth, "")
        pd.DataFrame(sheet).to_csv(f"{folder}/sheet.csv", index=False)
        return shutil.make_archive(folder, "zip", folder), truth

    first, _ = take("may", 0, {"dark": 0, "light": 220}, 6)
    second, truth = take("june", 1, {"grey": 110, "light": 220, "dark": 0}, 1)
    flags = ("--label-column", "shade", "--use-column", "depth", "--steps", 2, "--backbone", "none")
    cli("label", first, *flags, "--save-model", "model", "--keep-examples", "-o", "may.csv")
    result = cli("label", second, "-m", "model", "--json")
    assert (result["examples"], result["batch"]["repeated"]) == (7, 0)
    assert np.mean([row["label"] for row in result["rows"]] == truth[1:]) > 0.9
    assert cli("label", first, "-m", "model", "--json")["examples"] == 6
    assert "did not keep" in cli(
        "label", first, "-m", "model", "--use-column", "shade", "--label-column", "depth", status=2
    )


def test_numbers_carry_over():
    def measured(seed, labelled, shift=0):
        frame = month(seed).drop(columns="kind").assign(x0=lambda own: own["x0"] + shift)
        truth = 50 + 10 * frame["x0"]
        return frame.assign(label=truth.round(1).where(frame.index < labelled)), truth

    model = lt.Labeller(target="number", steps=2, keep_examples=True).fit(measured(0, 40)[0]).model
    new, truth = measured(1, 1)
    result = lt.label(new, model)
    assert (result.summary["target"], result.summary["examples"]) == ("number", 41) and result.summary["rmse"] < 5
    assert np.mean(abs(result.table["label"] - truth[1:].to_numpy())) < 5
    moved = lt.label(measured(1, 0, shift=4)[0], model)
    assert moved.summary["rmse"] is None and "'mean' from" in str(moved)
    assert moved.summary["batch"]["shares"]["mean"] == pytest.approx({"before": 70, "now": 110}, rel=0.15)
    with pytest.raises(lt.LatentuneError, match="has --target number"):
        lt.label(new, model, target="class")


def test_codes_carry_over():
    codes = {"a": "price", "b": "price;delivery", "c": "delivery", "d": "staff"}
    first = JANUARY.assign(kind=JANUARY["kind"].replace(codes))
    model = lt.Labeller(steps=2, keep_examples=True).fit(read(first)).model
    new = month(1, "abcd", labelled=8)
    result = lt.label(new.assign(kind=new["kind"].replace(codes).str.title()), model)
    assert result.labeller.classes == ("Staff", "delivery", "price")
    assert (
        np.mean(
            result.table["label"].str.lower() == pd.Series(truth_of(new)[8:]).replace(codes | {"b": "delivery;price"})
        )
        > 0.8
    )
    assert len(lt.shares(month(1), model, count=20)) == 20
    ticks = month(1).drop(columns="kind").assign(Price=np.resize([1, 1, 0], 150), delivery=np.resize([0, 1, 1], 150))
    assert lt.label(ticks, model, keep_model=True, keep_examples=True).summary["examples"] == 180
