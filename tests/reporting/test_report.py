"""What the report finds, its figures, and its page in a real browser."""

import io
import json
import os
import re
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from conftest import write_image
from playwright.sync_api import sync_playwright
from torch import nn

import latentune as lt
from latentune.reporting import findings, page, selection
from latentune.reporting.rows import cell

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
    assert [view.name for view in views] == list(table.groupby("label")["confidence"].mean().sort_values().index)
    for view in views:
        own = table[table["label"] == view.name]
        assert small.ids[view.doubtful[0]] == own["id"].iloc[0]
        assert own.set_index("id")["confidence"][small.ids[view.surest[0]]] == pytest.approx(own["confidence"].max())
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
    monkeypatch.setattr(page, "BYTES_OF_PICTURES", 300_000)
    lt.report(lt.pretrain(data, latents=2, steps=1, arch="mlp"), data).save(tmp_path / "r.html")
    text = " ".join((tmp_path / "r.html").read_text("utf-8").split())
    assert len(text) < 600_000
    for remark in ("looks at a sample of 450 items", "A sample of 60 items", "20 of the 50 classes"):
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


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, (os.environ.get("CHROMIUM", "chromium"), "google-chrome"))), None)
    if not program:
        pytest.skip("needs chromium on the PATH, or in $CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser):
    """Opens a page. Any message in its console, dialog, or request for more than the page fails the test."""
    tab, complaints = browser.new_page(viewport={"width": 1280, "height": 1000}), []
    for event in ("console", "pageerror", "dialog"):
        tab.on(event, complaints.append)
    tab.on("request", lambda r: r.url.startswith("data:") or r.is_navigation_request() or complaints.append(r.url))

    def opened(path):
        tab.goto(Path(path).resolve().as_uri())
        return tab

    yield opened
    assert tab.evaluate("Promise.all([...document.images].map(i => i.decode())).then(all => all.length)")
    tab.set_viewport_size({"width": 360, "height": 700})
    assert tab.evaluate("document.documentElement.scrollWidth") == 360
    tab.close()
    assert complaints == []


def point_at(tab, model, place):
    """Moves the mouse to a dot of a map, and gives the tip."""
    canvas = tab.locator("canvas").nth(model)
    share = json.loads(tab.locator("#contents").text_content())["maps"][model]["points"][place]
    x, y = (0.04 + 0.92 * np.array(share)) * canvas.bounding_box()["width"]
    canvas.scroll_into_view_if_needed()
    tab.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    canvas.hover(position={"x": x, "y": y})
    return tab.locator("#tip")


def test_a_comparison_in_the_browser(visit, cli, saved, small):
    pixels = small.read(slice(None), (8, 8, 1))
    np.savez("d.npz", x=pixels, y=small.label_names, factors=small.factors, factor_names=[HOSTILE, "constant"])
    cli("report", "d.npz", "-m", saved.tuned, "--compare", saved.base)
    tab = visit("report.html")
    assert tab.locator("#map h3").all_inner_texts() == ["tuned", "base"]
    assert len(tab.locator("nav a").all()) == len(tab.locator("section").all()) == 7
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
    written = cli("label", "<u>.csv", "-o", "out.csv", "--report", "r.html", "--steps", 40, "--json")
    labels, tab = pd.read_csv("out.csv").set_index("id"), visit(written["report"])
    assert tab.locator("h1").inner_text() == "<u>.csv"
    assert f"{written['estimated_accuracy']:.0%}" in tab.locator(".remarks").inner_text()
    assert sorted(tab.locator(".class .name").all_inner_texts()) == [f"{k}{HOSTILE}" for k in range(6)]
    assert f"<i>40\nPredicted: {labels['label']['<i>40']}" in point_at(tab, 0, 40).inner_text()
    assert tab.locator("u, img[src=x], .moved span b, b i").count() == 0

    axis, values = tab.locator(".axis").first, []
    for key in ("Home", "End"):
        axis.locator("input").press(key)
        values.append(axis.locator(".moved b").first.inner_text())
    assert axis.locator(".moved small").first.inner_text().strip() == " → ".join(values)
    assert values[0] != values[1]


def test_file_names_stay_text(visit, cli, saved, digits):
    for position in range(4):
        write_image(Path(f"d/<h1>{position % 2}/'\"><script>{position}.png"), digits.read([position], ())[0, ..., 0])
    cli("report", "d", "-m", saved.base)
    tab = visit("report.html")
    assert point_at(tab, 0, 0).locator("b").inner_text() == "<h1>0/'\"><script>0.png"
    assert tab.locator("h1").count() == 1
