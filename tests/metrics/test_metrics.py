import json
import math
import os
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import mutual_info_score

import latentune as lt
from latentune import metrics
from latentune.metrics.table import compute

GRID = np.tile(np.indices((4, 4, 2)).reshape(3, -1).T, (32, 1))  # 1,024 rows; exactly independent factors
PERFECT = GRID.astype(float) - GRID.mean(0)


def test_one_code_a_factor_is_perfect():
    scores = compute([PERFECT, GRID, PERFECT, GRID], None)
    assert scores.pop("sap") > 0.2  # its SVM is too strongly regularised to reach the ceiling
    assert scores == pytest.approx(dict.fromkeys(scores, 1) | {"gaussian_tc": 0, "mi_score": 0}, abs=1e-6)


def test_a_duplicate_closes_its_factors_gap():
    codes = np.column_stack([PERFECT, PERFECT[:, 0]])
    assert metrics.mig(codes, GRID) == pytest.approx(2 / 3)
    assert metrics.sap_continuous(codes, GRID) == pytest.approx(2 / 3)
    assert metrics.mi_score(codes) == pytest.approx(math.log(4) / 6)
    with pytest.warns(metrics.MetricWarning, match="duplicates"):
        assert metrics.gaussian_tc(codes) == pytest.approx(13.8 - math.log(2) / 2, abs=0.02)


def test_a_code_that_holds_two_factors():
    codes = np.column_stack([4 * GRID[:, 0] + GRID[:, 1], GRID[:, 2]])
    assert metrics.modularity(codes, GRID) == pytest.approx((0.5 + 1) / 2)
    # The first code reaches 7.5 from its mean and still moves 1.5 at best; the second reaches 0.5.
    assert metrics.irs(codes, GRID) == pytest.approx((7.5 - 1.5 + 0.5) / 8)
    spread = math.log(2) / math.log(3)
    assert metrics.dci(codes, GRID, codes, GRID) == pytest.approx(
        {"dci_disentanglement": 1 - 2 / 3 * spread, "dci_completeness": 1, "informativeness": 1}, abs=1e-6
    )


def test_noise_scores_at_chance():
    train, test = np.random.default_rng(0).normal(size=(2, len(GRID), 4))
    scores = compute([train, GRID, test, GRID], ["mig", "sap", "explicitness", "factor_vae", "beta_vae"])
    expected = {"mig": 0, "sap": 0, "explicitness": 0.5, "factor_vae": 1 / 3, "beta_vae": 1 / 3}
    assert scores == pytest.approx(expected, abs=0.06)


@pytest.mark.parametrize("seed", range(5))
def test_information_against_scikit_learn(seed):
    random = np.random.default_rng(seed)
    codes = GRID @ random.normal(size=(3, 4)) + random.standard_t(3, (len(GRID), 4))
    bins = [np.digitize(code, np.histogram(code, 20)[1][:-1]) for code in codes.T]
    expected = [[mutual_info_score(code, factor) for factor in GRID.T] for code in bins]
    np.testing.assert_allclose(metrics.mutual_information(codes, GRID * 7 - 3), expected, atol=1e-10)
    covariance = np.cov(codes.T)
    tc = (np.log(covariance.diagonal()).sum() - np.linalg.slogdet(covariance)[1]) / 2
    assert metrics.gaussian_tc(codes) == pytest.approx(tc)


def test_constant_codes_give_defined_results():
    codes = np.full((len(GRID), 2), 0.1)
    with pytest.warns(metrics.MetricWarning) as caught:
        scores = compute([codes, GRID, codes, GRID], None)
    assert any("constant code" in str(warning.message) for warning in caught)
    at_chance = {"explicitness": 0.5, "informativeness": 1 / 3, "beta_vae": 1 / 3}
    assert scores == pytest.approx(dict.fromkeys(scores, 0) | at_chance, abs=1e-3)


def test_warnings():
    with pytest.warns(metrics.MetricWarning, match="too few samples"):
        metrics.mig(PERFECT[:64], GRID[:64])
    with pytest.warns(metrics.MetricWarning, match="1 constant factor"):
        assert metrics.mig(PERFECT, np.column_stack([GRID, np.ones(len(GRID))])) == pytest.approx(1)
    smooth = np.random.default_rng(0).random((5000, 2))
    with pytest.warns(metrics.MetricWarning, match="continuous factor"):
        assert metrics.mig(smooth, smooth) > 0.97


@pytest.mark.parametrize(("codes", "message"), [(PERFECT.T, "one row an item"), (PERFECT * np.nan, "NaN")])
@pytest.mark.filterwarnings("ignore:.*too few")
def test_bad_arrays(codes, message):
    with pytest.raises(lt.LatentuneError, match=message):
        metrics.mig(codes, GRID)


REFERENCE = Path(os.environ.get("LATENTUNE_DATA", "nowhere")) / "metrics"


@pytest.mark.slow
@pytest.mark.skipif(not REFERENCE.exists(), reason="needs disentanglement_lib's values in $LATENTUNE_DATA/metrics")
@pytest.mark.filterwarnings("ignore::latentune.metrics.MetricWarning")
@pytest.mark.parametrize("case", ["aligned", "collapsed", "nonlinear", "rotated"])
def test_against_disentanglement_lib(case):
    scores = lt.score(REFERENCE / f"{case}.npz")
    for key, expected in json.loads((REFERENCE / "expected.json").read_text())[case].items():
        assert scores[key] == pytest.approx(expected, abs=0.02 if key.startswith(("dci", "inform")) else 0.002), key


def test_group_mig_against_a_slow_version():
    random = np.random.default_rng(0)
    factors = random.integers([60, 5, 3], size=(4000, 3))
    noisy = np.where(random.random(4000) < 0.2, random.integers(60, size=4000), factors[:, 0])
    states = np.column_stack([7 * noisy % 60, random.integers(100, size=4000) - 50])
    codes = factors[:, 1:] + random.normal(0, [0.2, 1], (4000, 2))
    gaps = []
    for factor in factors.T:
        whole = mutual_info_score(factor, factor)
        bins = (np.digitize(code, np.histogram_bin_edges(code, 20)[:-1]) for code in codes.T)
        shares = [mutual_info_score(each, factor) / whole for each in bins]
        for group in states.T:
            chance = np.mean([mutual_info_score(random.permutation(group), factor) for _ in range(5)])
            shares.append((mutual_info_score(group, factor) - chance) / (whole - chance))
        gaps.append(sorted(shares)[-1] - sorted(shares)[-2])
    assert metrics.group_mig(codes, factors, states) == pytest.approx(np.mean(gaps), abs=0.005)
    assert metrics.group_mig(codes, factors) == metrics.mig(codes, factors)
    assert metrics.group_mig(codes[:, :0], factors, states[:, 1]) < 0.01
