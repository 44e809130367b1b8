"""What `make check-gpu` runs: each way to train and the main verbs on this machine's GPU, beside the processor."""

import random

import numpy as np
import pytest
import torch
from accelerator import DEVICE
from conftest import same_weights
from torch import Tensor, nn
from torch.nn.functional import grid_sample
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map
from toys import FACTORS, GRID
from trainings import DIGITS, FEW, PAIRS, TRAININGS, trained

import latentune as lt
from latentune.data import augmentation
from latentune.metrics import mig
from latentune.preprocessing import inputs
from latentune.vae.training import loop
from latentune.vae.training.method import Method

pytestmark = pytest.mark.skipif(DEVICE is None, reason="needs a GPU")
on_cuda = pytest.mark.skipif(DEVICE != "cuda", reason="needs CUDA")
every_training = pytest.mark.parametrize("name", TRAININGS)
# The statistician learns through `grid_sample`, whose gradient CUDA adds up in any order.
REPEATABLE = [name for name in TRAININGS if name != "statistician"]


class DrawnOnTheProcessor(TorchDispatchMode):
    """Gives every device the same random numbers."""

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if torch.Tag.nondeterministic_seeded not in operation.tags:
            return operation(*args, **kwargs)
        device = kwargs.get("device") or next((each.device for each in args if isinstance(each, Tensor)), "cpu")
        on_processor = tree_map(lambda each: each.cpu() if isinstance(each, Tensor) else each, args)
        drawn = operation(*on_processor, **kwargs | ({"device": "cpu"} if "device" in kwargs else {}))
        return args[0].copy_(drawn) if operation._schema.is_mutable else tree_map(lambda each: each.to(device), drawn)


@pytest.fixture
def steps(monkeypatch):
    """Lists each step's stepper and loss. A run stops when the list has `steps.most` of them."""
    taken, take = type("Steps", (list,), {"most": None})(), loop.Stepper.__call__

    def taking(self, number, done):
        if len(taken) == taken.most:
            raise TimeoutError
        values = take(self, number, done)
        taken.append((self, values[0]))
        return values

    monkeypatch.setattr(loop.Stepper, "__call__", taking)
    trained("gcn", 1, device="cpu")  # which trains the model that others start from
    taken.clear()
    return taken


@every_training
def test_the_first_steps_are_those_of_the_processor(name, steps, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    if DEVICE == "mps":  # where images are always resampled bilinearly
        monkeypatch.setattr(augmentation, "grid_sample", lambda x, grid, _=None, **rest: grid_sample(x, grid, **rest))
    losses = []
    for device in ("cpu", DEVICE):
        steps.clear()
        steps.most = 5
        with DrawnOnTheProcessor(), pytest.raises(TimeoutError):
            trained(name, 40, device=device, precision="fp32")
        losses.append([loss.item() for _, loss in steps])
    assert losses[1][0] == pytest.approx(losses[0][0], rel=1e-3)
    assert losses[1] == pytest.approx(losses[0], rel=0.05)


@on_cuda
@every_training
def test_every_step_is_recorded_and_that_changes_nothing(name, steps, monkeypatch):
    recorded = trained(name, 60, device=DEVICE)
    for stepper in {stepper for stepper, _ in steps}:
        for half in (stepper.draw, stepper.learn):
            assert set(half.replays) == {shapes for shapes, calls in half._calls.items() if calls > 1} != set()
    monkeypatch.setattr(Method, "may_be_recorded", False)
    assert name not in REPEATABLE or same_weights(recorded, trained(name, 60, device=DEVICE))


@on_cuda
@pytest.mark.parametrize("name", REPEATABLE)
def test_a_resumed_run_equals_an_uninterrupted_one(name, steps, tmp_path):
    whole, run = trained(name, 60, device=DEVICE), {"checkpoint": tmp_path / "state", "checkpoint_every": 8}
    steps.most = len(steps) + len(steps) * 3 // 4
    with pytest.raises(TimeoutError):
        trained(name, 60, device=DEVICE, **run)
    steps.most = None
    assert same_weights(whole, trained(name, 60, device=DEVICE, resume=True, **run))


@on_cuda
@pytest.mark.parametrize("name", ["vae", "views", "hard episodes", "ada-ml-vae"])
def test_with_data_too_large_to_hold_the_learning_is_still_recorded(name, steps, monkeypatch):
    monkeypatch.setattr(inputs, "NUMBERS_WORTH_HOLDING", 1)
    recorded = trained(name, 40, device=DEVICE)
    assert steps[-1][0].learn.replays and not steps[-1][0].draw.replays
    monkeypatch.setattr(Method, "may_be_recorded", False)
    assert same_weights(recorded, trained(name, 40, device=DEVICE))


class SometimesSkipped(nn.Module):
    def forward(self, x):
        return x * (random.random() < 0.5)


@on_cuda
@pytest.mark.parametrize(
    ("layer", "is_recorded"),
    [(nn.Dropout(), True), (SometimesSkipped(), False), (nn.BatchNorm1d(6, momentum=None), False)],  # the last waits
)
def test_an_imported_network_is_recorded_only_if_a_replay_does_all_that_it_does(layer, is_recorded, steps, monkeypatch):
    model = lt.adapt((nn.Sequential(nn.Linear(16, 6), layer), nn.Linear(3, 16)), input_shape=(16,))

    def further():
        random.seed(0)
        return lt.pretrain(GRID, model, steps=20, device=DEVICE)

    first = further()
    assert bool(steps[-1][0].learn.replays) == is_recorded
    monkeypatch.setattr(Method, "may_be_recorded", False)
    assert same_weights(first, further())


@on_cuda
def test_a_compiled_step_is_recorded_and_learns_as_much(steps):
    plain, compiled = (trained("beta", 300, device=DEVICE, compile=flag) for flag in (False, True))
    assert steps[-1][0].learn.replays
    losses = [model.config.history[-1].curves["loss"][-1] for model in (plain, compiled)]
    assert losses[1] == pytest.approx(losses[0], rel=0.05)


def test_a_divergence_is_caught():
    with pytest.raises(lt.TrainingDivergedError) as stopped:
        trained("vae", 200, device=DEVICE, learning_rate=1e20)
    assert np.isfinite(lt.generate(stopped.value.model)).all()


@pytest.mark.parametrize(("first", "second"), [("cpu", DEVICE), (DEVICE, "cpu")])
@pytest.mark.parametrize("name", ["gcn", "lrn", "factors"])
def test_a_model_moves_both_ways(name, first, second, tmp_path):
    data = GRID if name == "factors" else DIGITS
    model = trained(name, 40, device=first)
    model.save(tmp_path / "model")
    moved = lt.load_model(tmp_path / "model").to(second)
    assert (model.device.type, moved.device.type) == (first, second)
    codes = model.embed(data).mean
    np.testing.assert_allclose(moved.embed(data).mean, codes, atol=0.02 * codes.std())
    decoded = [each.decode(codes).astype(float) for each in (model, moved)]
    np.testing.assert_allclose(*decoded, atol=0.02 * np.ptp(decoded[0]))
    assert lt.pretrain(data, moved, steps=5, device=second).device.type == second


def test_the_verbs_that_use_a_model_answer_as_on_the_processor(tmp_path):
    answers = []
    for device in ("cpu", DEVICE):
        model = trained("gcn", 60, device="cpu").to(device)
        white = lt.decorrelate(model, DIGITS)
        answers.append(
            {
                "classify": lt.classify(model, DIGITS, support=FEW, refine=True)["label"].to_numpy(),
                "search": np.sort(lt.search(model, DIGITS, like=[4, 14], top=50)["id"].to_numpy(str)),
                "changes": lt.changes(model, DIGITS, pairs=PAIRS)["k"].to_numpy(),
                "generate": lt.generate(model, DIGITS, kind="traversals", count=3).astype(float),
                "evaluate": lt.evaluate(model, DIGITS, episodes=50)["accuracy"],
                "decorrelate": white.embed(DIGITS).mean.std(0),
            }
        )
        lt.report(model, DIGITS).save(tmp_path / f"{device}.html")
    expected, found = answers
    for verb in ("classify", "changes"):
        assert (found[verb] == expected[verb]).mean() > 0.97
    assert len(np.intersect1d(found["search"], expected["search"])) >= 48
    np.testing.assert_allclose(found["generate"], expected["generate"], atol=0.02 * np.ptp(expected["generate"]))
    for verb in ("evaluate", "decorrelate"):
        assert found[verb] == pytest.approx(expected[verb], abs=0.02)


def test_the_default_finds_each_factor():
    assert mig(trained("factors", None, device=DEVICE).embed(GRID).mean, FACTORS) > 0.9


@pytest.mark.parametrize("kind", ["images", "rows"])
def test_label_is_as_accurate_as_on_the_processor(kind):
    rows = DIGITS.read(slice(None), (8, 8, 1)).reshape(-1, 64).astype(float)
    data = FEW if kind == "images" else lt.load_data(rows, labels=DIGITS.labels).keep_labels(0.1)
    tables = [lt.label(data, backbone="none", steps=200, device=device).table for device in ("cpu", DEVICE)]
    truth = DIGITS.label_names[data.labels < 0]
    expected, found = ((table["label"].astype(str) == truth).mean() for table in tables)
    assert found > expected - 0.04 > 0.7
