"""What users may rely on. A line of public_surface.txt may gain an optional part, but never lose one.

After such an addition, write the file again with: python tests/test_public_surface.py
"""

import dataclasses
import inspect
import re
from pathlib import Path
from typing import Literal, get_args, get_origin

import typer

import latentune as lt
from latentune.cli import app
from latentune.vae.training.settings import Training

PINNED = Path(__file__).with_name("public_surface.txt")
#: The members that the manual names. The classes' other members are internal.
MEMBERS = {
    lt.Dataset: "ids labels classes label_names labelled factors factor_names subset with_labels describe",
    lt.Embedding: "load save to_frame",
    lt.Labeller: "fit update predict predict_proba classes assess new_classes audit suggest can_predict "
    "out_of_fold summary model save load",
    lt.Labelling: "table summary model labeller report full save_full copy_into",
    lt.Model: "embed decode as_seen save describe to groups",
    lt.Report: "save figures",
}
MADE_ONLY_BY_VERBS = (lt.Dataset, lt.Labelling, lt.Model, lt.Report)


def described(name, thing):
    is_exception = inspect.isclass(thing) and issubclass(thing, Exception)
    if (
        not (inspect.isfunction(thing) or inspect.isclass(thing))
        or is_exception
        or thing in (*MADE_ONLY_BY_VERBS, lt.Model.to)
    ):
        return name
    bare = [each.replace(annotation=each.empty) for each in inspect.signature(thing).parameters.values()]
    return f"{name}{inspect.Signature(bare)}"


def python_lines():
    for module in (lt, lt.distributions, lt.metrics):
        yield from (described(f"{module.__name__}.{name}", getattr(module, name)) for name in module.__all__)
    for owner, names in MEMBERS.items():
        fields = {field.name for field in dataclasses.fields(owner)} if dataclasses.is_dataclass(owner) else ()
        for name in names.split():
            yield described(f"{owner.__name__}.{name}", None if name in fields else getattr(owner, name))
    yield described("**training", Training)


def choices_in(annotation):
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for part in get_args(annotation) for choice in choices_in(part)]


def flag(parameter, verb):
    choices = choices_in(verb.callback.__annotations__[parameter.name])
    default = "" if parameter.default is None or parameter.default is False else f"={parameter.default}"
    names = "/".join([*parameter.opts, *parameter.secondary_opts])
    return f"{names}{'!' * parameter.required}{'{' + ','.join(choices) + '}' if choices else ''}{default}"


def surface():
    verbs = typer.main.get_command(app).commands
    commands = [
        f"latentune {name} {' '.join(sorted(flag(p, verb) for p in verb.params))}"
        for name, verb in sorted(verbs.items())
    ]
    return [*python_lines(), *commands]


def test_the_public_surface_is_as_pinned():
    assert surface() == PINNED.read_text("utf-8").splitlines()


def test_the_manual_names_all_that_is_public():
    manual = " ".join(page.read_text("utf-8") for page in (PINNED.parents[1] / "docs").glob("*.md"))
    names = [*lt.__all__, *typer.main.get_command(app).commands, *" ".join(MEMBERS.values()).split()]
    assert [name for name in names if not re.search(rf"`(\w+\.)?{name}[`(]", manual)] == []


if __name__ == "__main__":
    PINNED.write_text("\n".join(surface()) + "\n", "utf-8")
