"""`demo`."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from latentune.data.loading import load_data
from latentune.files import PathLike, check_output
from latentune.progress import notice
from latentune.report.figures import draw_image_rows, draw_latent_map, save_figure
from latentune.report.pictures import check_picture_name
from latentune.workflows.classifying import classify
from latentune.workflows.finetuning import finetune
from latentune.workflows.generating import generate
from latentune.workflows.pretraining import pretrain
from latentune.workflows.searching import search

LABELS_A_CLASS = 3
SHOWN = 20


def demo(
    picture: PathLike = "latentune-demo.png",
    *,
    steps: int = 500,
    seed: int = 0,
    device: str = "auto",
    force: bool = False,
) -> dict[str, Any]:
    """Labels scikit-learn's handwritten digits from 3 examples of each, and draws the result.

    Pretraining and fine-tuning each take `steps`. Accuracy is on the digits whose labels were hidden.
    """
    check_picture_name(picture)
    check_output(picture, force)
    digits = load_data("digits")
    few = load_data(digits, labelled_fraction=LABELS_A_CLASS * len(digits.classes) / len(digits), seed=seed)
    rest = digits.subset(few.labels < 0)
    training: dict[str, Any] = {"steps": steps, "seed": seed, "device": device, "batch_size": 64}
    notice(f"Pretraining a VAE on {len(few):,} digits, without their labels.")
    base = pretrain(few, latents=16, **training)
    notice(f"Fine-tuning it on {len(few.labelled)} labels.")
    tuned = finetune(base, few, **training)

    figure = Figure(figsize=(10, 7.6), layout="constrained")
    axes = figure.subplot_mosaic([["before", "after"], ["images", "images"]], height_ratios=[2.3, 1])
    accuracy = {}
    for stage, model in (("before", base), ("after", tuned)):
        accuracy[stage] = float(np.mean(classify(model, rest, support=few)["label"] == rest.label_names))
        title = f"{stage.capitalize()} fine-tuning: {accuracy[stage]:.1%} labelled correctly"
        draw_latent_map(axes[stage], model.embed(rest).mean, rest.label_names, title)
    examples = few.members()[4]
    found = few.positions_of(search(tuned, few, few.ids[examples], top=SHOWN)["id"].tolist(), "search")
    rows = {
        "digits": digits.read(slice(SHOWN), digits.items.shape) / 255,
        "reconstructed": generate(base, digits, count=SHOWN),
        "sampled": generate(base, count=SHOWN, seed=seed),
        "most like three 4s": digits.read(found, digits.items.shape) / 255,
    }
    draw_image_rows(axes["images"], rows, "The pretrained VAE generates, and the fine-tuned one searches")
    save_figure(figure, picture)
    return {
        "labelled": len(few.labelled),
        "unlabelled": len(rest),
        "accuracy_before": accuracy["before"],
        "accuracy_after": accuracy["after"],
        "picture": str(picture),
    }
