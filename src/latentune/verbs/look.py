"""The verbs that write a page to look at: `report` and `demo`."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from latentune.data import Dataset
from latentune.files import PathLike, as_path, check_output
from latentune.io.loading import Data, load_data, load_for
from latentune.labelling.model_with_head import load_model, predictor_of
from latentune.messages import notice
from latentune.metrics import gaussian_tc, mig
from latentune.ui.report.report import Report, check_page_output, named_report
from latentune.vae.model import Model
from latentune.verbs.label import label
from latentune.verbs.train import decorrelate, disentangle, pretrain
from latentune.verbs.use import classify, search, without_batch_names

LABELS_A_CLASS = 3
FOUND = 100

DIGITS_STORY = (
    "Labelling: from {labelled} examples, {accuracy_after:.1%} of the other {unlabelled:,} digits are labelled "
    "correctly. The pretrained VAE alone gets {accuracy_before:.1%}.",
    f"Search: of the {FOUND} digits most like three 4s, {{search_precision:.0%}} are 4s.",
)
SPRITES_STORY = (
    "Decorrelation: with no training, the total correlation between a VAE's axes falls from {tc_before:.2f} to "
    "{tc_after:.2f} nats.",
    "Pairs: trained on pairs of sprites that differ in one factor, its axes become readable. MIG rises from "
    "{mig_before:.2f} to {mig_after:.2f}.",
)


def report(model: Model | PathLike, data: Data, *, compare: Model | PathLike | None = None, seed: int = 0) -> Report:
    """Shows what a model learned, as a page to save or to see in a notebook.

    Args:
        model, data: The model, and the items to show it on.
        compare: Another model, to set beside it.
        seed: Draws the sample of `data` that is shown.

    Example:
        >>> page = lt.report(lt.pretrain("digits", steps=2), "digits")
    """
    given = [model] if compare is None else [model, compare]
    models = [(name_of(each), load_model(each)) for each in given]
    return named_report(models, as_classified(load_for(models[0][1], data), models[0][1]), seed)


def as_classified(data: Dataset, model: Model) -> Dataset:
    """A labeller reads the names of folders as it does for `classify`."""
    predictor = predictor_of(model)
    return without_batch_names(data, model) if predictor and predictor.record else data


def name_of(model: Model | PathLike) -> str:
    if isinstance(model, str | os.PathLike):
        return Path(model).resolve().name
    return " + ".join(step.verb for step in load_model(model).config.history) or "the model"


def run_demo(folder: PathLike, steps: int | None, seed: int, device: str, force: bool) -> dict[str, Any]:
    """Labels and searches handwritten digits, then finds the axes of drawn sprites. Writes a report on each."""
    pages = {name: as_path(folder) / f"{name}.html" for name in ("digits", "sprites")}
    check_output(folder, force=True, folder=True)
    for page in pages.values():
        check_page_output(page, force)
    training = {"seed": seed, "device": device, "batch_size": 64}
    facts = _on_digits(pages["digits"], steps, training) | _on_sprites(pages["sprites"], steps, training)
    return facts | {"reports": [str(page) for page in pages.values()]}


def _told(story: tuple[str, ...], facts: dict[str, Any]) -> list[str]:
    return [line.format(**facts) for line in story]


def _on_digits(page: Path, steps: int | None, training: dict[str, Any]) -> dict[str, Any]:
    digits = load_data("digits")
    few = digits.keep_labels(LABELS_A_CLASS * len(digits.classes) / len(digits), training["seed"])
    rest = digits.subset(few.labels < 0)
    notice(f"1. Labelling. Pretraining a VAE on {len(few):,} digits, without their labels.")
    base = pretrain(few, latents=16, steps=steps or 500, **training)
    labelling = label(few, base, target="class", steps=steps, **training)
    labeller = labelling.labeller.in_use
    notice("2. Searching.")
    found = search(labeller, few, few.ids[few.members()[4]], top=FOUND)["id"].tolist()
    facts = {
        "labelled": len(few.labelled),
        "unlabelled": len(rest),
        "accuracy_before": float(np.mean(classify(base, rest, support=few)["label"] == rest.label_names)),
        "accuracy_after": float(np.mean(labelling.table["label"] == rest.label_names)),
        "search_precision": float(np.mean(digits.label_names[digits.find(found)] == "4")),
    }
    models = [("The labeller", labeller), ("The plain VAE", base)]
    named_report(models, few, training["seed"], _told(DIGITS_STORY, facts)).save(page, force=True)
    return facts


def _on_sprites(page: Path, steps: int | None, training: dict[str, Any]) -> dict[str, Any]:
    sprites = load_data("sprites")
    assert sprites.factors is not None
    # All upright, and at every other position, which a minute is enough to learn.
    sprites = sprites.subset((sprites.factors[:, 2:] % [40, 2, 2] == 0).all(1))
    assert sprites.factors is not None
    notice(f"3. Decorrelating. Pretraining a VAE on {len(sprites):,} sprites.")
    base = pretrain(sprites, latents=10, steps=steps or 1500, **training)
    white = decorrelate(base, sprites, rotate="posterior")
    notice("4. Learning axes from pairs.")
    paired = disentangle(base, sprites, changed=1, steps=steps or 2000, **training)
    before, decorrelated, after = (model.embed(sprites).mean for model in (base, white, paired))
    factors = sprites.factors[:, np.ptp(sprites.factors, axis=0) > 0]
    facts = {"tc_before": gaussian_tc(before), "tc_after": abs(gaussian_tc(decorrelated))}
    facts |= {"mig_before": mig(before, factors), "mig_after": mig(after, factors)}
    models = [("Trained on pairs", paired), ("Only decorrelated", white)]
    named_report(models, sprites, training["seed"], _told(SPRITES_STORY, facts)).save(page, force=True)
    return facts


def in_words(facts: dict[str, Any]) -> str:
    return "\n".join([*_told(DIGITS_STORY + SPRITES_STORY, facts), f"Open {' and '.join(facts['reports'])}."])
