"""Every example in a docstring runs, and all that is public has an example and documents each parameter."""

import doctest
import inspect
import re
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from test_public_surface import MADE_ONLY_BY_VERBS, MEMBERS

import latentune as lt
from latentune.vae.training.settings import Training


def examples():
    root = Path(lt.__file__).parent
    for file in sorted(root.rglob("*.py")):
        if ">>>" in file.read_text("utf-8"):  # other modules may need an extra to be imported
            name = ".".join(file.relative_to(root.parent).with_suffix("").parts).removesuffix(".__init__")
            found = doctest.DocTestFinder().find(
                import_module(name), globs={"lt": lt, "np": np, "pd": pd, "torch": torch}
            )
            yield from (pytest.param(test, id=test.name) for test in found if test.examples)


def public():
    """Each function, class and method, with the class that it belongs to."""
    for module in (lt, lt.distributions, lt.metrics):
        for name in module.__all__:
            thing = getattr(module, name)
            if inspect.isfunction(thing) or (inspect.isclass(thing) and not issubclass(thing, Exception)):
                yield pytest.param(thing, None, id=f"{module.__name__}.{name}")
    for owner, names in MEMBERS.items():
        for name in names.split():
            if name in vars(owner) and inspect.isroutine(method := getattr(owner, name)) and callable(method):
                yield pytest.param(method, owner, id=f"{owner.__name__}.{name}")


def documented(thing):
    """The names that start a line under `Args:`."""
    section = re.search(r"^Args:\n((?: .*\n?)+)", inspect.cleandoc(thing.__doc__ or ""), re.MULTILINE)
    lines = re.findall(r"^ {4}([\w*][\w*, ]*): \S", section[1] if section else "", re.MULTILINE)
    return {name.strip("* ") for line in lines for name in line.split(",")}


def example_of(thing):
    return "".join(example.source for example in doctest.DocTestParser().get_examples(thing.__doc__ or ""))


@pytest.mark.parametrize("test", list(examples()))
def test_the_example_prints_what_it_shows(test, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failures = []
    result = doctest.DocTestRunner(verbose=False).run(test, out=failures.append)
    assert not result.failed, "".join(failures)


@pytest.mark.parametrize(("thing", "owner"), list(public()))
def test_each_parameter_is_documented(thing, owner):
    parameters = set() if thing in MADE_ONLY_BY_VERBS else set(inspect.signature(thing).parameters)
    assert parameters - {"self"} - documented(thing) == set()


@pytest.mark.parametrize(("thing", "owner"), list(public()))
def test_there_is_an_example(thing, owner):
    assert example_of(thing) or (owner and f".{thing.__name__}(" in example_of(owner))


def test_pretrain_documents_the_training_settings():
    assert set(inspect.signature(Training).parameters) - documented(lt.pretrain) == set()
