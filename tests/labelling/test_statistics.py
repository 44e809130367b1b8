"""The statistics behind each claim, against libraries, slow versions and simulation."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats
from scipy.special import expit, logit

import latentune as lt
from latentune.labelling.inference import estimate, sure
from latentune.labelling.inference.intervals import mean_interval, wilson
from latentune.labelling.inference.shares import Checks, cross_fitted, power, shares_of
from latentune.labelling.targets.classes import Classes


def test_the_interval_of_an_accuracy_is_wilsons():
    assert wilson(0.75, 20.2) == pytest.approx([0.5313, 0.8881], abs=1e-4)
    assert wilson(0.29, 100) == pytest.approx(stats.binomtest(29, 100).proportion_ci(method="wilson"))


@pytest.mark.parametrize(("ones", "count"), [(0, 100), (1, 100), (7, 20), (5, 5)])
def test_the_interval_of_zeros_and_ones_is_clopper_and_pearsons(ones, count):
    sample = (np.arange(count) < ones) * 1.0
    assert mean_interval(sample, 0, 1, 10**9) == pytest.approx(stats.binomtest(ones, count).proportion_ci(), abs=1e-6)


def test_the_interval_of_a_mean_is_the_bayesian_bootstraps():
    random = np.random.default_rng(0)
    sample = random.beta(0.5, 2, 40)
    weights = random.dirichlet(np.ones(41), 20_000)
    slow = np.quantile(weights @ np.append(sample, 0), 0.025), np.quantile(weights @ np.append(sample, 1), 0.975)
    assert mean_interval(sample, 0, 1, 10**9) == pytest.approx(slow, abs=0.006)
    assert mean_interval(sample[:0], -0.2, 0.9, 50) == pytest.approx((-0.2, 0.9))


def test_the_posterior_is_bayes_rule():
    trials = estimate.Trials(right=0.6, count=10, handicap=0.3, right_by_chance=0.25)

    def slab(x):
        return stats.t.pdf(x, 4, loc=1, scale=0.8) * expit((expit(x) - 0.25) / 0.025 + 2)

    def weighted(x):
        return slab(x) * stats.binom.pmf(6, 10, expit(x - 0.3))

    prior, evidence = (integrate.quad(each, -8, 10, points=[-1])[0] for each in (slab, weighted))
    with_skill, without = 0.5 * evidence / prior, 0.5 * stats.binom.pmf(6, 10, 0.25)
    above = 0.5 * integrate.quad(weighted, logit(0.6), 10)[0] / prior / (with_skill + without)
    posterior = estimate.posterior(1, 0.25, 0.5, [trials])
    assert posterior[estimate.ACCURACIES > 0.6].sum() == pytest.approx(above, abs=0.003)


@pytest.mark.parametrize("centre", [-3, 6])
def test_many_labels_overrule_any_prior(centre):
    posterior = estimate.posterior(centre, 0.1, 0.99, [estimate.Trials(0.8, 5000, 0, 0.1)])
    assert estimate.Estimate(posterior, 0.1).accuracy == pytest.approx(0.8, abs=0.003)


def test_only_even_labels_are_weighed_by_the_guessed_shares():
    truth, shares = np.arange(2000) % 2, np.array([0.9, 0.1])
    weights = estimate.label_weights(truth, truth, shares)
    assert weights[truth == 0].sum() == pytest.approx(0.9)
    assert estimate.effective_count(weights) == pytest.approx(1000 / (0.9**2 + 0.1**2))
    assert np.ptp(estimate.label_weights(truth[1:], truth[1:], shares)) == 0
    assert not estimate.beats_guessing(np.tile([0.7, 0.3], (2000, 1)), truth, 1)


@pytest.mark.parametrize("promise", [0.5, 0.9, 0.99])
def test_the_errors_allowed_are_those_of_a_binomial_test(promise):
    sizes = np.arange(1, 320, 7)
    for size, allowed in zip(sizes, sure.errors_allowed(sizes, promise), strict=True):
        assert stats.binom.cdf(allowed, size, 1 - promise) <= 0.05 < stats.binom.cdf(allowed + 1, size, 1 - promise)
    fewest = sure.fewest_checks(promise)
    assert sure.errors_allowed(np.array([fewest - 1, fewest]), promise).tolist() == [-1, 0]


@pytest.mark.parametrize("best", [0.89, 0.93, 1.0])
def test_a_tested_threshold_breaks_its_promise_at_most_one_time_in_twenty(best):
    """The confidences run too high, and the chance of being right falls from `best` as they do."""
    random = np.random.default_rng(0)
    thresholds = []
    for _ in range(400):
        doubt = random.random(100) * 0.1
        thresholds.append(sure.by_check(1 - doubt, random.random(100) < best - 20 * doubt**2, 0.9))
    found = np.array(thresholds)[np.isfinite(thresholds)]
    assert np.sum(best - 20 * (1 - found) ** 2 / 3 < 0.9) <= 0.05 * 400
    assert best < 1 or len(found) > 250


def test_equal_confidences_are_tested_together():
    is_right = np.arange(100) < 60
    assert sure.by_check(np.ones(100), is_right, 0.9) == np.inf
    assert sure.by_check(np.where(is_right, 0.8, 0.7), is_right, 0.9) == 0.8


@pytest.mark.parametrize(("lowest", "threshold"), [(0.97, 0.9), (0.6, 0.6)])
def test_a_check_that_passes_whole_is_not_held_to_its_least_confident_item(lowest, threshold):
    assert sure.by_check(np.linspace(lowest, 1, 80), np.ones(80, bool), 0.9) == threshold


def test_without_a_check_each_kind_of_evidence_is_needed():
    confidence, right = np.linspace(0.7, 1, 200), np.ones(12, bool)
    assert sure.by_held_out(confidence, confidence, right).at(0.9) == pytest.approx(0.9)
    assert 0.93 < sure.by_held_out(confidence, confidence - 0.07, right).at(0.9) < 0.95
    assert sure.by_held_out(confidence, confidence - 0.095, right).at(0.9) == np.inf  # too few would be left
    assert sure.by_held_out(confidence, confidence, right[:4]).at(0.9) == np.inf
    assert sure.by_held_out(confidence, confidence, np.arange(12) != 1).at(0.9) == np.inf
    assert sure.by_held_out(confidence, confidence, right[:0]).at(0) == 0


def a_population(seed, count=3000, checks=100):
    """Its class b is rare, and is mostly taken for a."""
    random = np.random.default_rng(seed)
    truth = random.choice(3, count, p=[0.6, 0.03, 0.37])
    logits = np.array([[3, 0, 0], [2, 1, 0], [0, 0, 3]])[truth] + random.normal(size=(count, 3))
    probabilities = pd.DataFrame(np.exp(logits) / np.exp(logits).sum(1, keepdims=True), columns=list("abc"))
    names = np.array(list("abc"))[truth]
    checked = {str(at): names[at] for at in random.permutation(count)[:checks]}
    return lt.load_data(np.zeros((count, 1)), checked=checked), probabilities, names


def test_the_shares_hold_for_rare_classes_and_small_groups():
    holds, errors = [], []
    for seed in range(60):
        data, probabilities, names = a_population(seed, count=1000)
        groups = pd.Series(np.digitize(np.arange(1000), [4, 50]), name="site")
        table = shares_of(data, Classes(()), probabilities, groups)
        true = pd.crosstab(groups, names, normalize="index").stack().to_numpy()
        holds.append((table["low"] <= true + 1e-9) & (true - 1e-9 <= table["high"]))
        np.testing.assert_allclose(table.groupby("site")["share"].sum(), 1)
        alone = np.mean(names[data.is_checked] == "a")
        errors.append(
            np.array([shares_of(data, Classes(()), probabilities)["share"][0], alone]) - np.mean(names == "a")
        )
    assert np.mean(holds, 0).min() >= 0.93
    corrected, alone = np.abs(errors).mean(0)
    assert corrected < 0.6 * alone


@pytest.mark.slow
def test_with_many_checks_the_shares_are_ppi_pythons():
    ppi_mean_ci = pytest.importorskip("ppi_py").ppi_mean_ci
    data, probabilities, names = a_population(0, count=200_000, checks=3000)
    table = shares_of(data, Classes(()), probabilities).set_index("label")
    guessed, truth = probabilities.to_numpy(), names[:, None] == list("abc")
    weight = power(Checks(guessed[data.is_checked], truth[data.is_checked]))
    for place, name in enumerate("abc"):
        checks = (truth[data.is_checked, place] * 1.0, guessed[data.is_checked, place])
        theirs = np.ravel(ppi_mean_ci(*checks, guessed[data.is_open, place], alpha=0.05, lam=weight))
        np.testing.assert_allclose(table.loc[name, ["low", "high"]].to_numpy(float), theirs, atol=0.001)
        assert table.loc[name, "share"] == pytest.approx(theirs.mean(), abs=0.001)


def test_useless_guesses_leave_the_checks_to_count_alone():
    data, probabilities, names = a_population(0, checks=400)
    table = shares_of(data, Classes(()), probabilities * 0 + [0.01, 0.98, 0.01])
    assert table["share"].tolist() == pytest.approx(
        pd.Series(names[data.is_checked]).value_counts(True).sort_index(), abs=0.01
    )


def test_no_check_is_predicted_by_a_head_that_trained_on_it():
    data, _, _ = a_population(0, count=200, checks=40)

    def by_heart(shown):
        return pd.DataFrame(shown.label_names[:, None] == shown.classes, columns=list(shown.classes)) + 0.25

    assert (
        cross_fitted(data, by_heart, data.with_checks_as_labels().classes, seed=0)[data.is_checked].to_numpy().max()
        == 0.25
    )
