"""The default method of `disentangle`: a group of axes for each factor."""

import itertools
import math
import shutil

import numpy as np
import pytest
import torch
from conftest import same_weights
from PIL import Image
from scipy.stats import spearmanr
from sklearn.datasets import load_sample_image
from torch import nn
from toys import FACTORS, GRID, rows_of

import latentune as lt
from latentune.metrics import mig
from latentune.metrics.information import mutual_information
from latentune.studies.weak_supervision import mixture, recovery
from latentune.vae.networks.factors import BLOCK_SIZE, RANGE
from latentune.vae.pairs import blocks
from latentune.vae.pairs.seriation import seriate, shortest_path
from latentune.vae.pairs.states import thumbnails

pytestmark = pytest.mark.filterwarnings("ignore:.*too few samples")

RUN = {"changed": 1, "steps": 500, "device": "cpu"}


@pytest.fixture(scope="module")
def model():
    return lt.disentangle(None, GRID, **RUN)


def axis_of(model, kind):
    (group,) = (group for group in model.groups if group.kind == kind)
    return group.axes[0]


def test_each_factor_gets_an_axis_of_its_kind(model):
    codes = model.embed(GRID).mean
    assert {group.kind: group.states for group in model.groups} == {"choice": 4, "line": 6, "circle": 12}
    assert mig(codes, FACTORS) > 0.9
    assert abs(spearmanr(codes[:, axis_of(model, "line")], FACTORS[:, 1]).statistic) > 0.97
    turns = np.exp(1j * math.tau * codes[:, axis_of(model, "circle")] / RANGE)
    truth = np.exp(1j * math.tau * FACTORS[:, 2] / 12)
    assert max(abs((turns * truth).mean()), abs((turns / truth).mean())) > 0.99
    assert model.config.history[-1].results["steps"] == RUN["steps"]


def test_the_decoder_reads_each_factor_from_its_own_axis_alone(model):
    codes, donors = model.embed(GRID).mean, np.random.default_rng(0).permutation(len(GRID))
    for factor, kind in enumerate(("choice", "line", "circle")):
        swapped, wanted = codes.copy(), FACTORS.copy()
        swapped[:, axis_of(model, kind)] = codes[donors, axis_of(model, kind)]
        wanted[:, factor] = FACTORS[donors, factor]
        nearest = torch.cdist(torch.tensor(model.decode(swapped)).double(), torch.tensor(rows_of(FACTORS))).argmin(1)
        assert (FACTORS[nearest] == wanted).all(1).mean() > 0.95


def test_a_circle_ends_where_it_began_and_a_choice_has_nothing_between_its_states(model):
    codes = model.embed(GRID).mean
    for kind, shift in (("circle", RANGE), ("choice", 0.15 * RANGE / 4)):
        moved = codes.copy()
        moved[:, axis_of(model, kind)] += shift
        np.testing.assert_allclose(model.decode(moved), model.decode(codes), atol=0.01)


def test_changes_are_counted_by_factor(model):
    pairs = np.random.default_rng(0).integers(len(GRID), size=(300, 2))
    truth = (FACTORS[pairs[:, 0]] != FACTORS[pairs[:, 1]]).sum(1)
    assert (lt.changes(model, GRID, pairs=pairs)["k"] == truth).mean() > 0.95
    assert model.config.history[-1].results["changing_axes"] == [0, 1, 2]


def test_later_training_leaves_the_groups_alone(model, tmp_path):
    lt.disentangle(model, GRID, changed=1, objective="ada-gvae", steps=5).save(tmp_path / "later")
    later = lt.load_model(tmp_path / "later")
    assert later.groups == model.groups
    np.testing.assert_array_equal(later.embed(GRID).mean[:, :3], model.embed(GRID).mean[:, :3])


@pytest.mark.slow
def test_a_run_goes_on_from_any_of_its_stages(model, tmp_path):
    kept = []

    def keep(_):
        if (state := tmp_path / "state").exists() and not (kept and kept[-1].read_bytes() == state.read_bytes()):
            kept.append(shutil.copy(state, tmp_path / str(len(kept))))

    with lt.listening(keep):
        assert same_weights(
            model, lt.disentangle(None, GRID, checkpoint=tmp_path / "state", checkpoint_every=1000, **RUN)
        )
    assert len(kept) == 3
    for checkpoint in kept:
        resumed = lt.disentangle(None, GRID, checkpoint=checkpoint, resume=True, **RUN)
        assert same_weights(model, resumed)
        assert (resumed.groups, resumed.config.history[-1].results["steps"]) == (model.groups, RUN["steps"])


class Encoder(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Linear(16, 128), nn.GELU(), nn.Linear(128, 128), nn.GELU())


def imported():
    decoder = nn.Sequential(nn.Linear(5, 64), nn.GELU(), nn.Linear(64, 16))
    return lt.adapt((nn.Sequential(Encoder(), nn.Linear(128, 10)), decoder), input_shape=(16,))


@pytest.mark.slow
@pytest.mark.parametrize("start", ["a trained VAE", "a model with groups", "an imported VAE", "her own encoder"])
def test_it_finds_the_factors_from_any_start(start, model, tmp_path):
    torch.manual_seed(0)
    starts = {"a trained VAE": lambda: lt.pretrain(GRID, latents=8, steps=300), "an imported VAE": imported}
    base = (starts | {"a model with groups": lambda: model}).get(start, lambda: None)()
    trained = lt.disentangle(base, GRID, encoder=None if base else Encoder, **RUN)
    assert sorted(group.states for group in trained.groups) == [4, 6, 12]
    assert mig(trained.embed(GRID).mean[:, :3], FACTORS) > 0.9
    if start == "her own encoder":
        trained.save(tmp_path / "hers")
        assert same_weights(lt.load_model(tmp_path / "hers", Encoder), trained)


@pytest.mark.slow
@pytest.mark.parametrize(("pairs", "groups"), [(10_000, 4), (500, 0)])
def test_continuous_factors_get_lines_and_with_few_pairs_the_papers_loss_takes_over(pairs, groups):
    data, ids = mixture(0, pairs=pairs)
    trained = lt.disentangle(None, data, pairs=ids, steps=1500, device="cpu")
    assert [group.kind for group in trained.groups] == ["line"] * groups
    assert recovery(trained, mixture(0)[0] if groups else data) > 0.98


@pytest.mark.slow
def test_what_every_pair_shares_is_one_group_and_what_none_shares_gets_another_axis():
    random = np.random.default_rng(0)
    first = np.c_[FACTORS[random.integers(len(FACTORS), size=6000), :2], random.uniform(0, 4, 6000)]
    second = np.c_[first[:, 0], np.where(random.random(6000) < 0.4, random.integers(6, size=6000), first[:, 1])]
    factors = np.r_[first, np.c_[second, random.uniform(0, 4, 6000)]]
    rows = rows_of(factors.astype(int)) + np.outer(factors[:, 2] % 1, np.ones(16)) / 10
    trained = lt.disentangle(None, rows, pairs=np.arange(12_000).reshape(2, -1).T, steps=3000, device="cpu")
    kinds = trained.embed(rows).mean[:, [group.axes[0] for group in trained.groups if group.states == 4]]
    assert mutual_information(kinds, factors[:, :1].astype(int)).item() == pytest.approx(math.log(4), abs=0.05)
    assert {group.states for group in trained.groups} <= {4, 6}  # and never a size for each kind
    assert np.square(trained.decode(trained.embed(rows).mean) - rows).mean() < 0.02 * rows.var(0).mean()


@pytest.mark.slow
def test_of_several_seeds_the_one_that_matches_held_out_pairs_best_is_kept():
    results = lt.disentangle(None, GRID, changed=1, steps=60, tries=3).config.history[-1].results
    losses = [each["held_out_matching"] for each in results["tried"]]
    assert results["held_out_matching"] == min(losses) < max(losses)


def test_the_block_loss_is_its_formula():
    random = torch.Generator().manual_seed(0)
    every, weights = torch.randn(10, 3, 2, generator=random).double(), torch.rand(3, generator=random).double()
    costs = torch.tensor([[weights @ blocks.changes(first, second) for second in every[5:]] for first in every[:5]])
    own = costs.diagonal()
    matching = sum((own + (-costs).logsumexp(side)).mean() for side in (0, 1)) / 2
    prices = blocks.PRICE * own.mean() + blocks.PRICE_OF_WEIGHT * weights.sum()
    torch.testing.assert_close(blocks.block_loss(every, weights), matching + prices)


def test_blocks_of_one_factor_are_merged_and_freed_of_what_pairs_always_share():
    random = torch.Generator().manual_seed(0)
    first, again = torch.randint(5, (2, 4000, 3), generator=random)
    factors = torch.stack([first, first.where(torch.arange(3) != torch.arange(4000)[:, None] % 2, again)])
    codes = 2 * torch.randn(5, 5, 3, generator=random)
    small = torch.stack([codes[block][factors[..., factor]] for block, factor in enumerate((0, 1, 0, 1, 2))], 2)
    small[:, :, 0] += small[:, :, 4]
    matrix, weights = blocks.merging(small, torch.ones(5))
    found = (small.flatten(2) @ matrix).unflatten(-1, (-1, BLOCK_SIZE))[0]
    assert sorted(weights.tolist()) == [1, 2, 2]
    for block in found.unbind(1):
        left = [sum(block[factor == value].var(0).sum() for value in range(5)) / 5 for factor in first.T]
        assert min(left) < 0.01 * block.var(0).sum()


@pytest.mark.parametrize("seed", range(3))
def test_the_path_through_a_few_points_is_the_shortest(seed):
    points = np.random.default_rng(seed).normal(size=(7, 2))
    distances = np.linalg.norm(points[:, None] - points, axis=-1)
    lengths = [
        distances[order[:-1], order[1:]].sum()
        for order in (shortest_path(distances), *itertools.permutations(range(7)))
    ]
    assert lengths[0] == pytest.approx(min(lengths))


@pytest.mark.parametrize(("turned", "kind"), [(0.6, "line"), (1, "circle")])
@pytest.mark.parametrize("ordered_in_its_block", [False, True])
def test_states_along_a_curve_are_put_in_order(turned, kind, ordered_in_its_block):
    places = torch.randperm(12, generator=torch.Generator().manual_seed(0))
    curve = torch.stack([(math.tau * turned * places / 12).cos(), (math.tau * turned * places / 12).sin()], 1)
    order, found = seriate(curve if ordered_in_its_block else torch.eye(12), curve)
    assert found == kind
    assert set((places[order].diff() % 12).tolist()) in ({1}, {11})
    assert seriate(torch.eye(12), torch.eye(12))[1] == "choice"


def test_a_photograph_that_turns_is_a_circle():
    photograph = Image.fromarray(load_sample_image("china.jpg")).resize((96, 96))
    turned = np.stack([photograph.rotate(30 * turn).crop((16, 16, 80, 80)) for turn in range(12)])
    order, kind = seriate(torch.eye(12), thumbnails(torch.from_numpy(turned).movedim(-1, 1).float()))
    assert kind == "circle"
    assert set((order.diff() % 12).tolist()) in ({1}, {11})


def test_a_dot_that_slides_is_a_line_though_its_block_is_a_ring():
    ring = torch.view_as_real(torch.exp(1j * math.tau * torch.tensor([0, 4, 3, 2, 1.0]) / 5))
    looks = torch.zeros(5, 1, 16, 16)
    looks[range(5), 0, 8, range(2, 16, 3)] = 1
    order, kind = seriate(ring, looks)
    assert kind == "line"
    assert set(order.diff().tolist()) in ({1}, {-1})


def test_a_texture_that_slides_is_a_line_though_each_step_turns_a_corner():
    looks = torch.randn(500, generator=torch.Generator().manual_seed(0)).cumsum(0).unfold(0, 400, 10)
    order, kind = seriate(torch.eye(len(looks)), looks)
    assert kind == "line"
    assert set(order.diff().tolist()) in ({1}, {-1})
