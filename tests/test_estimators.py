import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import latentune as lt


@pytest.mark.parametrize("kind", [pytest.param("FewShotClassifier", marks=pytest.mark.slow), "LatentTransformer"])
def test_scikit_learns_own_checks(kind):
    check_estimator(getattr(lt, kind)(latents=4, steps=2, device="cpu"), on_skip=None)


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
