import math

import numpy as np
import pytest
import torch
from conftest import same_weights

import latentune as lt
from latentune.vae.objectives import PlainVAE
from latentune.vae.training import loop
from latentune.vae.training.method import Muon


@pytest.fixture(scope="module")
def small(few):
    return few.subset(slice(300))


@pytest.fixture(params=["vae", "factor", "gcn", pytest.param("lrn", marks=pytest.mark.slow)])
def run(request, base, small):
    common = {"steps": 8, "batch_size": 12, "device": "cpu"}
    if request.param in ("vae", "factor"):
        return lambda **settings: lt.pretrain(small, objective=request.param, latents=4, **common | settings)
    return lambda **settings: lt.finetune(base, small, method=request.param, **common | settings)


def test_the_seed_alone_decides_the_model(run):
    first = run(seed=1)
    torch.rand(5)
    state = torch.get_rng_state()
    assert same_weights(run(seed=1), first)
    assert torch.equal(torch.get_rng_state(), state)
    assert not same_weights(run(seed=2), first)


def test_a_resumed_run_equals_an_uninterrupted_one(run, tmp_path, monkeypatch):
    whole, keeping = run(), {"checkpoint": tmp_path / "state", "checkpoint_every": 3}
    take, steps = loop.Stepper.__call__, []

    def stop_at_step_5(self, number, done):
        steps.append(number)
        if len(steps) == 6:
            raise KeyboardInterrupt
        return take(self, number, done)

    monkeypatch.setattr(loop.Stepper, "__call__", stop_at_step_5)
    with pytest.raises(KeyboardInterrupt):
        run(**keeping)
    with pytest.raises(lt.LatentuneError, match="other --steps"):
        run(**keeping, resume=True, steps=9)
    assert same_weights(run(**keeping, resume=True), whole)
    assert steps[6:] == [3, 4, 5, 6, 7]


def test_resuming_on_other_data_is_refused(digits, tmp_path):
    settings = {"steps": 1, "latents": 2, "checkpoint": tmp_path / "state", "checkpoint_every": 1}
    lt.pretrain(digits.subset(slice(50)), **settings)
    with pytest.raises(lt.LatentuneError, match="other data"):
        lt.pretrain(digits.subset(slice(50, 100)), **settings, resume=True)


def test_divergence_keeps_the_last_good_weights(blobs, monkeypatch):
    settings = {"latents": 3, "schedule": "constant", "device": "cpu"}
    good = lt.pretrain(blobs, steps=25, **settings)
    monkeypatch.setattr(PlainVAE, "regulariser", lambda _, e: (e.kl * (math.nan if e.progress > 0.6 else 1), {}))
    with pytest.raises(lt.TrainingDivergedError, match="between steps 51 and 75") as stopped:
        lt.pretrain(blobs, steps=100, **settings)
    assert same_weights(stopped.value.model, good)
    assert stopped.value.model.config.history[-1].results["steps"] == 25


def test_minutes_end_the_run(blobs, monkeypatch):
    clock = iter(range(10**6))
    monkeypatch.setattr(loop, "time", type("Clock", (), {"monotonic": lambda: next(clock)}))
    assert lt.pretrain(blobs, minutes=0.5).config.history[-1].results["steps"] == 30
    assert lt.pretrain(blobs, minutes=0.5, steps=7).config.history[-1].results["steps"] == 7


def test_bf16(run, small):
    narrow, full = run(precision="bf16", steps=2), run(precision="fp32", steps=2)
    assert not same_weights(narrow, full)
    losses = [model.config.history[-1].curves["loss"][-1] for model in (narrow, full)]
    assert losses[0] == pytest.approx(losses[1], rel=0.2)


@pytest.mark.parametrize("device", ["cuda:99", "tpu"])
def test_a_device_that_is_not_there_is_refused(run, device):
    with pytest.raises(lt.LatentuneError, match="not available"):
        run(device=device)


def test_muon_evens_out_directions_and_keeps_the_norm():
    torch.manual_seed(0)
    kernel = torch.nn.Parameter(torch.randn(4, 3, 3, 3))
    before = kernel.detach().clone()
    axes = torch.linalg.qr(torch.randn(27, 4)).Q.T
    kernel.grad = (torch.tensor([[30.0], [10], [3], [1]]) * axes).view_as(kernel)
    Muon([kernel], lr=0.01).step()
    moved = ((before - kernel.detach()).flatten(1) * axes).sum(1)
    assert 0 < moved.max() < 2 * moved.min()
    torch.testing.assert_close(kernel.norm(), before.norm())


def test_a_divergence_in_the_last_step_is_caught(blobs):
    with pytest.raises(lt.TrainingDivergedError) as stopped:
        lt.pretrain(blobs, steps=1, learning_rate=1e30)
    assert np.isfinite(lt.generate(stopped.value.model)).all()
