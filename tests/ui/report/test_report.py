"""What the report finds, its figures, and its page in a real browser."""

import io
import json
import os
import re
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from browsing import serious_findings, tab_to
from conftest import write_image
from opening import point_at, visit  # noqa: F401
from torch import nn

import latentune as lt
from latentune.ui.report import album, findings, selection
from latentune.ui.report.report import labelling_report
from latentune.ui.shared.rows import cell

HOSTILE = "</script><img src=x onerror=alert(1)> {{ 7 * 7 }} $\\frac$ &amp; 花"


@pytest.fixture(scope="module")
def small(few, digits):
    factors = np.stack([digits.labels, np.zeros(len(few))], 1)
    return replace(few, factors=factors, factor_names=("digit", "constant")).subset(
        np.union1d(few.labelled, np.arange(150))
    )


@pytest.fixture(scope="module")
def linear():
    """Axis 2 is the second column, axis 0 half the first, and axis 1 is idle. Every variance is 1."""
    encoder, decoder = nn.Linear(3, 6, bias=False), nn.Linear(3, 3, bias=False)
    with torch.no_grad():
        encoder.weight.zero_()[[0, 2], [0, 1]] = torch.tensor([0.5, 1.0])
        decoder.weight.zero_()[[0, 1], [0, 2]] = torch.tensor([2.0, 1.0])
    rows = np.random.default_rng(0).normal(size=(200, 3))
    return lt.adapt((encoder, decoder), input_shape=(3,)), rows * [2, 5, 1] + [0, 100, 0]


def found_by(*arguments, **settings):
    return lt.report(*arguments, **settings)._models[0]


def test_axes_are_ordered_by_information_and_moved_in_the_columns_units(linear):
    model, rows = linear
    axes = found_by(model, rows).axes
    assert [axis.number for axis in axes] == [2, 0]
    assert axes[0].bits == pytest.approx(np.log2(1 + rows[:, 1].var()) / 2, rel=1e-4)
    assert list(axes[0].rows) == ["column 1"]
    np.testing.assert_allclose(axes[0].rows.iloc[[0, -1], 0], np.quantile(rows[:, 1], [0.01, 0.99]), rtol=1e-5)


def test_the_classes_show_what_classify_says(tuned, small):
    table = lt.classify(tuned, small.subset(small.labels < 0)).sort_values("confidence")
    views = found_by(tuned, small).classes
    means = table.groupby("label")["confidence"].mean()
    assert [means[view.name] for view in views] == pytest.approx(sorted(means))
    for view in views:
        own = table[table["label"] == view.name]
        ends = own.set_index("id")["confidence"][small.ids[[view.doubtful[0], view.surest[0]]]]
        assert list(ends) == pytest.approx(list(own["confidence"].iloc[[0, -1]]))
        assert set(small.label_names[view.examples]) == {view.name}


def test_a_model_that_cannot_draw_shows_real_items(small):
    found = found_by(lt.finetune(None, small, method="protonet", latents=3, steps=3), small)
    along = found.embedding.mean[found.axes[0].items[:, 0], found.axes[0].number]
    assert (np.diff(along) >= 0).all()
    assert along[0] < along[-1]
    assert not found.generates


def test_the_factor_map(linear):
    model, rows = linear
    data = replace(lt.load_data(np.tile(rows, (10, 1))), factors=np.tile(rows[:, :2] > [0, 100], (10, 1)))
    shares = found_by(model, replace(data, factor_names=("first", "second"))).factor_shares
    assert shares.idxmax(axis=1).to_dict() == {"first": 0, "second": 2}
    assert shares.max(axis=1).between(0.85, 1).all()


def test_figures(tuned, base, small, blob_base, blobs):
    rows = lt.report(blob_base, blobs.subset(slice(30)).with_labels(["a", HOSTILE, ""] * 10)).figures()
    images = lt.report(tuned, small, compare=base).figures()
    assert list(images) == ["map", "classes", "axes", "reconstructions", "correlation", "factors", "curves"]
    assert set(images) - set(rows) == {"factors"}
    assert [len(panel.axes[0].collections[0].get_offsets()) for panel in images["map"].subfigs] == [len(small)] * 2
    with pytest.warns(UserWarning, match="Glyph"):
        for figure in (*rows.values(), *images.values()):
            figure.savefig(io.BytesIO(), format="png", dpi=30)
    after, before = ([axes for row in panel.subfigs for axes in row.axes] for panel in images["curves"].subfigs)
    assert len(after) > len(before)
    assert before[0].bbox.height == pytest.approx(after[0].bbox.height, rel=0.1)
    accuracies = [axes.get_title() for axes in after if "accuracy" in axes.get_title()]
    assert accuracies == ["finetune\ntraining accuracy", "finetune\ncontrastive accuracy"]


@pytest.mark.parametrize("rows", [[[1.0] * 10], [[1.0] * 10] * 12, np.eye(3, 10)])
def test_few_or_equal_items(blob_base, rows, tmp_path):
    lt.report(blob_base, rows).save(tmp_path / "r.html")
    assert "NaN" not in re.search('id="contents">(.*)', (tmp_path / "r.html").read_text("utf-8"))[1]


def test_large_data_is_sampled_and_the_page_says_so(tmp_path, monkeypatch):
    noise = np.random.default_rng(0).integers(0, 256, (1000, 32, 32, 3), np.uint8)
    data = lt.load_data(noise, labels=np.arange(1000) % 50)
    for module, limit, value in [(selection, "MOST_ITEMS", 400), (findings, "MOST_POINTS", 60)]:
        monkeypatch.setattr(module, limit, value)
    monkeypatch.setattr(findings, "MOST_CLASSES", 20)
    monkeypatch.setattr(album, "BYTES_OF_PICTURES", 300_000)
    lt.report(lt.pretrain(data, latents=2, steps=1, arch="mlp"), data).save(tmp_path / "r.html")
    text = " ".join((tmp_path / "r.html").read_text("utf-8").split())
    assert len(text) < 600_000
    for remark in ("looks at a sample of 450 items", "A sample of 60 items", "20 of the 50 are shown"):
        assert remark in text


@pytest.mark.parametrize(
    ("value", "deviation", "text"),
    [
        *(
            (1234567.8, np.inf, "1234568"),
            (999.6, np.inf, "1000"),
            (0.000123456, np.inf, "0.000123"),
            (2019.0, 4, "2019"),
        ),
        *((47.61234, 0.01, "47.6123"), (1.23456e-12, np.inf, "1.23e-12"), (np.float32("nan"), 1, "–"), ("", 1, "–")),
        ("a\x00b", 1, "a\N{REPLACEMENT CHARACTER}b"),
    ],
)
def test_cells(value, deviation, text):
    assert cell(value, deviation) == text


@pytest.mark.parametrize(
    "data",
    [np.random.default_rng(0).random((9, 8, 6, 4)), pd.DataFrame({"a": list("xxy") * 3, "b": list("ppppqqqrr")})],
    ids=["four channels", "only categories"],
)
def test_unusual_items(data, tmp_path):
    report = lt.report(lt.pretrain(data, latents=2, arch="mlp", steps=30), data)
    report.save(tmp_path / "r.html")
    assert "axes" in report.figures()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_names_that_are_not_utf8(cli, digits):
    for position, name in enumerate([b"caf\xe9/1", b"caf\xe9/2", b"b/3", b"b/4", b"5\xff"]):
        write_image(Path("d", os.fsdecode(name + b".png")), digits.read([position], ())[0, ..., 0])
    (row,) = cli("label", "d", "--steps", 1, "--report", "r.html", "--json")["rows"]
    assert row["id"] == r"5\xff.png"
    assert r"caf\xe9" in Path("r.html").read_text("utf-8")


@pytest.mark.slow
def test_a_comparison_in_the_browser(visit, cli, saved, small):
    pixels = small.read(slice(None), (8, 8, 1))
    np.savez("d.npz", x=pixels, y=small.label_names, factors=small.factors, factor_names=[HOSTILE, "constant"])
    cli("report", "d.npz", "-m", saved.tuned, "--compare", saved.base)
    tab = visit("report.html")
    assert tab.locator("#map h3").all_inner_texts() == ["tuned", "base"]
    assert len(tab.locator("nav a").all()) == len(tab.locator("section").all()) == 8
    differing = np.sum(
        np.not_equal(*(found_by(each, small).answers["predicted"] for each in (saved.tuned, saved.base)))
    )
    assert f"{differing} of {np.sum(small.labels < 0)} predicted labels differ" in tab.locator("caption").inner_text()
    assert "none that neither model was trained on" in tab.locator(".changes").inner_text()
    assert tab.locator("#tip").is_hidden()
    for model, place in ((0, 17), (1, 101)):
        tip = point_at(tab, model, place)
        assert tip.locator("b").inner_text() == str(place)
        assert tip.locator("img").is_visible()
    tab.mouse.move(1, 1)
    assert tab.locator("#tip").is_hidden()

    dots = tab.locator("canvas").last.evaluate("canvas => canvas.toDataURL()")
    tab.locator("select").first.select_option(index=1)
    assert tab.locator("canvas").last.evaluate("canvas => canvas.toDataURL()") != dots

    axis, shown = tab.locator(".axis").first, []
    for key in ("Home", "End"):
        axis.locator("input").press(key)
        shown.append(axis.locator(".now img").first.get_attribute("src"))
    strip = axis.locator(".strip").first.locator("img")
    assert shown == [strip.first.get_attribute("src"), strip.last.get_attribute("src")]
    assert shown[0] != shown[1]


def test_a_labelled_spreadsheet_in_the_browser(visit, cli, blobs):
    table = pd.DataFrame(blobs.read(slice(60), (10,))[:, :3], columns=[HOSTILE[:38], "mass", "age"])
    table["kind"] = np.where(table["mass"] > 1000, "<b>heavy</b>", "light")
    table.loc[5, "age"] = np.nan
    table["id"] = [f"<i>{row}" for row in table.index]
    table["label"] = np.where(table.index < 24, np.char.add(blobs.label_names[:60], HOSTILE), "")
    table.to_csv("<u>.csv", index=False)
    written = cli(
        "label", "<u>.csv", "--target", "class", "-o", "out.csv", "--report", "r.html", "--steps", 40, "--json"
    )
    labels, tab = pd.read_csv("out.csv").set_index("id"), visit(written["report"])
    assert tab.locator("h1").inner_text() == "<u>.csv"
    assert f"{written['estimated_accuracy']:.0%}" in tab.locator(".remarks").inner_text()
    assert sorted(tab.locator(".class .name").all_inner_texts()) == [f"{k}{HOSTILE}" for k in range(6)]
    assert f"<i>40\nPredicted: {labels['label']['<i>40']}" in point_at(tab, 0, 40).inner_text()
    assert tab.locator("u, img[src=x], .moved span b, .values b, b i").count() == 0

    axis, values = tab.locator(".axis").first, []
    for key in ("Home", "End"):
        axis.locator("input").press(key)
        values.append(axis.locator(".moved b").first.inner_text())
    assert axis.locator(".moved small").first.inner_text().strip() == " → ".join(values)
    assert values[0] != values[1]


@pytest.mark.slow
def test_file_names_stay_text(visit, cli, saved, digits):
    for position in range(4):
        write_image(Path(f"d/<h1>{position % 2}/'\"><script>{position}.png"), digits.read([position], ())[0, ..., 0])
    cli("report", "d", "-m", saved.base)
    tab = visit("report.html")
    assert point_at(tab, 0, 0).locator("b").inner_text() == "<h1>0/'\"><script>0.png"
    assert tab.locator("h1").count() == 1


@pytest.fixture(scope="module")
def troubled(blobs, blob_base):
    """A labeller of rows in which class 5 has no example, and row 0 has a wrong label."""
    names = np.where((np.arange(len(blobs)) < 72) & (blobs.labels < 5), blobs.label_names, "")
    names[0] = "3"
    data = replace(blobs.with_labels(names), ids=np.char.add("=row ", blobs.ids))
    labeller = lt.Labeller(blob_base, augment="none", sure=0.97).fit(data)
    return labeller, labelling_report(labeller, 0, "")


@pytest.fixture(scope="module")
def troubled_page(troubled, tmp_path_factory):
    path = tmp_path_factory.mktemp("troubled") / "r.html"
    troubled[1].save(path)
    return path


@pytest.mark.slow
def test_every_doubtful_item_is_in_one_table(visit, troubled, troubled_page):
    items = troubled[0].assess().set_index("id")
    doubtful = items[items["status"].isin(["unsure", "novel", "suspect"])]
    novel = doubtful[doubtful["status"] == "novel"]
    tab = visit(troubled_page)
    assert tab.locator(".headlines .novel b").inner_text() == str(len(novel))
    assert "known classes only" in tab.locator(".estimate").inner_text()
    assert set(tab.locator("#novel .tile b").all_inner_texts()) <= set(novel.index)
    assert tab.locator("#novel .tile").count() > 5
    assert tab.locator(".checks tbody tr").first.inner_text().split()[:5] == ["=row", "0", "suspect", "3", "0"]

    tab.get_by_role("button", name="Copy these rows").click()
    tab.evaluate("addEventListener('paste', event => window.pasted = event.clipboardData.getData('text/plain'))")
    tab.keyboard.press("ControlOrMeta+v")
    pasted = pd.read_csv(io.StringIO(tab.evaluate("pasted")), sep="\t")
    assert set(pasted["id"]) == {f"'{name}" for name in doubtful.index}

    tab.get_by_label("Status", exact=True).select_option("novel")
    tab.get_by_role("button", name="novelty").click()
    ids = tab.locator(".checks tbody button")
    assert ids.count() == len(novel)
    assert ids.first.inner_text() == novel["novelty"].idxmin()
    ids.nth(2).click()
    assert tab.locator(".shown b").inner_text() == ids.nth(2).inner_text()
    tab.get_by_label("Find an id or a label").fill("no such thing")
    assert ids.count() == 0
    assert serious_findings(tab) == []


@pytest.mark.slow
def test_the_keyboard_shows_all_that_a_pointer_does(visit, troubled_page):
    tab, seen = visit(troubled_page), []
    tab_to(tab, "canvas")
    for key in ("ArrowLeft", "ArrowDown", "PageDown", "PageUp"):
        seen.append(int(tab.locator("#tip b").inner_text().removeprefix("=row ")))
        tab.keyboard.press(key)
    first, left, below, following = seen
    points = json.loads(tab.locator("#contents").text_content())["maps"][0]["points"]
    assert points[left][0] < points[first][0]
    assert points[below][1] > points[left][1]
    assert following == (below + 1) % len(points)
    assert tab.locator("#tip b").inner_text() == f"=row {below}"
    tab_to(tab, ".tile")
    tab.wait_for_timeout(100)  # the page scrolls to it
    assert tab.locator("#tip").is_visible()
    assert tab.locator("#tip b").inner_text() == tab.locator(".tile b").first.inner_text()


def dots_of(tab):
    return tab.locator("canvas").evaluate("canvas => canvas.toDataURL()")


@pytest.mark.slow
def test_a_clicked_class_stays_lit(visit, troubled_page):
    tab = visit(troubled_page)
    plain, seen = dots_of(tab), []
    for _ in range(2):
        tab.locator(".legend button").first.click()
        tab.locator("h1").click()
        seen.append(dots_of(tab))
    assert seen[0] != plain
    assert seen[1] == plain


@pytest.mark.slow
def test_controls_and_pictures_agree_after_going_back(visit, troubled_page, tmp_path):
    (tmp_path / "other.html").write_text("<link rel=icon href='data:,'>")
    tab = visit(troubled_page)

    def state():
        controls = [tab.locator(each).first.input_value() for each in (".map select", ".axis input", ".checks select")]
        shown = [tab.locator(each).first.inner_text() for each in (".legend", ".axis output", ".checks output")]
        return controls, shown

    before = state()
    tab.locator(".map select").select_option("status")
    tab.locator(".axis input").first.press("End")
    tab.get_by_label("Status", exact=True).select_option("novel")
    changed = state()
    visit(tmp_path / "other.html").go_back()
    tab.wait_for_timeout(200)  # a browser restores controls late
    assert state() in (before, changed)


@pytest.mark.slow
def test_a_report_displays_itself_in_a_notebook(visit, troubled, tmp_path):
    (tmp_path / "notebook.html").write_text(
        f"<meta charset=utf-8><h1>Notebook</h1>{troubled[1]._repr_html_()}", "utf-8"
    )
    frame = visit(tmp_path / "notebook.html").frame_locator("iframe")
    frame.get_by_role("link", name="To look at").click()
    assert frame.locator(".checks tbody button").first.inner_text() == "=row 0"
