"""`shares`: how much of the data each class makes up."""

from typing import Any

import pandas as pd

from latentune.data import Dataset
from latentune.data.tables.pages import OnPage
from latentune.features import IMAGE_AND_TEXT, PRETRAINED
from latentune.files import PathLike
from latentune.io.loading import Data, load_for
from latentune.labelling.classification import Classification
from latentune.labelling.inference.shares import groups_in, shares_of
from latentune.labelling.labeller import Labeller, check_count
from latentune.labelling.model_with_head import ModelWithHead, load_model, predictor_of
from latentune.labelling.selection import at_random
from latentune.labelling.targets import TARGETS, with_target
from latentune.labelling.wording import CHECKS_ADVISED
from latentune.messages import LatentuneError, counted, notice, some_of
from latentune.options import NONE, plain_numbers, refuse_unused
from latentune.vae.model import Model
from latentune.verbs.use import without_batch_names

FEW_CHECKS = 5


@plain_numbers
def shares(
    data: Data,
    model: Model | PathLike | None = None,
    *,
    checked: Any = None,
    by: Any = None,
    count: int | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """Each class's share of all the items, corrected by a random check: `label`, `share`, and 95% from `low` to `high`.

    No share can be known without a check. The result is then the items to check: `id`, an empty `label`, `reason`,
    and for a sheet its `row`.

    Args:
        data: The items, with any labels to learn from.
        model: As for `label`. But one that has classes and kept no examples gives the guesses, as for `classify`.
        checked: As for `load_data`.
        by: A column's name, or a value for each item. Each value gets its own shares, and they come first in the table.
        count: Without a check, how many items to draw for one. By default 100.
        settings: The arguments of `Labeller`.

    Example:
        >>> digits = lt.load_data("digits").subset(slice(200))
        >>> few, truth = digits.keep_labels(0.2), dict(zip(digits.ids, digits.label_names))
        >>> drawn = lt.shares(few, count=40)
        >>> list(lt.shares(few, checked={name: truth[name] for name in drawn["id"]}, steps=2))
        ['label', 'share', 'low', 'high']
    """
    model = None if model is None else load_model(model)
    labeller = Labeller(model, **settings)
    network_only, predictor = settings.get("network_only", False), model and predictor_of(model)
    # A head that cannot learn any more gives its guesses as they are.
    fixed = model if isinstance(model, ModelWithHead) and not (network_only or model.predictor.earlier) else None
    if fixed:
        refuse_unused("the given model has its own classes", classes=settings.get("classes") is not None)
        if settings.get("backbone") == NONE and {PRETRAINED, IMAGE_AND_TEXT} & set(fixed.predictor.featurisers):
            raise LatentuneError("The given labeller needs a pretrained model. Leave out --backbone none, or -m.")
    data = load_for(model, data, checked=checked)
    if model and predictor and not network_only and (fixed or len(data.labelled) == len(data)):
        data = without_batch_names(data, model)
    # The target may find labels, whose items must not be drawn.
    data, target = (data, settings.get("target")) if fixed else labeller.settle(data)
    groups = None if by is None else groups_in(data, by)
    if data.is_open.any() and not data.is_checked.any():
        return _to_check(data, CHECKS_ADVISED if count is None else count, settings.get("seed", 0))
    refuse_unused("it is for drawing a check, and none is needed", count=count)
    if not data.is_open.any():
        notice("Every item has your own label, so these shares are exact.")
        data, name = with_target(data, target, None)
        return shares_of(data, TARGETS[name].of(data), pd.DataFrame(index=range(len(data))), groups)
    if fixed:
        classified = Classification(fixed, data, sure=0)
        data = classified.data
        table = shares_of(data, classified.target, classified.target.expected(classified.outputs), groups)
    else:
        table = labeller.fit(data).shares(groups)
    _explain(data, groups)
    return table


def _to_check(data: Dataset, count: int, seed: int) -> pd.DataFrame:
    check_count("count", count)
    drawn = at_random(data.is_open, count, seed)
    notice(
        "The shares cannot be known yet. Counting guesses can be wrong several times over, above all for what is rare, "
        f"and only a random check shows by how much. So here are {counted(len(drawn), 'item')} drawn at random. Type "
        "the true label of each into the column 'label', and run this again with that file as --checked."
    )
    positions = drawn.index.to_numpy(int)
    table = pd.DataFrame({"id": data.ids[positions], "label": "", "reason": drawn.to_numpy()})
    if data.sheet and isinstance(data.sheet.original, OnPage):
        table["row"] = data.lines[positions]
        notice("The column 'row' says where each item is in your sheet, as a spreadsheet numbers its rows.")
    return table


def _explain(data: Dataset, groups: pd.Series | None) -> None:
    checks, guessed = int(data.is_checked.sum()), int(data.is_open.sum())
    notice(
        f"The shares are of all {len(data):,} items. {len(data) - guessed:,} have your own label, and the guesses for "
        f"the others are corrected by {counted(checks, 'random check')}. `low` to `high` is a 95% interval: four times "
        "as many checks would about halve it."
    )
    if skipped := len(data.skipped):
        notice(
            f"You skipped {counted(skipped, 'item')} of the check, so the intervals are wider. Answer them if you can."
        )
    if groups is None:
        if checks < FEW_CHECKS:
            notice("With so few checks, trust only the intervals.")
        return
    counts = pd.DataFrame({"checks": data.is_checked, "open": data.is_open}).groupby(groups.to_numpy()).sum()
    if len(few := counts.index[(counts["checks"] < FEW_CHECKS) & (counts["open"] > 0)]):
        notice(f"Under {FEW_CHECKS} checks fell in {some_of(few, 10)}, so trust only the intervals there.")
