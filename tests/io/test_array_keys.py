"""The ids and labels that an .npz stores."""

import numpy as np
import pytest

import latentune as lt


@pytest.fixture
def load(tmp_path):
    def loaded(arrays, **options):
        np.savez(tmp_path / "a.npz", x=np.eye(3), **arrays)
        return lt.load_data(tmp_path / "a.npz", **options)

    return loaded


@pytest.mark.parametrize(
    ("key", "ids"), [("id", ["2", "0", "1"]), ("ids", [2, 0, 1]), ("ids", [2.0, 0, 1]), ("paths", [b"2", b"0", b"1"])]
)
def test_stored_ids_name_the_items_and_match_labels(key, ids, load, tmp_path, capsys):
    (sheet := tmp_path / "labels.csv").write_text("id,label\n0,cat\n")
    data = load({key: ids}, labels=sheet)
    assert (data.ids.tolist(), data.label_names.tolist()) == (["2", "0", "1"], ["", "cat", ""])
    assert not capsys.readouterr().err


def test_other_keys_are_mentioned_and_can_be_named(load, capsys):
    arrays = {"specimen": ["a", "b", "c"], "species": [4, -1, 5], "names": ["p", "p", "q"], "version": 2}
    assert load(arrays).ids.tolist() == ["0", "1", "2"]
    assert "not reading 'specimen', 'species', 'names'." in capsys.readouterr().err
    data = load(arrays, id_column="specimen", label_column="species", group_column="names")
    assert [list(each) for each in (data.ids, data.label_names, data.groups)] == [[*"abc"], ["4", "", "5"], [*"ppq"]]
    assert load({"labels": ["u", "v", ""]}).classes == ("u", "v")
    with pytest.raises(lt.LatentuneError, match="no key 'kind'"):
        load(arrays, label_column="kind")


@pytest.mark.parametrize(
    ("ids", "cause"),
    [([1, 1, 2], "repeats the id '1'"), (["a", "", "b"], "no id"), ([1, 2], "each of 3"), ([None, 1, 2], "pickled")],
)
def test_bad_ids_are_refused(ids, cause, load):
    with pytest.raises(lt.LatentuneError, match=cause):
        load({"ids": ids})
