"""The verbs that show, describe and measure."""

from pathlib import Path
from typing import Annotated, Any, cast

from typer import Argument, Option

import latentune as lt
from latentune import options
from latentune.cli import flags
from latentune.cli.running import Out, factor_lines, show
from latentune.messages import notice

COLUMNS_LISTED = 100


def _facts_of(model: Path) -> dict[str, Any]:
    """Our own folders are described without torch, which takes seconds to import."""
    from latentune.store.folder import has_our_config, read_folder, stored_version
    from latentune.store.hub import fetched, is_hub_name
    from latentune.vae.config import facts_of

    folder = fetched(model)[0] if is_hub_name(model) else model
    if not has_our_config(folder):
        return lt.load_model(folder).describe() | {"format_version": None}
    with read_folder(folder) as contents:
        return facts_of(contents) | {"format_version": stored_version(folder)}


def info(
    reading: flags.Reading,
    source: Annotated[str | None, Argument(metavar="[DATA_OR_MODEL]", help="Data, or a model folder.")] = None,
    model: Annotated[Path | None, Option("--model", "-m", help="A model folder.")] = None,
    target: flags.Target = None,
    seed: flags.Seed = 0,
    json: flags.Json = False,
) -> None:
    """Say what a model or a data set holds."""
    from latentune.store.folder import looks_like_a_model

    if source and model is None and looks_like_a_model(source):
        model, source = Path(source), None
    if not (source or model):
        raise lt.LatentuneError("Give DATA, or a model folder.")
    if not source:
        reading.refuse(f"{model} is a model, and there is no DATA to read")
    if len(reading.labels or ()) < 2:
        options.refuse_unused("it is for the agreement of several --labels", target=target)
    facts: dict[str, Any] = {}
    if source:
        from latentune.preprocessing.columns.choice import kinds_in

        data = reading.load(None, source, seed)
        if data.coders:
            from latentune.labelling.coders import agreement_in_words
            from latentune.labelling.targets import TARGETS, with_target

            data, name = with_target(data, target, None)
            agreement = lt.agreement(data, target=cast(options.TargetName, name))
            facts = agreement if json else {"agreement": " ".join(agreement_in_words(agreement, TARGETS[name]))}
        facts = data.describe() | kinds_in(data) | facts
    if model:
        described = _facts_of(model)
        if not json:
            described |= factor_lines(described)
            described.pop("groups", None)
            for number, step in enumerate(described.pop("history"), 1):
                details = {"items": step["items"], **step["settings"], **step["results"]}
                described[f"{number}. {step['verb']}"] = {"data": step["data"], **details}
        facts |= {"model": described} if source and json else described
    if not json:
        columns = list(facts.pop("columns", {}).items())
        facts |= {f"column {name!r}": kind for name, kind in columns[:COLUMNS_LISTED]}
        if len(columns) > COLUMNS_LISTED:
            facts["more columns"] = f"{len(columns) - COLUMNS_LISTED:,}; --json lists all"
    show(facts, json)


def evaluate(
    data: flags.Data,
    model: Annotated[list[Path], Option("--model", "-m", help="A model folder. Repeat it for a row each.")],
    reading: flags.Reading,
    task: Annotated[options.Task, Option(help="What to measure.")] = "fewshot",
    ways: Annotated[int, Option(help="Classes in an episode.")] = 5,
    shots: Annotated[int | None, Option(help="Examples a class. [default: 1; 3 for retrieval]")] = None,
    episodes: Annotated[int, Option(help="Episodes or searches to average over.")] = 1000,
    within_groups: Annotated[
        bool, Option("--within-groups", help="Draw an episode's classes from one parent folder (an alphabet).")
    ] = False,
    refine: Annotated[bool, Option("--refine", help="Move the prototypes towards an episode's queries.")] = False,
    metrics: flags.Metrics = None,
    representation: flags.Representation = "mean",
    steps: Annotated[int | None, Option(help="For downstream: steps of abstract reasoning. [default: 2000]")] = None,
    encoder: flags.Encoder = None,
    device: flags.Device = "auto",
    seed: flags.Seed = 0,
    json: flags.Json = False,
) -> None:
    """Score a model on data, or several on the same draws."""
    if task not in ("fewshot", "retrieval"):
        reading.refuse_labels(f"--task {task}")
    reading.refuse_used_columns()
    if len(set(model)) < len(model):
        raise lt.LatentuneError("-m names one model twice. Give each once.")
    settings: dict[str, Any] = {"ways": ways, "shots": shots, "episodes": episodes, "within_groups": within_groups}
    settings |= {"refine": refine, "metrics": metrics, "representation": representation, "steps": steps}
    opened = flags.open_models(model, device, encoder)
    scored = dict(zip(map(str, model), opened, strict=True)) if len(model) > 1 else opened[0]
    result = lt.evaluate(scored, reading.load(opened[0], data, seed), task=task, seed=seed, **settings)
    if len(model) > 1:
        return Out(json=json).show_table(result, None)
    sentence = "{ways}-way {shots}-shot accuracy: {accuracy:.2%} ± {ci95:.2%} (95% interval, {episodes:,} episodes)"
    show(result, json, sentence.format(**result) if task == "fewshot" else None)


def score(
    codes: Annotated[Path, Argument(help="embed's .npz, or one with codes_train, factors_train, codes_test, ...")],
    metrics: flags.Metrics = None,
    representation: flags.Representation = "mean",
    seed: flags.Seed = 0,
    json: flags.Json = False,
) -> None:
    """Disentanglement metrics of codes from any model."""
    show(lt.score(codes, metrics=metrics, representation=representation, seed=seed), json)


def reproduce(
    name: Annotated[options.Study, Argument(help="A table or figure of the thesis, or another study.")],
    output: Annotated[
        Path, Option("--output", "-o", help="A folder for runs and results, which studies share.")
    ] = Path("runs"),
    budget: Annotated[
        options.Budget, Option(help="cpu suits two cores; gpu is the full study; smoke only checks that it runs.")
    ] = "cpu",
    data: Annotated[str | None, Option(help="Other factor data, in place of dSprites, which is downloaded.")] = None,
    seeds: Annotated[int | None, Option(min=1, help="Training seeds, in place of the budget's.")] = None,
    device: flags.Device = "auto",
    json: flags.Json = False,
) -> None:
    """Run a published experiment. Finished runs are kept, and skipped next time."""
    result = lt.reproduce(name, output, budget=budget, data=data, seeds=seeds, device=device)
    show(result, json, result["markdown"])


def bench(
    data: flags.Data,
    pairing: flags.Pairing,
    network: flags.Network,
    method: Annotated[
        list[str] | None,
        Option(
            metavar="NAME[@STRENGTH]",
            help="Your objective or encoder, as FILE.py:CLASS or MODULE:CLASS; or default, ada-gvae or ada-ml-vae. "
            "Repeat it for each.",
        ),
    ] = None,
    output: Annotated[Path, Option("--output", "-o", help="A folder for the runs and the tables.")] = Path("bench"),
    baselines: Annotated[bool, Option(help="Add the default and the paper's two losses.")] = True,
    seeds: Annotated[int, Option(min=1, help="Runs of each method.")] = 3,
    steps: Annotated[int | None, Option(help="Training steps a run. [default: 6000]")] = None,
    minutes: Annotated[float | None, Option(help="Training time a run, or --steps if that comes first.")] = None,
    metrics: flags.Metrics = None,
    known_k: flags.KnownK = False,
    encoder: Annotated[str | None, Option(metavar="FILE.py:CLASS", help="Your own encoder, for every method.")] = None,
    batch_size: flags.BatchSize = None,
    learning_rate: flags.LearningRate = None,
    schedule: flags.Schedule = "anneal",
    precision: flags.Precision = "auto",
    device: flags.Device = "auto",
    json: flags.Json = False,
) -> None:
    """Compare your own loss or encoder with ours and the paper's. Finished runs are kept, and skipped next time."""
    settings: dict[str, Any] = {"baselines": baselines, "seeds": seeds, "steps": steps, "minutes": minutes}
    settings |= {"metrics": metrics, "known_k": known_k, "encoder": encoder, "batch_size": batch_size}
    settings |= {"learning_rate": learning_rate, "schedule": schedule, "precision": precision, "device": device}
    result = lt.bench(data, method or [], output, **pairing.settings(), **vars(network), **settings)
    notice(f"Wrote {', '.join(result['files'])}.")
    show(result, json, result["markdown"])


def demo(
    out: Out,
    output: Annotated[Path, Option("--output", "-o", help="A folder for the reports.")] = Path("latentune-demo"),
    steps: Annotated[int | None, Option(help="Steps of each training run, for a quicker and worse demo.")] = None,
    seed: flags.Seed = 0,
    device: flags.Device = "auto",
) -> None:
    """Label, search, decorrelate and disentangle bundled data, in about three minutes."""
    from latentune.verbs.look import in_words, run_demo

    facts = run_demo(output, steps, seed, device, out.force)
    show(facts, out.json, in_words(facts))


def report(
    using: flags.Using,
    out: Out,
    output: Annotated[Path, Option("--output", "-o", help="The page to write.")] = Path("report.html"),
    compare: Annotated[Path | None, Option(metavar="MODEL", help="Another model, to show beside it.")] = None,
    seed: flags.Seed = 0,
) -> None:
    """Write one HTML page that shows what a model learned."""
    from latentune.ui.report.report import named_report
    from latentune.verbs.look import as_classified, name_of

    out.check_page(output, using.data, using.model, compare)
    using.reading.refuse_used_columns()
    paths = [using.model, compare] if compare else [using.model]
    opened = flags.open_models(paths, using.device, using.encoder)
    models = list(zip(map(name_of, paths), opened, strict=True))
    items = as_classified(using.reading.load(opened[0], using.data, seed), opened[0])
    named_report(models, items, seed).save(output, out.force)
    show({"output": str(output)}, out.json, f"Wrote {output}. Open it in a browser.")
