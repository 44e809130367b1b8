"""What `classify` reads: the items to label, and any support set. One set of flags serves both."""

from dataclasses import replace
from pathlib import Path

from latentune.cli.flags import Reading
from latentune.data import Dataset
from latentune.data.tables.table import find_name
from latentune.files import as_path
from latentune.io.loading import has_columns, is_table, is_text
from latentune.labelling.model_with_head import predictor_of
from latentune.messages import LatentuneError
from latentune.options import refuse_unused
from latentune.vae.model import Model


def items_and_examples(
    model: Model, data: str, support: str | None, reading: Reading, full: bool, seed: int, checked: Path | None
) -> tuple[Dataset, Dataset | None]:
    """With no examples, the model's own head answers. Only `full` shows the labels that the items came with."""
    reading = _for_columns_of(model, reading)
    if support:
        examples = _for_source(support, data, reading).load(model, support, seed)
        return _beside_support(data, _for_source(data, support, reading)).load(model, data, checked=checked), examples
    if not reading.labels and reading.labelled_fraction is None:
        # Later rows may lack the column that the labels were in.
        reading = replace(reading, label_column=None) if has_columns(data) and not (full or checked) else reading
        return reading.load(model, data, checked=checked), None
    predictor = predictor_of(model)
    if not (predictor and predictor.record):
        items = reading.load(model, data, seed, checked=checked)
        return items, items
    if not (full or checked):
        refuse_unused(
            "a saved labeller learns no more here. To check the labels against it, add --full; to learn from them, "
            "run `label` with this -m",
            labels=reading.labels,
            labelled_fraction=reading.labelled_fraction,
        )
    return reading.load(model, data, seed, checked=checked), None


def _for_columns_of(model: Model, reading: Reading) -> Reading:
    """A model that finds its columns by name ignores the others, so later rows need not have those to drop."""
    for name in reading.drop_columns or ():
        if find_name(name, model.columns):
            raise LatentuneError(f"--drop-column {name}: the model reads that column. Keep it, or train without it.")
    return replace(reading, drop_columns=None) if model.columns else reading


def _for_source(source: str, other: str, reading: Reading) -> Reading:
    """Without the flags that suit only the `other` source."""
    if is_text(other) and not is_text(source):
        reading = replace(reading, encoding=None)
    if _is_image_files(other) and not (_is_image_files(source) or is_table(source)):
        reading = replace(reading, skip_bad=False)
    if is_table(other) and not is_table(source):
        reading = replace(reading, transpose=False, file_column=None)
    return reading


def _is_image_files(source: str) -> bool:
    path = as_path(source)
    return path.exists() and not has_columns(path) and path.suffix.lower() != ".npy"


def _beside_support(data: str, reading: Reading) -> Reading:
    """The flags about labels describe the support set, and the items to label may have no such column."""
    if reading.labels and not is_text(data):
        reading = replace(reading, encoding=None)
    reading = replace(reading, labels=None, labelled_fraction=None, label_column=None)
    if has_columns(data):
        return replace(reading, class_folder=None)
    return replace(reading, id_column=None, drop_columns=None)
