from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import ortho_group

import latentune as lt
from latentune.data.sampling import FactorGrid
from latentune.metrics.evaluation.factors import downstream_scores, draw_puzzles, unfairness

FACTORS = np.indices((10, 10, 12)).reshape(3, -1).T


def test_a_puzzle_has_exactly_one_answer():
    sizes = np.array([1000] * 5)  # so large that nothing agrees by chance
    puzzles = draw_puzzles(sizes, 300, np.random.default_rng(0))
    ruled = np.all([puzzles[:, a] == puzzles[:, b] for a, b in ((0, 1), (1, 2), (3, 4), (4, 5), (6, 7))], 0)
    assert set(ruled.sum(1)) == {1, 2, 3}
    fits = ((puzzles[:, 8:] == puzzles[:, 7:8]) | ~ruled[:, None]).all(2)
    assert (fits == [1, 0, 0, 0, 0, 0]).all()


def test_unfairness_by_hand():
    factors = np.indices((2, 2)).reshape(2, -1).T
    first, second = (SimpleNamespace(predict=lambda codes, k=k: codes[:, k]) for k in (0, 1))
    score = lambda *predictors: unfairness(predictors, factors, FactorGrid(factors), np.arange(4))  # noqa: E731
    assert (score(first, second), score(second, second), score(second, first)) == (0, 0.25, 0.5)


@pytest.mark.slow
def test_disentangled_codes_do_better_downstream():
    def scores(codes):
        model = SimpleNamespace(embed=lambda _: SimpleNamespace(mean=codes))
        return downstream_scores(model, replace(lt.load_data(codes), factors=FACTORS), steps=250, seed=0)

    aligned, rotated = scores(FACTORS * 1.0), scores(FACTORS @ ortho_group.rvs(3, random_state=1))
    assert aligned["accuracy_10"] < aligned["accuracy_100"] <= aligned["accuracy_800"] > 0.99
    assert aligned["accuracy_100"] > rotated["accuracy_100"] + 0.2
    assert aligned["shifted_accuracy"] > rotated["shifted_accuracy"] + 0.2
    assert aligned["unfairness"] < rotated["unfairness"]
    assert aligned["reasoning_accuracy"] > max(0.35, next(iter(aligned["reasoning_accuracy_by_step"].values())))


def test_tasks_that_need_a_full_grid_are_left_out(blob_base, blobs):
    data = replace(blobs, factors=np.column_stack([blobs.labels, blobs.labels % 2]))
    with pytest.warns(lt.metrics.MetricWarning) as said:
        assert "unfairness" not in lt.evaluate(blob_base, data, task="downstream")
    assert any("every combination" in str(each.message) for each in said)
