"""The verbs that write a model."""

from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import latentune as lt
from latentune import options
from latentune.cli import flags
from latentune.cli.shared import check_apart, open_model, show

# These flags belong to the command line. The rest go to the Python function under the same names.
OWN_FLAGS = ("data", "model", "output", "labels", "labelled_fraction", "force", "json")


def pretrain(
    data: flags.Data,
    output: flags.ModelOut,
    objective: Annotated[options.Objective, Option(help="vae, or one that aims at disentangled axes.")] = "vae",
    strength: Annotated[float | None, Option(help="The weight of the objective's regulariser.")] = None,
    latents: flags.Latents = None,
    size: flags.Size = None,
    arch: flags.Arch = None,
    likelihood: Annotated[
        options.Likelihood | None, Option(help="[default: bernoulli for grey images, else gaussian]")
    ] = None,
    labels: flags.Labels = None,
    labelled_fraction: flags.LabelledFraction = None,
    steps: flags.Steps = None,
    minutes: flags.Minutes = None,
    batch_size: flags.BatchSize = None,
    learning_rate: flags.LearningRate = None,
    schedule: flags.Schedule = "anneal",
    seed: flags.Seed = 0,
    device: flags.Device = "auto",
    precision: flags.Precision = "auto",
    checkpoint_every: flags.CheckpointEvery = None,
    resume: flags.Resume = False,
    force: flags.Force = False,
    json: flags.Json = False,
) -> None:
    """Train a VAE. Labels are ignored."""
    _train(lt.pretrain, locals())


def finetune(
    data: flags.Data,
    output: flags.ModelOut,
    model: Annotated[Path | None, Option("--model", "-m", help="A model folder; baselines need none.")] = None,
    method: Annotated[options.FewShotMethod, Option(help="gcn or lrn, or a baseline.")] = "gcn",
    similarity: Annotated[options.Similarity | None, Option(help="For gcn. [default: logbc]")] = None,
    loss: Annotated[options.Loss | None, Option(help="For lrn. [default: multiway]")] = None,
    C: Annotated[
        float | None, Option("-C", help="The weight of telling classes apart against the ELBO: 0 to inf.")
    ] = None,
    augment: Annotated[
        options.Augment, Option(help="characters adds quarter turns as new classes; photos mirrors.")
    ] = "mild",
    self_train: Annotated[
        bool | None,
        Option(
            "--self-train/--no-self-train",
            help="Let unlabelled items join classes. [default: for gcn and lrn]",
        ),
    ] = None,
    hard_episodes: Annotated[
        bool, Option("--hard-episodes/--random-episodes", help="Put classes that look alike in one episode.")
    ] = True,
    private: Annotated[bool, Option("--private", help="Keep the generator: give the decoder its own latents.")] = False,
    ways: Annotated[int | None, Option(help="Classes in a training episode. [default: up to 60]")] = None,
    classification_term: Annotated[bool, Option(help="For lrn: keep the loss's term that compares sets.")] = True,
    monte_carlo: Annotated[
        int | None, Option(metavar="DRAWS", help="For lrn: estimate the Bayes factor by sampling.")
    ] = None,
    latents: flags.Latents = None,
    size: flags.Size = None,
    arch: flags.Arch = None,
    labels: flags.Labels = None,
    labelled_fraction: flags.LabelledFraction = None,
    steps: flags.Steps = None,
    minutes: flags.Minutes = None,
    batch_size: flags.BatchSize = None,
    learning_rate: flags.LearningRate = None,
    schedule: flags.Schedule = "anneal",
    seed: flags.Seed = 0,
    device: flags.Device = "auto",
    precision: flags.Precision = "auto",
    checkpoint_every: flags.CheckpointEvery = None,
    resume: flags.Resume = False,
    force: flags.Force = False,
    json: flags.Json = False,
) -> None:
    """Tune a model to tell classes apart from a few examples."""
    _train(lambda items, **settings: lt.finetune(model, items, **settings), locals())


def decorrelate(
    data: flags.Data,
    model: flags.Model,
    output: flags.ModelOut,
    rotate: Annotated[
        options.Rotation,
        Option(help="posterior decorrelates the means too; labels aligns axes with factors."),
    ] = "none",
    factors: Annotated[Path | None, Option(help="A table with id and a column a factor, for a few items.")] = None,
    labelled: Annotated[
        int | None,
        Option(help="Without --factors, use DATA's own factors on this many items. [default: 100]"),
    ] = None,
    seed: flags.Seed = 0,
    device: flags.Device = "auto",
    force: flags.Force = False,
    json: flags.Json = False,
) -> None:
    """Whiten a model's latent space, with no training (CorrVAE)."""
    _check_output(output, force, model, data)
    result = lt.decorrelate(
        open_model(model, device), data, rotate=rotate, factors=factors, labelled=labelled, seed=seed
    )
    _save(result, output, force, json)


def _train(verb: Callable[..., Any], given: dict[str, Any]) -> None:
    output, force = given["output"], given["force"]
    _check_output(output, force, given.get("model"), given["data"])
    settings = {name: value for name, value in given.items() if name not in OWN_FLAGS}
    checkpoint = _beside(output, "checkpoint")
    if given["checkpoint_every"] and checkpoint.exists() and not (given["resume"] or force):
        raise lt.LatentuneError(f"{checkpoint} holds an unfinished run. Add --resume, or --force to start again.")
    data = lt.load_data(
        given["data"],
        labels=given["labels"],
        labelled_fraction=given["labelled_fraction"],
        seed=given["seed"],
    )
    try:
        model = verb(data, checkpoint=checkpoint, **settings)
    except lt.TrainingDivergedError as error:
        # A model that is already there is worth more than this one, even with --force.
        places = (_beside(output, f"last-good-{n}") if n else output for n in count())
        place = next(place for place in places if not place.exists())
        error.model.save(place)
        raise lt.LatentuneError(f"{error} The last good weights are in {place}.") from error
    _save(model, output, force, given["json"])
    if given["checkpoint_every"] or given["resume"]:
        checkpoint.unlink(missing_ok=True)


def _beside(output: Path, ending: str) -> Path:
    return Path(f"{output if output.name else output.resolve()}.{ending}")


def _check_output(output: Path, force: bool, *inputs: str | Path | None) -> None:
    from latentune.models.folder import check_model_output

    check_apart(output, *inputs)
    check_model_output(output, force)


def _save(model: "lt.Model", output: Path, force: bool, json: bool) -> None:
    model.save(output, force)
    step = model.config.history[-1]
    final = {name: curve[-1] for name, curve in step.curves.items() if name != "step"}
    show({"output": str(output), **step.results, **{f"training_{name}": v for name, v in final.items()}}, json)
