"""Tables with a column for each item."""

import numpy as np
import pandas as pd
import pytest

import latentune as lt

RANDOM = np.random.default_rng(0)
IDS, GENES = [f"cell{number}" for number in range(24)], [f"G{number}" for number in range(90)]
COUNTS = RANDOM.poisson(RANDOM.lognormal(0, 2, (90, 1)), (90, 24))
TABLE = pd.DataFrame(COUNTS, GENES, IDS)
LABELS = ["007", "12"] * 3 + [""] * 18
LABEL_ROW = pd.DataFrame([LABELS], ["label"], IDS)


def values_of(data):
    return data.read(slice(None), data.items.shape)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("pandas.csv", lambda table, path: table.to_csv(path)),
        ("named.tsv.gz", lambda table, path: table.to_csv(path, sep="\t", index_label="gene")),
        ("r.txt", lambda table, path: table.to_csv(path, sep="\t", index_label=False)),
        ("title.csv", lambda table, path: path.write_text(f"Counts\n\n{table.to_csv(index_label='id')}\n")),
        ("book.xlsx", lambda table, path: table.to_excel(path)),
    ],
)
@pytest.mark.parametrize("rows", [[TABLE], [LABEL_ROW, TABLE], [TABLE, LABEL_ROW]], ids=["none", "above", "below"])
def test_each_column_is_an_item(name, write, rows, tmp_path):
    write(pd.concat(rows), tmp_path / name)
    data = lt.load_data(tmp_path / name, transpose=True)
    assert (data.ids.tolist(), list(data.items.columns)) == (IDS, GENES)
    assert data.label_names.tolist() == (LABELS if len(rows) > 1 else [""] * 24)
    np.testing.assert_array_equal(values_of(data), COUNTS.T)


def test_frames_decimal_commas_and_headings_that_are_labels(tmp_path):
    for frame in (TABLE, TABLE.reset_index()):
        np.testing.assert_array_equal(values_of(lt.load_data(frame, transpose=True)), COUNTS.T)
    (TABLE[:9] / 4).set_axis(LABELS[:2] * 12, axis=1).to_csv(
        tmp_path / "a.csv", sep=";", decimal=",", index_label="kind"
    )
    data = lt.load_data(tmp_path / "a.csv", transpose=True, label_column="kind")
    assert data.label_names.tolist() == LABELS[:2] * 12
    np.testing.assert_array_equal(values_of(data), COUNTS[:9].T / 4)


def test_repeated_genes_and_columns_that_describe_them(tmp_path):
    TABLE.assign(symbol=GENES).rename(index={"G1": "G0"}).to_csv(path := tmp_path / "genes.csv")
    with pytest.raises(lt.LatentuneError, match="--drop-column 'symbol'"):
        lt.load_data(path, transpose=True)
    data = lt.load_data(path, transpose=True, drop_columns=["symbol", "G2"])
    assert (len(data), list(data.items.columns)) == (24, ["G0", "G0-1", *GENES[3:]])


def test_hints(tmp_path, capsys):
    TABLE.to_csv(path := tmp_path / "genes.csv")
    pd.DataFrame({"id": IDS, "label": LABELS}).to_csv(sheet := tmp_path / "labels.csv", index=False)
    with pytest.raises(lt.LatentuneError, match="--transpose"):
        lt.load_data(path, labels=sheet)
    assert lt.load_data(path, labels=sheet, transpose=True).label_names.tolist() == LABELS
    many_cells = pd.DataFrame(
        RANDOM.poisson(RANDOM.lognormal(0, 0.5, (90, 1)) * RANDOM.lognormal(0, 2, 24)), None, GENES[:24]
    )
    for table, is_hinted in [(TABLE, True), (pd.concat([TABLE[:5], LABEL_ROW]), True), (many_cells, False)]:
        table.to_csv(path)
        lt.load_data(path)
        assert ("--transpose" in capsys.readouterr().err) == is_hinted


def test_full_gives_a_row_for_each_item(cli):
    pd.concat([LABEL_ROW, TABLE[:9]]).to_csv("genes.csv")
    cli("label", "genes.csv", "--transpose", "--counts", "--full", "-o", "out.csv", "--steps", 2)
    back = pd.read_csv("out.csv", dtype={"label": str}, keep_default_na=False)
    assert (back["id"].tolist(), back["label"].tolist(), back.columns[-1]) == (IDS, LABELS, "latentune_novelty")
    np.testing.assert_array_equal(back[GENES[:9]], COUNTS[:9].T)
