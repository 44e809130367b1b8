"""Single-cell files: what is read from them, and the copy that goes back."""

import gzip
import io
import sys
import tracemalloc
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from conftest import disk_full_at
from scipy import sparse
from scipy.io import mmwrite

import latentune as lt
from latentune.preprocessing.tables import TablePreprocessing

CELLS, GENES = 45, 24
BARCODES = [f"AAC{number:03}-1" for number in range(CELLS)]
SYMBOLS = [f"G{number}" for number in range(GENES)]
TRUTH = np.array(["B", "NK", "T"])[np.arange(CELLS) % 3]
GIVEN = np.where(np.arange(CELLS) < 12, TRUTH, "")
COUNTS = np.random.default_rng(0).poisson(1 + 20 * (np.arange(CELLS)[:, None] % 3 == np.arange(GENES) % 6)).astype("f4")
LOGS = np.log1p(COUNTS)
OURS = [f"latentune_{name}" for name in ("label", "confidence", "status", "runner_up", "novelty")]

pytestmark = pytest.mark.filterwarnings("ignore:::anndata", "ignore:.*names are not unique", "ignore:.*infer_string")


def cells_of(matrix=COUNTS, genes=SYMBOLS, barcodes=BARCODES, **parts):
    obs = {
        "label": pd.Categorical([label or None for label in GIVEN], ["B", "NK", "T", "unused"]),
        "cluster": pd.Categorical(TRUTH),
        "donor": [f"d{number % 4}" for number in range(CELLS)],
        "depth": COUNTS.sum(1),
    }
    return anndata.AnnData(matrix, pd.DataFrame(obs, index=barcodes), pd.DataFrame(index=genes), **parts)


def saved(path, *arguments, **parts):
    with pd.option_context("future.infer_string", False):  # anndata cannot write pandas 3's text
        cells = cells_of(*arguments, **parts)
        cells.write_h5ad(path, compression="gzip")
    return path


def saved_by_0_6(path):
    with h5py.File(path, "w") as file:
        matrix, group = sparse.csr_matrix(COUNTS), file.create_group("X")
        group.attrs.update(h5sparse_format="csr", h5sparse_shape=matrix.shape)
        group.update(data=matrix.data, indices=matrix.indices, indptr=matrix.indptr)
        codes = np.searchsorted(["", "B", "NK", "T"], GIVEN) - 1
        file["obs"] = np.rec.fromarrays([np.array(BARCODES, "S"), codes.astype("i1")], names="index,label")
        file["var"] = np.rec.fromarrays([np.array(SYMBOLS, "S"), np.zeros(GENES, "i1")], names="index,genome")
        file["uns/label_categories"] = np.array(["B", "NK", "T"], "S")
        file["uns/genome_categories"] = np.array(["hg19", "mm10"], "S")
    return path


def saved_by_0_7(path):
    with h5py.File(path, "w") as file:
        file["X"] = COUNTS
        for name, index, column in (("obs", BARCODES, "label"), ("var", SYMBOLS, "genome")):
            frame = file.create_group(name)
            frame.attrs.update({"encoding-type": "dataframe", "encoding-version": "0.1.0", "_index": "_index"})
            frame.attrs["column-order"] = [column]
            frame["_index"] = np.array(index, h5py.string_dtype())
            texts = pd.Categorical([label or None for label in GIVEN] if name == "obs" else ["hg19"] * GENES)
            frame[column] = texts.codes
            frame[f"__categories/{column}"] = np.array(texts.categories.tolist(), h5py.string_dtype())
            frame[f"__categories/{column}"].attrs["ordered"] = False
            frame[column].attrs["categories"] = frame[f"__categories/{column}"].ref
    return path


def tenx(folder, counts=COUNTS, kinds=None, prefix=""):
    """Cell Ranger 2's files, or with the `kinds` of the features, those of later versions."""
    folder.mkdir(exist_ok=True)
    mmwrite(matrix := io.BytesIO(), sparse.coo_matrix(counts.T.astype(int)))
    genes = [[f"ENSG{n}", symbol, *([kinds[n]] if kinds else [])] for n, symbol in enumerate(SYMBOLS)]
    files = {
        "matrix.mtx": matrix.getvalue(),
        "barcodes.tsv": "\n".join(BARCODES).encode(),
        "features.tsv" if kinds else "genes.tsv": "\n".join(map("\t".join, genes)).encode(),
    }
    for name, content in files.items():
        (folder / f"{prefix}{name}{'.gz' * bool(kinds)}").write_bytes(gzip.compress(content) if kinds else content)
    return folder


def values_of(data):
    return data.read(slice(None), data.items.shape)


def inputs_of(data, preprocessing=None):
    return (preprocessing or TablePreprocessing.fit(data)).prepare(data, slice(None)).numpy()


@pytest.fixture(scope="module")
def result():
    return lt.label(cells_of(), steps=2, keep_model=True, keep_examples=True)


@pytest.mark.parametrize(
    "make",
    [
        saved,
        lambda path: saved(path, sparse.csr_matrix(COUNTS)),
        lambda path: saved(path, sparse.csc_matrix(COUNTS.astype(int))),
        lambda path: anndata.read_h5ad(saved(path, sparse.csr_matrix(COUNTS)), backed="r"),
        lambda path: cells_of(),
        saved_by_0_6,
        saved_by_0_7,
    ],
    ids=["dense", "csr", "csc", "backed", "in memory", "0.6", "0.7"],
)
def test_each_layout_is_read_as_a_table_of_its_counts_would_be(make, tmp_path):
    data = lt.load_data(make(tmp_path / "cells.h5ad"))
    assert (data.ids.tolist(), data.label_names.tolist()) == (BARCODES, GIVEN.tolist())
    assert data.classes == ("B", "NK", "T")
    table = lt.load_data(pd.DataFrame(COUNTS, columns=SYMBOLS), counts=True)
    np.testing.assert_allclose(inputs_of(data), inputs_of(table), atol=1e-6)


def test_obs_gives_labels_and_groups_and_otherwise_only_describes(tmp_path):
    data = lt.load_data(cells_of(), label_column="cluster", group_column="donor", drop_columns=["G0", "depth"])
    assert data.label_names.tolist() == TRUTH.tolist()
    assert TablePreprocessing.fit(data).columns == SYMBOLS[1:]
    part = data.subset([5, 2])
    assert part.groups.tolist() == part.metadata["donor"].tolist() == ["d1", "d2"]
    (sheet := tmp_path / "labels.csv").write_text(f"barcode,type\n{BARCODES[7]},x\n{BARCODES[3]},y\n")
    data = lt.load_data(cells_of(), labels=sheet, id_column="barcode", label_column="type", group_column="donor")
    assert (data.labelled.tolist(), data.label_names[7], data.groups[3]) == ([3, 7], "x", "d3")
    with pytest.raises(lt.LatentuneError, match=r"no column 'type' in obs.*'cluster'"):
        lt.load_data(cells_of(), label_column="type")
    with pytest.raises(lt.LatentuneError, match=r"--label-column.*'cluster'"):
        lt.label(cells_of()[12:])


def test_repeated_names(capsys):
    data = lt.load_data(cells_of(genes=["A", "A", "A-1", *SYMBOLS[3:]], barcodes=[BARCODES[1], *BARCODES[1:]]))
    assert len(set(data.items.column_names)) == GENES
    assert data.items.column_names[:2] == ("A", "A-1")
    assert data.ids[:2].tolist() == ["0", "1"]
    assert "more than one gene called 'A'" in capsys.readouterr().err


def test_counts_are_told_from_other_values_and_layers_are_named(capsys):
    cells = cells_of(LOGS - LOGS.mean(0), layers={"counts": sparse.csr_matrix(COUNTS)})
    cells.raw = cells_of(LOGS)
    cells = cells[:, :20]
    for layer, holds, kind in [(None, "scaled", "number"), ("raw", "normalised", "number"), ("counts", "raw", "count")]:
        data = lt.load_data(cells, layer=layer)
        assert data.describe()["holds"].startswith(holds)
        assert data.items.shape == (GENES if layer == "raw" else 20,)
        assert {feature.kind for feature in TablePreprocessing.fit(data).features} == {kind}
    assert "'counts', 'raw', which --layer can name" in capsys.readouterr().err
    assert len(lt.load_data(cells, layer="counts", counts=True)) == CELLS
    for options, cause in [({"counts": True}, "not counts.*--layer"), ({"layer": "spliced"}, "no matrix 'spliced'")]:
        with pytest.raises(lt.LatentuneError, match=cause):
            lt.load_data(cells, **options)


def test_later_files_are_matched_by_gene_name(result, capsys):
    expected = lt.classify(result.model, cells_of())
    assert (expected["label"] == TRUTH).all()
    shuffled = cells_of(np.hstack([COUNTS[:, ::-1], COUNTS[:, :1]]), [*SYMBOLS[::-1], "new"])
    pd.testing.assert_frame_equal(lt.classify(result.model, shuffled), expected)
    assert (lt.classify(result.model, cells_of()[:, 3:])["label"] == TRUTH).all()
    assert "lacks 3 of the model's genes" in capsys.readouterr().err
    with pytest.raises(lt.LatentuneError, match=r"lacks most.*named like 'ENSG0'"):
        lt.classify(result.model, cells_of(genes=[f"ENSG{number}" for number in range(GENES)]))


@pytest.mark.parametrize(("first", "later"), [(COUNTS, LOGS), (LOGS, COUNTS), (LOGS, LOGS - 1)])
def test_a_later_file_on_another_scale_is_refused(first, later):
    preprocessing = TablePreprocessing.fit(lt.load_data(cells_of(first)))
    with pytest.raises(lt.LatentuneError, match=r"but the model was trained on.*--layer"):
        inputs_of(lt.load_data(cells_of(later)), preprocessing)


def test_a_wide_matrix_is_read_by_its_highly_variable_genes(monkeypatch):
    monkeypatch.setattr("latentune.preprocessing.genes.MOST_GENES", 12)
    cells = cells_of(sparse.csr_matrix(COUNTS))
    assert TablePreprocessing.fit(lt.load_data(cells)).columns == [g for n, g in enumerate(SYMBOLS) if n % 6 < 3]
    cells.var["highly_variable"] = np.arange(GENES) < 5
    assert TablePreprocessing.fit(lt.load_data(cells)).columns == SYMBOLS[:5]


@pytest.mark.slow
def test_a_sparse_matrix_is_never_dense_whole(monkeypatch):
    monkeypatch.setattr("latentune.preprocessing.genes.MOST_GENES", 50)
    random, side = np.random.default_rng(0), 6000
    matrix = sparse.csr_matrix((np.ones(10**5, "f4"), random.integers(side, size=(2, 10**5))), (side, side))
    inputs_of(lt.load_data(cells_of()))  # for its imports
    tracemalloc.start()
    inputs_of(lt.load_data(anndata.AnnData(matrix)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * side * side / 3


def test_10x_folders(tmp_path, capsys):
    old = lt.load_data(tenx(tmp_path / "v2"))
    assert (old.ids.tolist(), list(old.items.column_names)) == (BARCODES, SYMBOLS)
    np.testing.assert_array_equal(values_of(old), COUNTS)
    kinds = ["Gene Expression"] * 20 + ["Antibody Capture"] * 4
    np.testing.assert_array_equal(values_of(lt.load_data(tenx(tmp_path / "v3", kinds=kinds))), COUNTS[:, :20])
    assert "leaving out 4 features of 'Antibody Capture'" in capsys.readouterr().err
    for sample in ("GSM1_", "GSM2_"):
        tenx(tmp_path / "geo", kinds=kinds, prefix=sample)
    assert len(lt.load_data(tmp_path / "geo/GSM2_matrix.mtx.gz")) == CELLS
    (tmp_path / "v2/barcodes.tsv").write_text("\n".join(BARCODES[1:]))
    (tmp_path / "v3/features.tsv.gz").unlink()
    tenx(tmp_path / "raw", COUNTS * (np.arange(CELLS) < 9)[:, None])
    (tenx(tmp_path / "cut") / "matrix.mtx").write_text(
        "%%MatrixMarket matrix coordinate integer general\n24 45 9\n1 1 1"
    )
    causes = {"geo": "several samples", "v2": "44 barcodes", "v3": "features.tsv", "raw": "filtered", "cut": "again"}
    for folder, cause in causes.items():
        with pytest.raises(lt.LatentuneError, match=cause):
            lt.load_data(tmp_path / folder)


def _link(file, other):
    file["uns/more"] = h5py.ExternalLink(other, "/obs")


def _store_outside(file, other):
    file.create_dataset("uns/more", (8,), "u1", external=[(other, 0, 8)])


def _map_outside(file, other):
    layout = h5py.VirtualLayout((CELLS,), "f4")
    layout[:] = h5py.VirtualSource(other, "obs/depth", (CELLS,))
    file.create_virtual_dataset("uns/more", layout)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (_link, "another file"),
        (_store_outside, "another file"),
        (_map_outside, "another file"),
        (lambda file, _: file.create_dataset("uns/more", (10**6, 10**6), "u1", chunks=(9, 9)), "past the limit"),
        (lambda file, _: file["X/indices"].write_direct(np.array([10**6]), dest_sel=0), "damaged"),
        (lambda file, _: file.pop("obs"), "Cannot read"),
        (lambda file, _: file.pop("X"), "no matrix 'X'"),
    ],
)
def test_a_bad_file_is_refused(spoil, cause, tmp_path):
    path = saved(tmp_path / "cells.h5ad", sparse.csr_matrix(COUNTS))
    (other := tmp_path / "other.h5ad").write_bytes(path.read_bytes())
    with h5py.File(path, "r+") as file:
        spoil(file, str(other))
    with pytest.raises(lt.LatentuneError, match=cause):
        lt.load_data(path)


def test_the_extra_is_named(tmp_path, monkeypatch):
    path = saved(tmp_path / "cells.h5ad")
    monkeypatch.setitem(sys.modules, "anndata", None)
    assert len(lt.load_data(COUNTS)) == CELLS
    with pytest.raises(lt.LatentuneError, match="'single-cell' extra"):
        lt.load_data(path)


def contents(path):
    found = {}

    def add(name, member):
        attributes = {key: np.asarray(value).tolist() for key, value in member.attrs.items()}
        is_array = isinstance(member, h5py.Dataset)
        found[name] = (attributes, is_array and (np.asarray(member[()]).tolist(), member.compression))

    with h5py.File(path) as file:
        file.visititems(add)
    return found


def test_full_adds_our_columns_to_a_copy_and_changes_nothing_else(cli):
    path = saved(Path("cells.h5ad"), sparse.csr_matrix(COUNTS), layers={"logs": LOGS}, uns={"note": "hers"})
    before = path.read_bytes()
    cli("label", path, "--full", "-o", "out.h5ad", "--steps", 2)
    assert path.read_bytes() == before
    obs = anndata.read_h5ad("out.h5ad").obs
    assert list(obs) == ["label", "cluster", "donor", "depth", *OURS]
    assert obs["latentune_label"].tolist() == TRUTH.tolist()
    hers, copied = contents(path), contents("out.h5ad")
    assert [name for name in hers if copied[name] != hers[name]] == ["obs"]  # its list of columns


def test_classify_hands_back_a_copy_or_obs_as_a_table(cli, result):
    result.model.save("model")
    result.save_full("first.h5ad")
    cli("classify", "first.h5ad", "-m", "model", "--full", "-o", "out.h5ad")
    assert list(anndata.read_h5ad("out.h5ad").obs) == ["label", "cluster", "donor", "depth", *OURS]
    cli("classify", "first.h5ad", "-m", "model", "--full", "-o", "out.csv")
    table = pd.read_csv("out.csv", keep_default_na=False)
    assert list(table) == ["id", "label", "cluster", "donor", "depth", *OURS]
    assert table[["id", "label", "latentune_label"]].T.to_numpy().tolist() == [BARCODES, list(GIVEN), list(TRUTH)]
    assert cli("classify", "first.h5ad", "-m", "model", "--full").splitlines()[1].startswith(BARCODES[0])


@pytest.mark.parametrize("make", [saved_by_0_6, saved_by_0_7, lambda path: tenx(path.with_suffix(""))])
def test_older_layouts_and_10x_folders_go_back_in_todays(make, cli, result, tmp_path):
    result.model.save("model")
    cli("classify", make(tmp_path / "cells.h5ad"), "-m", "model", "--full", "-o", "out.h5ad")
    copy = anndata.read_h5ad("out.h5ad")
    assert (copy.obs_names.tolist(), copy.obs["latentune_label"].tolist()) == (BARCODES, TRUTH.tolist())
    assert copy.var.iloc[0].tolist() in (["hg19"], ["ENSG0"])
    np.testing.assert_array_equal(sparse.csr_matrix(copy.X).toarray(), COUNTS)


def test_an_anndata_in_memory_is_not_changed(result, tmp_path):
    cells = cells_of(uns={"markers": pd.DataFrame({"gene": ["G0", None]})})
    cells.raw = cells
    part = lt.label(lt.load_data(cells).subset(np.arange(20)[::-1]), result.model)
    part.save_full(tmp_path / "out.h5ad")
    assert list(cells.obs) == ["label", "cluster", "donor", "depth"]
    assert part.full.index.tolist() == BARCODES[19::-1]
    copy = anndata.read_h5ad(tmp_path / "out.h5ad")
    assert copy.obs["latentune_label"].dropna().tolist() == TRUTH[:20].tolist()
    assert (copy.raw.var_names.tolist(), copy.uns["markers"]["gene"].isna().tolist()) == (SYMBOLS, [False, True])


def test_what_cannot_be_written_is_found_out_before_training(cli, monkeypatch):
    monkeypatch.setattr(lt.Labeller, "fit", lambda *_: pytest.fail("It trained."))
    saved("cells.h5ad")
    pd.DataFrame(COUNTS, columns=SYMBOLS).assign(label=GIVEN).to_csv("cells.csv")
    assert "Add --full" in cli("label", "cells.h5ad", "-o", "out.h5ad", status=2)
    assert "also an input" in cli("label", "cells.h5ad", "--full", "-o", "cells.h5ad", "--force", status=2)
    assert "not single-cell" in cli("label", "cells.csv", "--full", "-o", "out.h5ad", status=2)
    with disk_full_at(5000):
        assert "Cannot write out.h5ad" in cli("label", "cells.h5ad", "--full", "-o", "out.h5ad", status=2)
    assert sorted(path.name for path in Path().iterdir()) == ["cells.csv", "cells.h5ad"]
