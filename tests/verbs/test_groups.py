"""Factors as groups of axes: reading, naming, swapping and editing them, and every other verb on such a model."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from conftest import heard, same_weights, slow_except
from grouped import FACTORS, GROUPS, factor_grid, images_of, points_of, rows_of, states_of, with_groups
from PIL import Image

import latentune as lt
from latentune.store.checksums import write_checksums
from latentune.vae.networks.factors import BLOCK_SIZE, Coordinates

STATES = factor_grid()
ROWS = rows_of(STATES)
#: Two items that differ in every factor, and lie on either side of the circle's start.
FIRST, SECOND = [2, 0, 1, 11], [9, 3, 4, 1]
ITEMS = [int((each == STATES).all(1).argmax()) for each in (FIRST, SECOND)]
SOME = np.random.default_rng(0).permutation(len(STATES))[:120]


@pytest.fixture(scope="module")
def model():
    return with_groups(ROWS, STATES)


@pytest.fixture(scope="module")
def of_images():
    return with_groups(images_of(STATES), STATES)


@pytest.fixture(scope="module")
def named(model):
    return lt.name_axes(model, {1: "hue", 3: "site", 5: "rest"})


def assert_states(made, expected):
    np.testing.assert_allclose(states_of(made), expected, atol=0.06)


def with_private_part(model):
    private = lt.name_axes(model, {})
    private.vae.add_private_part()
    private.configure(private=True)
    return private


def swapped(factor):
    return np.where(np.arange(4) == factor, [SECOND, FIRST], [FIRST, SECOND])


def test_the_model_says_which_axes_belong_together(cli, named):
    named.save("model")
    opened = lt.load_model("model")
    assert opened.groups == GROUPS
    assert same_weights(opened, named)
    space = {"kind": "space", "axes": [2, 3], "states": 6, "name": "site"}
    assert cli("info", "model", "--json")["groups"][2] == space
    assert "factor 1 'hue' a choice among 4 states" in " ".join(cli("info", "model").split())
    assert "    2, 'site': a space of 6 states, on 2 axes" in Path("model/README.md").read_text()
    ROWS.iloc[SOME].to_csv("t.csv", index=False)
    listed = {row["axis"]: row for row in cli("axes", "t.csv", "-m", "model", "--json")["rows"]}
    assert [[listed[axis][key] for key in ("name", "factor", "kind", "states")] for axis in sorted(listed)] == [
        ["", 0, "line", 12],
        ["hue", 1, "choice", 4],
        ["site_1", 2, "space", 6],
        ["site_2", 2, "space", 6],
        ["", 4, "circle", 12],
    ]
    assert (listed[1]["follows"], listed[1]["bits"]) == ("colour", 2)


def test_an_embedding_has_each_items_states(named, tmp_path):
    named.embed(ROWS).save(tmp_path / "e.npz")
    embedding = lt.Embedding.load(tmp_path / "e.npz")
    assert embedding.group.tolist() == [0, 1, 2, 2, 4, -1]
    table = embedding.to_frame()
    assert list(table)[1:7] == ["mean_0", "mean_hue", "mean_site_1", "mean_site_2", "mean_4", "mean_rest"]
    np.testing.assert_array_equal(table[["state_0", "state_hue", "state_site", "state_4"]], STATES)


@pytest.mark.parametrize(
    ("names", "message"),
    [({2: "a", 3: "b"}, "one factor"), ({0: "site_2"}, "two axes"), ({0: "site"}, "two axes")],
)
def test_names_stay_unambiguous(named, names, message):
    with pytest.raises(lt.LatentuneError, match=message):
        lt.name_axes(named, names)


def test_a_swap_changes_one_factor_of_each_row(named):
    table = lt.generate(named, ROWS, kind="swaps", items=ITEMS)
    assert table["factor"].tolist()[::2] == [0, "hue", "site", 4]
    assert table["id"].tolist() == list(map(str, ITEMS)) * 4
    assert_states(table, np.concatenate([swapped(factor) for factor in range(4)]))
    for chosen in ("site", 2, 3, "site_2"):
        assert_states(lt.generate(named, ROWS, kind="swaps", items=ITEMS, factor=chosen), swapped(2))


def test_swaps_of_images_stand_below_their_originals(cli, of_images):
    images = images_of([FIRST, SECOND])
    assert_states(lt.generate(of_images, images, kind="swaps", items=[0, 1]), [swapped(each) for each in range(4)])
    of_images.save("model")
    np.save("d.npy", images)
    cli("generate", "d.npy", "-m", "model", "--kind", "swaps", "--item", 0, "--item", 1, "--factor", 1, "-o", "s.png")
    with Image.open("s.png") as picture:
        tiles = np.asarray(picture).reshape(2, 50, 2, 50, 3)[:, 1:-1:6, :, 1:-1:6].swapaxes(1, 2)
    assert_states(tiles / 255, [[FIRST, SECOND], swapped(1)])


def test_without_groups_each_active_axis_is_swapped(cli, blob_base, blobs):
    z, active = blob_base.embed(blobs).mean[[3, 4]], sorted(lt.axes(blob_base, blobs)["axis"])
    expected = [blob_base.decode(np.where(np.arange(6) == axis, z[::-1], z)) for axis in active]
    np.testing.assert_allclose(lt.generate(blob_base, blobs, kind="swaps", items=[3, 4]), expected, rtol=1e-5)
    blob_base.save("model")
    np.save("d.npy", blobs.read(slice(None), (10,)))
    cli("generate", "d.npy", "-m", "model", "--kind", "swaps", "--item", 3, "--item", 4, "-o", "s.csv")
    assert pd.read_csv("s.csv")[["factor", "id"]].to_numpy().tolist() == [[a, id] for a in active for id in (3, 4)]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kind": "swaps", "items": [0]}, "twice"),
        ({"kind": "swaps", "items": [0, 1], "count": 3}, "--count would have no effect"),
        ({"kind": "swaps", "items": [0, 1], "factor": "hair"}, "no axis 'hair'"),
        ({"kind": "traversals", "factor": 0}, "--factor would have no effect"),
        ({"kind": "edits", "items": [0], "shifts": {1: np.inf}}, "finite"),
    ],
)
def test_mistakes(model, settings, message):
    with pytest.raises(lt.LatentuneError, match=message):
        lt.generate(model, ROWS, **settings)


def test_a_traversal_goes_through_a_groups_states(model, of_images):
    assert set(lt.generate(model, ROWS, kind="traversals")["axis"]) == set(range(5))  # the last is inactive
    table = lt.generate(model, ROWS, kind="traversals", count=6)
    line, choice, circle = (states_of(table[table["axis"] == axis]) for axis in (0, 1, 4))
    np.testing.assert_allclose(choice, np.outer(range(4), [0, 1, 0, 0]), atol=0.06)
    np.testing.assert_allclose(line[[0, -1], 0], [0, 11], atol=0.06)
    assert (np.diff(line[:, 0]) > 0).all()
    steps = np.diff(circle[:, 3], append=circle[0, 3] + 12).round()
    assert set(steps) == {1, 2}
    assert table.groupby("axis")["position"].max().tolist() == pytest.approx([1.588, 1.299, 1.2, 1, 1.299, 2], abs=1e-3)
    made = states_of(lt.generate(of_images, kind="traversals", count=2))
    np.testing.assert_allclose(made, made.round(), atol=0.06)
    assert made[1, :, 1].round().tolist() == [0, 1, 2, 3, 3, 3, 3, 3, 3]


def test_traversals_of_an_array_are_written_with_their_axes_and_no_filling(cli):
    with_groups(ROWS.to_numpy(), STATES).save("model")
    cli("generate", "-m", "model", "--kind", "traversals", "-o", "t.csv")
    table = pd.read_csv("t.csv")
    assert table["axis"].value_counts().to_dict() == {0: 9, 1: 4, 2: 9, 3: 9, 4: 9}
    assert table[table["axis"] == 1]["column 1"].round().tolist() == [0, 1, 2, 3]


def test_an_edit_of_a_space_must_say_which_axis(named):
    with pytest.raises(lt.LatentuneError, match="one of them: 'site_1', 'site_2'"):
        lt.generate(named, ROWS, kind="edits", items=ITEMS, shifts={"site": 1})
    assert_states(lt.generate(named, ROWS, kind="edits", items=ITEMS[:1], shifts={"site_1": 50}), [[2, 0, 5, 11]])


@pytest.mark.parametrize(
    ("shifts", "expected"),
    [
        ({0: 50}, [11, 0, 1, 11]),
        ({0: -50}, [0, 0, 1, 11]),
        ({1: 2}, [2, 2, 1, 11]),
        ({1: -0.5}, [2, 3, 1, 11]),
        ({3: -50, 2: 50}, [2, 0, 4, 11]),
        ({4: 12**0.5 / 4}, [2, 0, 1, 2]),
    ],
)
def test_an_edit_suits_the_kind_of_group(model, shifts, expected):
    edited = lt.generate(model, ROWS, kind="edits", items=ITEMS[:1], shifts=shifts)
    np.testing.assert_allclose(states_of(edited), [expected], atol=0.1)


def test_a_path_takes_the_short_way_round_and_no_detour_through_a_choice(model):
    path = states_of(lt.generate(model, ROWS, kind="interpolations", items=ITEMS, count=8))
    assert path[:, 0].round().tolist() == list(range(2, 10))
    assert path[:, 1].round().tolist() == [0, 0, 0, 0, 3, 3, 3, 3]
    assert (path[:, 3].round() % 12).tolist() == [11, 11, 0, 0, 0, 0, 1, 1]


def test_samples_have_each_state_equally_often(model):
    states = states_of(lt.generate(model, count=2000))
    np.testing.assert_allclose(states, states.round(), atol=0.06)
    np.testing.assert_allclose(np.bincount(states[:, 1].round().astype(int)), 500, rtol=0.15)


def test_a_small_step_across_the_start_of_a_circle_is_no_change(model):
    blurred = lt.name_axes(model, {})
    blurred.vae.encoder.factors.readouts[3].variance.fill_(0.1)
    rows = rows_of([[0, 0, 0, 11], [0, 0, 0, 0], [0, 0, 0, 1], [0, 0, 0, 6], [0, 0, 5, 0]])
    table = lt.changes(blurred, rows, pairs=[[0, 1], [1, 2], [1, 3], [1, 4]])
    assert table["axis_4"].tolist() == [0, 0, 1, 0]
    assert table["k"].tolist() == [0, 0, 1, 1]


def edited_groups(**changes):
    return lambda config: config["groups"][changes.pop("of")].update(changes)


@pytest.mark.parametrize(
    "damage",
    [
        edited_groups(of=0, states=13),
        edited_groups(of=0, kind="circle"),
        edited_groups(of=2, kind="line"),
        edited_groups(of=3, axes=[5]),
        edited_groups(of=3, kind="space", axes=list(range(4, 100_000))),
        lambda config: config["groups"].pop(),
        lambda config: config["groups"].append({"kind": "line", "axes": [5], "states": 2}),
        lambda config: config.update(groups=config["groups"] * 500),
    ],
)
def test_groups_that_do_not_fit_are_refused(model, tmp_path, damage):
    model.save(folder := tmp_path / "model")
    config = json.loads((folder / "config.json").read_text())
    damage(config)
    (folder / "config.json").write_text(json.dumps(config))
    write_checksums(folder, ["config.json", "model.safetensors"])
    with pytest.raises(lt.LatentuneError, match="is damaged"):
        lt.load_model(folder)


def test_decorrelating_drops_the_groups_and_says_so(named, tmp_path):
    white, said = heard(lt.decorrelate, named, ROWS)
    assert "has no groups" in said
    white.save(tmp_path / "white")
    opened = lt.load_model(tmp_path / "white")
    assert (opened.groups, opened.embed(ROWS).state, opened.describe().get("groups")) == ((), None, None)
    assert "factors" not in (tmp_path / "white" / "README.md").read_text()
    assert_states(lt.generate(opened, ROWS, count=30), STATES[:30])
    assert lt.axes(opened, ROWS)["factor"].isna().all()


TRAININGS = {
    "pretrain": lambda model, data: lt.pretrain(data, model, steps=3),
    "views": lambda model, data: lt.pretrain(data, model, objective="views", steps=3),
    "tc": lambda model, data: lt.pretrain(data, model, objective="tc", steps=3),
    "finetune": lambda model, data: lt.finetune(model, data, steps=3),
    "private": lambda model, data: lt.finetune(model, data, private=True, steps=3),
    "lvbf": lambda model, data: lt.finetune(model, data, similarity="lvbf", steps=3),
    "statistician": lambda model, data: lt.finetune(model, data, method="statistician", steps=3),
    "metagan": lambda model, data: lt.finetune(model, data, method="metagan", steps=3),
}


@pytest.mark.parametrize("way", slow_except(["pretrain", "private"], list(TRAININGS)))
@pytest.mark.parametrize("of", slow_except(["rows"], ["rows", "images"]))
def test_later_training_keeps_the_factors_and_their_names(model, of_images, way, of, tmp_path):
    base, items = (model, rows_of(STATES[SOME])) if of == "rows" else (of_images, images_of(STATES[SOME]))
    data = lt.load_data(items, labels=STATES[SOME, 1]).keep_labels(0.5)
    base = lt.name_axes(base, {1: "hue", 5: "rest"})
    trained, said = heard(TRAININGS[way], base, data)
    assert "does not keep the names 'rest'." in said
    trained.save(tmp_path / "trained")
    trained = lt.load_model(tmp_path / "trained")
    assert (trained.groups, trained.config.axis_names) == (GROUPS, {1: "hue"})
    before, after = base.embed(data), trained.embed(data)
    np.testing.assert_array_equal(after.decoder_means()[:, -6:-1], before.mean[:, :5])
    np.testing.assert_array_equal(after.state, before.state)


@pytest.mark.slow
def test_a_network_for_textures_trains_on_whole_images_once_it_has_groups():
    images = images_of(STATES[SOME]).repeat(5, 1).repeat(5, 2)
    model = lt.pretrain(images, arch="texture", size=40, latents=6, steps=1)
    trunk, width = model.vae.new_trunk()
    coordinates = Coordinates.blank(GROUPS[0])._replace(variance=torch.ones(1), states=points_of(GROUPS[0]))
    model.configure(groups=GROUPS[:1])
    model.vae.add_factors(torch.nn.Sequential(trunk, torch.nn.Linear(width, BLOCK_SIZE)), GROUPS[:1], [coordinates])
    assert lt.pretrain(images, model, objective="views", augment="textures", steps=1).groups == GROUPS[:1]


def test_a_private_part_is_swapped_and_edited_too(model):
    private = with_private_part(model)
    assert_states(lt.generate(private, ROWS, kind="swaps", items=ITEMS, factor=2), swapped(2))
    assert_states(lt.generate(private, ROWS, kind="edits", items=ITEMS[:1], shifts={1: 3}), swapped(1)[:1])


@pytest.mark.slow
@pytest.mark.parametrize("of", ["rows", "images"])
def test_labelling_with_it(model, of_images, of):
    base, items = (model, rows_of(STATES[SOME])) if of == "rows" else (of_images, images_of(STATES[SOME]))
    truth = np.array(list("abcd"))[STATES[SOME, 1]]
    table = lt.label(lt.load_data(items, labels=truth).keep_labels(0.4), base, steps=3).table
    assert np.mean(table["label"] == truth[table["id"].astype(int)]) > 0.9


def test_search_finds_items_that_share_the_factors(model):
    found = STATES[lt.search(model, ROWS, like=[ITEMS[1]], top=4)["id"].astype(int)]
    assert abs(found - SECOND).sum(1).tolist() == [1, 1, 1, 1]


@pytest.mark.parametrize("change", [lambda model: model, with_private_part, lambda model: lt.decorrelate(model, ROWS)])
def test_search_closes_a_circle_and_gives_a_choice_no_order(model, change):
    model = change(model)
    turns = rows_of([[0, 0, 0, turn] for turn in range(12)])
    for collection in (turns, model.embed(turns)):
        assert set(lt.search(model, collection, like=[0], top=2)["id"]) == {"1", "11"}
        assert lt.search(model, collection, like=[11, 1], top=1)["id"].tolist() == ["0"]
    colours = rows_of([[0, colour, 0, 0] for colour in (0, 1, 2, 3, 0, 2)])
    assert set(lt.search(model, colours, like=[4, 5], top=2)["id"]) == {"0", "2"}
    scores = lt.search(model, colours.iloc[:4], like=[0])["score"]
    np.testing.assert_allclose(scores, scores[0], rtol=0.01)


@pytest.mark.parametrize(
    "states", [[[0, colour, 0, 0] for colour in range(4)], [[0, 0, 0, turn] for turn in (11, 5, 0, 6)]]
)
def test_a_class_may_span_any_states_of_a_choice_and_the_ends_of_a_circle(model, states, tmp_path):
    data = lt.load_data(rows_of(states * 3), labels=list("ab" * 6))
    assert lt.classify(model, data, support=data)["label"].tolist() == list("ab" * 6)
    assert lt.evaluate(model, data, task="retrieval", shots=4, episodes=10)["map"] == 1
    lt.finetune(model, data, steps=1).save(tmp_path / "tuned")
    assert lt.classify(tmp_path / "tuned", data)["label"].tolist() == list("ab" * 6)


def test_axes_sees_through_a_circles_ends_and_the_numbers_of_a_factors_values(model):
    listed = lt.axes(model, ROWS.round(6)).set_index("axis")  # so that each x is that of two angles
    assert set(listed.loc[4, "follows"].split(", ")) == {"x", "y"}
    assert listed.loc[4, "share"] == pytest.approx(0.5, abs=0.02)
    shuffled = np.random.default_rng(0).permutation(72)[STATES[:, 2] * 12 + STATES[:, 3]]
    data = replace(lt.load_data(ROWS), factors=shuffled[:, None], factor_names=("object",))
    assert lt.axes(model, data).set_index("axis").loc[4, "share"] == 1


def test_training_ends_by_listing_the_factors(cli, named):
    named.save("model")
    ROWS.iloc[SOME].to_csv("t.csv", index=False)
    printed = cli("pretrain", "t.csv", "-m", "model", "--steps", 1, "-o", "more")
    assert "factor 1 'hue' a choice among 4 states" in " ".join(printed.split())


def test_it_is_scored(model):
    data = replace(lt.load_data(ROWS), factors=STATES, factor_names=FACTORS)
    scores = lt.evaluate(model, data, task="factors", metrics="mig,group_mig")
    # The space's two axes hold log 3 and log 2 of its log 6 nats.
    assert scores == pytest.approx({"mig": (3 + np.log(1.5) / np.log(6)) / 4, "group_mig": 1}, abs=0.01)
    assert lt.score(model.embed(data), metrics="group_mig")["group_mig"] == scores["group_mig"]
    plain = lt.evaluate(lt.decorrelate(model, data), data, task="factors", metrics="mig,group_mig")
    assert plain["group_mig"] == plain["mig"]
    squares = sum(points_of(group).square().mean(0).sum() for group in GROUPS)
    kl = (squares + 5 * (1e-3 - 1 - np.log(1e-3)) + 0.5 - 1 - np.log(0.5)) / 2
    assert lt.evaluate(model, data, task="generative")["kl"] == pytest.approx(kl.item(), rel=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("of", ["rows", "images"])
def test_export(model, of_images, of, tmp_path):
    base, items = (model, rows_of(STATES[SOME])) if of == "rows" else (of_images, images_of(STATES[SOME]))
    lt.export(base, tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    x = items.to_numpy() if of == "rows" else items[:, None] / 255
    mean, variance = session.run(None, {"x": x.astype(np.float32)})
    embedding = base.embed(items)
    np.testing.assert_allclose(mean, embedding.mean, atol=1e-3)
    np.testing.assert_allclose(variance, embedding.variance, rtol=1e-3)
    groups = json.loads(session.get_modelmeta().custom_metadata_map["groups"])
    assert tuple(lt.Group(**each) for each in groups) == GROUPS
    tuned = lt.finetune(base, lt.load_data(items, labels=STATES[SOME, 1]), steps=1)
    assert lt.export(tuned, tmp_path / "tuned.onnx")["largest_difference"] < 1e-3
