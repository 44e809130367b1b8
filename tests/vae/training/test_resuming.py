"""Runs that are killed, interrupted, short of disk or started twice."""

import random
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import disk_full_at, same_weights

import latentune as lt
from latentune.files import atomically, claimed
from latentune.vae.training import checkpoint, loop


def names():
    return sorted(path.name for path in Path().iterdir())


def wait_for(condition, process):
    while process.is_alive() and not condition():
        time.sleep(0.0002)


@pytest.fixture
def signal_at(monkeypatch, ctrl_c):
    """Sends this process a signal during its `count`th step from now, and lists the steps taken."""
    taken, take = [], loop.Stepper.__call__

    def arrange(count, number=signal.SIGINT):
        def interrupted(self, own, done):
            taken.append(own)
            if len(taken) == count:
                signal.raise_signal(number)
            return take(self, own, done)

        monkeypatch.setattr(loop.Stepper, "__call__", interrupted)
        return taken

    return arrange


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        "pretrain d.npz --objective factor --latents 4",
        "pretrain d.npz --objective views",
        "finetune d.npz -m {base} --labelled-fraction 0.2",
        "disentangle d.npz --sequence",
    ],
    ids=["factor", "views", "finetune", "disentangle"],
)
def test_kills_at_random_moments_change_no_bit(command, cli, start, saved, digits):
    np.savez("d.npz", x=digits.read(slice(200), (8, 8, 1)), y=digits.labels[:200])
    command = [*command.format(base=saved.base).split(), "--steps", 40, "--batch-size", 12, "--device", "cpu"]
    cli(*command, "-o", "whole")
    moments, kills, kills_in_a_write = random.Random(0), 0, 0

    def writing():
        return set(Path().glob(".killed.checkpoint.*.unfinished"))

    while not Path("killed").exists():
        left_over = writing()
        process = start(*command, "-o", "killed", "--checkpoint-every", 1, "--resume")
        if kills < 8:
            wait_for(lambda: writing() - left_over, process)  # noqa: B023
            time.sleep(moments.uniform(0, 0.12))
            if kills % 2:
                wait_for(lambda: writing() - left_over, process)  # noqa: B023
            process.kill()
        process.join()
        assert process.exitcode in (0, -signal.SIGKILL)
        kills, kills_in_a_write = kills + bool(process.exitcode), kills_in_a_write + bool(writing() - left_over)
    assert kills >= 3
    assert kills_in_a_write
    assert same_weights(lt.load_model("killed"), lt.load_model("whole"))
    assert process.exitcode or names() == ["d.npz", "killed", "whole"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_says_how_to_go_on(number, cli, signal_at):
    command = ("pretrain", "digits", "--latents", 3, "--steps", 9, "--batch-size", 8, "--device", "cpu", "-o")
    cli(*command, "whole")
    taken = signal_at(4, number)
    said = cli(*command, "out", status=128 + number)
    assert "Step 4 is saved in out.checkpoint.\nTo go on, run the same command with --resume." in said
    assert names() == ["out.checkpoint", "whole"]
    assert "--resume" in cli(*command, "out", status=2)
    assert "other --seed" in cli(*command, "out", "--resume", "--seed", 1, status=2)
    assert "other --latents" in cli("pretrain", "digits", "--latents", 4, *command[4:], "out", "--resume", status=2)
    cli(*command, "out", "--resume")
    assert taken == list(range(9))
    assert same_weights(lt.load_model("out"), lt.load_model("whole"))
    assert names() == ["out", "whole"]


def test_label_goes_on_from_where_it_was(cli, signal_at, blobs, monkeypatch):
    np.savez("d.npz", x=blobs.read(slice(None), (10,)), y=blobs.keep_labels(0.1).labels)
    command = ("label", "d.npz", "--steps", 5, "--device", "cpu", "--save-model")
    cli(*command, "whole", "-o", "whole.csv")
    monkeypatch.setenv("LATENTUNE_CACHE", "another cache")
    taken = signal_at(3)
    cli(*command, "out", "-o", "out.csv", status=130)
    cli(*command, "out", "-o", "out.csv", "--resume")
    assert taken == [0, 1, 2, 3, 4]
    assert Path("out.csv").read_text() == Path("whole.csv").read_text()
    assert same_weights(lt.load_model("out"), lt.load_model("whole"))


def test_starting_again_sets_the_old_run_aside(cli, signal_at):
    command = ("pretrain", "digits", "--latents", 3, "--steps", 9, "--batch-size", 8, "-o", "out", "--force")
    taken = signal_at(6)
    for _ in range(2):
        taken.clear()
        said = cli(*command, status=130)
    assert "kept as out.checkpoint.old" in said
    assert names() == ["out.checkpoint", "out.checkpoint.old"]
    assert taken[0] == 0
    cli(*command, "--resume")
    assert names() == ["out"]


def test_a_new_start_that_fails_puts_the_old_run_back(cli, signal_at):
    flags = ("--latents", 3, "--steps", 9, "--batch-size", 8, "-o", "out")
    taken = signal_at(6)
    cli("pretrain", "digits", *flags, status=130)
    assert "so far" not in cli("pretrain", "mistyped.csv", *flags, "--force", status=2)
    assert names() == ["out.checkpoint"]
    cli("pretrain", "digits", *flags, "--resume")
    assert taken == list(range(9))


def test_a_diverged_run_is_not_told_to_resume(cli):
    flags = ("--steps", 5, "--learning-rate", 1e20, "--checkpoint-every", 1, "-o", "out")
    assert "--resume" not in cli("pretrain", "digits", *flags, status=2)
    assert "out.checkpoint" in names()


def test_training_outlives_an_output_that_was_taken_meanwhile(cli, monkeypatch):
    command, take = ("pretrain", "digits", "--latents", 3, "--steps", 2, "-o", "out"), loop.Stepper.__call__
    monkeypatch.setattr(loop.Stepper, "__call__", lambda *given: Path("out").touch() or take(*given))
    assert "out.checkpoint, for --resume" in cli(*command, status=2)
    Path("out").unlink()
    cli(*command, "--resume")  # with no step left to take, which would put the file back
    assert lt.load_model("out").config.history[0].results["steps"] == 2


def test_a_folder_is_no_checkpoint(blobs, tmp_path):
    (tmp_path / "precious").touch()
    with pytest.raises(lt.LatentuneError, match="is a folder"):
        lt.pretrain(blobs, steps=1, checkpoint=tmp_path)
    assert (tmp_path / "precious").exists()


def test_a_programs_own_handler_is_called_after_the_save(blobs, signal_at, tmp_path):
    seen = []
    before = signal.signal(signal.SIGTERM, lambda *_: seen.append((tmp_path / "state").exists()))
    signal_at(2, signal.SIGTERM)
    model = lt.pretrain(blobs, steps=5, checkpoint=tmp_path / "state")
    signal.signal(signal.SIGTERM, before)
    assert seen == [True]
    assert model.config.history[-1].results["steps"] == 5


def test_a_long_run_saves_unasked(blobs, tmp_path, monkeypatch):
    clock, saves = iter(range(0, 10**6, 100)), []
    monkeypatch.setattr(loop, "time", type("Clock", (), {"monotonic": lambda: next(clock)}))
    monkeypatch.setattr(loop.Checkpoint, "save", lambda _, position: saves.append(position.step))
    lt.pretrain(blobs, steps=10, checkpoint=tmp_path / "state")
    assert saves == [4, 8, 10]


def test_one_changed_pixel_or_pair_is_refused(digits, tmp_path):
    images, pairs = digits.read(slice(None), (8, 8, 1)), np.arange(100).reshape(-1, 2)
    settings = {"steps": 1, "checkpoint": tmp_path / "state", "resume": True}
    lt.disentangle(None, images, pairs=pairs, **settings)
    with pytest.raises(lt.LatentuneError, match=r"other pairs\."):
        lt.disentangle(None, images, pairs=pairs + 1, **settings)
    images[1001, 3, 3] ^= 1
    with pytest.raises(lt.LatentuneError, match=r"other data\."):
        lt.disentangle(None, images, pairs=pairs, **settings)


def test_a_damaged_checkpoint_is_named(blobs, tmp_path):
    settings = {"steps": 1, "checkpoint": tmp_path / "state", "resume": True}
    lt.pretrain(blobs, **settings)
    (tmp_path / "state").write_bytes((tmp_path / "state").read_bytes()[:-100])
    with pytest.raises(lt.LatentuneError, match="state is damaged"):
        lt.pretrain(blobs, **settings)


def test_a_flipped_bit_anywhere_in_a_checkpoint_is_refused(tmp_path):
    layer = torch.nn.Linear(1, 1)
    state = checkpoint.Checkpoint(tmp_path / "state", lambda: {"data": "digits"}, layer, [])
    state.save(checkpoint.Position(step=7))
    whole = state.path.read_bytes()
    assert state.load().step == 7
    for place in range(len(whole)):
        damaged = bytearray(whole)
        damaged[place] ^= 1 << place % 8
        state.path.write_bytes(damaged)
        is_in_version = whole[:place].endswith(b'"version":"')
        with pytest.raises(lt.LatentuneError, match="damaged|newer" if is_in_version else "state is damaged"):
            state.load()


def test_a_newer_checkpoint_is_refused(blobs, tmp_path, monkeypatch):
    settings = {"steps": 1, "checkpoint": tmp_path / "state", "resume": True}
    with monkeypatch.context() as future:
        future.setattr(checkpoint, "VERSION", checkpoint.VERSION + 1)
        lt.pretrain(blobs, **settings)
    with pytest.raises(lt.LatentuneError, match=r"state is from a newer latentune.*Upgrade"):
        lt.pretrain(blobs, **settings)


def test_a_full_disk_spares_the_old_model(cli, saved):
    shutil.copytree(saved.base, "model")
    with disk_full_at(200_000):
        error = cli("pretrain", "digits", "-o", "model", "--steps", 3, "--checkpoint-every", 1, "--force", status=2)
    assert "Step 3 is not saved" in error
    assert "Could not write model:" in error
    assert same_weights(lt.load_model("model"), lt.load_model(saved.base))
    assert names() == ["model"]


@pytest.mark.slow
def test_a_second_run_on_one_output_is_refused(cli, start):
    command = ("pretrain", "digits", "-o", "model", "--checkpoint-every", 1, "--force")
    first = start(*command, "--minutes", 5)
    wait_for(Path("model.checkpoint").exists, first)
    error = cli(*command, "--steps", 1, status=2)
    first.kill()
    first.join()
    assert "Another run is writing model" in error
    cli(*command, "--steps", 1)
    assert names() == ["model"]


def test_a_folder_filled_meanwhile_is_not_replaced(tmp_path, base):
    with pytest.raises(lt.LatentuneError, match="Could not write"), atomically(tmp_path / "model") as staged:
        staged.mkdir()
        base.save(tmp_path / "model")
    assert same_weights(lt.load_model(tmp_path / "model"), base)


def test_a_claim_clears_only_its_own_scratch(tmp_path):
    with atomically(tmp_path / "model.v2") as staged:
        staged.write_text("whole")
        with claimed(tmp_path / "model"):
            pass
    assert (tmp_path / "model.v2").read_text() == "whole"
