"""The verbs that put a model to use."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import latentune as lt
from latentune import options
from latentune.cli import flags
from latentune.cli.running import Out, check_apart, show
from latentune.messages import notice


def classify(
    hand_in: flags.HandIn,
    using: flags.Using,
    out: Out,
    output: flags.TableOut = None,
    support: Annotated[
        str | None, Option(metavar="DATA", help="Labelled examples. [default: the model's own classes]")
    ] = None,
    checked: flags.Checked = None,
    refine: Annotated[bool, Option("--refine", help="Move the prototypes towards DATA's items.")] = False,
    seed: flags.Seed = 0,
) -> None:
    """Predict the class of every item: a table of id, label and confidence."""
    from latentune.cli.support import items_and_examples
    from latentune.io.writers.folders import check_into, copy_into
    from latentune.io.writers.sheets import check_hand_in, write_full
    from latentune.labelling.model_with_head import predictor_of
    from latentune.labelling.wording import classified_in_words
    from latentune.verbs.use import classified, rejecting, table_of, without_batch_names

    out.check_labelled(output, hand_in.full, support, checked, *using.paths())
    check_apart(hand_in.into, using.model)
    if not (hand_in.full or hand_in.into or checked):
        options.refuse_unused(
            "only --full, --into and --checked show what is sure", sure=hand_in.sure != flags.HandIn.sure
        )
    opened = using.open()
    if predictor := predictor_of(opened):
        predictor.target.refuse(into=hand_in.into, support=support)
    items, examples = items_and_examples(opened, using.data, support, using.reading, hand_in.full, seed, checked)
    if hand_in.into:
        check_into(items, hand_in.into, out.force)
    if not (examples or using.reading.labels):
        items = without_batch_names(items, opened)
    known = examples or (predictor and predictor.target)
    shown = items.with_checks_as_labels() if hand_in.full else items.with_labels([""] * len(items))
    check_hand_in(shown, output, hand_in.full, known.classes if known else ())
    result = classified(opened, items, examples, refine, hand_in.sure, hand_in.reject)
    assessed = rejecting(result.assessed if hand_in.full or checked else result.guesses, hand_in.reject)
    summary = result.summary
    if hand_in.full and output:
        write_full(shown, assessed, output, out.force)
        out.show_written(output, len(items), "rows", **summary)
    else:
        out.show_table(table_of(result, hand_in.full, hand_in.reject), output, **summary)
    if hand_in.into:
        copy_into(shown, assessed, hand_in.into, out.force)
    if checked or hand_in.full or hand_in.into:
        (print if output and not out.json else notice)(classified_in_words(summary))
    if (novel := int((assessed["status"] == "novel").sum())) and not (hand_in.full or hand_in.reject):
        unlike = f"unlike every {result.target.known}"
        notice(f"{novel:,} of the items are {unlike}. --full marks them; --reject gives them no label.")
    if examples or not (predictor and predictor.record):
        notice("These confidences only rank the items. They run high, even for an item of none of the classes.")


def search(
    reading: flags.Reading,
    out: Out,
    data: Annotated[str, Argument(metavar="DATA", help="The collection, or the .npz that embed made of it.")],
    model: Annotated[Path | None, Option("--model", "-m", help="A model folder. --text needs none.")] = None,
    like: Annotated[list[str] | None, Option(metavar="ID_OR_FILE", help="An example. Repeat it for each one.")] = None,
    text: Annotated[str | None, Option(metavar="PHRASE", help="Find texts or images by a phrase instead.")] = None,
    backbone: Annotated[
        str | None, Option(help="For --text: a SigLIP model for images; none downloads nothing. [default: auto]")
    ] = None,
    output: flags.TableOut = None,
    top: Annotated[int | None, Option(help="Keep only the best few. [default: all]")] = None,
    device: flags.Device = "auto",
    encoder: flags.Encoder = None,
) -> None:
    """Rank items by likeness to a few examples, or to a phrase."""
    from latentune.preprocessing.pretrained import running_on
    from latentune.vae.embedding import is_embedding_file
    from latentune.vae.training.settings import choose_device
    from latentune.verbs.use import check_search

    check_search(bool(model), bool(like), text is not None)
    out.check_table(output, data, model, *reading.tables, *like or ())
    reading.refuse_labels("`search`")
    if is_embedding_file(data):
        reading.refuse(f"{data} holds posteriors, which are read as they are")
    if not model:
        options.refuse_unused("there is no model to open", encoder=encoder)
    opened = flags.open_model(model, device, encoder) if model else None
    collection = data if is_embedding_file(data) else reading.load(opened, data)
    with running_on(choose_device(device)):
        out.show_table(lt.search(opened, collection, like or None, text=text, backbone=backbone, top=top), output)


def changes(
    pairing: flags.Pairing,
    using: flags.Using,
    out: Out,
    output: flags.TableOut = None,
    estimator: Annotated[
        options.Estimator, Option(help="evidence weighs each axis by itself; threshold is the paper's rule.")
    ] = "evidence",
    seed: flags.Seed = 0,
) -> None:
    """List how many axes differ within each pair, and which."""
    out.check_table(output, pairing.pairs, *using.paths())
    using.reading.refuse_labels("`changes`")
    table = lt.changes(using.open(), using.load(seed), seed=seed, estimator=estimator, **pairing.settings())
    out.show_table(table, output)


def embed(
    using: flags.Using,
    out: Out,
    output: Annotated[
        Path | None, Option("--output", "-o", help="An .npz or a table; else CSV on standard output.")
    ] = None,
    covariance: Annotated[bool, Option("--covariance", help="Add full covariances (.npz only).")] = False,
) -> None:
    """Write each item's posterior."""
    from latentune.labelling.model_with_head import load_vae
    from latentune.vae.embedding import check_embedding_output

    check_apart(output, *using.paths())
    using.reading.refuse_labels("`embed`")
    if output or covariance:
        check_embedding_output(output or "standard output", out.force, covariance)
    embedding = load_vae(using.open()).embed(using.load(), covariance)
    if output is None:
        return out.show_table(embedding.to_frame(), None)
    embedding.save(output, out.force)
    out.show_written(output, len(embedding), "posteriors", latents=embedding.mean.shape[1])


def _assignments(flag: str, typed: list[str] | None, example: str) -> dict[int | str, str]:
    if not all("=" in each for each in typed or ()):
        raise lt.LatentuneError(f"{flag} takes an axis, an equals sign and a value, as in {flag} {example}.")
    values: dict[int | str, str] = {}
    for axis, _, value in (each.rpartition("=") for each in typed or ()):
        if axis.strip() in values:
            raise lt.LatentuneError(f"{flag} is given twice for the axis {axis.strip()}. Keep one.")
        values[axis.strip()] = value
    return values


def axes(
    using: flags.Using,
    out: Out,
    output: Annotated[
        Path | None, Option("--output", "-o", help="A table, or with --name the model folder to write.")
    ] = None,
    names: Annotated[
        list[str] | None, Option("--name", metavar="AXIS=NAME", help="Name an axis, or its factor. Repeat it for each.")
    ] = None,
) -> None:
    """List the active axes, their bits and what each follows, or name them."""
    if names and not output:
        raise lt.LatentuneError("--name makes a new model. Say where, with -o.")
    if names and output:
        out.check_model(output, using.data, using.model)
    else:
        out.check_table(output, *using.paths())
    using.reading.refuse_labels("`axes`")
    named = lt.name_axes(using.open(), _assignments("--name", names, "2=width"))
    table = lt.axes(named, using.load())
    if names and output:
        named.save(output, out.force)
        notice(f"Wrote {output}.")
    out.show_table(table, None if names else output)


def generate(
    reading: flags.Reading,
    out: Out,
    model: flags.Model,
    output: Annotated[Path, Option("--output", "-o", help="A .png for images, a table for rows, or an .npz.")],
    data: Annotated[str | None, Argument(metavar="[DATA]", help="Items to reconstruct or to start from.")] = None,
    kind: Annotated[
        options.Generated | None, Option(help="[default: samples, or reconstructions when DATA is given]")
    ] = None,
    count: Annotated[int | None, Option(help="How many items, or for traversals how many axes.")] = None,
    items: Annotated[
        list[str] | None,
        Option("--item", metavar="ID", help="An item to edit or swap, an end to go between, or an example."),
    ] = None,
    shifts: Annotated[
        list[str] | None, Option("--set", metavar="AXIS=SHIFT", help="For edits: move so many deviations along it.")
    ] = None,
    factor: Annotated[
        str | None, Option(metavar="NUMBER_OR_NAME", help="For swaps: only this factor. [default: each in turn]")
    ] = None,
    seed: flags.Seed = 0,
    device: flags.Device = "auto",
    encoder: flags.Encoder = None,
) -> None:
    """Draw samples, reconstructions, traversals, edits, interpolations, swaps or members of a class."""
    from latentune.vae.generation import Request, write_generated

    check_apart(output, data, model, *reading.tables)
    typed = _assignments("--set", shifts, "2=1.5")
    try:
        moves = {axis: float(shift) for axis, shift in typed.items()}
    except ValueError:
        raise lt.LatentuneError("--set takes an axis and a number, as in --set 2=1.5.") from None
    request = Request.of(bool(data), kind, count, seed, items or (), moves, factor)
    if not data:
        reading.refuse("there is no DATA to read")
    if request.kind != "members" or request.items:
        reading.refuse_labels(f"--kind {request.kind}{' with --item' * bool(request.items)}")
    reading.refuse_used_columns()
    opened = flags.open_model(model, device, encoder)
    source = reading.load(opened, data, seed) if data else None
    written = write_generated(opened, source, request, output, out.force)
    out.show_written(output, written, "generated items")


def export(
    out: Out,
    output: Annotated[Path, Option("--output", "-o", help="The .onnx file to write.")],
    folder: Annotated[Path | None, Argument(metavar="[MODEL]", help="A model folder.")] = None,
    model: Annotated[Path | None, Option("--model", "-m", help="The same, as a flag.")] = None,
    encoder: flags.Encoder = None,
) -> None:
    """Write a model's encoder and classifier as ONNX."""
    if not (source := model or folder):
        raise lt.LatentuneError("Give the model to export, with -m.")
    if folder and folder.resolve() != source.resolve():
        raise lt.LatentuneError(f"`export` takes one model, and was given both {folder} and -m {model}. Keep one.")
    check_apart(output, source)
    show(lt.export(flags.open_model(source, "cpu", encoder), output, force=out.force), out.json)
