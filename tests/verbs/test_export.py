import json

import numpy as np
import onnxruntime
import pandas as pd
import pytest

import latentune as lt


def assert_agrees(path, x, model, data):
    session = onnxruntime.InferenceSession(path)
    mean, variance, probabilities = session.run(None, {"x": x.astype(np.float32)})
    embedding, labelled = model.embed(data), lt.classify(model, data)
    np.testing.assert_allclose(mean, embedding.mean, atol=1e-3)
    np.testing.assert_allclose(variance, embedding.variance, rtol=1e-3)
    np.testing.assert_allclose(probabilities.max(1), labelled["confidence"], atol=1e-3)
    classes = np.array(json.loads(session.get_modelmeta().custom_metadata_map["classes"]))
    assert classes[probabilities.argmax(1)].tolist() == labelled["label"].tolist()


@pytest.mark.slow
def test_images(cli, base, few):
    model, data = lt.decorrelate(lt.finetune(base, few, method="lrn", views=2, steps=5), few), few.subset(slice(40))
    model.save("model")
    assert cli("export", "-m", "model", "-o", "model.onnx", "--json")["input_shape"] == [1, 8, 8]
    assert_agrees("model.onnx", data.read(slice(None), (8, 8, 1)).transpose(0, 3, 1, 2) / 255, model, data)
    assert "--force" in cli("export", "model", "-o", "model.onnx", status=2)


@pytest.mark.slow
def test_a_labeller_of_images(few, tmp_path):
    model, data = lt.Labeller(steps=10, batch_size=32).fit(few.subset(slice(400))).model, few.subset(slice(380, 420))
    lt.export(model, tmp_path / "model.onnx")
    assert_agrees(tmp_path / "model.onnx", data.read(slice(None), (8, 8, 1)).transpose(0, 3, 1, 2) / 255, model, data)


@pytest.mark.parametrize("verb", ["finetune", "label"])
def test_a_table_with_missing_cells(tmp_path, verb):
    x = np.column_stack([np.arange(60) % 3, np.random.default_rng(0).normal(50, 9, 60), np.arange(60) % 2])
    x[[1, 2, 3], [0, 1, 2]] = np.nan
    frame = pd.DataFrame(x, columns=["site", "dose", "sick"]).assign(label=np.arange(60) % 3)
    frame = frame.assign(site=frame["site"].map(dict(enumerate("abc"))), sick=frame["sick"].map({0: "no", 1: "yes"}))
    model = lt.finetune(lt.pretrain(frame, steps=5), frame, method="matching", steps=5)
    if verb == "label":
        model = lt.Labeller(model).fit(frame).model
    lt.export(model, tmp_path / "model.onnx")
    assert_agrees(tmp_path / "model.onnx", x, model, frame)
