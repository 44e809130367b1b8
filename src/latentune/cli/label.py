"""`label`, the one command that does it all."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import latentune as lt
from latentune import torchrun
from latentune.cli import flags
from latentune.cli.running import one_run
from latentune.cli.shared import check_model, check_table, show, show_table
from latentune.progress import notice


def label(
    *,
    data: flags.Data,
    output: flags.TableOut = None,
    model: Annotated[Path | None, Option("--model", "-m", help="A model to start from. [default: pretrain]")] = None,
    save_model: Annotated[Path | None, Option(help="Keep a model here, for `classify` on later data.")] = None,
    group_column: Annotated[str | None, Option(help="Names replicates, which are held out together.")] = None,
    augment: flags.Augment = "mild",
    network: flags.Network,
    reading: flags.Reading,
    training: flags.Training,
    force: flags.Force = False,
    json: flags.Json = False,
) -> None:
    """Label every unlabelled item from the labelled ones."""
    check_table(output, force, data, model, reading.labels)
    if save_model:
        check_model(save_model, force, model, data)
        if output and save_model.resolve() in (output.resolve(), *output.resolve().parents):
            raise lt.LatentuneError(f"--save-model {save_model} would take the place of {output}. Keep them apart.")
    asks_for_checkpoints = training.checkpoint_every or training.resume
    with one_run(
        output or save_model or (Path("labels") if asks_for_checkpoints else None), training, force
    ) as checkpoint:
        items = reading.load(data, training.seed, group_column=group_column)
        settings: dict[str, Any] = {"keep_model": bool(save_model), "augment": augment, "checkpoint": checkpoint}
        result = lt.label(items, model, **settings, **vars(network), **vars(training))
        if not torchrun.is_first():
            return
        if output:
            from latentune.data.writing import write_table

            write_table(result.table, output, force)
        if result.model and save_model:
            result.model.save(save_model, force)
    text = _in_words(result.summary)
    if output:
        show({"output": str(output), **result.summary}, json, f"{text}\nWrote {output}.")
    elif json:
        show({**result.summary, "rows": result.table.to_dict("records")}, json)
    else:
        show_table(result.table, None, force, json)
        notice(text)


def _in_words(summary: dict[str, Any]) -> str:
    lines = ["Labelled {items:,} items from {examples:,} examples of {classes:,} classes."]
    if summary["estimated_accuracy"] is not None:
        lines += [
            "Estimated accuracy: {estimated_accuracy:.0%} (95% interval {accuracy_interval[0]:.0%} to "
            "{accuracy_interval[1]:.0%}), on {held_out:,} held-out labels.",
            "On the same labels, always guessing one class gets {baseline_accuracy:.0%}, and the nearest class "
            "average {centroid_accuracy:.0%}.",
        ]
    return "\n".join([*(line.format(**summary) for line in lines), *summary["caveats"]])
