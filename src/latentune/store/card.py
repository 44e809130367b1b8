"""The README.md of a model folder. Users' text goes in indented blocks, where Markdown shows it as it is."""

from latentune.messages import counted, some_of
from latentune.store.contents import Settings, frozen_models

HOLDS_EXAMPLES = "It holds rows of your data, in a form that can be read back. Share it only with those who may see it."
HOLDS_NO_EXAMPLES = (
    "It stores no rows and no ids. It does store weights, averages, names of columns and classes, common categories "
    "and words, and short hashes of any items whose labels it learned from. That is no guarantee of privacy."
)
KEEPS_ITS_PREPROCESSING = "It keeps an earlier model's preprocessing, which may name rare values and exact extremes."
_MODULES = {"pythae": "a pythae model of the same build", "torch": "(encoder, decoder)"}
_KINDS = {
    "line": "a line, which runs in order from one end to the other",
    "circle": "a circle, which ends where it began, as an angle does",
    "choice": "a choice among {states} states, in no order",
    "space": "a space of {states} states, on {axes}",
}


def how_to_open(library: str) -> str | None:
    """For networks from a `library` that only the user's own code can build."""
    wanted = _MODULES.get(library)
    return wanted and f"Open it from Python, with latentune.load_model(path, modules=...), giving {wanted}."


def how_to_give_encoder(name: str) -> str:
    return (
        f"This model was trained with its maker's own encoder, {name!r}. It holds the weights, and never the code. If "
        "you have that code and trust it, name it with --encoder FILE.py:CLASS, or in Python open the model with "
        "latentune.load_model(path, modules=CLASS)."
    )


def group_in_words(group: Settings) -> str:
    """Of a `Group`'s fields."""
    return _KINDS[group["kind"]].format(states=group["states"], axes=counted(len(group["axes"]), "axis", "axes"))


def card_of(config: Settings, predictor: Settings | None, is_decorrelated: bool) -> str:
    opening = config["origin"] and how_to_open(config["origin"]["library"])
    paragraphs = [
        "# A latentune model",
        f"A VAE (`{config['architecture']}`) with {config['latents']} latents and a {config['likelihood']} likelihood. "
        + (opening or "Open it with `latentune info FOLDER` or `latentune.load_model(FOLDER)`."),
    ]
    if config["encoder"]:
        paragraphs.append(f"    {how_to_give_encoder(config['encoder'])}")
    if config["groups"] and not is_decorrelated:
        paragraphs += ["It has found these factors, each under the number of its first axis:", _factors(config)]
    readers = [config, *(predictor["featurisers"].values() if predictor else ())]
    for place in sorted({place for each in readers for place in frozen_models(each.get("preprocessing", {}))}):
        paragraphs += ["It reads the features of a frozen model, which it needs in order to run:", f"    {place}"]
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


def _factors(config: Settings) -> str:
    names = {int(axis): f", {name!r}" for axis, name in config["axis_names"].items()}
    numbered = ((group["axes"][0], group) for group in config["groups"])
    return "\n".join(f"    {number}{names.get(number, '')}: {group_in_words(group)}" for number, group in numbered)


def _about(predictor: Settings) -> list[str]:
    classes, kind = predictor["target"]["classes"], predictor["target"]["kind"]
    paragraphs = [f"`latentune classify DATA -m FOLDER` labels more items. Its target is `{kind}`."]
    if classes:
        paragraphs += [f"It knows {len(classes):,} classes or codes:", f"    {some_of(classes, 20)}"]
    if predictor["record"] and (agreement := predictor["record"]["agreement"]) is not None:
        same = "the same" if classes else "nearly the same"
        paragraphs.append(f"It imitates a labeller, and gave {same} label for {agreement:.1%} of its training items.")
    if predictor["holds_examples"]:
        return [*paragraphs, "## It holds some of your data", HOLDS_EXAMPLES]
    return [*paragraphs, HOLDS_NO_EXAMPLES]
