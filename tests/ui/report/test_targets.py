"""The report where the labels are numbers, or several codes."""

import io
import re

import numpy as np
import pandas as pd
import pytest
from browsing import serious_findings
from opening import contents_of, headlines_of, point_at, visit  # noqa: F401

import latentune as lt
from latentune.messages import some_of
from latentune.ui.report.report import named_report

ROWS = pd.DataFrame(np.random.default_rng(0).normal(size=(240, 4)), columns=list("abcd"))
WEIGHTS = (50 + 8 * ROWS["a"] + np.random.default_rng(1).normal(size=240)).round(1).map("{} kg".format)
CODES = ROWS[["a", "b", "c"]].gt(0.3).apply(lambda has: ";".join(has.index[has] + "-high") or "none", axis=1)


@pytest.fixture(scope="module")
def network():
    return lt.pretrain(ROWS, latents=3, steps=20)


def checked_labelling(truth, network):
    few = ROWS.assign(label=truth[:50])
    drawn = lt.shares(few, count=30)["id"].astype(int)
    return lt.label(few, network, checked=truth[drawn], steps=2, keep_model=True)


@pytest.mark.parametrize(
    ("truth", "colouring"), [(WEIGHTS, "value (kg)"), (CODES, "code a-high")], ids=["numbers", "codes"]
)
def test_a_plain_model_takes_no_such_labels_for_classes(network, truth, colouring):
    report = lt.report(network, ROWS.assign(label=truth[:50])[:70])
    found = report._models[0]
    assert not found.classes and found.checks.empty
    values = {each.name: each.values for each in found.colourings}[colouring]
    expected = truth[:50].str.contains("a-high") if truth is CODES else truth[:50].str[:-3]
    np.testing.assert_array_equal(values, [*expected.astype(float), *[np.nan] * 20])


@pytest.mark.slow
def test_numbers(visit, network, tmp_path):
    result = checked_labelling(WEIGHTS, network)
    check, items, report = result.summary["check"], result.labeller.assess(), result.report()
    figures = report.figures()
    held_out, checks = (line.get_xydata() for line in figures["predictions"].axes[0].lines[:2])
    np.testing.assert_array_equal(
        held_out[np.lexsort(held_out.T)], items[:50].sort_values(["predicted", "label"])[["label", "predicted"]]
    )
    assert figures["predictions"].axes[0].get_xlabel() == "measured (kg)"
    assert np.sqrt(np.square(np.diff(checks)).mean()) == pytest.approx(check["rmse"])
    for figure in figures.values():
        figure.savefig(io.BytesIO(), format="png", dpi=20)

    report.save(tmp_path / "r.html")
    tab = visit(tmp_path / "r.html")
    assert headlines_of(tab)[0] == f"{check['rmse']:.3g} kg"
    assert tab.locator("header .estimated b").inner_text() == str(result.summary["estimated"])
    assert f"{result.labeller.shares()['share'][0]:.4g} kg" in tab.locator(".shares").inner_text()
    assert contents_of(tab)["maps"][0]["colourings"][0]["values"] == list(items["label"])
    row = items[items["status"] == "estimated"].iloc[0]
    assert f"Predicted: {row.label:g} ({row.low:g} to {row.high:g})" in point_at(tab, 0, row.name).inner_text()
    methods = tab.locator(".methods").inner_text()
    assert f"the RMSE was {check['rmse']:.3g} kg" in methods and "Gaussian processes" in methods
    assert "autoencoder" not in methods and not re.search(r"\bclass(es)?\b|`", tab.locator("body").inner_text())
    assert serious_findings(tab) == []

    figures, everything = headlines_of(tab), ROWS.assign(label=WEIGHTS)
    saved = lt.report(result.model, everything)
    saved.save(tmp_path / "saved.html")
    assert headlines_of(visit(tmp_path / "saved.html")) == figures
    (unseen,) = saved._models[0].assessment.unseen.values()
    assert unseen.min() >= 50 and len(unseen) > 180
    lt.report(network, everything, compare=result.model).save(tmp_path / "both.html")
    assert "class" not in visit(tmp_path / "both.html").locator("header").inner_text()


@pytest.mark.slow
def test_our_commands_are_code_and_her_names_stay_text(visit, network, tmp_path):
    names = some_of(["a `low` --one", "it's `b`", "<i>c</i>"])
    remark = f"The model's hardest: {names}. Run `suggest --checked`, with -m."
    named_report([("m", network)], ROWS[:20], 0, [remark]).save(tmp_path / "r.html")
    shown = visit(tmp_path / "r.html").locator(".remarks")
    assert shown.inner_text() == f"The model's hardest: {names}. Run suggest --checked, with -m."
    assert shown.locator("code").all_inner_texts() == ["suggest --checked", "-m"]


@pytest.mark.slow
def test_codes(visit, network, tmp_path):
    result = checked_labelling(CODES, network)
    summary, items = result.summary, result.labeller.assess().set_index("id")
    shares = result.labeller.shares().set_index("label")["share"]
    result.report().save(tmp_path / "r.html")
    tab = visit(tmp_path / "r.html")
    assert headlines_of(tab)[:2] == [f"{summary['check'][name]:.0%}" for name in ("micro_f1", "macro_f1")]
    assert tab.locator(".class").count() == 3
    for card in tab.locator(".class").all():
        code, facts = card.locator(".name").inner_text(), card.locator("h4 small").inner_text()
        assert f"F1 {summary['check']['by_code'][code]['f1']:.0%}" in facts
        assert f"threshold {summary['thresholds'][code]:.0%}" in facts and f"share {shares[code]:.1%}" in facts
        examples, surest, doubtful = (each.locator("b").all_inner_texts() for each in card.locator(".tiles").all())
        chances = items[f"p_{code}"][result.table["id"]]
        assert items["label"][examples].str.contains(code).all()
        assert chances[surest[0]] == chances.max()
        assert doubtful[0] == (chances - summary["thresholds"][code]).abs().idxmin()

    seen = set()
    for code in summary["thresholds"]:
        tab.get_by_label("Colour by").select_option(f"code {code}")
        seen.add(tab.locator("canvas").evaluate("canvas => canvas.toDataURL()"))
    assert len(seen) == 3
    assert "micro-F1 was" in tab.locator(".methods").inner_text()
    assert serious_findings(tab) == []

    figures = headlines_of(tab)
    lt.report(result.model, ROWS[100:]).save(tmp_path / "saved.html")
    assert headlines_of(visit(tmp_path / "saved.html")) == figures


@pytest.mark.slow
@pytest.mark.parametrize("truth", [WEIGHTS, CODES], ids=["numbers", "codes"])
def test_coders_and_a_batch_that_has_drifted(network, truth, tmp_path):
    files = [tmp_path / "ann.csv", tmp_path / "bo.csv"]
    first = truth[:40].rename("label").rename_axis("id")
    first.to_csv(files[0])
    first.mask(first.index < 8, first[20]).to_csv(files[1])
    coded = lt.load_data(ROWS[:60], labels=files)
    result = lt.label(coded, network, steps=2, keep_model=True, keep_examples=True)
    for report in (result.report(), lt.report(network, coded)):
        assert len(report._models[0].disputed) == result.summary["coders"]["disputed"] > 0
        assert f"&lt;b&gt;{result.summary['kappa']:.2f}&lt;/b&gt; Cohen" in report._repr_html_()
    page = lt.label(ROWS[60:140] + 3, result.model).report()._repr_html_()
    assert "Its items have drifted" in page and "cross-validation on" not in page
