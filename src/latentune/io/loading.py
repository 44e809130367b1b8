"""From whatever the user has to a `Dataset`."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Protocol

import numpy as np
import pandas as pd

from latentune.data import Dataset, TableItems
from latentune.data.expression import ExpressionItems
from latentune.data.tables.table import Hints
from latentune.files import as_path
from latentune.io.named import NAMED
from latentune.io.readers import annotations, checks, coders, ticks, transposed
from latentune.io.readers.arrays import read_arrays, read_object, with_labels_from
from latentune.io.readers.file_columns import Remembered
from latentune.io.readers.files import dataset_of_files, list_file, list_folder, list_zip, without_unreadable
from latentune.io.readers.frames import as_pandas
from latentune.io.readers.grids.finding import read_grid
from latentune.io.readers.single_cell import is_single_cell, read_single_cell
from latentune.io.readers.table_files import READ_SUFFIXES, TEXT_SUFFIXES, suffix_of
from latentune.io.readers.tables import REMEMBERED, Roles, holds_one_table, read_frame, read_table
from latentune.messages import LatentuneError, some_of
from latentune.options import ClassFolder, check_at_least, check_choice, refuse_unused

#: A `Dataset`, a path, the name of a data set, a data frame, or items in memory.
Data = Any
Names = Sequence[str] | str | None
FileColumn = str | Literal[False] | None


class ReadsSheets(Protocol):
    @property
    def file_column(self) -> FileColumn:
        """As `load_data` takes it."""

    @property
    def roles(self) -> dict[str, str]:
        """As a `Dataset` has them."""


def load_data(
    source: Data,
    *,
    labels: Any = None,
    checked: Any = None,
    labelled_fraction: float | None = None,
    seed: int = 0,
    id_column: str | None = None,
    label_column: Names = None,
    sequence_column: str | None = None,
    group_column: str | None = None,
    drop_columns: Names = None,
    file_column: str | Literal[False] | None = None,
    use_columns: Names = None,
    skip_bad: bool = False,
    unlabelled: Names = None,
    class_folder: ClassFolder | None = None,
    text_columns: Names = None,
    text_backbone: str | None = None,
    counts: bool = False,
    encoding: str | None = None,
    transpose: bool = False,
    layer: str | None = None,
) -> Dataset:
    """Reads a folder or zip of images or sounds, a table, a video, single-cell data, a named set, or data in memory.

    Args:
        source: A path, a name such as "digits", a data frame, an AnnData, an array or tensor, a list of images, or a
            `Dataset`.
        labels: Replaces the data's own: one label an item, or the path of a table with columns `id` and `label`. A list
            of such paths is of several coders, and a label is used if most of an item's coders gave it.
        checked: The true labels of items that were drawn at random: the path of such a table, a frame like it, or
            labels by id. They measure a labelling, and are not trained on.
        labelled_fraction: Keeps only this share of each class's labels, and hides the rest.
        seed: Chooses which labels `labelled_fraction` keeps.
        id_column: The column of ids, if it is not called `id`.
        label_column: The column of labels, if it is not called `label`. Several are tick columns, one for each code.
        sequence_column: The column that names each row's sequence, if it is not called `sequence`.
        group_column: The column that marks replicates, which cross-validation keeps in one fold.
        drop_columns: Columns to ignore.
        file_column: The column that names each row's image or sound. By default it is the one whose cells are existing
            files, if there is one. False reads the rows themselves.
        use_columns: Beside files, the columns that a labeller predicts from too. The others only describe.
        skip_bad: Leaves out images, sounds and videos that cannot be read, and a sheet's rows whose file is not found.
        unlabelled: Texts that mean no label, such as "unknown".
        class_folder: In nested folders, whether the "first" or the "last" names the class. By default the path does.
        text_columns: Columns that a new model must read as free text.
        text_backbone: What encodes text columns: a Hugging Face model, its folder, or "ngrams".
        counts: Makes a new model read every numeric column as counts, such as of genes.
        encoding: That of a text file, where the guess is wrong.
        transpose: Reads a table that has a column for each item, such as one with a row for each gene.
        layer: Of single-cell data, the layer to read in place of `X`, or "raw".

    Example:
        >>> data = lt.load_data(pd.DataFrame({"length": [1.4, 4.7, 5.1], "label": ["small", "large", None]}))
        >>> len(data), data.classes
        (3, ('large', 'small'))
    """
    check_at_least(0, seed=seed)
    check_choice("class-folder", class_folder, ClassFolder)
    sheets = coders.tables_of(labels)
    sheet = sheets[0] if sheets else None
    named_files = None if isinstance(file_column, Remembered) else file_column
    # A zip is read as a folder, unless a column of a sheet in it is asked for.
    is_zipped_sheet = _has_suffix(source, ".zip") and bool(
        named_files or use_columns or (not sheet and _may_be_in(as_path(source), label_column))
    )
    if not (is_zipped_sheet or any(map(is_text, [source, *sheets, checked]))):
        refuse_unused("neither the data nor its labels are in a text file, such as a CSV", encoding=encoding)
    if labels is not None:
        refuse_unused("--labels takes the place of the folders' names", class_folder=class_folder)
    if len(sheets) > 1:
        refuse_unused("several coders' labels cannot be thinned out", labelled_fraction=labelled_fraction is not None)
    named = _names(label_column)
    ticked = ticks.Ticks(named if len(named) > 1 else ())
    roles = Roles(id_column, named[0] if len(named) == 1 else None, sequence_column, group_column, _names(drop_columns))
    roles = replace(roles, is_label_elsewhere=bool(sheet))
    remembered = {role: str(getattr(roles, role)) for role in REMEMBERED if getattr(roles, role)}
    label_headings = ticked or [*named, "label"]
    has_cells = is_single_cell(source)
    table = None if has_cells else _table_in(source, is_zipped_sheet)
    if table is None:
        refuse_unused("the data is not a table", transpose=transpose)
    if (table is None and not has_cells) or transpose:
        roles = roles.among(())
    if table is None or transpose:
        reason = "the data is not a sheet with a row for each file"
        refuse_unused(reason, file_column=named_files, use_columns=_names(use_columns) or None)
    else:
        roles = replace(roles, file=file_column, used=_names(use_columns))
    if not has_cells:
        refuse_unused("the data is not an .h5ad or an AnnData", layer=layer)
    if table is not None:
        data = _read_table(table, roles, encoding, transpose, skip_bad)
    elif has_cells:
        data = read_single_cell(source, roles, layer, counts)
    else:
        data = _read(source, roles, skip_bad)
        # Of data that has no columns, these name keys of an .npz, or columns of the table of labels.
        unusable = (
            ("sequence", "drop")
            if sheet or _has_suffix(source, ".npz")
            else ("id", "label", "sequence", "group", "drop")
        )
        if given := [role for role in unusable if getattr(roles, role)]:
            raise LatentuneError(f"--{given[0]}-column is for tables, and {data.name} is not one. Leave it out.")
    ids = annotations.id_headings(data, id_column)
    if sheet and group_column and not isinstance(group_column, Remembered) and (data.groups is None or data is source):
        of_sheet = checks.encoding_beside(sheet, encoding)
        data = replace(data, groups=np.array(annotations.read_column(sheet, data, ids, [group_column], of_sheet)))
    is_new = data is not source and not (isinstance(source, str) and source in NAMED)
    if ticked and labels is not None:
        data = ticks.with_earlier_ticks(data, ticked)
    if sheet:
        data = coders.with_labels_in(sheets, data, ids, label_headings, _names(unlabelled), encoding)
        data = replace(data, is_withdrawn=checks.noted(sheet, data, "withdrawn"))
    elif labels is not None:
        data = with_labels_from(data, labels, "labels")
        data = replace(data, coders=(), codings=None, codes=(), has_decimal_commas=False)
    elif ticked:
        data = ticks.with_ticks(data, ticked)
    elif class_folder:
        data = annotations.by_one_folder(data, class_folder)
    elif is_new and data.is_from_folders:
        annotations.mention_folders(data)
    elif table is not None and not transpose:
        transposed.mention_transposing(data)
    data = annotations.without_placeholders(data, _names(unlabelled))
    if is_new:
        annotations.mention_doubtful(data)
    data = _hinted(data, Hints(_names(text_columns), text_backbone, counts))
    if not data.items.are_files:
        refuse_unused(f"it skips image, sound and video files, and {data.name} has none", skip_bad=skip_bad)
    if skip_bad:
        data = without_unreadable(data)
    if labelled_fraction is not None:
        if not data.classes and (found := ticks.ticks_among(data, (), by_rows_too=True)):
            raise LatentuneError(f"For --labelled-fraction, name each of {some_of(found, 3)} with --label-column.")
        data = data.keep_labels(labelled_fraction, seed)
    if checked is not None:
        data = checks.with_checks(data, checked, ids, label_headings, _names(unlabelled), encoding)
    return replace(data, roles=remembered | data.roles) if remembered else data


def load_for(model: ReadsSheets | None, source: Data, **settings: Any) -> Dataset:
    """`load_data`, with a sheet read as the model's own was, wherever the `settings` name no column."""
    if model:
        remembered = {f"{role}_column": Remembered(name) for role, name in model.roles.items()}
        known = remembered | {"file_column": model.file_column}
        settings |= {flag: name for flag, name in known.items() if not settings.get(flag)}
    return load_data(source, **settings)


def _may_be_in(archive: Path, column: Names) -> bool:
    return holds_one_table(archive) if isinstance(column, Remembered) else bool(column)


def is_table(source: Data) -> bool:
    """Whether `source` is the path of a table."""
    is_path = isinstance(source, str | os.PathLike)
    return is_path and suffix_of(Path(source)) in READ_SUFFIXES and not as_path(source).is_dir()


def has_columns(source: Data) -> bool:
    """Whether `source` has columns, or keys, for flags such as --id-column to name."""
    return is_table(source) or is_single_cell(source) or _has_suffix(source, ".npz")


def _has_suffix(source: Data, suffix: str) -> bool:
    return isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == suffix


def _table_in(source: Data, is_zipped: bool) -> Path | pd.DataFrame | None:
    if is_zipped or is_table(source):
        return as_path(source)
    return None if isinstance(source, Dataset) else as_pandas(source)


def _read_table(
    table: Path | pd.DataFrame, roles: Roles, encoding: str | None, transpose: bool, skip_bad: bool
) -> Dataset:
    if transpose:
        return transposed.read_transposed(table, roles, encoding)
    if isinstance(table, Path):
        return read_table(table, roles, encoding, skip_bad)
    return read_frame(table, roles, skip_bad=skip_bad)


def is_text(source: Data) -> bool:
    """Whether `source` is the path of a table that has an encoding."""
    return is_table(source) and suffix_of(Path(source)) in TEXT_SUFFIXES


def _names(given: Names) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(map(str, given or ()))


def _hinted(data: Dataset, hints: Hints) -> Dataset:
    items = data.items
    are_counts_already = isinstance(items, ExpressionItems) and items.values == "raw counts"
    if hints in (Hints(), Hints(counts=are_counts_already)):
        return data
    if data.sheet and data.sheet.file_column:
        if not data.sheet.used:
            raise LatentuneError("Beside files, --counts, --text-column and --text-backbone need --use-column.")
        return replace(data, sheet=replace(data.sheet, used=data.sheet.used.with_hints(hints, "--use-column")))
    if hints.counts and len(items.shape) == 1 and not isinstance(items, TableItems | ExpressionItems):
        items = TableItems.of_rows(items.read(np.arange(len(items)), items.shape), data.name)
    if not isinstance(items, TableItems):
        raise LatentuneError(f"--counts, --text-column and --text-backbone are for tables, and {data.name} is not one.")
    return replace(data, items=items.with_hints(hints, data.name))


def _read(source: Data, roles: Roles, skip_bad: bool) -> Dataset:
    if isinstance(source, Dataset):
        if not len(source):
            raise LatentuneError(f"This subset of {source.name} is empty. Give at least one item.")
        return source
    if not isinstance(source, str | os.PathLike):
        return read_object(source)
    path = as_path(source)
    is_named = isinstance(source, str) and source in NAMED
    if (grid := read_grid(path)) is not None:
        return grid
    # A folder called `digits` may be the user's images, or a model named after the data set.
    if path.is_dir() and ((files := list_folder(path, skip_bad)) or not is_named):
        return dataset_of_files(str(path), files)
    if is_named:
        return NAMED[str(source)]()
    if not path.exists():
        raise LatentuneError(f"There is no file or folder {path}. The named data sets are: {', '.join(NAMED)}.")
    if path.suffix.lower() in (".npz", ".npy"):
        return read_arrays(path, roles)
    if path.suffix.lower() == ".zip":
        return dataset_of_files(str(path), list_zip(path))
    if files := list_file(path):
        return dataset_of_files(str(path), files)
    raise LatentuneError(
        f"Cannot read {path} as data. Give a folder or .zip of images or sounds, a video, an .npz or .npy, an "
        f".h5ad, a 10x folder, or a table ({', '.join(READ_SUFFIXES)})."
    )
