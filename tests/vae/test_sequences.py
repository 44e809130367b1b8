"""The default method of `disentangle --sequence`."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from conftest import same_weights
from scipy.stats import spearmanr
from toys import ANGLE, FIRST, KIND, ROWS, SECOND, N, walk

import latentune as lt
from latentune.preprocessing import fit_preprocessing
from latentune.preprocessing.inputs import Inputs
from latentune.vae.networks.factors import RANGE
from latentune.vae.pairs.sequences import frames as timeline
from latentune.vae.pairs.sequences import slow
from latentune.vae.pairs.sequences.unmixing import factors_of
from latentune.vae.training import loop

RUN = {"sequence": True, "steps": 500, "device": "cpu"}


def following(axes, factor):
    """The axes' rank correlations with the factor, the highest first."""
    return sorted((abs(spearmanr(axis, factor).statistic) for axis in axes.T if np.ptp(axis) > 1e-6), reverse=True)


def agreement(angles, others):
    """1 if they differ only by where they start and which way they turn."""
    return max(abs(np.exp(1j * (angles + way * others)).mean()) for way in (1, -1))


def tensor(*columns):
    return slow.standardised(torch.from_numpy(np.column_stack(columns)).float())


def frames_of(rows, **known):
    data = replace(lt.load_data(rows), **known)
    return timeline.Frames.of(Inputs(data, fit_preprocessing(data, None, None), torch.device("cpu")))


def test_a_still_stretch_counts_once_in_each_clip():
    frames = frames_of(np.array([[0.0, 0, 1, 1, 1, 2, 2, 3]]).T, sequence=np.array([0, 0, 0, 0, 1, 1, 1, 1]))
    assert (frames.positions.tolist(), frames.clips.tolist()) == ([0, 2, 4, 5, 7], [0, 0, 1, 1, 1])


def test_a_drifting_light_alone_does_not_make_a_new_frame():
    rows = np.eye(40).repeat(5, 0) * np.linspace(0.5, 1, 200)[:, None]
    assert frames_of(rows).positions.tolist() == list(range(0, 200, 5))


def test_a_long_video_is_sampled_in_stretches_and_no_clip_spans_a_gap(monkeypatch):
    monkeypatch.setattr(timeline, "MOST_FRAMES", 1000)
    frames = frames_of(np.random.default_rng(0).normal(size=(N, 8)))
    assert (len(frames), frames.is_held_out.sum(), frames.positions[-1] > 0.98 * N) == (1000, 100, True)
    for each in (frames, frames.only(~frames.is_held_out)):
        assert torch.equal(each.positions.diff() == 1, each.clips.diff() == 0)


def test_takes_end_at_switches_and_those_of_one_kind_are_joined():
    features = slow.principal(torch.from_numpy(ROWS).float())
    takes = slow.takes_of(features, torch.zeros(N))
    assert takes.diff()[np.diff(KIND) != 0].all()
    assert len(set(zip(slow.kinds_of(features, takes).tolist(), KIND, strict=True))) == 3


def test_a_turn_that_each_kind_shows_in_its_own_columns_is_one_pair_of_sources():
    takes, side = torch.arange(N) // 25, np.random.default_rng(0).integers(3, size=N // 125).repeat(125)
    speed = (0.8 + 0.2 * side) * (np.arange(N) % 25 > 0)  # it holds its pose at a switch
    angle = math.tau * (np.diff(walk(2, 0.15), prepend=0) * speed).cumsum()
    columns = np.eye(3)[side][..., None] * np.c_[np.cos(angle), np.sin(angle)][:, None]
    features = slow.scaled(tensor(columns.reshape(N, 6) + np.random.default_rng(1).normal(0, 0.05, (N, 6))))
    frames = timeline.Frames(torch.arange(N), torch.zeros(N), takes % 10 == 0)
    sources = slow.sources_of(features, features, frames, takes, takes)
    assert agreement(np.arctan2(*sources[:, :2].numpy().T), angle) > 0.9


def test_what_only_one_stretch_explains_is_removed_from_a_factor():
    stretches = np.eye(50)[np.arange(N) * 50 // N]
    noisy = FIRST + stretches @ np.random.default_rng(0).normal(0, 0.3, 50)
    denoised = slow.denoised(tensor(noisy), tensor(ROWS, stretches))
    assert following(denoised.numpy(), FIRST)[0] > 0.97 > following(noisy[:, None], FIRST)[0]


@pytest.mark.slow
def test_factors_of_one_speed_are_unmixed_and_a_square_on_its_corner_is_no_circle():
    torch.manual_seed(0)
    factors = factors_of(tensor(FIRST + SECOND, FIRST - SECOND), torch.zeros(N))
    assert [factor.shape[1] for factor in factors] == [1, 1]
    assert all(following(torch.cat(factors, 1).numpy(), each)[0] > 0.97 for each in (FIRST, SECOND))


def test_a_cosine_and_a_sine_become_a_circle_and_the_squared_cosine_is_dropped():
    torch.manual_seed(0)
    circle, line = factors_of(tensor(np.cos(ANGLE), FIRST, np.sin(ANGLE), np.cos(ANGLE) ** 2), torch.zeros(N))
    assert agreement(np.arctan2(*circle.numpy().T), ANGLE) > 0.99
    assert following(line.numpy(), FIRST)[0] > 0.97


@pytest.mark.parametrize("rows", [ROWS[:60], np.ones((60, 3)), ROWS[:200].round()], ids=["short", "still", "coarse"])
def test_two_steps_on_a_few_rows_give_a_model(rows):
    model = lt.disentangle(None, rows, **RUN | {"steps": 2, "batch_size": 6})
    assert np.isfinite(model.embed(rows).mean).all()


@pytest.fixture(scope="module")
def model():
    return lt.disentangle(None, ROWS, **RUN)


@pytest.mark.slow
def test_drifts_become_lines_a_turn_a_circle_and_a_kind_a_choice(model):
    assert [group.kind for group in model.groups] == ["circle", "line", "line", "choice"]
    axes = model.embed(ROWS).mean
    assert agreement(axes[:, 0] * math.tau / RANGE, ANGLE) > 0.9
    for factor in (FIRST, SECOND):
        best, second, *_ = following(axes, factor)
        assert best > 0.9
        assert second < 0.4
    assert max(axes[kind == KIND, 3].std() for kind in range(3)) < 0.1 * axes[:, 3].std()


@pytest.mark.slow
def test_rows_in_a_random_order_give_no_groups():
    assert not lt.disentangle(None, np.random.default_rng(0).permutation(ROWS[:1000]), **RUN).groups


@pytest.mark.slow
def test_a_run_that_is_stopped_in_each_stage_ends_the_same(model, tmp_path, monkeypatch):
    taken, take = [], loop.Stepper.__call__

    def failing(self, number, done):
        taken.append(number)
        if len(taken) in (70, 200, 300):
            raise TimeoutError
        return take(self, number, done)

    monkeypatch.setattr(loop.Stepper, "__call__", failing)
    run = RUN | {"checkpoint": tmp_path / "state", "checkpoint_every": 25}
    for stop in range(3):
        with pytest.raises(TimeoutError):
            lt.disentangle(None, ROWS, resume=stop > 0, **run)
    assert same_weights(model, lt.disentangle(None, ROWS, resume=True, **run))
