"""Learning from pairs, and judging the result."""

from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from conftest import same_weights
from scipy.stats import ortho_group

import latentune as lt
from latentune.preprocessing.inputs import Inputs
from latentune.studies.weak_supervision import mixture, recovery
from latentune.vae.corrvae.latent_map import pair_rotation
from latentune.vae.pairs.adaptive import Sharing
from latentune.vae.pairs.inactive import silence_inactive_axes
from latentune.vae.pairs.judging import judge_on_pairs
from latentune.vae.pairs.pairing import Pairs

DATA, PAIRS = mixture(0, pairs=2000)


@pytest.fixture(scope="module")
def plain():
    return lt.pretrain(DATA, latents=8, steps=300, device="cpu")


@pytest.fixture(scope="module")
def paired():
    return lt.disentangle(None, DATA, pairs=PAIRS, objective="ada-gvae", steps=700, device="cpu")


def test_pairs_recover_what_a_plain_vae_mixes(plain, paired):
    assert recovery(plain, DATA) < 0.85 < 0.95 < recovery(paired, DATA)


def test_a_run_is_judged_without_labels(paired):
    results = paired.config.history[-1].results
    changes = lt.changes(paired, DATA, pairs=PAIRS, estimator="threshold")
    assert results["estimated_k"] == pytest.approx(1, abs=0.25)
    assert len(results["changing_axes"]) == 4
    assert changes["second"].tolist() == PAIRS[:, 1].astype(str).tolist()
    assert (changes["k"] == changes.filter(like="axis_").sum(axis=1)).all()
    np.testing.assert_allclose(changes.filter(like="axis_").mean(), results["change_rates"], atol=0.1)


def test_the_estimate_of_k_sees_changes_that_the_threshold_misses(paired):
    data, pairs = mixture(0, pairs=len(PAIRS), changed=3)
    by_evidence, by_threshold = (lt.changes(paired, data, pairs=pairs, estimator=e) for e in ("evidence", "threshold"))
    assert by_threshold["k"].mean() < 1.7 < 2 < by_evidence["k"].mean() < 3
    assert judge_on_pairs(paired, data, Pairs(pairs), Sharing())["estimated_k"] == pytest.approx(3, abs=0.2)


def test_inactive_axes_are_silent(paired):
    is_silent = np.ptp(paired.embed(DATA).mean, axis=0) == 0
    assert is_silent.sum() >= 4
    assert not is_silent[paired.config.history[-1].results["changing_axes"]].any()


def test_silencing_an_axis_keeps_the_value_that_the_decoder_is_used_to(plain):
    model = deepcopy(plain)
    head = model.vae.encoder.last_layer
    head.weight.data[0] *= 1e-4
    head.bias.data[0] = 2
    silence_inactive_axes(model.vae, Inputs(DATA, model.config.preprocessing, model.device))
    means = model.embed(DATA).mean[:, 0]
    assert np.ptp(means) == 0
    assert means[0] == pytest.approx(2, abs=0.01)


def test_factors_never_reach_the_model():
    runs = (lt.disentangle(None, data, pairs=PAIRS, steps=3, tries=2) for data in (DATA, replace(DATA, factors=None)))
    assert same_weights(*runs)


@pytest.mark.parametrize("seed", range(3))
def test_the_pair_rotation_undoes_a_rotation_of_sparse_differences(seed):
    sparse = torch.tensor(DATA.factors[PAIRS[:500, 0]] - DATA.factors[PAIRS[:500, 1]])
    mixing = torch.tensor(ortho_group.rvs(4, random_state=seed))
    assert (pair_rotation(sparse @ mixing.T, torch.eye(4).double()) @ mixing).abs().amax(1).min() > 0.999


def test_rotating_by_pairs_needs_no_training(plain):
    assert recovery(lt.decorrelate(plain, DATA, rotate="pairs", pairs=PAIRS), DATA) > recovery(plain, DATA) + 0.1


@pytest.mark.slow
def test_the_run_that_reconstructs_held_out_pairs_best_is_kept():
    settings = {"pairs": PAIRS, "objective": "ada-gvae", "steps": 40, "device": "cpu"}
    best = lt.disentangle(None, DATA, strength=[100, 1], tries=2, **settings)
    tried = pd.DataFrame(best.config.history[-1].results["tried"]).sort_values("held_out_reconstruction")
    assert tried["strength"].tolist() == [1, 1, 100, 100]
    assert same_weights(best, lt.disentangle(None, DATA, strength=1, seed=int(tried["seed"].iloc[0]), **settings))


@pytest.mark.parametrize(
    "settings",
    [
        {"aggregate": "mlvae"},
        {"divergence": "symmetric"},
        {"sharing": "soft"},
        {"known_k": True, "changed": 2},
        {"sparsity": 1},
    ],
    ids=str,
)
def test_each_setting_reaches_the_loss(plain, settings):
    default, other = (lt.disentangle(plain, DATA, pairs=PAIRS, steps=2, keep_axes=True, **s) for s in ({}, settings))
    assert not same_weights(default, other)


def test_any_model_with_a_decoder_can_be_the_start(base, few, tmp_path):
    private = lt.decorrelate(lt.finetune(base, few, method="lrn", private=True, views=2, steps=2), few)
    lt.disentangle(private, few.subset(slice(60)), sequence=True, steps=2).save(tmp_path / "model")
    embedding = lt.load_model(tmp_path / "model").embed(few)
    assert embedding.private_mean is embedding.compared_mean is None


def test_from_the_command_line(cli):
    factors = np.indices((3, 4, 5)).reshape(3, -1).T
    np.savez("grid.npz", x=factors * 1.0, factors=factors)
    train = ("disentangle", "grid.npz", "--steps", 4, "--checkpoint-every", 2)
    result = cli(*train, "-o", "a", "--changed", "random", "--known-k", "--strength", 1, "--strength", 2, "--json")
    assert (len(result["tried"]), len(result["change_rates"])) == (2, 10)
    assert "changing_axes" in cli(*train, "-o", "b", "-m", "a", "--sequence", "--tries", 2)
    assert cli("changes", "grid.npz", "-m", "b", "--sequence", "--gap", 1, "--json")["items"] == 59
    assert "go together" in cli(*train, "-o", "c", "--sequence", "--known-k", status=2)
    assert "for --rotate pairs" in cli("decorrelate", "grid.npz", "-m", "a", "-o", "c", "--sequence", status=2)
    assert sorted(path.name for path in Path().iterdir()) == ["a", "b", "grid.npz"]


@pytest.mark.parametrize("from_scratch", [False, True])
def test_a_run_that_diverges_says_so(blob_base, blobs, from_scratch):
    pairs = np.arange(len(blobs)).reshape(-1, 2)
    with pytest.raises(lt.TrainingDivergedError, match="between steps 1 and 25"):
        lt.disentangle(None if from_scratch else blob_base, blobs, pairs=pairs, steps=40, learning_rate=1e30)
