"""`label`, and the verbs that help to give it good labels: `audit`, `agreement` and `suggest`."""

import html
from copy import copy
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pandas as pd

from latentune.data import Dataset
from latentune.files import PathLike
from latentune.io.loading import Data, load_data, load_for
from latentune.io.readers.annotations import how_to_add_labels, placeholders_among
from latentune.io.readers.codebooks import Codebook
from latentune.io.writers.folders import copy_into
from latentune.io.writers.sheets import check_corrections, full_frame, labels_changed, write_full
from latentune.labelling.coders import agreement_in_words, agreement_of
from latentune.labelling.inference.sure import SURE
from latentune.labelling.labeller import Labeller, check_count
from latentune.labelling.model_with_head import load_model
from latentune.labelling.targets import TARGETS, with_target
from latentune.labelling.wording import in_words
from latentune.messages import LatentuneError, each_notice_once, notice
from latentune.options import Architecture, Augment, TargetName, check_choice
from latentune.vae.model import Model
from latentune.verbs.use import in_short, rejecting

if TYPE_CHECKING:
    from latentune.ui.report.report import Report

ROWS_IN_A_NOTEBOOK = 10


@dataclass(frozen=True, eq=False)
class Labelling:
    """`table` has the `id`, `label` and `confidence` of each unlabelled item; `summary` says how far to trust it.

    The `labeller` that gave them takes more labels, and labels later items. `model` is None without `keep_model`.

    Example:
        >>> result = lt.label(lt.load_data("digits").subset(slice(60)).keep_labels(0.3), steps=2)
        >>> result.save_full("labelled.csv")
        >>> result.copy_into("sorted")
        >>> len(result.full), type(result.report()).__name__
        (60, 'Report')
    """

    table: pd.DataFrame
    summary: dict[str, Any]
    model: Model | None
    labeller: Labeller = field(repr=False)
    _data: Dataset = field(repr=False)
    _shown: Labeller = field(repr=False)  # as it was before any update
    _assessed: pd.DataFrame = field(repr=False)
    _seed: int = field(repr=False)

    def __str__(self) -> str:
        words = in_words(self.summary)
        if changed := self.summary.get("labels_changed"):
            return f"{words}\nYour later labels changed {changed:,} of those that the sheet had."
        return words

    def _repr_html_(self) -> str:
        lines = "<br>".join(map(html.escape, str(self).splitlines()))
        return f"<p>{lines}</p>{self.table.to_html(max_rows=ROWS_IN_A_NOTEBOOK, index=False)}"

    @property
    def full(self) -> pd.DataFrame:
        """Every item, under the data's own columns and then ours, which start with `latentune_`."""
        return full_frame(self._data, self._assessed)

    def save_full(self, path: PathLike, force: bool = False) -> None:
        """Writes `full`. A sheet keeps its title, and a workbook its formats, formulas and other worksheets.

        Args:
            path, force: A table file or, for single-cell data, an .h5ad; and whether to replace one that exists.
        """
        write_full(self._data, self._assessed, path, force)

    def copy_into(self, folder: PathLike, force: bool = False) -> None:
        """Copies images into a folder for each class, with `unsure` and `novel` apart.

        Args:
            folder, force: Where those folders go, and whether to add to one that is in use.
        """
        self._shown.target.refuse(into=folder)
        copy_into(self._data, self._assessed, folder, force)

    def report(self) -> "Report":
        """Shows these labels, in the latent space of the labeller's model."""
        from latentune.ui.report.report import labelling_report  # matplotlib is slow to import

        return labelling_report(self._shown, self._seed, str(self))


@each_notice_once()
def label(
    data: Data,
    model: Model | PathLike | None = None,
    *,
    network_only: bool = False,
    target: TargetName | None = None,
    classes: Codebook | None = None,
    checked: Any = None,
    keep_model: bool = False,
    keep_examples: bool = False,
    head: str | None = None,
    sure: float = SURE,
    reject: bool = False,
    full: bool = False,
    augment: Augment | None = None,
    latents: int | None = None,
    size: int | None = None,
    arch: Architecture | None = None,
    backbone: str | None = None,
    **training: Any,
) -> Labelling:
    """Labels the unlabelled items of `data` from the labelled ones, with a `Labeller`.

    Args:
        data: Items of two labelled classes or more, and those to label. With `classes`, or with a labeller that kept
            its examples as the `model`, none need have a label.
        checked: As for `load_data`. They measure the accuracy, and put a guarantee on what is sure.
        keep_model: Give the labeller as the result's `model`, to save and to `classify` later data with.
        keep_examples: Keep the exact labeller, which holds rows of the data. By default what is kept or saved is a
            student that was distilled from it, and holds none.
        reject: Leave the label of a novel item empty.
        full: Make the result's `table` its `full` one.
        model, network_only, target, classes, sure, head: As for `Labeller`.
        augment, latents, size, arch, backbone, training: The same.

    Example:
        >>> few = lt.load_data("digits").subset(slice(100)).keep_labels(0.3)
        >>> list(lt.label(few, steps=2).table)
        ['id', 'label', 'confidence']
    """
    training |= {"augment": augment, "latents": latents, "size": size, "arch": arch, "backbone": backbone}
    model = None if model is None else load_model(model)
    training |= {"classes": classes, "sure": sure, "keep_examples": keep_examples, "head": head}
    training |= {"network_only": network_only, "target": target}
    labeller = Labeller(model, **training)
    data = _with_labels_enough(load_for(model, data, checked=checked), labeller)
    known = data.with_checks_as_labels()
    check_corrections(known)
    if len(data.labelled) == len(data) and not (keep_model or full):
        raise LatentuneError(f"Every item of {data.name} has a label already. {_how_to_leave_open(data)}")
    assessed = rejecting(labeller.fit(data).assess(), reject)
    predicted = in_short(assessed[data.is_open], labeller.target)
    has_confidence = len(predicted) and "confidence" in predicted
    summary = labeller.summary | {"mean_confidence": float(predicted["confidence"].mean()) if has_confidence else None}
    summary |= {"labels_changed": labels_changed(known)} if full else {}
    table = full_frame(known, assessed) if full else predicted
    kept = labeller.model if keep_model else None
    return Labelling(table, summary, kept, labeller, known, copy(labeller), assessed, training.get("seed", 0))


def _with_labels_enough(data: Dataset, labeller: Labeller) -> Dataset:
    """The data as its target reads it. Too few labels are refused before the slow work."""
    data, _ = labeller.settle(data)
    if not (lack := labeller.lack(data)):
        return data
    if not labeller.lack(data.with_checks_as_labels()):
        raise LatentuneError(
            "Checked labels only score the result, and too few others are left to learn from. Label a few other items."
        )
    raise LatentuneError(f"{data.name} {lack}. {how_to_add_labels(data)}, or give --labels FILE.")


def _how_to_leave_open(data: Dataset) -> str:
    if placeholders := placeholders_among(data.classes):
        return f"If {placeholders[0]!r} means no label, add --unlabelled {placeholders[0]!r}."
    return (
        "Leave a label empty, or put an image under unlabelled/, to have it labelled. To check the labels, use `audit`."
    )


@each_notice_once()
def audit(
    data: Data, model: Model | PathLike | None = None, *, top: int | None = None, **settings: Any
) -> pd.DataFrame:
    """The given labels that look wrong under cross-validation, worst first: `id`, `label`, `suggested` and `score`.

    Args:
        data: Items of two labelled classes or more, or with `classes` any labelled items.
        top: How many to list. By default, all that may be wrong.
        model, settings: The arguments of `Labeller`.

    Example:
        >>> lt.audit(lt.load_data("digits").subset(slice(60)), top=3, steps=2).shape
        (3, 4)
    """
    if top is not None:
        check_count("top", top)
    model = None if model is None else load_model(model)
    labeller = Labeller(model, **settings)
    data = _with_labels_enough(load_for(model, data), labeller)
    if not (data.classes or data.coders):
        raise LatentuneError(f"{data.name} has no labels to audit. {how_to_add_labels(data)}, or give --labels FILE.")
    table = labeller.fit(data).audit(top)
    if data.coders:
        table.attrs["summary"] = agreement_of(data, labeller.target)
        notice("\n".join(agreement_in_words(table.attrs["summary"], type(labeller.target))))
    return table


def agreement(data: Data, *, target: TargetName | None = None) -> dict[str, Any]:
    """How well several coders agree: Cohen's `kappa` if there are two, Krippendorff's `alpha`, and more under `coders`.

    Args:
        data: What `load_data` gives for a list of tables as `labels`. No model is trained.
        target: As for `Labeller`.

    Example:
        >>> pd.DataFrame({"id": range(4), "label": list("aabb")}).to_csv("first.csv", index=False)
        >>> pd.DataFrame({"id": range(4), "label": list("abbb")}).to_csv("second.csv", index=False)
        >>> lt.agreement(lt.load_data(np.eye(4), labels=["first.csv", "second.csv"]))["kappa"]
        0.5
    """
    check_choice("target", target, TargetName)
    data = load_data(data)
    if not data.coders:
        raise LatentuneError(f"{data.name} has one set of labels. Give several, as load_data(..., labels=[A, B]).")
    data, name = with_target(data, target, None)
    return agreement_of(data, TARGETS[name].of(data.every_coding()))


def suggest(
    data: Data, model: Model | PathLike | None = None, *, count: int = 10, check: bool = False, **settings: Any
) -> pd.DataFrame:
    """The items to label next (active learning): a table of `id`, `guess` and `reason`.

    Args:
        data: The items, of which none need have a label yet.
        count: How many to suggest.
        check: Draw them at random, to measure the accuracy.
        model, settings: The arguments of `Labeller`.

    Example:
        >>> lt.suggest(np.random.default_rng(0).normal(size=(60, 4)), count=5, steps=2).shape
        (5, 3)
    """
    check_count("count", count)
    return Labeller(model, **settings).fit(data).suggest(count, check=check)
