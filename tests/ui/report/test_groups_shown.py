"""The report's factors, and its curves over time."""

import base64
import io
import re
from dataclasses import replace

import numpy as np
import pytest
from browsing import serious_findings
from grouped import FACTORS, factor_grid, images_of, rows_of, states_of, with_groups
from opening import visit  # noqa: F401
from PIL import Image

import latentune as lt
from latentune.ui.report import selection, timeline

STATES = factor_grid()
TIME = np.arange(120)
#: The size rises and falls twice, the colour changes every 30 steps, and the turn goes round twice.
WALK = np.column_stack([abs((TIME + 30) % 60 - 30) * 11 // 30, TIME // 30 * 3 % 4, TIME // 20, TIME // 5 % 12])
HOSTILE = "</svg><img src=x onerror=alert(1)> $\\frac$"


@pytest.fixture(scope="module")
def model():
    return lt.name_axes(with_groups(rows_of(STATES), STATES), {1: HOSTILE[:38]})


def found_by(*arguments):
    return lt.report(*arguments)._models[0]


def test_a_group_is_one_factor_with_the_items_of_its_states(model):
    found = found_by(model, rows_of(WALK))
    assert [tour.group for tour in found.tours] == list(model.groups)
    assert found.axes == []
    line, choice, space, circle = found.tours
    assert [set(WALK[items, 0]) for items in (line.items[0], line.items[-1][:2])] == [{0}, {11}]
    assert [set(WALK[items, 1]) for items in choice.items] == [{0}, {1}, {2}, {3}]
    assert [set(WALK[items, 2]) for items in space.items] == [{state} for state in range(6)]
    assert [set(WALK[items, 3]) for items in circle.items] == [{state} for state in circle.states]
    assert choice.shares.tolist() == [0.25] * 4
    assert [tour.shares.sum() for tour in found.tours] == pytest.approx([1] * 4)
    assert choice.rows.to_dict("list") == {"colour": pytest.approx([0, 1, 2, 3], abs=0.01)}
    assert found.timeline is None
    assert found_by(model, rows_of(WALK[5:15])).tours[0].states == sorted(set(WALK[5:15, 0]))


def test_a_group_has_one_column_beside_the_known_factors(model):
    some = STATES[np.random.default_rng(0).permutation(len(STATES))[:300]]
    shares = found_by(model, replace(lt.load_data(rows_of(some)), factors=some, factor_names=FACTORS)).factor_shares
    assert sorted(shares) == [0, 1, 2, 4]
    np.testing.assert_allclose(shares[[0, 1, 2, 4]], np.eye(4), atol=0.06)


def test_each_factor_over_time_with_the_frames_at_its_extremes(model):
    report = lt.report(model, rows_of(WALK).assign(sequence=np.tile(np.repeat(["z", "a"], 30), 2)))
    shown = report._models[0].timeline
    order = np.r_[0:30, 60:90, 30:60, 90:120]
    np.testing.assert_array_equal(shown.positions, order)
    assert [(span.name, span.start) for span in shown.spans] == [("z", 0), ("a", 60)]
    line, choice, _, circle = shown.courses
    assert np.corrcoef(line.values[:, 0], WALK[order, 0])[0, 1] > 0.999
    assert {(caption, WALK[order[place], 0] > 9) for place, caption in line.marks.items()} == {
        ("low", False),
        ("high", True),
    }
    np.testing.assert_array_equal(choice.values[:, 0], WALK[order, 1])
    assert [f"state {WALK[order[place], 1]}" for place in choice.marks] == list(choice.marks.values())
    assert circle.breaks(shown.spans).tolist() == [0, 60]
    figures = report.figures()
    assert len(figures["timeline"].subfigs[0].axes) == 4
    for name in ("axes", "timeline"):
        figures[name].savefig(io.BytesIO(), format="png", dpi=20)


@pytest.mark.slow
def test_a_model_trained_on_order_shows_its_active_axes_over_time(tmp_path):
    rows = rows_of(WALK)
    lt.disentangle(None, rows, sequence=True, objective="ada-gvae", latents=3, steps=40).save(tmp_path / "model")
    model = lt.load_model(tmp_path / "model")
    model.configure(history=())
    found = found_by(model, rows)
    assert len(found.timeline.courses) == len(found.active) > 0
    for course, axis in zip(found.timeline.courses, found.active, strict=True):
        np.testing.assert_allclose(course.values[:, 0], found.embedding.mean[:, axis], atol=1e-5)
        assert {course.values.argmin(), course.values.argmax()} <= set(course.marks)


@pytest.mark.parametrize("names", [[f"ACGT{each}" for each in TIME], [""] * 120])
def test_a_column_that_only_has_that_name_gives_no_curves(model, names):
    assert found_by(model, replace(lt.load_data(rows_of(WALK)), sequence=np.array(names))).timeline is None


def test_long_and_many_sequences_are_thinned(model, monkeypatch, tmp_path):
    monkeypatch.setattr(selection, "MOST_ITEMS", 8)
    monkeypatch.setattr(timeline, "MOST_FRAMES", 20)
    report = lt.report(model, rows_of(WALK).assign(sequence=TIME // 5))
    report.save(tmp_path / "r.html")
    assert "the first 12 of the 24 sequences" in (tmp_path / "r.html").read_text("utf-8")
    shown = report._models[0].timeline
    assert (shown.sequences, shown.every) == (24, 3)
    assert shown.positions.tolist() == [start + step for start in range(0, 60, 5) for step in (0, 3)]


def pixels_of(image):
    with Image.open(io.BytesIO(base64.b64decode(image.get_attribute("src").partition(",")[2]))) as picture:
        return np.asarray(picture.convert("L"))[..., None] / 255


@pytest.mark.slow
def test_a_sequence_of_images_in_the_browser(visit, tmp_path):
    model = lt.name_axes(with_groups(images_of(STATES), STATES), {1: HOSTILE[:38]})
    data = replace(lt.load_data(images_of(WALK)), sequence=np.repeat(["first", HOSTILE], 60))
    lt.report(model, data).save(tmp_path / "r.html")
    tab = visit(tmp_path / "r.html")
    titles = tab.locator(".factor h4").all_inner_texts()
    assert [re.search(r" is a (\w+)", title)[1] for title in titles] == ["line", "choice", "space", "circle"]
    assert titles[1].startswith(f"Factor 1, {HOSTILE[:38]}")
    decoded = tab.locator(".factor").nth(1).locator("td > img").all()
    assert [round(states_of(pixels_of(each))[1]) for each in decoded] == [0, 1, 2, 3]
    chart = tab.locator(".course svg").first
    chart.scroll_into_view_if_needed()
    tab.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    chart.hover(position={"x": chart.bounding_box()["width"] * 30 / 119, "y": 20})
    assert tab.locator("#tip b").inner_text() == "30"
    assert {each.get_attribute("d") for each in tab.locator(".cursor").all()} == {"M30 -6v112"}
    assert serious_findings(tab) == []
