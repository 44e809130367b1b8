"""Classifying, searching and evaluating."""

from copy import deepcopy

import numpy as np
import pytest
import torch
from sklearn.metrics import average_precision_score
from sklearn.svm import SVC

import latentune as lt
from latentune.distributions import Gaussian, barycentre, similarity
from latentune.metrics.evaluation.episodes import draw_episodes, fewshot_accuracy, retrieval_precision
from latentune.vae.config import HeadConfig
from latentune.vae.fewshot.prototypes import Prototypes
from latentune.vae.networks.head import ComparisonHead

EUCLIDEAN = ComparisonHead(HeadConfig(similarity="med"), 2)


def points(means):
    means = torch.as_tensor(means, dtype=torch.float32)
    return Gaussian(means, torch.ones_like(means))


def test_classify_picks_the_nearest_barycentre(base, few, digits):
    posteriors = base.posteriors(digits)
    scores = torch.stack([similarity("logbc", posteriors, barycentre(posteriors[rows])) for rows in few.members()], 1)
    table = lt.classify(base, digits, support=few)
    assert table["label"].tolist() == [few.classes[best] for best in scores.argmax(1)]
    np.testing.assert_allclose(table["confidence"], scores.softmax(1).amax(1), atol=1e-4)


def test_refining_moves_a_stray_example_to_its_cluster():
    queries = points(torch.cat([torch.linspace(-3, -1, 20), torch.linspace(1, 3, 20)])[:, None])
    prototypes = Prototypes.of(EUCLIDEAN, points([[-0.5], [3.5]]), np.arange(2))
    truth = [0] * 20 + [1] * 20
    assert prototypes.probabilities(EUCLIDEAN, queries).argmax(1).tolist() != truth
    assert prototypes.refined(EUCLIDEAN, queries).probabilities(EUCLIDEAN, queries).argmax(1).tolist() == truth


def test_no_prediction_comes_from_nan(tuned, digits):
    broken = deepcopy(tuned)
    next(broken.vae.encoder.parameters()).data.fill_(torch.nan)
    for verb in (lt.classify, lt.evaluate, lambda model, data: lt.search(model, data, ["0"])):
        with pytest.raises(lt.LatentuneError, match="NaN"):
            verb(broken, digits)


@pytest.mark.parametrize("shape", [(3, 9, 9), (3, 8, 8, 3), (3, 64)])
def test_data_of_the_wrong_shape(tuned, shape):
    with pytest.raises(lt.LatentuneError, match="the model takes 8×8 images with 1 channel"):
        lt.classify(tuned, np.zeros(shape))


def test_search_finds_the_class_and_leaves_out_the_examples(tuned, digits):
    examples = digits.ids[digits.members()[6][:3]]
    found = lt.search(tuned, digits, examples)
    assert sorted([*found["id"], *examples]) == sorted(digits.ids)
    assert found["score"].is_monotonic_decreasing
    assert np.mean(digits.label_names[found["id"][:100].astype(int)] == "6") > 0.95
    assert lt.search(tuned, digits, examples, top=5).equals(found[:5])


def test_an_lrn_searches_by_the_bayes_factor(blob_base, blobs):
    model = lt.finetune(blob_base, blobs, method="lrn", steps=10, device="cpu")
    posteriors, found = model.posteriors(blobs), lt.search(model, blobs, [0, 6])
    expected = similarity("lvbf", posteriors, model.head.summarise(posteriors[[0, 6]])).detach()
    np.testing.assert_allclose(found["score"], expected[found["id"].astype(int).tolist()], rtol=1e-4, atol=1e-4)


def test_stored_posteriors_stand_in_for_the_data(saved, base, tuned, tmp_path):
    tuned.embed(saved.queries).save(tmp_path / "stored.npz")
    like = ["3-060.png", saved.queries / "3-062.png", saved.support / "3" / "3-003.png"]
    direct, stored = (lt.search(tuned, source, like) for source in (saved.queries, tmp_path / "stored.npz"))
    assert len(direct) == 58
    assert stored["id"].tolist() == direct["id"].tolist()
    with pytest.raises(lt.LatentuneError, match="another model"):
        lt.search(base, tmp_path / "stored.npz", like)


def test_the_bayes_factor_is_a_kernel(tuned, digits):
    embedding = tuned.embed(digits)
    rows = np.hstack([embedding.mean, embedding.variance])
    gram = lt.bayes_factor_kernel(rows[:200], rows[:200])
    np.testing.assert_allclose(gram.diagonal(), 1)
    assert np.linalg.eigvalsh(gram).min() > -1e-9
    assert (
        SVC(kernel=lt.bayes_factor_kernel).fit(rows[:200], digits.labels[:200]).score(rows[200:], digits.labels[200:])
        > 0.85
    )


def test_episodes_are_disjoint_and_stay_within_groups():
    names = np.repeat(["a/1", "a/2", "a/3", "b/1", "b/2", "b/tiny"], [9, 5, 4, 6, 7, 2])
    data = lt.load_data(np.zeros((len(names), 1)), labels=names)
    for episode in draw_episodes(data, 2, 2, 50, within_groups=True).numpy():
        assert len(set(episode.ravel())) == episode.size == 8
        assert [len(set(row)) for row in names[episode]] == [1, 1]
        first, second = names[episode[:, 0]]
        assert first != second
        assert first[0] == second[0]
    with pytest.raises(lt.LatentuneError, match=r"needs 6 classes .* has 5"):
        draw_episodes(data, 6, 2, 1, within_groups=False)


def test_accuracy_and_its_interval():
    posteriors = points([[0], [1], [10], [9], [8]])
    episodes = torch.tensor([[[0, 1], [2, 3]], [[0, 4], [2, 3]]]).repeat(50, 1, 1)  # all right; half right
    result = fewshot_accuracy(EUCLIDEAN, posteriors, episodes, 1, refine=False)
    assert result["accuracy"] == 0.75
    assert result["ci95"] == pytest.approx(1.984 * 0.25 / 99**0.5, rel=1e-3)


def test_retrieval_against_scikit_learn():
    torch.manual_seed(0)
    labels = torch.arange(60) % 3
    means = torch.randn(60, 2) + labels[:, None]
    result = retrieval_precision(EUCLIDEAN, points(means), labels, torch.tensor([[0, 3]]))
    rest = [i for i in range(60) if i not in (0, 3)]
    distances, hits = (means[rest] - means[[0, 3]].mean(0)).norm(dim=1), labels[rest] == 0
    assert result["map"] == pytest.approx(average_precision_score(hits, -distances))
    assert result["r_precision"] == pytest.approx(hits[distances.argsort()[:18]].double().mean())


def test_elbo_against_torch_distributions(base, digits):
    torch.manual_seed(1)
    items = base.config.preprocessing.prepare(digits, slice(None)) / 255
    posterior, law = base.posteriors(digits), torch.distributions
    q = law.Normal(posterior.mean, posterior.variance.sqrt())
    deviation = torch.nn.functional.softplus(base.vae.likelihood.spread) + 0.02
    drawn = torch.stack([base.vae.likelihood.expected(base.vae.decode(q.sample())).detach() for _ in range(8)])
    expected = -law.Normal(drawn, deviation).log_prob(items).mean(0).sum().item() / len(items)
    result, *others = (lt.evaluate(base, digits, task="generative", seed=seed) for seed in range(4))
    assert result["kl"] == pytest.approx(law.kl_divergence(q, law.Normal(0, 1)).sum(1).mean().item(), rel=1e-4)
    assert np.mean([each["reconstruction"] for each in (result, *others)]) == pytest.approx(expected, abs=0.5)
    assert result["elbo"] == -result["reconstruction"] - result["kl"]
