"""Data and labels as Python callers hold them."""

import numpy as np
import pandas as pd
import polars
import pyarrow
import pytest
import torch
from conftest import write_image
from PIL import Image
from scipy import sparse

import latentune as lt

COLUMNS = {"id": [7, 8, 2**60 + 1], "x": [0.5, None, 2.0], "site": ["a", "b", None], "label": [1, None, -1]}
PIXELS = np.arange(3 * 48, dtype=np.uint8).reshape(3, 6, 8)


@pytest.mark.parametrize("frame", [polars.DataFrame, polars.LazyFrame, pyarrow.table, pd.DataFrame])
def test_frames_of_any_library(frame):
    data = lt.load_data(frame(COLUMNS))
    assert data.ids.tolist() == ["7", "8", str(2**60 + 1)]
    assert data.label_names.tolist() == ["1", "", "-1"]
    np.testing.assert_array_equal(data.items.find("x").numbers, [0.5, np.nan, 2])
    assert data.items.find("site").texts().tolist() == ["a", "b", ""]


def test_the_index_gives_the_ids(tmp_path, capsys):
    frame = pd.DataFrame({"x": [0.5, 1.5, 2.0]})
    assert lt.load_data(frame.iloc[[2, 0, 1]]).ids.tolist() == list("201")
    frame.set_axis(pd.Index(list("abc"), name="sample")).to_parquet(tmp_path / "t.parquet")
    assert lt.load_data(tmp_path / "t.parquet").ids.tolist() == list("abc")
    assert lt.load_data(pd.concat([frame, frame])).ids.tolist() == list("012345")
    assert "repeats" in capsys.readouterr().err


def test_new_labels_may_have_blanks_but_not_another_length():
    data = lt.load_data(np.zeros((5, 2)))
    assert data.with_labels(["a", "", None, np.nan, "c"]).label_names.tolist() == ["a", "", "", "", "c"]
    with pytest.raises(lt.LatentuneError, match="has 5 items"):
        data.with_labels(["a", "b"])


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        (["a", "b", "c", np.nan, None, ""], ["a", "b", "c"]),
        (pd.array([3, 1, 2, None, None, -1], "Int64"), [1, 2, 3]),
        (pd.Series([3, 1, 2, None, None, None], dtype="Int64"), [1, 2, 3]),
        (np.array([3, 1, 2, np.nan, np.nan, -1]), [1, 2, 3]),
    ],
)
def test_the_classifier_takes_blanks_as_no_label(blob_base, y, classes):
    assert lt.FewShotClassifier(blob_base).fit(np.eye(6, 10), y).classes_.tolist() == classes


def test_a_sparse_matrix():
    np.testing.assert_array_equal(lt.load_data(sparse.coo_matrix(np.eye(3))).read([2, 0], (3,)), np.eye(3)[[2, 0]])


def test_pictures_paths_and_torchs_data_sets(tmp_path):
    paths = [tmp_path / f"{name}.png" for name in "cab"]
    for path, pixels in zip(paths, PIXELS, strict=True):
        write_image(path, pixels)
    pictures = list(map(Image.fromarray, PIXELS))
    tensors = torch.utils.data.TensorDataset(torch.tensor(PIXELS)[:, None], torch.tensor([4, -1, 5]))
    for source in (paths, pd.Series(map(str, paths)), pictures, tensors, torch.utils.data.StackDataset(image=pictures)):
        np.testing.assert_array_equal(lt.load_data(source).read(slice(None), (6, 8, 1))[..., 0], PIXELS)
    assert lt.load_data(paths).ids.tolist() == list(map(str, paths))
    assert lt.load_data(tensors).label_names.tolist() == ["4", "", "5"]
    assert lt.load_data(pictures[0]).items.shape == (6, 8, 1)
