"""A user's own loss or encoder in `disentangle` and `pretrain`, and the hash that tells when it has changed."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import same_weights
from torch import nn

import latentune as lt
from latentune.distributions import Gaussian
from latentune.vae.own.code import OwnCode
from latentune.vae.own.digest import digest_of
from latentune.vae.pairs.adaptive import Sharing

FACTORS = np.indices((4, 5, 6)).reshape(3, -1).T
IMAGES = np.random.default_rng(0).random((120, 8, 8, 3))
MINE = """
from dataclasses import dataclass
from pathlib import Path

import latentune as lt
from torch import nn

Path("imported").touch()


@dataclass
class Widths:
    hidden: "int" = 4


class Loss(lt.PairObjective):
    def loss(self, vae, first, second):
        return vae.reconstruction_loss(vae.encode(first).sample(), second).mean()


class Net(nn.Module):
    def __init__(self, input_shape):
        super().__init__()
        self.layers = nn.Sequential(nn.Conv2d(input_shape[0], 4, 3), nn.ReLU(), nn.Conv2d(4, Widths().hidden, 3))
        self.norm = nn.BatchNorm2d(4)

    def forward(self, images):
        return self.norm(self.layers(images)).view(len(images), -1)
"""


@pytest.fixture(autouse=True)
def grid(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    np.savez("grid.npz", x=IMAGES, factors=FACTORS)
    Path("mine.py").write_text(MINE)
    yield
    for name in ("mine", "helpers"):
        sys.modules.pop(name, None)


def paired(**settings):
    return lt.disentangle(None, "grid.npz", **{"changed": 1, "steps": 3, "batch_size": 8, "device": "cpu"} | settings)


class AdaGVAE(lt.PairObjective):
    strength = 1.0

    def loss(self, vae, first, second):
        items = torch.cat([first, second])
        both = vae.encode(items).map(lambda t: t.unflatten(0, (2, -1)))
        terms = vae.elbo_terms(Sharing()(both, self.changed).map(lambda t: t.flatten(0, 1)), items)
        return terms | {"kl": self.strength * terms["kl"]}


class Beta(lt.Objective):
    strength = 4.0

    def loss(self, vae, items):
        terms = vae.elbo_terms(vae.encode(items), items)
        return terms["reconstruction"] + self.strength * terms["kl"]


class Predicting(lt.PairObjective):
    """With weights of its own, and a penalty on a gradient."""

    def __init__(self, latents=10):
        super().__init__()
        self.predictor = nn.Linear(latents, latents)

    def loss(self, vae, first, second):
        means = vae.encode(first.requires_grad_()).mean
        (slope,) = torch.autograd.grad(means.sum(), first, create_graph=True)
        return (self.predictor(means) - vae.encode(second).mean).square().mean() + slope.square().mean()


def close(one, other):
    return all(torch.allclose(t, other.tensors()[name], atol=1e-4) for name, t in one.tensors().items())


@pytest.mark.parametrize("settings", [{}, {"strength": 30, "changed": 2, "known_k": True}], ids=str)
def test_the_papers_loss_written_by_a_user_trains_the_same_model(settings):
    settings |= {"precision": "fp32"}
    hers = paired(objective=AdaGVAE, **settings)
    assert close(hers, paired(objective="ada-gvae", **settings))
    assert not close(hers, paired(objective="ada-ml-vae", **settings))
    assert {"loss", "reconstruction", "kl"} < set(hers.config.history[-1].curves)


@pytest.mark.parametrize(("name", "aggregate"), [("ada-gvae", "gvae"), ("ada-ml-vae", "mlvae")])
def test_the_papers_losses_by_name(name, aggregate):
    assert same_weights(paired(objective=name), paired(sparsity=0, aggregate=aggregate))


def test_a_loss_on_single_items():
    rows, settings = FACTORS * 1.0, {"latents": 3, "steps": 3, "precision": "fp32"}
    assert close(lt.pretrain(rows, objective=Beta, **settings), lt.pretrain(rows, objective="beta", **settings))
    tried = paired(objective=Beta(), tries=2).config.history[-1].results["tried"]
    assert [(each["strength"], each["seed"]) for each in tried] == [(4, 0), (4, 1)]


def test_an_object_is_not_changed_and_its_weights_stay_out_of_the_model():
    objective = Predicting()
    before = digest_of(objective)
    model = paired(objective=objective)
    assert digest_of(objective) == before
    assert model.tensors().keys() == paired(objective=Predicting, latents=3).tensors().keys()


def test_a_run_resumes_only_under_the_same_code(monkeypatch):
    whole = paired(objective=Predicting, steps=4)

    def stop_halfway(event):
        if isinstance(event, lt.Notice) or event.task != "Disentangle" or event.is_over:
            return
        if event.fraction > 0.5:
            raise KeyboardInterrupt

    with lt.listening(stop_halfway), pytest.raises(KeyboardInterrupt):
        paired(objective=Predicting, steps=4, checkpoint="run", checkpoint_every=2)
    with monkeypatch.context() as patch:
        patch.setattr(Predicting, "loss", lambda *_: None)
        with pytest.raises(lt.LatentuneError, match="other --objective"):
            paired(objective=Predicting, steps=4, checkpoint="run", resume=True)
    assert same_weights(whole, paired(objective=Predicting, steps=4, checkpoint="run", resume=True))


@pytest.mark.parametrize("name", ["mine.py:Loss", "mine:Loss", "{folder}/mine.py:Loss"])
def test_a_model_trained_on_her_loss_opens_without_her_code(cli, name):
    cli("disentangle", "grid.npz", "--objective", name.format(folder=Path.cwd()), "--steps", 2, "-o", "model")
    Path("mine.py").unlink()
    assert cli("embed", "grid.npz", "-m", "model", "--json")["items"] == 120
    assert str(Path.cwd()) not in Path("model/config.json").read_text()


def test_a_model_with_her_encoder_says_what_it_needs_and_imports_nothing(cli):
    model = paired(encoder="mine.py:Net", steps=6)
    model.save("model")
    Path("imported").unlink()
    assert "'mine.py:Net'" in cli("embed", "grid.npz", "-m", "model", status=2)
    assert cli("info", "model", "--json")["encoder"] == "mine.py:Net"
    assert "--encoder" in Path("model/README.md").read_text()
    assert not Path("imported").exists()
    cli("embed", "grid.npz", "-m", "model", "--encoder", "mine:Net", "-o", "codes.npz")
    np.testing.assert_array_equal(lt.Embedding.load("codes.npz").mean, model.embed("grid.npz").mean)
    cli("pretrain", "grid.npz", "-m", "model", "--encoder", "mine:Net", "--steps", 1, "-o", "further")
    with pytest.raises(lt.LatentuneError, match="do not fit"):
        lt.load_model("further", modules=nn.Flatten)


@pytest.mark.filterwarnings("ignore:Training did not learn")
def test_an_encoder_as_an_object_is_trained_as_a_copy():
    encoder = nn.Sequential(nn.Flatten(), nn.Linear(192, 5))
    before = encoder[1].weight.clone()
    model = lt.pretrain("grid.npz", encoder=encoder, objective="views", steps=2, batch_size=8)
    assert torch.equal(encoder[1].weight, before)
    assert not torch.equal(model.tensors()["vae.encoder.network.1.1.weight"], before)
    model.save("model")
    assert same_weights(model, lt.load_model("model", modules=encoder))


def giving(result):
    return type("Wrong", (lt.PairObjective,), {"loss": lambda self, vae, a, b: result(vae.encode(a).mean, self)})


class Posterior(nn.Module):
    def forward(self, items):
        return Gaussian(items, items)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"objective": "ada"}, "Choose from: ada-gvae, ada-ml-vae"),
        ({"objective": "absent.py:Loss"}, "no file absent.py"),
        ({"objective": "absent:Loss"}, "No module named 'absent'"),
        ({"objective": "mine.py:Los"}, "defines 'Widths', 'Loss', 'Net'"),
        ({"objective": "broken.py:Loss"}, r"ZeroDivisionError.*broken.py, line 2"),
        ({"objective": "mine.py:Net"}, "must subclass latentune.PairObjective"),
        ({"objective": "mine.py:Loss", "strength": 2}, "has no `strength`"),
        ({"objective": AdaGVAE, "sharing": "soft"}, "--sharing would have no effect"),
        ({"objective": lt.PairObjective}, "needs a method loss"),
        ({"objective": giving(lambda z, _: z.sum(1))}, r"has shape \(4,\)"),
        ({"objective": giving(lambda z, _: None)}, "is a NoneType"),
        ({"objective": giving(lambda z, _: z.sum().item())}, "no gradient"),
        ({"objective": giving(lambda z, _: {"loss": z.sum(), "kl": z.sum()})}, "call none of them 'loss'"),
        ({"objective": giving(lambda z, own: {f"at {own.progress}": z.sum()})}, "same ones at every step"),
        ({"encoder": "mine.py"}, "names no class"),
        ({"encoder": nn.Linear}, "missing a required argument"),
        ({"encoder": nn.Linear(3, 3)}, r"fails on items of shape \(2, 3, 8, 8\)"),
        ({"encoder": nn.Conv2d(3, 100, 1)}, "6,400 features"),
        ({"encoder": Posterior}, "gives a Gaussian"),
        ({"encoder": "mine.py:Widths"}, "gives a Widths"),
    ],
)
def test_mistakes(settings, message):
    Path("broken.py").write_text("import math\n1 / 0\n")
    with pytest.raises(lt.LatentuneError, match=message):
        paired(**settings)


def test_pretrain_refuses_a_loss_on_pairs():
    with pytest.raises(lt.LatentuneError, match="Give it to `disentangle`"):
        lt.pretrain("grid.npz", objective=AdaGVAE)


HELPERS = "def penalty(z):\n    return z * 11\n\ndef late(z):\n    return z * 12\n\ndef unused():\n    return 91\n"
WITH_HELPERS = """
import functools
import logging

import torch

import helpers
import latentune as lt

WEIGHTS = {"kl": 13, "kinds": {"a", "b", "c"}, "mask": torch.tensor([14.0])}
SEEDS = 92
log = logging.getLogger("mine")


@functools.cache
def cached(scale=15):
    return 16


class Base(lt.PairObjective):
    strength = 17

    @property
    def ramp(self):
        return 18

    @staticmethod
    @torch.no_grad()
    def fixed():
        return [19 for _ in "ab"]


class Loss(Base):
    def __init__(self, scale=20):
        super().__init__()
        self.scale = scale

    def loss(self, vae, first, second):
        from helpers import late

        log.debug(first)  # 93
        return helpers.penalty(first).abs() * WEIGHTS["kl"] * cached() * late(second)


class Other(Base):
    strength = 94


made = Loss(21)
"""


def digest_after(old, new):
    sys.modules.pop("helpers", None)
    Path("helpers.py").write_text(HELPERS.replace(old, new))
    Path("losses.py").write_text(WITH_HELPERS.replace(old, new))
    return OwnCode.of("losses.py:made").digest


@pytest.mark.parametrize("old", [*map(str, range(11, 22)), "abs"])
def test_the_hash_follows_all_that_her_code_uses(old):
    assert digest_after(old, "exp" if old == "abs" else "77") != digest_after("", "")


@pytest.mark.parametrize(("old", "new"), [*((str(number), "77") for number in range(91, 95)), ("\nclass", "\n\nclass")])
def test_the_hash_ignores_the_rest_of_her_files(old, new):
    assert digest_after(old, new) == digest_after("", "")


@pytest.mark.slow
def test_the_hash_is_the_same_in_another_process():
    here = digest_after("", "")
    program = (
        "import json; from latentune.vae.own.code import OwnCode as C; print(json.dumps(C.of('losses:made').digest))"
    )
    printed = subprocess.check_output([sys.executable, "-c", program], env=os.environ | {"PYTHONHASHSEED": "5"})
    assert json.loads(printed) == here
