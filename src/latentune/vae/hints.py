"""Checking what the user said of a table's columns against how a model reads them."""

from latentune.data import Dataset, TableItems
from latentune.data.tables.table import find_name
from latentune.files import as_path
from latentune.options import refuse_unused
from latentune.preprocessing import Preprocessing
from latentune.preprocessing.columns.text import NGRAMS


def is_same_place(typed: str, stored: str | None) -> bool:
    """A pretrained encoder is stored by its name on the Hub, without a revision, or by its folder's full path."""
    return stored in (str(typed).partition("@")[0], str(as_path(typed).resolve()))


def check_hints(preprocessing: Preprocessing, data: Dataset) -> None:
    """A model's columns have their kinds for good, so a hint must agree with them."""
    if not isinstance(data.items, TableItems):
        return
    hints = data.items.hints
    features, left_out = (preprocessing.features, preprocessing.left_out) if preprocessing.kind == "table" else ((), {})
    encoders = {feature.name: feature.encoder for feature in features if feature.kind == "text"}
    if not any(feature.kind == "count" for feature in features):
        refuse_unused("the model was made without it, and its columns keep their kinds", counts=hints.counts)
    for name in hints.text_columns:
        if not find_name(name, [*encoders, *left_out]):
            refuse_unused(f"the model does not read '{name}' as text", text_columns=name)
    # With no text, `ngrams` still gets what it asks for: nothing is downloaded.
    encoder = next(iter(encoders.values()), NGRAMS)
    if hints.text_backbone and not is_same_place(hints.text_backbone, encoder):
        reason = f"the model reads text by {encoder}" if encoders else "the model reads no column as text"
        refuse_unused(reason, text_backbone=hints.text_backbone)
