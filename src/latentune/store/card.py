"""The README.md of a model folder. Users' text goes in indented blocks, where Markdown shows it as it is."""

from typing import Any

from latentune.errors import some_of
from latentune.store.places import last_name

Settings = dict[str, Any]

HOLDS_EXAMPLES = (
    "It holds rows of the data that it was fitted on: labelled items, their ids, and up to 10,000 other items, in a "
    "form from which they can be largely rebuilt. Share it only with those who may see that data."
)
HOLDS_NO_EXAMPLES = "It stores no rows and no ids: only weights, averages, and the names of columns and classes."
KEEPS_ITS_PREPROCESSING = "It keeps an earlier model's preprocessing, which may name rare values and exact extremes."
_MODULES = {"pythae": "a pythae model of the same build", "torch": "(encoder, decoder)"}


def how_to_open(library: str) -> str | None:
    """For networks from a `library` that only the user's own code can build."""
    wanted = _MODULES.get(library)
    return wanted and f"Open it from Python, with latentune.load_model(path, modules=...), giving {wanted}."


def card_of(config: Settings, predictor: Settings | None) -> str:
    opening = config["origin"] and how_to_open(config["origin"]["library"])
    paragraphs = [
        "# A latentune model",
        f"A `{config['architecture']}` VAE with {config['latents']} latents and a {config['likelihood']} likelihood. "
        + (opening or "Open it with `latentune info FOLDER` or `latentune.load_model(FOLDER)`."),
    ]
    if base := config["preprocessing"].get("name"):
        paragraphs += [
            "It reads the features of a frozen model, which it needs in order to run:",
            f"    {last_name(base)}",
        ]
    if predictor:
        paragraphs += _about(predictor)
    if config["preprocessing_key"]:
        paragraphs.append(KEEPS_ITS_PREPROCESSING)
    steps = [
        f"    {step['verb']} on {step['data']!r} ({step['items']:,} items)\n"
        f"        {', '.join(f'{key}={value}' for key, value in (step['settings'] | step['results']).items())}\n"
        for step in config["history"]
    ]
    return "\n\n".join([*paragraphs, "## How it was made", "".join(steps)])


def _about(predictor: Settings) -> list[str]:
    classes = predictor["target"]["classes"]
    paragraphs = [
        f"Its {predictor['head']['kind']} head knows {len(classes):,} classes:",
        f"    {some_of(classes, 20)}",
    ]
    if predictor["record"] and (agreement := predictor["record"]["agreement"]) is not None:
        paragraphs.append(f"On the items of its training, it repeats {agreement:.1%} of the labeller's answers.")
    if predictor["holds_examples"]:
        return [*paragraphs, "## It holds some of your data", HOLDS_EXAMPLES]
    return [*paragraphs, HOLDS_NO_EXAMPLES]
