"""Each figure on the page is the labelling's, or says what else it is."""

import numpy as np
import pandas as pd
import pytest
from opening import contents_of, headlines_of, point_at, visit  # noqa: F401

import latentune as lt
from latentune.ui.shared.rows import Rows

STATUSES = ("sure", "unsure", "novel", "suspect")


@pytest.fixture(scope="module")
def sheet(blobs):
    """Class 5 has no example, and the first label is wrong."""
    table = pd.DataFrame(blobs.read(slice(None), (10,))[:, :4]).add_prefix("x").round(1)
    labels = np.where((table.index < 72) & (blobs.labels < 5), np.char.add("kind ", blobs.label_names), "")
    labels[0] = "kind 3"
    return table.assign(
        tube=[f"T-{row:03}" for row in table.index], owner=[f"Ms {row % 7}" for row in table.index], label=labels
    )


def test_ordinary_rows_lie_within_the_usual_range():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"mass": random.lognormal(size=2000), "site": random.choice(list("aaabbbccde"), 2000)})
    surest_first = np.argsort(abs(np.log(table["mass"].to_numpy())))
    looks = Rows(lt.load_data(table)).describe(np.arange(2000), surest_first, 2)
    masses, sites = ([each for look in looks for each in look["cells"] if each["name"] == name] for name in table)
    assert 0.93 < table["mass"].between(*map(float, masses[0]["usual"].split(" to "))).mean() < 0.99
    assert all(f"{each['value']} (" in each["usual"] for each in sites)


@pytest.mark.slow
def test_an_exported_model_shows_the_labellings_figures_and_her_ids(visit, cli, sheet):
    sheet.to_csv("may.csv", index=False)
    reading = ("--id-column", "tube", "--drop-column", "owner")
    summary = cli(
        "label", "may.csv", *reading, "--steps", 40, "--report", "own.html", "--save-model", "model", "--json"
    )
    tab = visit("own.html")
    figures, methods = headlines_of(tab), tab.locator(".methods").inner_text()
    assert figures[1:] == [str(summary[status]) for status in STATUSES]
    assert summary["suspect"] and summary["novel"]
    counts = pd.Series([row["label"] for row in summary["rows"]]).value_counts()
    for heading in tab.locator(".class h4").all_inner_texts():
        assert f"{counts[heading[:6]]} predicted" in heading

    assert "A range holds at least 95% of its rows" in point_at(tab, 0, 100).inner_text()
    contents, is_within = contents_of(tab), {status: [] for status in ("given", *STATUSES)}
    for item, (_, _, _, status, *_) in zip(contents["items"], contents["answers"][0], strict=True):
        for each in item["cells"]:
            low, high = map(float, each["usual"].split(" to "))
            is_within[status].append(low <= float(each["value"]) <= high)
    assert np.mean(is_within["given"] + is_within["sure"] + is_within["unsure"]) >= 0.95
    assert np.mean(is_within["novel"]) < 0.8

    later = sheet.drop(columns="label")[200:].assign(tube=lambda rows: rows["tube"].str.replace("T", "June"))
    later.to_csv("june.csv", index=False)
    for name, rows in {"may.csv": sheet, "june.csv": later}.items():
        cli("report", name, "-m", "model", "--force")
        tab = visit("report.html")
        assert headlines_of(tab) == figures
        assert tab.locator(".methods").inner_text().startswith(methods)
        assert "on may.csv, 360 items" in tab.locator(".whose").first.inner_text()
        classified = cli("classify", name, "-m", "model", "--full", "--json")
        assert ", ".join(f"{classified[each]} {each}" for each in STATUSES) in tab.locator(".classified").inner_text()
        assert {item["id"] for item in contents_of(tab)["items"]} == set(rows["tube"])
        assert point_at(tab, 0, 5).locator("b").inner_text() == rows["tube"].iloc[5]
        assert "Ms " not in tab.content()


@pytest.mark.slow
def test_coders_and_a_later_batch(visit, cli, sheet):
    sheet = sheet.rename(columns={"tube": "id"}).drop(columns="owner")
    first = sheet.loc[sheet["label"] != "", ["id", "label"]]
    second = first.assign(label=first["label"].mask(first.index % 10 == 2, "kind 1"))
    rows = sheet.drop(columns="label")
    later = rows.assign(x3=rows["x3"] + 400, id=rows["id"] + "b")[:150]
    for name, table in {"may": rows, "june": later, "ann": first, "bo": second}.items():
        table.to_csv(f"{name}.csv", index=False)
    coded = ("may.csv", "--labels", "ann.csv", "--labels", "bo.csv")
    summary = cli(
        "label", *coded, "--steps", 40, "--report", "r.html", "--save-model", "may", "--keep-examples", "--json"
    )
    cli("report", *coded, "-m", "may")
    for page in ("r.html", "report.html"):
        tab = visit(page)
        assert tab.locator(".kappa b").inner_text() == f"{summary['kappa']:.2f}"
        assert f"Cohen's kappa was {summary['kappa']:.2f}" in tab.locator(".methods").inner_text()
        by_class = [f"{own['kappa']:.2f}" for own in summary["coders"]["by_class"].values()]
        assert tab.locator(".by-class td:nth-child(3)").all_inner_texts() == by_class
        assert tab.locator(".disputed .tile").all_inner_texts() == list(first["id"][first["label"] != second["label"]])

    batch = cli("label", "june.csv", "-m", "may", "--report", "june.html", "--json")["batch"]
    tab = visit("june.html")
    assert batch["drift"] in tab.locator("#batch").inner_text()
    assert f"{batch['novel']['now']:.0%}" in tab.locator("#batch table").inner_text()
    assert "found by the earlier labeller" in tab.locator("#batch").inner_text()
    assert "examples came from earlier batches" in tab.locator(".methods").inner_text()
