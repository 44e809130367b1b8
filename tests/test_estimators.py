import numpy as np
import pandas as pd
import pytest
from conftest import slow_except
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import latentune as lt


@pytest.mark.parametrize(
    "kind", slow_except(["LatentTransformer"], ["FewShotClassifier", "FewShotRegressor", "LatentTransformer"])
)
def test_scikit_learns_own_checks(kind):
    check_estimator(getattr(lt, kind)(latents=4, steps=2, device="cpu"), on_skip=None)


def test_the_order_of_the_rows_changes_no_digit_of_their_probabilities():
    random = np.random.default_rng(0)
    x = 3 * random.uniform(size=(20, 3))
    fitted = lt.FewShotClassifier().fit(x, x[:, 0].astype(int))
    for _ in range(10):
        order = random.permutation(len(x))
        np.testing.assert_array_equal(fitted.predict_proba(x[order]), fitted.predict_proba(x)[order])


def test_a_given_model_classifies_as_classify_does(tuned, digits):
    images, y = digits.read(slice(300), (8, 8, 1))[..., 0], digits.labels[:300] * 5
    fitted = lt.FewShotClassifier(tuned).fit(images, np.where(np.arange(300) < 30, y, -1))
    expected = lt.classify(tuned, images, support=digits.subset(slice(30)))
    assert fitted.classes_.tolist() == list(range(0, 50, 5))
    assert fitted.predict(images).tolist() == (expected["label"].astype(int) * 5).tolist()
    np.testing.assert_allclose(fitted.predict_proba(images).max(1), expected["confidence"], atol=1e-5)


def test_pipelines(saved, digits, blobs):
    flat, names = digits.read(slice(300), (8, 8, 1)).reshape(-1, 64), digits.label_names[:300]
    assert (
        cross_val_score(make_pipeline(lt.LatentTransformer(saved.tuned), LogisticRegression()), flat, names).mean()
        > 0.8
    )
    rows, y = pd.DataFrame(blobs.read(slice(None), (10,))).add_prefix("x"), blobs.label_names.astype(object)
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), lt.FewShotClassifier(steps=40))
    assert pipeline.fit(rows, np.where(np.arange(360) < 48, y, -1)).score(rows, y) > 0.85


@pytest.fixture(scope="module")
def partly(blobs):
    """Rows, their true classes, and which of them count as labelled."""
    return blobs.read(slice(120), (10,)), blobs.labels[:120], np.arange(120) % 5 < 2


SPELLINGS = {
    "-1": lambda y, known: np.where(known, y, -1),
    "float array": lambda y, known: np.where(known, y, np.nan),
    "list with NaN": lambda y, known: [int(each) if has else np.nan for each, has in zip(y, known, strict=True)],
    "list with None": lambda y, known: np.where(known, y, None).tolist(),
    "texts with NaN": lambda y, known: [str(each) if has else np.nan for each, has in zip(y, known, strict=True)],
    "texts with -1": lambda y, known: [str(each) if has else -1 for each, has in zip(y, known, strict=True)],
    "series": lambda y, known: pd.Series(y).where(known),
    "nullable": lambda y, known: pd.Series(y, dtype="Int64").where(known),
    "strings": lambda y, known: pd.Series(y).astype("string").where(known),
    "categorical": lambda y, known: pd.Categorical(pd.Series(y).astype(str).where(known)),
    "categorical series": lambda y, known: pd.Series(y, dtype="category").where(known),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_only_labelled_rows_are_fitted_and_scored(blob_base, partly, spelling):
    x, truth, known = partly
    y, weights = SPELLINGS[spelling](truth, known), np.arange(120.0)
    fitted = lt.FewShotClassifier(blob_base).fit(x, y)
    assert fitted.classes_.astype(int).tolist() == list(range(6))
    is_right = lt.FewShotClassifier(blob_base).fit(x[known], truth[known]).predict(x[known]) == truth[known]
    assert fitted.score(x, y) == pytest.approx(is_right.mean())
    assert fitted.score(x, y, weights) == pytest.approx(np.average(is_right, weights=weights[known]))


def test_the_fitted_classes_say_whether_minus_one_is_a_label(blob_base, partly):
    x, truth, known = partly
    signs = np.where(truth == 1, 1, -1)
    binary = lt.FewShotClassifier(blob_base).fit(x, np.where(known, signs, np.nan))
    assert binary.score(x, signs) == np.mean(binary.predict(x) == signs)
    of_six = lt.FewShotClassifier(blob_base).fit(x, truth)
    assert of_six.score(x, signs) == np.mean(of_six.predict(x[truth == 1]) == 1)
    with pytest.raises(ValueError, match="nothing to score"):
        of_six.score(x, np.full(120, -1))


def test_model_selection_leaves_unlabelled_rows_out_of_the_score(blob_base, partly):
    x, truth, known = partly
    classifier, folds = lt.FewShotClassifier(blob_base), KFold(2)
    expected = [
        np.mean((clone(classifier).fit(x[a][known[a]], truth[a][known[a]]).predict(x[b]) == truth[b])[known[b]])
        for a, b in folds.split(x)
    ]
    assert cross_val_score(classifier, x, np.where(known, truth, np.nan), cv=folds) == pytest.approx(expected)
    search = GridSearchCV(classifier, {"random_state": np.arange(2)}, cv=folds).fit(x, np.where(known, truth, -1))
    assert search.best_score_ == pytest.approx(np.mean(expected))


@pytest.mark.parametrize("setting", [{"steps": 5}, {"latents": 2}, {"device": "tpu"}])
def test_settings_beside_a_given_model_are_not_ignored(blob_base, partly, setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        lt.LatentTransformer(blob_base, **setting).fit(partly[0])
