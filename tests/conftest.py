import json
import multiprocessing
import os
import shutil
import signal
import sysconfig
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import av
import numpy as np
import pytest
import torch
from PIL import Image

import latentune as lt
from latentune.cli import main

torch.set_num_threads(1)  # the models here are too small to gain from more
# The defaults would be downloaded, or found in a developer's cache. The Hub's client reads these when it is imported.
os.environ |= {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(Path(__file__).with_name("no models"))}


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LATENTUNE_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("OMP_NUM_THREADS", "1")  # for the commands that tests start
        yield


@pytest.fixture
def ctrl_c():
    """Lets SIGINT through, since a background job starts with it ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.fixture(scope="session")
def digits():
    return lt.load_data("digits")


@pytest.fixture(scope="session")
def few(digits):
    """Five labels a class."""
    return digits.keep_labels(0.028)


@pytest.fixture(scope="session")
def base(digits):
    return lt.pretrain(digits, latents=12, steps=150, batch_size=32, device="cpu")


@pytest.fixture(scope="session")
def tuned(base, few):
    return lt.finetune(base, few, steps=80, batch_size=40, device="cpu")


@pytest.fixture(scope="session")
def blobs():
    """Rows of numbers in 6 classes, told apart by 3 columns of 10."""
    random = np.random.default_rng(0)
    labels = np.arange(360) % 6
    rows = random.normal(size=(360, 10))
    rows[:, :3] = 0.35 * rows[:, :3] + np.vstack([np.eye(3), -np.eye(3)])[labels] * 2
    return lt.load_data(rows * 50 + 1000, labels=labels)


@pytest.fixture(scope="session")
def blob_base(blobs):
    return lt.pretrain(blobs, latents=6, steps=150, device="cpu")


@pytest.fixture(scope="session")
def saved(tmp_path_factory, base, tuned, digits):
    """The two models on disk, with folders of digits: `support` is labelled and `queries` is not."""
    root = tmp_path_factory.mktemp("saved")
    base.save(root / "base")
    tuned.save(root / "tuned")
    for position in range(120):
        label = digits.label_names[position]
        folder = f"support/{label}" if position < 60 else "queries"
        write_image(root / folder / f"{label}-{position:03}.png", digits.read([position], (8, 8, 1))[0, ..., 0])
    return SimpleNamespace(**{name: root / name for name in ("base", "tuned", "support", "queries")})


def write_image(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(path, **options)


def write_video(path, greys):
    with av.open(path, "w") as container:
        stream = container.add_stream("mpeg4", 10, width=32, height=16)
        for grey in greys:
            container.mux(stream.encode(av.VideoFrame.from_image(Image.new("RGB", (32, 16), (grey,) * 3))))
        container.mux(stream.encode())


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs the command line in this process, in an empty folder, and checks its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert stop.value.code == status, err
        if status:
            assert out == ""
            return err
        return json.loads(out) if "--json" in arguments else out

    return run


def heard(function, *arguments, **named):
    """Its result, and all its notices."""
    events = []
    with lt.listening(events.append):
        result = function(*arguments, **named)
    return result, " ".join(getattr(event, "message", "") for event in events)


def slow_except(quick, cases):
    """For `parametrize`: the `quick` cases stand for all of them in `make test`."""
    assert all(each in cases for each in quick)
    return [pytest.param(each, marks=() if each in quick else pytest.mark.slow) for each in cases]


def same_weights(one, other):
    left, right = one.tensors(), other.tensors()
    return left.keys() == right.keys() and all(torch.equal(left[name], right[name]) for name in left)


@pytest.fixture(scope="session")
def start():
    """Starts the command line in a process of its own, forked from one that has done the slow imports."""
    if "forkserver" not in multiprocessing.get_all_start_methods():
        pytest.skip("needs fork")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["latentune.cli", "latentune.studies", "latentune.estimators.base", "torch._dynamo"])

    def started(*arguments):
        process = context.Process(target=main, args=([str(argument) for argument in arguments],), daemon=True)
        process.start()
        return process

    return started


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = next(filter(None, map(shutil.which, (os.environ.get("CHROMIUM", "chromium"), "google-chrome"))), None)
    if not program:
        pytest.skip("needs chromium on the PATH, or in $CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@contextmanager
def disk_full_at(size):
    """No file can grow past `size` bytes."""
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def installed(command):
    return shutil.which(command, path=sysconfig.get_path("scripts"))
