"""The verbs that put a model to use."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import torch

from latentune.data import Dataset
from latentune.data.labels import refuse_measurements
from latentune.data.measurements import are_folder_names, verdict_for
from latentune.files import PathLike, check_output, check_suffix
from latentune.io.loading import Data, load_for
from latentune.io.writers.sheets import full_frame
from latentune.labelling.classification import Classification
from latentune.labelling.inference.sure import SURE, check_sure
from latentune.labelling.model_with_head import ModelWithHead, load_model, load_vae, predictor_of, with_support
from latentune.labelling.onnx import write_onnx
from latentune.labelling.targets import Target
from latentune.labelling.wording import classified_in_words
from latentune.messages import LatentuneError, notice
from latentune.options import Changed, Estimator, Generated, check_at_least, check_choice, plain_numbers, refuse_unused
from latentune.vae.axes import meanings_of_axes, with_axis_names
from latentune.vae.embedding import Embedding
from latentune.vae.generation import Request, generated
from latentune.vae.model import Model
from latentune.vae.pairs.judging import changes_within
from latentune.vae.pairs.pairing import Pairing
from latentune.vae.search import matching_text, most_alike


def classify(
    model: Model | PathLike,
    data: Data,
    *,
    support: Data | None = None,
    checked: Any = None,
    refine: bool = False,
    full: bool = False,
    sure: float = SURE,
    reject: bool = False,
) -> pd.DataFrame:
    """Predicts the class of every item: a table of `id`, `label` and `confidence`.

    Args:
        model, data: A model, and the items to label.
        support: Labelled examples of the classes. They replace the model's own, from `label` or `finetune`.
        checked: As for `load_data`. They measure the accuracy, and decide what is sure. A notice gives the result, and
            so does the table's `attrs["summary"]`.
        refine: Move the classes' prototypes towards the items of `data`, by soft k-means.
        full, sure, reject: As for `label`.

    Example:
        >>> digits = lt.load_data("digits").subset(slice(100))
        >>> lt.classify(lt.pretrain(digits, steps=2), digits, support=digits.subset(slice(10))).shape
        (100, 3)
    """
    model = load_model(model)
    data = load_for(model, data, checked=checked)
    if not (full or data.is_checked.any()):
        refuse_unused("only --full and --checked show what is sure", sure=sure != SURE)
    result = classified(model, data, support, refine, sure, reject)
    if data.is_checked.any():
        notice(classified_in_words(result.summary))
    table = table_of(result, full, reject)
    table.attrs["summary"] = result.summary
    return table


def table_of(result: Classification, full: bool, reject: bool) -> pd.DataFrame:
    if full:
        return full_frame(result.data.with_checks_as_labels(), rejecting(result.assessed, reject))
    return rejecting(result.guesses, reject)[["id", *result.target.answer]]


def in_short(assessed: pd.DataFrame, target: Target) -> pd.DataFrame:
    """The ids and the answers, with confidences to four places."""
    table = assessed[["id", *target.answer]].reset_index(drop=True)
    return table.assign(**{name: table[name].astype(float).round(4) for name in {"confidence"} & set(table)})


@torch.no_grad()
def classified(
    model: Model, data: Dataset, support: Data | None, refine: bool, sure: float, reject: bool
) -> Classification:
    """Whichever head the model has."""
    check_sure(sure)
    if predictor := predictor_of(model):
        predictor.target.refuse(support=support is not None, refine=refine, sure=sure != SURE)
    if support is not None:
        support = load_for(model, support)
        # One example each of classes that are numbered at will looks like whole measurements.
        if all(map(str.isdigit, support.classes)) and verdict_for(support) == "measurements":
            notice(f"Reading the labels of {support.name} as classes. To predict a number, use `label`.")
        else:
            refuse_measurements(support, "a support set")
        if predictor:
            own = "saved labeller" if predictor.record else "own classes"
            notice(f"Classifying by the labelled examples of {support.name}, and not by the model's {own}.")
        model = with_support(load_vae(model), support)
    if not isinstance(model, ModelWithHead):
        raise LatentuneError("This model knows no classes. Give examples with --support, or fine-tune it.")
    if reject and not model.predictor.record:
        raise LatentuneError(
            "Only a labeller tells novel items. For --reject, use a model from `label --save-model`, with no --support."
        )
    return Classification(model.refined(data) if refine else model, data, sure, support)


def without_batch_names(data: Dataset, model: Model) -> Dataset:
    """The folders of later images are more often batches than classes, so only the model's classes stay as labels."""
    if not are_folder_names(data):
        return data
    classes = predictor.target.classes if (predictor := predictor_of(model)) else ()
    return data.with_labels([name if name in classes else "" for name in data.label_names])


def rejecting(assessed: pd.DataFrame, reject: bool) -> pd.DataFrame:
    empty = math.nan if pd.api.types.is_float_dtype(assessed["label"]) else ""
    return assessed.assign(label=assessed["label"].mask(assessed["status"] == "novel", empty)) if reject else assessed


@plain_numbers
def search(
    model: Model | PathLike | None = None,
    data: Data | Embedding | None = None,
    like: Any = None,
    *,
    text: str | None = None,
    backbone: str | None = None,
    top: int | None = None,
) -> pd.DataFrame:
    """Ranks `data` by likeness to a set of examples, or to a phrase: a table of `id` and `score`, best first.

    Args:
        model: A VAE. A large one from elsewhere is first given an adapter, which learns from `data`. A
            search by `text` needs none: write `search(data=..., text=...)`.
        data: The collection, or what `embed` made of it with this model, which saves encoding it again.
        like: The examples: ids in `data`, files, or data of their own. They are left out of the result.
        text: In place of examples, a phrase to find among texts or images. The score is then a cosine similarity.
        backbone: For a `text` among images, a SigLIP model in place of the default. "none" downloads nothing.
        top: How many to list. By default, all.

    Example:
        >>> lt.search(lt.pretrain("digits", steps=2), "digits", like=[4, 14], top=5).shape
        (5, 2)
    """
    check_at_least(1, top=top)
    check_search(model is not None, like is not None, text is not None)
    if data is None:
        raise LatentuneError("Give the items to search as `data`, as in search(data=..., text=...).")
    if text is not None:
        return matching_text(None if model is None else load_model(model), data, text, backbone, top)
    refuse_unused("--like compares the items by the given model", backbone=backbone)
    assert model is not None
    return most_alike(load_vae(model), data, like, top)


def check_search(has_model: bool, has_examples: bool, has_text: bool) -> None:
    if has_examples == has_text:
        raise LatentuneError("Say what to search for, either with --like ID_OR_FILE or with --text PHRASE.")
    if has_examples and not has_model:
        raise LatentuneError("--like needs a model. Give one with -m, or make one with `pretrain`.")


@plain_numbers
def changes(
    model: Model | PathLike,
    data: Data,
    *,
    pairs: Any = None,
    sequence: bool = False,
    gap: int | None = None,
    changed: Changed | None = None,
    coin_flip: bool = False,
    seed: int = 0,
    estimator: Estimator = "evidence",
) -> pd.DataFrame:
    """What differs within each pair: a table of ids `first` and `second`, the estimated `k`, and a column an axis.

    Args:
        model, data: A VAE, usually from `disentangle`, and the items.
        pairs, sequence, gap, changed, coin_flip, seed: As for `disentangle`. From a factor grid, 10,000 are drawn.
        estimator: By `evidence`, an axis changed if its Bayes factor speaks against one value for both items.
            `threshold` is the paper's rule, which seldom finds more than one change.

    Example:
        >>> list(lt.changes(lt.pretrain("digits", latents=2, steps=2), "digits", pairs=[[0, 10], [1, 11]]))
        ['first', 'second', 'k', 'axis_0', 'axis_1']
    """
    check_choice("estimator", estimator, Estimator)
    check_at_least(0, seed=seed)
    pairing = Pairing(pairs=pairs, sequence=sequence, gap=gap, changed=changed, coin_flip=coin_flip)
    model = load_vae(model)
    return changes_within(model, load_for(model, data), pairing, estimator, seed)


def axes(model: Model | PathLike, data: Data) -> pd.DataFrame:
    """The active axes, the most informative first: `axis`, `name`, `bits`, what each `follows`, and a `share`.

    It may follow a table's columns, known factors, or an image's position, size and brightness. The share is that of
    the axis's variance which the first explains. A minus before a name means that it falls as the axis rises.
    For an axis of a `Group`, the last three columns are the number of its `factor`, the `kind`, and its `states`.

    Args:
        model, data: A VAE and the items, of which at most 5,000 are sampled.

    Example:
        >>> list(lt.axes(lt.pretrain("digits", latents=4, steps=2), "digits"))
        ['axis', 'name', 'bits', 'follows', 'share', 'factor', 'kind', 'states']
    """
    model = load_vae(model)
    return meanings_of_axes(model, load_for(model, data))


def name_axes(model: Model | PathLike, names: Mapping[int | str, str]) -> Model:
    """A copy of `model` with names for its axes, which `embed`, `generate` and the report use.

    Args:
        model: A VAE.
        names: The new name of each axis, by its number or its earlier name. "" removes one. An axis of a group
            names the whole factor.

    Example:
        >>> lt.name_axes(lt.pretrain("digits", latents=2, steps=2), {1: "slant"}).embed("digits").axis_names.tolist()
        ['', 'slant']
    """
    return with_axis_names(load_model(model), names)


@plain_numbers
def generate(
    model: Model | PathLike,
    data: Data | None = None,
    *,
    kind: Generated | None = None,
    count: int | None = None,
    seed: int = 0,
    items: Sequence[Any] = (),
    shifts: Mapping[int | str, float] | None = None,
    factor: int | str | None = None,
) -> Any:
    """Images (..., H, W, C) from 0 to 1, or rows (..., D) in the data's units: for a table, a data frame.

    - `samples`, the default without `data`: (count, ...) from the prior.
    - `reconstructions`, the default with it: (count, ...), of its first `count` items.
    - `traversals`: (count, 9, ...). Each row moves one axis from -2 to 2, about the first item of `data` or
      else the origin. With `data`, the axes along which its items spread most come first. A data frame has
      the columns `axis` and `position` in place of those two dimensions.
    - `edits`: (n, ...), of the n `items`, given by id. `shifts` moves them along axes, given by number or name, in
      deviations of `data`.
    - `interpolations`: (count, ...), in even steps from the first of two `items` to the second.
    - `swaps`: (factors, 2, ...), the first of two `items` with the second's factor, and the second with the first's.
      A row is one of `model.groups`, or without groups an active axis. `factor` chooses one, by number or name. A
      data frame has the columns `factor` and `id` in place of those two dimensions.
    - `members`: (count, ...), new members of the class of `items`, or of all of `data`, by a Neural Statistician.

    Groups come first in a traversal, and go through their states. An array repeats the last to fill a row, and has
    more than 9 in a row if a choice does. Without a `count`, only the axes that are active in `data` follow them.
    In an edit, a choice moves by whole states and a line stops at its ends.

    Args:
        model, data: A VAE, and any items to start from.
        kind, count, items, shifts, factor: As above.
        seed: Of the random draws.

    Example:
        >>> lt.generate(lt.pretrain("digits", steps=2), "digits", kind="traversals", count=3).shape
        (3, 9, 8, 8, 1)
    """
    request = Request.of(data is not None, kind, count, seed, items, shifts, factor)
    model = load_model(model)
    return generated(model, None if data is None else load_for(model, data), request)


def export(model: Model | PathLike, path: PathLike, *, force: bool = False) -> dict[str, Any]:
    """Writes the encoder, and the model's head if it has one, as ONNX. onnxruntime checks the file.

    The input `x` is images (n, C, H, W) from 0 to 1, or rows (n, D) in the data's units. In a table's rows a
    category is its index in the column's list, a date is days since 1970, a text is its embedding, counts come last,
    and NaN is missing. The outputs are `mean`, `variance` and `probabilities`.
    The file's metadata lists the classes, groups and preprocessing, and says whether the file holds rows of the data.

    Args:
        model: A VAE, a fine-tuned model or a saved labeller.
        path, force: The .onnx file, and whether to replace one that exists.

    Example:
        >>> lt.export(lt.pretrain(np.eye(6), latents=2, steps=2), "encoder.onnx")["output"]
        'encoder.onnx'
    """
    check_suffix(path, (".onnx",), "ONNX")
    check_output(path, force)
    return write_onnx(load_model(model), path)
