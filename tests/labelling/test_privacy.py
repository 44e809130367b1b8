"""What is saved or exported holds nobody's rows or ids, unless the examples are kept."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
import safetensors.numpy
import torch

import latentune as lt
from latentune.store.cache import stamp_of
from latentune.vae.seen_labels import were_seen

COLUMNS = 16
QUICK = ["--steps", 10, "--latents", 4]


@pytest.fixture(scope="module")
def patients():
    """The first 60 of 300 have labels."""
    random, truth = np.random.default_rng(0), np.arange(300) % 3
    values = random.normal(size=(300, COLUMNS))
    values[:, :3] += 4 * np.eye(3)[truth]
    frame = pd.DataFrame(100 + 10 * values, columns=[f"x{column:02}" for column in range(COLUMNS)]).round(3)
    labels = np.where(frame.index < 60, np.array(["ill", "well", "better"])[truth], "")
    return frame.assign(id=[f"patient-{number}" for number in range(300)], label=labels)


def arrays_in(path):
    if path.suffix == ".onnx":
        graph = onnx.load(path).graph
        constants = [each.t for node in graph.node for each in node.attribute if each.HasField("t")]
        return [onnx.numpy_helper.to_array(tensor) for tensor in [*graph.initializer, *constants]]
    return [array for file in path.glob("*.safetensors") for array in safetensors.numpy.load_file(file).values()]


def rows_found(patients, path):
    """How many patients some stored vector repeats, whatever scale each column was given."""
    values = patients.filter(like="x").to_numpy()
    values = (values - values.mean(0)) / values.std(0)
    values = values / np.linalg.norm(values, axis=1, keepdims=True)
    found = np.zeros(len(values), bool)
    for array in arrays_in(path):
        for vectors in (array, array.T):
            if vectors.ndim == 2 and vectors.shape[1] >= COLUMNS and len(vectors) > 1:
                vectors = vectors[:, :COLUMNS].astype(float)
                for scaled in (vectors, vectors / (vectors.std(0) + 1e-9)):
                    directions = scaled / (np.linalg.norm(scaled, axis=1, keepdims=True) + 1e-9)
                    found |= np.abs(values @ directions.T).max(1) > 0.96
    return int(found.sum())


def bytes_of(path):
    return b"".join(file.read_bytes() for file in ([path] if path.is_file() else path.iterdir()))


@pytest.mark.parametrize("keep_examples", [False, True])
def test_the_folder_and_its_export_hold_rows_only_if_asked_to(cli, patients, tmp_path, keep_examples):
    Path("ward-7").mkdir()
    patients.to_csv("ward-7/data.csv", index=False)
    flags = ["--keep-examples"] * keep_examples
    cli("label", tmp_path / "ward-7/data.csv", "-o", "labels.csv", "--save-model", "model", *flags, *QUICK)
    assert cli("export", "model", "-o", "model.onnx", "--json")["holds_examples"] == keep_examples
    assert cli("info", "model", "--json")["holds_examples"] == keep_examples
    folder, exported = Path("model"), Path("model.onnx")
    for path in (folder, exported):
        assert rows_found(patients, path) >= 55 if keep_examples else rows_found(patients, path) == 0
        assert (b"It holds rows" in bytes_of(path)) == keep_examples
        assert b"ward-7" not in bytes_of(path)
        numbers = set(map(float, re.findall(rb"\d+\.\d{3}\b", bytes_of(path))))
        assert not numbers & set(patients.filter(like="x").to_numpy().ravel())
    assert (b"patient-" in bytes_of(folder)) == keep_examples
    assert b"patient-" not in bytes_of(exported)
    again = pd.DataFrame(cli("classify", "ward-7/data.csv", "-m", "model", "--json")["rows"])[60:]
    assert np.mean(again["label"].to_numpy() == pd.read_csv("labels.csv")["label"]) >= (1 if keep_examples else 0.97)


def test_the_summary_of_a_student_names_no_item_of_a_new_class(patients, tmp_path):
    far = patients.assign(x02=patients["x02"] + 100 * (patients.index % 3 == 2)).replace("better", "")
    labeller = lt.Labeller(steps=10).fit(far)
    assert "Look at 'patient-" in str(labeller)
    labeller.save(tmp_path / "model")
    loaded = lt.Labeller.load(tmp_path / "model")
    assert b"patient-" not in bytes_of(tmp_path / "model")
    assert "may be a new class" in str(loaded)
    assert np.mean(loaded.assess(far)["status"][2::3] == "novel") > 0.9
    with pytest.raises(lt.LatentuneError, match="saved without its examples"):
        loaded.out_of_fold  # noqa: B018


def test_every_way_to_a_saved_labeller_is_safe_by_default(patients, tmp_path):
    result = lt.label(patients, keep_model=True, steps=10)
    result.labeller.save(tmp_path / "kept", keep_examples=True)
    kept = lt.Labeller.load(tmp_path / "kept")
    kept.save(tmp_path / "copy")
    assert lt.load_model(tmp_path / "copy").describe()["holds_examples"]
    with pytest.raises(lt.LatentuneError, match=r"fit\(data\)"):
        kept.save(tmp_path / "student", keep_examples=False)
    adapter = lt.finetune(kept.model, patients, freeze=True, steps=1)
    assert adapter.contents().base  # it needs no folder that holds rows
    trained = lt.pretrain(patients, kept.model, steps=1)
    for model in (result.model, result.labeller.model, kept.fit(patients).model, adapter, trained):
        contents = model.contents()
        assert not model.describe()["holds_examples"]
        assert not (contents.base and contents.base.predictor)


def test_keeping_examples_needs_a_model_to_keep_them_in(cli):
    assert "--save-model" in cli("label", "digits", "--keep-examples", status=2)


@pytest.fixture(scope="module")
def vae(patients):
    return lt.pretrain(patients, latents=8, steps=30)


def examples_among_prototypes(model, data):
    prototypes = model.predictor.head.prototypes.gaussians.mean
    return int((torch.cdist(prototypes, torch.tensor(model.embed(data).mean)).amin(1) < 1e-2).sum())


@pytest.mark.parametrize(("method", "labelled", "copies"), [("gcn", 3, 0), ("gcn", 3, 2), ("matching", 30, 0)])
def test_no_prototype_is_one_item(vae, patients, method, labelled, copies):
    data = patients.assign(label=patients["label"].where(patients.index < labelled, "")).drop(columns="id")
    data = pd.concat([data, *[data[:labelled].assign(label="")] * copies], ignore_index=True)
    default, exact = (lt.finetune(vae, data, method=method, steps=2, keep_examples=keep) for keep in (False, True))
    assert examples_among_prototypes(default, data) == 0
    assert examples_among_prototypes(exact, data) > 0
    assert [model.describe()["holds_examples"] for model in (default, exact)] == [False, True]
    assert default.describe()["class_names"] == exact.describe()["class_names"]


@pytest.mark.parametrize("rows", [3, 58])
def test_examples_that_cannot_be_hidden_are_not_kept_or_mixed_with_other_classes(vae, patients, capsys, rows):
    data = patients[:rows].assign(label=["rare", *patients["label"][1:rows]])
    assert lt.finetune(vae, data, steps=1).describe()["classes"] == 0
    assert "--keep-examples" in capsys.readouterr().err


def test_classes_of_two_examples_keep_their_own_prototypes(vae, patients):
    data = patients.assign(label=patients["label"].where(patients.index < 6, ""))
    default, exact = (lt.finetune(vae, data, steps=1, keep_examples=keep) for keep in (False, True))
    pd.testing.assert_frame_equal(lt.classify(default, data), lt.classify(exact, data), atol=1e-4)


def test_a_student_keeps_nothing_of_a_value_that_stands_alone():
    scalers = []
    for value in (1234.56, 1400.0):
        x = np.random.default_rng(0).normal(size=(50, 4)) * [1, 1, 1, 0]
        x[17, 3] = value
        labeller = lt.Labeller(steps=2).fit(lt.load_data(x, labels=["a", "b"] * 10 + [""] * 30))
        with torch.inference_mode():  # which must not stop the student's training
            scalers.append(labeller.model.predictor.head.scaler)
    assert scalers[0].mean[3] == scalers[1].mean[3]
    assert (scalers[0].centres[:, 3].abs() < 1e-3).all()


def test_an_old_model_is_saved_again_without_its_hashes_of_ids(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "stored" / "format-2.zip", tmp_path)
    old = lt.load_model(tmp_path / "table")
    assert old.config.seen_labels.items
    old.save(tmp_path / "again")
    again = lt.load_model(tmp_path / "again")
    assert again.config.seen_labels.items == ()
    assert lt.label(tmp_path / "table.csv", again).summary["held_out"] == 0


def test_the_hashes_of_a_fine_tuned_model_give_no_id_or_label_away(vae, patients, tmp_path):
    tuned = lt.finetune(vae, patients, steps=1)
    tuned.save(tmp_path / "model")
    hashes = json.loads((tmp_path / "model" / "config.json").read_text())["seen_labels"]["items"]
    guesses = {f"{stamp_of(row.id, row.label) % 2**64:016x}"[: len(hashes[0])] for row in patients[:60].itertuples()}
    assert len(guesses & set(hashes)) < 5
    assert len(hashes[0]) == 4
    renamed = lt.load_data(patients.assign(id=patients.index, label="new"))
    assert were_seen(tuned, renamed)[:60].all()
    assert were_seen(tuned, renamed)[60:].mean() < 0.02


def test_an_adapter_names_its_base_without_the_folders_above(vae, patients, tmp_path):
    vae.save(tmp_path / "study" / "base")
    adapter = lt.finetune(tmp_path / "study" / "base", patients, freeze=True, steps=1)
    adapter.save(tmp_path / "study" / "tuned")
    assert b"study" not in bytes_of(tmp_path / "study" / "tuned")
    (tmp_path / "study").rename(tmp_path / "moved")
    assert lt.load_model(tmp_path / "moved" / "tuned").describe()["fingerprint"] == adapter.describe()["fingerprint"]
