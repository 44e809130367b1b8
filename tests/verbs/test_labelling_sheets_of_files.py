"""The verbs, on a sheet whose images are noise and whose column `site` gives the class away."""

import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import heard, slow_except, write_image
from recordings import write_calls

import latentune as lt

COUNT, LABELLED = 60, 12
TRUTH = np.resize(["ill", "well"], COUNT)
QUICK = ("--steps", 2, "--backbone", "none")


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    root = tmp_path_factory.mktemp("survey")
    random = np.random.default_rng(0)
    names = [f"{number}.png" for number in range(COUNT)]
    for name in names:
        write_image(root / "photos" / name, random.integers(0, 256, (8, 8), np.uint8))
    frame = pd.DataFrame({"id": [f"bee {number}" for number in range(COUNT)], "photo": names})
    frame["site"] = np.where(TRUTH == "ill", "Süd", "Nord")
    frame["depth"] = random.integers(0, 9, COUNT) + 0.5
    frame["label"] = np.where(np.arange(COUNT) < LABELLED, TRUTH, "")
    frame.to_csv(root / "sheet.csv", index=False, sep=";", decimal=",", encoding="cp1252")
    frame.assign(other=names[::-1]).to_csv(root / "two.csv", index=False)
    frame.drop(columns="site").to_csv(root / "no-site.csv", index=False)
    frame.drop(columns="photo").to_csv(root / "no-photo.csv", index=False)
    return root


@pytest.fixture(scope="module")
def plain(survey):
    labeller = lt.Labeller(steps=2, backbone="none", keep_examples=True).fit(survey / "sheet.csv")
    labeller.save(survey / "plain")
    return labeller


def share_right(table):
    return np.mean(np.array(table["label"])[LABELLED - COUNT :] == TRUTH[LABELLED:])


@pytest.fixture(scope="module")
def by_site(survey, plain):
    """The labeller, and what it said."""
    return heard(lt.Labeller(plain.without_head).fit, lt.load_data(survey / "sheet.csv", use_columns="Site"))


def test_columns_predict_only_when_asked(survey, plain, by_site):
    used, said = by_site
    assert share_right(plain.predict()) < 0.7
    assert share_right(used.predict()) > 0.9
    assert "Nothing is predicted from 'depth'" in said
    assert plain.predict_proba(survey / "no-site.csv").equals(plain.predict_proba(survey / "sheet.csv"))


@pytest.mark.parametrize("site", ["", "West"])
def test_a_used_column_that_is_later_empty_or_changed_is_noticed(site, survey, by_site):
    model, later = by_site[0].in_use, survey / f"later{site}.csv"
    pd.read_csv(survey / "two.csv").assign(site=site).to_csv(later, index=False)
    usual, said = heard(lt.classify, model, survey / "two.csv")
    assert "'site'" not in said and not usual.attrs["summary"]["drift"]
    table, said = heard(lt.classify, model, later)
    assert "empty or unknown in 1 column: 'site'" in said and said.count("mostly holds 'West'") == bool(site)
    assert table.attrs["summary"]["drift"] and table.attrs["summary"]["sure_from"] is None
    if site:
        assert "mostly holds 'West'" in heard(by_site[0].predict, later)[1]
        assert "mostly holds 'West'" in heard(lt.Labeller(model).fit, later)[1]


def test_a_search_says_that_it_leaves_the_used_columns_out(survey, by_site):
    assert "the files, and not 'site'" in heard(lt.search, by_site[0].in_use, survey / "sheet.csv", "bee 3")[1]


VERBS = {
    "label": lambda model, data: lt.label(data, model),
    "audit": lambda model, data: lt.audit(data, model),
    "pretrain": lambda model, data: lt.pretrain(data, model, steps=1),
    "finetune": partial(lt.finetune, steps=1),
    "disentangle": partial(lt.disentangle, sequence=True, keep_axes=True, steps=1),
    "changes": partial(lt.changes, sequence=True),
    "search": partial(lt.search, like="bee 3"),
    "evaluate": partial(lt.evaluate, ways=2, episodes=2),
    "support": lambda model, data: lt.classify(model, data, support=data),
    "embed": lambda model, data: model.embed(data),
    **{verb.__name__: verb for verb in (lt.decorrelate, lt.axes, lt.generate, lt.report)},
}


@pytest.mark.parametrize("verb", slow_except(["embed", "search", "axes", "decorrelate", "support"], list(VERBS)))
def test_python_reads_a_sheet_as_the_model_did(verb, survey, plain):
    assert "the file that 'photo' names" in heard(VERBS[verb], plain.in_use, survey / "two.csv")[1]


def test_a_saved_labeller_remembers_its_file_column_and_takes_a_folder(cli, survey, plain):
    def confidences(data):
        return pd.DataFrame(cli("classify", survey / data, "-m", survey / "plain", "--json")["rows"])["confidence"]

    expected = confidences("sheet.csv")
    assert confidences("two.csv").equals(expected)
    assert sorted(confidences("photos")) == pytest.approx(sorted(expected), abs=1e-3)
    assert "has no column 'photo'" in cli("classify", survey / "no-photo.csv", "-m", survey / "plain", status=2)
    with pytest.raises(lt.LatentuneError, match="does not predict from 'site'"):
        plain.predict(lt.load_data(survey / "sheet.csv", use_columns="site"))


def test_classify_hands_the_sheet_and_the_files_back(cli, survey, plain):
    cli("classify", survey / "sheet.csv", "-m", survey / "plain", "--full", "-o", "full.csv", "--into", "sorted")
    hers, full = ((path).read_bytes().splitlines() for path in (survey / "sheet.csv", Path("full.csv")))
    assert all(line.startswith(own + b";") for own, line in zip(hers, full, strict=True))
    assert {path.name for path in Path("sorted").rglob("*.*")} == {path.name for path in (survey / "photos").iterdir()}


def test_a_model_of_a_table_still_reads_the_rows(cli, survey):
    model = lt.pretrain(lt.load_data(survey / "sheet.csv", file_column=False), latents=2, steps=1)
    model.save("rows")
    assert np.array_equal(model.embed(survey / "sheet.csv").mean, model.embed(survey / "no-photo.csv").mean)
    assert len(cli("embed", survey / "two.csv", "-m", "rows", "--json")["rows"]) == COUNT


@pytest.mark.slow
def test_a_saved_labeller_with_used_columns(cli, survey):
    sheet = survey / "sheet.csv"
    cli("label", sheet, *QUICK, "--use-column", "site", "--use-column", "depth", "--save-model", "used", "-o", "a.csv")
    facts = cli("info", "used", "--json")
    assert (facts["file_column"], facts["used_columns"], facts["holds_examples"]) == ("photo", ["site", "depth"], False)
    assert not any(b"bee 1" in path.read_bytes() or b"1.png" in path.read_bytes() for path in Path("used").iterdir())
    assert share_right(lt.classify("used", survey / "two.csv")) > 0.9
    assert share_right(lt.Labeller.load("used").fit(sheet).predict()) > 0.9
    assert cli("classify", sheet, "-m", "used", "--use-column", "site")
    assert "lacks columns that the model reads: 'site'" in cli(
        "classify", survey / "no-site.csv", "-m", "used", status=2
    )
    assert "is not a sheet of files" in cli("classify", survey / "photos", "-m", "used", status=2)
    assert cli("export", "used", "-o", "used.onnx", "--json")["inputs"] == ["x", "used_columns"]


@pytest.mark.slow
def test_every_verb_takes_it(cli, survey, plain):
    sheet, model = survey / "sheet.csv", ("-m", survey / "plain")
    drawn = pd.DataFrame(cli("shares", sheet, *model, "--count", 30, "--json")["rows"])
    drawn.assign(label=TRUTH[drawn["row"] - 2]).to_csv("check.csv", index=False)
    shares = pd.DataFrame(
        cli("shares", sheet, *QUICK, "--use-column", "site", "--checked", "check.csv", "--by", "site", "--json")["rows"]
    )
    assert shares.set_index(["site", "label"])["share"]["Süd", "ill"] > 0.9
    with_site = ("--network-only", "--use-column", "site")  # the labeller's own examples have no such column
    assert cli("suggest", sheet, *model, *with_site, "--json")["rows"][0]["id"].startswith("bee")
    cli("audit", sheet, *model, "--group-column", "depth")
    cli("label", sheet, *model, *with_site, "--full", "-o", "full.xlsx", "--report", "page.html")
    assert len(cli("search", sheet, *model, "--like", "bee 3", "--json")["rows"]) == COUNT - 1
    cli("finetune", sheet, *model, "--steps", 2, "-o", "tuned")
    cli("decorrelate", sheet, *model, "-o", "white")
    cli("axes", sheet, "-m", "white")
    cli("report", sheet, "-m", "tuned")
    assert len(lt.classify("tuned", sheet)) == COUNT


@pytest.mark.slow
def test_a_sheet_of_sounds(cli):
    paths = sorted(write_calls(Path("calls")).rglob("*.wav"))
    truth = [path.name.partition("-")[0] for path in paths]
    labels = [name if path.parent.name == name else "" for name, path in zip(truth, paths, strict=True)]
    notes = [f"heard near hedge number {number} today" for number in range(len(paths))]
    frame = pd.DataFrame({"clip": [path.name for path in paths], "note": notes, "kind": labels})
    frame.to_csv("calls/sheet.csv", index=False)
    archive = shutil.make_archive("packed", "zip", "calls")
    cli("label", archive, *QUICK, "--label-column", "kind", "--use-column", "note", "--full", "-o", "full.csv")
    assert np.mean(pd.read_csv("full.csv")["latentune_label"] == truth) > 0.8
