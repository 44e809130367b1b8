"""Two real processes under torchrun, talking through gloo on the loopback interface."""

import json
import os
import socket
import subprocess
from typing import get_args

import numpy as np
import pytest
import ranks_program as program
import torch
from conftest import installed, same_weights

import latentune as lt
from latentune.options import Objective

pytestmark = pytest.mark.slow


def torchrun(*arguments, cwd, fails=False):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
    command = [installed("torchrun"), "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": loopback}
    done = subprocess.run(
        [*command, *map(str, arguments)], cwd=cwd, env=environment, capture_output=True, text=True, timeout=300
    )
    assert bool(done.returncode) == fails, done.stderr
    return done.stderr if fails else done.stdout


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("ranks")
    torchrun(program.__file__, root, cwd=root)
    return root


@pytest.mark.parametrize("name", [*get_args(Objective), *program.TUNINGS, *program.PAIRINGS, "timed", "white"])
def test_ranks_hold_identical_weights(root, name):
    first, second = (lt.load_model(root / rank / name) for rank in "01")
    assert same_weights(first, second)
    assert "processes: 2" in first.config.history[0].results["hardware"]


def test_an_imported_network_may_skip_layers_at_random(root):
    assert same_weights(*(lt.load_model(root / rank / "imported", program.networks()) for rank in "01"))


def test_the_second_rank_brings_items_of_its_own(root):
    alone = lt.pretrain(program.data(), latents=4, **program.SHORT)
    losses = [model.config.history[0].curves["loss"] for model in (alone, lt.load_model(root / "0" / "vae"))]
    assert losses[0] != pytest.approx(losses[1], rel=1e-3)


def test_the_aggregate_moments_equal_those_of_one_process(root):
    alone, together = lt.decorrelate(root / "0" / "vae", program.data()), lt.load_model(root / "1" / "white")
    torch.testing.assert_close(vars(together.latent_map), vars(alone.latent_map), rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("name", program.STATISTICS)
def test_batch_statistics_and_their_gradients_equal_those_of_one_process(root, name, blob_base):
    averaged = np.mean([np.loadtxt(root / rank / f"{name}.txt") for rank in "01"], 0)
    np.testing.assert_allclose(averaged, program.penalty_and_gradient(name, blob_base, slice(8)), rtol=1e-4, atol=1e-3)


def test_a_signal_to_one_rank_stops_both_and_they_resume_exactly(root):
    assert [(root / rank / "state").exists() for rank in "01"] == [True, False]
    assert same_weights(lt.load_model(root / "1" / "resumed"), lt.load_model(root / "0" / "gcn"))


def test_the_command_line_writes_and_prints_once(tmp_path):
    flags = ("--labelled-fraction", 0.02, "--steps", 2, "--device", "cpu", "--json")
    printed = torchrun("-m", "latentune", "label", "digits", "-o", "l.csv", "--save-model", "m", *flags, cwd=tmp_path)
    assert json.loads(printed)["output"] == "l.csv"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["l.csv", "m"]
    assert "processes: 2" in lt.load_model(tmp_path / "m").config.history[0].results["hardware"]


def test_a_mistake_that_only_the_first_sees_ends_both(tmp_path):
    (tmp_path / "taken").write_text("mine")
    said = torchrun("-m", "latentune", "pretrain", "digits", "-o", "taken", "--device", "cpu", cwd=tmp_path, fails=True)
    assert "Error: taken is a file" in said
    assert "forcefully" not in said
    assert "RuntimeError" not in said
