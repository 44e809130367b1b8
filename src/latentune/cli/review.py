"""`review`: labelling on a page."""

import threading
import webbrowser
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import latentune as lt
from latentune.cli import flags
from latentune.cli.running import beside, check_apart
from latentune.files import check_output, check_suffix, claimed
from latentune.messages import counted, notice, require_extra
from latentune.options import chosen, flag_of

#: The flags of `review` that a later `label` of its labels must not repeat.
NOT_REPEATED = ("labels", "labelled_fraction", "class_folder", "checkpoint_every", "resume")


def review(
    run: flags.LabellingRun,
    output: Annotated[
        Path, Option("--output", "-o", help="The .csv of your labels. One that exists is carried on.")
    ] = Path("labels.csv"),
    port: Annotated[int, Option(min=0, max=65535, show_default=False, help="[default: any free one]")] = 0,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the page's address.")] = False,
    sure: flags.Sure = flags.HandIn.sure,
    group_column: flags.GroupColumn = None,
) -> None:
    """Label a collection in the browser, from no labels to done."""
    for module in ("starlette", "uvicorn"):
        require_extra(module, "review")
    check_suffix(output, (".csv",), "the labels")
    check_apart(output, run.data, run.model, run.classes)
    if len(run.reading.tables) > 1:  # each coder's own work must stay as it is
        check_apart(output, *run.reading.tables)
    check_output(output, force=True)
    with claimed(output):
        from latentune.io.writers.sheets import check_corrections
        from latentune.labelling.batches.previous import classes_of, previous_in
        from latentune.labelling.names import spelt_as_in
        from latentune.labelling.targets import TARGETS
        from latentune.ui.review.desk import Desk
        from latentune.ui.review.finishing import Finisher
        from latentune.ui.review.learner import Learner
        from latentune.ui.review.saving.choosing import with_answers
        from latentune.ui.review.saving.files import Files
        from latentune.ui.review.saving.store import Store
        from latentune.ui.review.server import served

        # Without a checkpoint an interrupted run leaves nothing behind, and a finished one is in the cache.
        checkpoint = beside(output, "checkpoint") if run.training.checkpoint_every or run.training.resume else None
        settings, previous = run.settings(), previous_in(run.opened, run.network_only)
        items = run.load(group_column=group_column)
        items, target = with_answers(items, Files(output), run.target, run.descriptions, previous)
        TARGETS[target.name].refuse(sure=sure != flags.HandIn.sure)
        settings["target"] = target.name
        labeller = lt.Labeller(sure=sure, checkpoint=checkpoint, **settings)
        labeller.awaits_examples = True
        check_corrections(items)  # before she has done any work that could not be handed in
        offered = classes_of(previous) | spelt_as_in(items, run.descriptions or {})
        store = Store(items, output, dict.fromkeys(items.codes, "") | offered or None, run.training.seed, target)
        labeller.check_goes_on(items.with_labels(store.work.texts("label")))
        learner = Learner(store, labeller, reads_descriptions=bool(run.descriptions))
        desk = Desk(store, learner, run.network.backbone)
        own: dict[str, Any] = {"model": run.model, "group_column": group_column, "augment": run.augment}
        own |= {"target": target.name, "network_only": run.network_only or None}
        for group in (flags.HandIn(sure=sure), run.network, run.reading, run.training):
            own |= chosen(group, but=NOT_REPEATED)
        if items.sheet and (ticks := list(items.sheet.tick_columns)):  # with --labels, they must be named
            own |= {"label_column": ticks if len(ticks) > 1 else 2 * ticks}  # once would mean a column of labels
        with served(desk, Finisher(store, learner, [run.data, *_typed(own)]), port) as address:
            print(f"Review at {address}", flush=True)
            print(f"Each label is saved to {output} at once. Press Ctrl-C to stop.", flush=True)
            if not no_browser:
                threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
            try:
                learner.run()
            except KeyboardInterrupt:
                notice(f"Stopped, with {counted(len(store.work.labels), 'label')} in {output}.")


def _typed(values: dict[str, Any]) -> list[str]:
    """As they would be typed."""
    words = []
    for name, value in values.items():
        flag = flag_of(name)
        for each in value if isinstance(value, list) else [value]:
            if each is not None:
                words += [flag] if each is True else [flag, str(each)]
    return words
