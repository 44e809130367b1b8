"""At the limits of a disk, of Excel and of memory there is a clear error, and nothing is lost."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from conftest import installed

import latentune as lt
from latentune.io.writers import tables as writing
from latentune.store.checksums import read_checksums, write_checksums


@pytest.mark.slow
@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_under_standard_output(saved):
    with Path("/dev/full").open("w") as full:
        command = [installed("latentune"), "embed", "digits", "-m", saved.base]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2
    assert "No space left" in done.stderr and "Traceback" not in done.stderr and "Exception" not in done.stderr


def test_standard_output_is_utf_8_whatever_the_locale(tmp_path):
    (tmp_path / "t.csv").write_text("x,label\n1,猫\n", encoding="utf-8")
    command = [installed("latentune"), "info", tmp_path / "t.csv"]
    assert "猫".encode() in subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})


@pytest.mark.parametrize("change", [{"latents": 10**9}, {"latents": 10**6}, {"preprocessing": {"shape": [10**5] * 3}}])
def test_an_absurd_size_is_refused_before_it_is_built(saved, tmp_path, change):
    path = shutil.copytree(saved.base, tmp_path / "model") / "config.json"
    config = json.loads(path.read_text())
    preprocessing = config["preprocessing"] | change.get("preprocessing", {})
    path.write_text(json.dumps(config | change | {"preprocessing": preprocessing}))
    write_checksums(path.parent, list(read_checksums(path.parent)))
    with pytest.raises(lt.LatentuneError, match=r"that config\.json asks for"):
        lt.load_model(path.parent)


@pytest.mark.parametrize("limit", ["ROWS", "COLUMNS", "CHARACTERS"])
def test_what_excel_cannot_hold_is_kept_as_csv(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(writing, f"EXCEL_{limit}", 2)
    table = pd.DataFrame({"a": ["long", "er"], "b": [1, 2], "c": [3, 4]})
    (tmp_path / "t.csv").write_text("hers")
    with pytest.raises(lt.LatentuneError, match=rf"at most 2 {limit.lower()}.* t?.*t\.1\.csv"):
        writing.write_table(table, tmp_path / "t.xlsx")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "t.1.csv"), table)
    assert (tmp_path / "t.csv").read_text() == "hers"


def test_info_does_not_import_torch(saved, tuned, tmp_path):
    (tmp_path / "t.csv").write_text("a,b,label\n1,x,p\n2,y,q\n3,x,\n")
    program = (
        "import atexit, sys; from latentune.cli import main\n"
        "atexit.register(lambda: print('torch' in sys.modules)); main(sys.argv[1:])"
    )
    for data in (tmp_path / "t.csv", saved.support):
        command = [sys.executable, "-c", program, "info", data, "-m", saved.tuned, "--json"]
        facts, has_torch = subprocess.check_output(command, text=True).splitlines()
        assert has_torch == "False"
    of_model = [sys.executable, "-c", program.replace("'torch'", "'pandas'"), "info", "-m", saved.tuned]
    assert subprocess.check_output(of_model, text=True).splitlines()[-1] == "False"
    assert json.loads(facts)["model"]["fingerprint"] == tuned.fingerprint()
    assert json.loads(facts)["model"]["parameters"] == sum(each.numel() for each in tuned.parameters())
