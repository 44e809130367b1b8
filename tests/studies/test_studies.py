"""Every study at the smoke budget, on stand-ins for its data."""

import io
import json
import sys
import time
import zipfile
from pathlib import Path
from typing import get_args

import numpy as np
import pytest
from conftest import slow_except
from PIL import Image

import latentune as lt
from latentune.files import claimed
from latentune.options import Study
from latentune.studies import ON_A_FACTOR_GRID
from latentune.studies.workspace import percentage


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root, random = tmp_path_factory.mktemp("studies"), np.random.default_rng(0)
    (root / "omniglot").mkdir()
    for part, alphabets in {
        "images_background": {"Greek": 2, "Korean": 2, "Latin": 2, "Hebrew": 20},
        "images_evaluation": {"Tengwar": 20},
    }.items():
        with zipfile.ZipFile(root / "omniglot" / f"{part}.zip", "w") as archive:
            for alphabet, characters in alphabets.items():
                for character, drawing in np.ndindex(characters, 6):
                    picture = io.BytesIO()
                    Image.fromarray(random.integers(0, 256, (8, 8), np.uint8)).save(picture, "png")
                    archive.writestr(f"{part}/{alphabet}/{character}/{drawing}.png", picture.getvalue())
    factors = random.integers(0, 2, (150, 2))
    np.savez(root / "factors.npz", x=random.random((150, 8, 8)) * (1 + factors[:, :1, None]) / 2, factors=factors)
    return root


@pytest.mark.parametrize("name", slow_except(["c-sweep", "warm-start"], get_args(Study)))
def test_study_runs_once(name, root, cli, monkeypatch):
    monkeypatch.setenv("LATENTUNE_DATA", str(root))
    monkeypatch.setattr("latentune.studies.omniglot.SIZE", 8)
    monkeypatch.setattr(sys.modules["latentune.studies.unlabelled"], "SIZE", 8)  # its function hides the module
    data = root / "factors.npz" if name in ON_A_FACTOR_GRID else None
    result = cli("reproduce", name, "-o", root / "runs", "--budget", "smoke", "--json", *["--data", data] * bool(data))
    assert len(result["rows"]) >= 2
    assert "Hardware" in (root / "runs" / f"{name}-smoke.md").read_text()
    if name.startswith("figure"):
        assert Path(result["figure"]).stat().st_size > 10_000
    if name == "table-4.1":
        rows = {row["Model"]: row for row in result["rows"]}
        assert all(row["1-shot"]["percent"] > 0 for row in rows.values())
        assert rows["GCN, logBC"]["Thesis (quoted)"] == "96.3 / 98.7"
        assert 0 < rows["GCN, logBC"]["1-shot"]["percent"] < 50  # the stand-in is noise
    monkeypatch.setattr("latentune.vae.fitting.train", None)
    assert lt.reproduce(name, root / "runs", budget="smoke", data=data) == result


def test_the_interval_widens_when_seeds_disagree():
    assert percentage([{"accuracy": 0.9, "ci95": 0.01}] * 3)["ci95"] == pytest.approx(1)
    spread = percentage([{"accuracy": value, "ci95": 0.01} for value in (0.8, 0.9, 1.0)])
    assert (spread["percent"], spread["ci95"]) == pytest.approx((90, 4.303 * 10 / 3**0.5), rel=1e-3)


@pytest.mark.slow
def test_workers_share_a_studys_runs(cli, start):
    command = ("reproduce", "identifiability", "--budget", "smoke", "--seeds", 2, "-o")
    alone = cli(*command, "alone", "--json")
    # With the first run in other hands, a worker does the other nine and then waits.
    first = next(p for p in Path("alone/models").iterdir() if lt.load_model(p).config.history[0].verb == "pretrain")
    with claimed(Path("shared/models") / first.name):
        workers = [start(*command, "shared") for _ in range(2)]
        while len(list(Path("shared/models").glob("*/config.json"))) < 9 and all(w.is_alive() for w in workers):
            time.sleep(0.02)
        assert not (Path("shared/models") / first.name).exists()
    for worker in workers:
        worker.join()
    assert [worker.exitcode for worker in workers] == [0, 0]
    assert json.loads(Path("shared/identifiability-smoke.json").read_text())["rows"] == alone["rows"]
