"""`review`, the labelling loop as a local page."""

import dataclasses
import threading
import webbrowser
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import latentune as lt
from latentune.cli import flags
from latentune.cli.outputs import check_apart
from latentune.cli.running import beside
from latentune.files import check_output, check_suffix, claimed
from latentune.messages import counted, notice, require_extra
from latentune.options import flag_of

#: Fields whose flags go by another name.
FLAGS = {"drop_columns": "--drop-column", "text_columns": "--text-column"}
NOT_REPEATED = ("labels", "labelled_fraction", "checkpoint_every", "resume")


def review(
    run: flags.LabellingRun,
    output: Annotated[
        Path, Option("--output", "-o", help="The .csv of your labels. One that exists is carried on.")
    ] = Path("labels.csv"),
    port: Annotated[int, Option(min=0, max=65535, show_default=False, help="[default: any free one]")] = 0,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the page's address.")] = False,
    sure: Annotated[float, Option(metavar="P", help="The confidence from which an item is sure.")] = flags.HandIn.sure,
    group_column: flags.GroupColumn = None,
) -> None:
    """Label a collection in the browser, from no labels to done."""
    for module in ("starlette", "uvicorn"):
        require_extra(module, "review")
    check_suffix(output, (".csv",), "the labels")
    check_apart(output, run.data, run.model)
    check_output(output, force=True)
    with claimed(output):
        from latentune.ui.review.desk import Desk
        from latentune.ui.review.finishing import Finisher
        from latentune.ui.review.learner import Learner
        from latentune.ui.review.serving import served
        from latentune.ui.review.store import Store

        # Without a checkpoint an interrupted run leaves nothing behind, and a finished one is in the cache.
        checkpoint = beside(output, "checkpoint") if run.training.checkpoint_every or run.training.resume else None
        labeller = lt.Labeller(sure=sure, checkpoint=checkpoint, **run.settings())
        items = run.load(group_column=group_column)
        store = Store(items, output)
        learner = Learner(items, store, labeller)
        desk = Desk(items, store, learner, run.training.seed)
        own: dict[str, Any] = {"model": run.model, "group_column": group_column, "augment": run.augment}
        own |= _chosen(flags.HandIn(sure=sure))
        shared = _typed(own | _chosen(run.network) | _chosen(run.reading) | _chosen(run.training))
        with served(desk, Finisher(desk, [run.data, *shared], run.training.seed), port) as address:
            print(f"Review at {address}", flush=True)
            print(f"Each label is saved to {output} at once. Press Ctrl-C to stop.", flush=True)
            if not no_browser:
                threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
            try:
                learner.run()
            except KeyboardInterrupt:
                notice(f"Stopped, with {counted(sum(map(bool, store.saved.labels.values())), 'label')} in {output}.")


def _chosen(group: Any) -> dict[str, Any]:
    """The fields that are not at their defaults, less those which a later `label` must not repeat."""
    fields = [field for field in dataclasses.fields(group) if field.name not in NOT_REPEATED]
    return {field.name: value for field in fields if (value := getattr(group, field.name)) != field.default}


def _typed(values: dict[str, Any]) -> list[str]:
    """As they would be typed."""
    words = []
    for name, value in values.items():
        flag = FLAGS.get(name, flag_of(name))
        for each in value if isinstance(value, list) else [value]:
            if each is not None:
                words += [flag] if each is True else [flag, str(each)]
    return words
