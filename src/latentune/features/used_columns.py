"""The columns of a sheet of files that the user chose to predict from, beside the files."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Self

from latentune.data import Dataset
from latentune.data.tables.table import find_name
from latentune.features import USED_COLUMNS, Featuriser, ItemFeaturiser
from latentune.messages import LatentuneError, notice, some_of
from latentune.options import refuse_unused
from latentune.preprocessing import with_ngrams
from latentune.preprocessing.inputs import mention_differences
from latentune.preprocessing.tables import TablePreprocessing
from latentune.vae.model import Model


class UsedColumns(ItemFeaturiser):
    preprocessing: TablePreprocessing

    may_lack_values = True

    @classmethod
    def fit(cls, data: Dataset, model: Model) -> None:
        """A column may give the class away, so only `--use-column` adds it."""
        return None

    @classmethod
    def of(cls, data: Dataset, is_offline: bool) -> Self | None:
        if not (data.sheet and data.sheet.used):
            return None
        rows = replace(data, items=data.sheet.used, rows=data.sheet_rows)
        return cls(TablePreprocessing.fit(with_ngrams(rows) if is_offline else rows))

    def items_in(self, data: Dataset) -> Dataset:
        if not (data.sheet and data.sheet.file_column):
            raise LatentuneError(
                f"This labeller predicts from the files and from {some_of(self.preprocessing.columns)}, but "
                f"{data.name} is not a sheet of files. Give a sheet that names the files and has those columns, or "
                "label again without --use-column."
            )
        return replace(data, items=data.sheet.table, rows=data.sheet_rows)


def used_columns_for(data: Dataset, earlier: Mapping[str, Featuriser], is_offline: bool) -> dict[str, Featuriser]:
    """Those that the data names, or else those among a saved labeller's `earlier` featurisers. It says which."""
    if not (data.sheet and data.sheet.file_column):
        return {}
    featuriser: Featuriser | None = UsedColumns.of(data, is_offline)
    if not featuriser and isinstance(featuriser := earlier.get(USED_COLUMNS), UsedColumns):
        mention_differences(featuriser.preprocessing, featuriser.items_in(data))
    used = featuriser.preprocessing.columns if isinstance(featuriser, UsedColumns) else []
    if used:
        notice(f"Predicting from the files and from {some_of(used, 10)}.")
    if others := [name for name in data.sheet.describing if not find_name(name, used)]:
        notice(
            f"Nothing is predicted from {some_of(others, 10)}: beside files, columns only describe the items. To "
            "predict from one too, add --use-column NAME."
        )
    return {USED_COLUMNS: featuriser} if featuriser else {}


def check_used_columns(data: Dataset, featurisers: Mapping[str, Featuriser]) -> None:
    """Of later `data`, against a predictor's `featurisers`, whose columns are settled."""
    known = []
    if isinstance(featuriser := featurisers.get(USED_COLUMNS), UsedColumns):
        known = [*featuriser.preprocessing.columns, *featuriser.preprocessing.left_out]
    for name in data.sheet.used_names if data.sheet else ():
        if not find_name(name, known):
            refuse_unused(f"the model does not predict from '{name}', and only `label` can add it", use_columns=name)
