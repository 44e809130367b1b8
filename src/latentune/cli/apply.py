"""The verbs that put a model to use."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import latentune as lt
from latentune import options
from latentune.cli import flags
from latentune.cli.shared import check_apart, check_table, open_model, show, show_table


def classify(
    data: flags.Data,
    model: flags.Model,
    output: flags.TableOut = None,
    support: Annotated[
        str | None, Option(metavar="DATA", help="Labelled examples. [default: the model's own classes]")
    ] = None,
    refine: Annotated[bool, Option("--refine", help="Let DATA's items help place the classes.")] = False,
    labels: Annotated[
        Path | None, Option(help="A table of id and label for --support, or else for examples within DATA.")
    ] = None,
    labelled_fraction: Annotated[float | None, Option(help="Use only this share of the examples.")] = None,
    seed: flags.Seed = 0,
    device: flags.Device = "auto",
    force: flags.Force = False,
    json: flags.Json = False,
) -> None:
    """Label every item: a table of id, label and confidence."""
    check_table(output, force, labels)
    opened, examples = open_model(model, device), None
    if support or labels or labelled_fraction is not None:
        examples = lt.load_data(support or data, labels=labels, labelled_fraction=labelled_fraction, seed=seed)
    show_table(lt.classify(opened, data, support=examples, refine=refine), output, force, json)


def search(
    data: Annotated[str, Argument(metavar="DATA", help="The collection, or the .npz that embed made of it.")],
    model: flags.Model,
    like: Annotated[list[str], Option(metavar="ID_OR_FILE", help="An example. Repeat it for each one.")],
    output: flags.TableOut = None,
    top: Annotated[int | None, Option(help="Keep only the best few. [default: all]")] = None,
    device: flags.Device = "auto",
    force: flags.Force = False,
    json: flags.Json = False,
) -> None:
    """Rank items by likeness to a few examples."""
    check_table(output, force)
    show_table(lt.search(open_model(model, device), data, like, top=top), output, force, json)


def embed(
    data: flags.Data,
    model: flags.Model,
    output: Annotated[
        Path | None, Option("--output", "-o", help="An .npz or a table; else CSV on standard output.")
    ] = None,
    covariance: Annotated[bool, Option("--covariance", help="Add full covariances (.npz only).")] = False,
    device: flags.Device = "auto",
    force: flags.Force = False,
    json: flags.Json = False,
) -> None:
    """Write each item's posterior."""
    from latentune.models.embedding import check_embedding_output

    check_apart(output, data)
    if output or covariance:
        check_embedding_output(output or "standard output", force, covariance)
    embedding = open_model(model, device).embed(data, covariance)
    if output is None:
        return show_table(embedding.to_frame(), None, force, json)
    embedding.save(output, force)
    facts = {"output": str(output), "items": len(embedding), "latents": embedding.mean.shape[1]}
    show(facts, json, f"Wrote {len(embedding):,} posteriors to {output}.")


def generate(
    model: flags.Model,
    output: Annotated[Path, Option("--output", "-o", help="A .png for images, a table for rows, or an .npz.")],
    data: Annotated[str | None, Argument(metavar="[DATA]", help="Items to reconstruct or to start from.")] = None,
    kind: Annotated[
        options.Generated | None, Option(help="[default: samples, or reconstructions when DATA is given]")
    ] = None,
    count: Annotated[int | None, Option(help="How many items, or for traversals how many axes.")] = None,
    seed: flags.Seed = 0,
    device: flags.Device = "auto",
    force: flags.Force = False,
    json: flags.Json = False,
) -> None:
    """Draw samples, reconstructions or traversals."""
    from latentune.workflows.generating import write_generated

    check_apart(output, data)
    written = write_generated(open_model(model, device), data, output, force, kind=kind, count=count, seed=seed)
    show({"output": str(output), "items": written}, json, f"Wrote {written:,} generated items to {output}.")
