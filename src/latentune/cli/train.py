"""The verbs that write a model."""

from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path
from typing import Annotated, Any, get_args

from typer import Option

import latentune as lt
from latentune import machine, options
from latentune.cli import flags
from latentune.cli.running import Out, beside, factor_lines, one_run, show

OBJECTIVES_HELP = (
    f"{', '.join(get_args(options.Objective))}, or your own as FILE.py:CLASS or MODULE:CLASS. views is contrastive; "
    "the six after it disentangle."
)


def pretrain(
    run: flags.Run,
    out: Out,
    output: flags.ModelOut,
    model: Annotated[Path | None, Option("--model", "-m", help="A model to train further. [default: scratch]")] = None,
    objective: Annotated[str, Option(metavar="NAME", help=OBJECTIVES_HELP)] = "vae",
    strength: Annotated[float | None, Option(help="The weight of the regulariser or contrastive loss.")] = None,
    augment: flags.ContrastiveAugment = None,
    likelihood: Annotated[
        options.Likelihood | None, Option(help="[default: bernoulli for black and white images, else gaussian]")
    ] = None,
    encoder: flags.Encoder = None,
) -> None:
    """Train a VAE. It needs no labels."""
    from latentune.io.loading import is_table

    if objective != "views" or augment or run.network.backbone not in (None, options.NONE) or is_table(run.data):
        run.reading.refuse_labels("unless it chooses the augmentations of images for --objective views, `pretrain`")
    settings = {"objective": objective, "strength": strength, "augment": augment, "likelihood": likelihood}
    _train(partial(lt.pretrain, model=model), run, out, output, model, encoder=encoder, **settings)


def finetune(
    run: flags.Run,
    out: Out,
    output: flags.ModelOut,
    model: Annotated[Path | None, Option("--model", "-m", help="A folder or OWNER/NAME, for gcn and lrn.")] = None,
    method: Annotated[options.FewShotMethod, Option(help="gcn or lrn, or a baseline.")] = "gcn",
    similarity: Annotated[options.Similarity | None, Option(help="For gcn. [default: logbc]")] = None,
    loss: Annotated[options.Loss | None, Option(help="For lrn. [default: multiway]")] = None,
    C: Annotated[
        float | None, Option("-C", help="The weight of telling classes apart against the ELBO: 0 to inf.")
    ] = None,
    augment: flags.Augment = "mild",
    self_train: Annotated[
        bool | None,
        Option("--self-train/--no-self-train", help="Learn from the unlabelled items too. [default: for gcn and lrn]"),
    ] = None,
    hard_episodes: Annotated[
        bool, Option("--hard-episodes/--random-episodes", help="Put classes that look alike in one episode.")
    ] = True,
    private: Annotated[bool, Option("--private", help="Keep the generator: give the decoder its own latents.")] = False,
    views: Annotated[
        int | None, Option(help="Compare images in 1, 2 or 4 flipped views. [default: 4 for characters, else 1]")
    ] = None,
    ways: Annotated[int | None, Option(help="Classes in a training episode. [default: up to 60]")] = None,
    classification_term: Annotated[bool, Option(help="For lrn: keep the loss's term that compares sets.")] = True,
    monte_carlo: Annotated[
        int | None, Option(metavar="DRAWS", help="For lrn: estimate the Bayes factor by sampling.")
    ] = None,
    freeze: Annotated[bool, Option("--freeze", help="Train only a small adapter over the model's encoder.")] = False,
    keep_examples: flags.KeepExamples = False,
) -> None:
    """Tune a model to tell classes apart from a few examples."""
    _train(partial(lt.finetune, model), **locals())


def disentangle(
    pairing: flags.Pairing,
    run: flags.Run,
    out: Out,
    output: flags.ModelOut,
    model: Annotated[Path | None, Option("--model", "-m", help="A model to start from. [default: scratch]")] = None,
    known_k: flags.KnownK = False,
    objective: Annotated[
        str | None,
        Option(
            metavar="NAME", help="The paper's ada-gvae or ada-ml-vae, or your own as FILE.py:CLASS or MODULE:CLASS."
        ),
    ] = None,
    encoder: flags.Encoder = None,
    aggregate: Annotated[options.Aggregate, Option(help="How the paper's loss averages.")] = "gvae",
    divergence: Annotated[options.Divergence, Option(help="The KL that finds what changed.")] = "one-way",
    sharing: Annotated[options.SharingRule, Option(help="For the paper's loss: soft allows some drift.")] = "hard",
    strength: Annotated[
        list[float] | None, Option(help="β. Repeat it to keep the best on held-out pairs. [default: 1]")
    ] = None,
    sparsity: Annotated[
        float | None, Option(help="For the paper's loss: add an L1 penalty on changes, of this weight.")
    ] = None,
    keep_axes: Annotated[
        bool, Option("--keep-axes", help="Train on from the model's axes, by the paper's loss.")
    ] = False,
    tries: Annotated[int, Option(help="Train this many seeds, and keep the best on held-out pairs.")] = 1,
) -> None:
    """Learn axes that each follow one factor, from pairs or sequences."""
    run.reading.refuse_labels("`disentangle`")
    given = dict(locals())
    _train(partial(lt.disentangle, model, **given.pop("pairing").settings()), **given)


def decorrelate(
    pairing: flags.Pairing,
    using: flags.Using,
    out: Out,
    output: flags.ModelOut,
    rotate: Annotated[
        options.Rotation,
        Option(help="posterior decorrelates the means too; labels aligns axes with factors; pairs with what changes."),
    ] = "none",
    factors: Annotated[
        Path | None, Option(help="A table of id and factors, for a few items. [default: DATA's own, for 100]")
    ] = None,
    seed: flags.Seed = 0,
) -> None:
    """Whiten a model's latent space, with no training (CorrVAE)."""
    out.check_model(output, using.model, using.data)
    using.reading.refuse_labels("`decorrelate`, whose known factors come from --factors,")
    opened, items = using.open(), using.load(seed)
    result = lt.decorrelate(opened, items, rotate=rotate, factors=factors, seed=seed, **pairing.settings())
    _save(result, output, out)


def _train(
    verb: Callable[..., Any], run: flags.Run, out: Out, output: Path, model: Path | None, **settings: Any
) -> None:
    """A verb's own flags, in `settings`, go to its Python function under the same names."""
    from latentune.io.loading import is_table

    out.check_model(output, model, run.data)
    run.reading.refuse_used_columns()
    reader = lt.load_model(model, settings.get("encoder")) if model and is_table(run.data) else None
    with one_run(output, run.training, out.force) as checkpoint:
        items = run.reading.load(reader, run.data, run.training.seed)
        try:
            trained = verb(items, checkpoint=checkpoint, **run.settings(), **settings)
        except lt.TrainingDivergedError as error:
            if not machine.is_first():
                return
            # A model that is already there is worth more than this one, even with --force.
            places = (beside(output, f"last-good-{n}") if n else output for n in count())
            place = next(place for place in places if not place.exists())
            error.model.save(place)
            raise lt.LatentuneError(f"{error} The last good weights are in {place}.") from error
        _save(trained, output, out)


def _save(model: "lt.Model", output: Path, out: Out) -> None:
    if not machine.is_first():
        return
    model.save(output, out.force)
    step = model.config.history[-1]
    final = {f"training_{name}": curve[-1] for name, curve in step.curves.items() if name != "step"}
    found = factor_lines(model.describe()) if model.groups and not out.json else {}
    show({"output": str(output), **step.results, **final, **found}, out.json)
