"""The command and its server: who gets in, and that no label is lost."""

import json
import os
import random
import shlex
import signal
import socket
import threading
from http.client import HTTPException
from pathlib import Path
from urllib.parse import urlsplit

import pandas as pd
import pytest
from conftest import disk_full_at
from reviewing import PATIENCE, review, write_rows

import latentune as lt
from latentune.distributions import Gaussian, pairwise
from latentune.ui.review.store import Check, Store, read_notes

pytestmark = pytest.mark.usefixtures("start")
QUICK = ("--steps", 5, "--latents", 4)
AWKWARD = ["=1+1", "a,b;c", '"quoted', "007", "NA", "-1", "花 <b>", "'", "label", "average"]


@pytest.fixture(scope="module")
def running(tmp_path_factory, blobs, start):
    folder = tmp_path_factory.mktemp("running")
    write_rows(folder / "rows.csv", blobs, labelled=18)
    with review(folder / "rows.csv", folder / "labels.csv", *QUICK, "--drop-column", "x9") as started:
        yield started


@pytest.fixture
def rows(tmp_path, blobs):
    write_rows(tmp_path / "rows.csv", blobs, labelled=2)
    return lt.load_data(tmp_path / "rows.csv")


def test_every_route_needs_the_token(running):
    address = urlsplit(running.address)
    assert address.hostname == "127.0.0.1"
    before = running.on_disk()
    for route, body in [("", None), ("state", None), ("page/main.js", None), ("label", {"labels": [["x", [50]]]})]:
        for token in ("", "wrong/", f"{address.path[1:-2]}/"):
            assert running.request(route, body, f"http://{address.netloc}/{token}")[0] == 403
        assert running.request(route, body, Host="example.org")[0] == 403
        assert running.request(route, body, Origin="http://example.org")[0] == 403
        assert running.request(route, body, Origin="null")[0] == 403
    assert running.on_disk() == before
    assert running.request("state", Origin=f"http://{address.netloc}")[0] == 200


@pytest.mark.parametrize(
    ("route", "body", "status"),
    [
        ("page/../store.py", None, 404),
        ("picture/0/small", None, 404),
        ("download/labels.csv", None, 404),
        ("label", b"{", 400),
        ("label", {"labels": [["x", [-1]]]}, 400),
        ("label", {"labels": [["x", [120]]]}, 400),
        ("label", {"labels": [["two\nlines", [50]]]}, 400),
        ("label", {"labels": [["x" * 201, [50]]]}, 400),
        ("rename", {"old": "kind a", "new": " "}, 400),
        ("finish", {"result": "../x"}, 400),
    ],
)
def test_bad_requests_change_nothing(running, route, body, status):
    before = running.on_disk()
    assert running.request(route, body)[0] == status
    assert running.on_disk() == before


def test_a_large_request_is_refused_unread(running):
    assert running.request("label", b"{}", **{"Content-Length": str(2**21)})[0] == 413


def test_what_the_command_refuses(cli, running, rows):
    assert "Another run is writing" in cli("review", "rows.csv", "-o", running.output, status=2)
    assert "also an input" in cli("review", "rows.csv", "-o", "rows.csv", status=2)
    assert ".csv" in cli("review", "rows.csv", "-o", "labels.xlsx", status=2)
    for content, cause in [("id,label,note\nr000,a,mine\n", "more than a plain CSV"), ("id,label\nq,a\n", "'q'")]:
        Path("labels.csv").write_text(content)
        assert cause in cli("review", "rows.csv", status=2)
        assert Path("labels.csv").read_text() == content
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port}" in cli("review", "rows.csv", "-o", "other.csv", "--port", port, status=2)


def test_more_like_these_ranks_by_the_bayes_factor(running):
    running.learned()
    model = lt.load_model(running.ask("finish", result="model")["path"])
    posteriors = model.embed(running.output.with_name("rows.csv")).compared()
    capped = Gaussian(posteriors.mean, posteriors.variance.clamp(max=1))
    ranked = pairwise("lvbf", capped, capped[[7]])[:, 0].argsort(descending=True)
    assert running.ask("alike", items=[7])["items"][:20] == ranked[ranked != 7][:20].tolist()


def test_the_finishing_command_gives_the_same(cli, running):
    running.learned()
    first, second = (running.ask("finish", result="csv") for _ in range(2))
    assert [Path(each["path"]).name for each in (first, second)] == ["labels-full.csv", "labels-full-2.csv"]
    assert running.request("download/csv") == (200, Path(second["path"]).read_bytes())
    cli(*shlex.split(second["command"])[1:])
    pd.testing.assert_frame_equal(pd.read_csv(second["path"]), pd.read_csv(first["path"]), atol=2e-3)
    assert len(lt.classify(running.ask("finish", result="model")["path"], first["path"])) == 120


@pytest.mark.slow
def test_kills_lose_no_label(tmp_path, rows):
    acknowledged, chance = {}, random.Random(0)
    for round_number in range(3):
        with review(tmp_path / "rows.csv", tmp_path / "labels.csv", *QUICK) as running:
            running.ask("state")
            threading.Timer(chance.uniform(0.2, 0.4), running.process.kill).start()
            with pytest.raises((OSError, HTTPException)):
                for step in range(100_000):
                    item, name = chance.randrange(len(rows)), f"class {round_number} {step % 3}"
                    acknowledged.pop(rows.ids[item], None)  # until the answer, either label may be on disk
                    running.ask("label", labels=[[name, [item]]])
                    acknowledged[rows.ids[item]] = name
        assert running.on_disk().items() >= acknowledged.items()
    assert acknowledged


@pytest.mark.slow
def test_a_restart_carries_on_and_tells_chosen_labels_from_drawn_ones(tmp_path, rows):
    arguments = (tmp_path / "rows.csv", tmp_path / "labels.csv", *QUICK)
    sheet = arguments[0].read_bytes()
    with review(*arguments) as running:
        suggested = running.learned()["suggestions"][0]["item"]
        running.ask("label", labels=[["kind c", [suggested]]])
        drawn = running.ask("check", count=5)["state"]["check"]["open"]
        guess = read_notes(running.output).check.guesses[rows.ids[drawn[0]]]
        assert "guess" not in running.ask("cards", items=drawn[:1])[0]
        running.ask("label", labels=[[guess, drawn[:1]], ["unheard of", drawn[1:2]]])
        os.kill(running.process.pid, signal.SIGINT)
        running.process.join(PATIENCE)
        assert running.process.exitcode == 0
    with review(*arguments) as running:
        state = running.learned()
    assert (state["labels"], state["check"]["right"], state["check"]["answered"]) == (5, 1, 2)
    assert state["check"]["open"] == drawn[2:]
    assert read_notes(running.output).chosen == {rows.ids[suggested]}
    assert arguments[0].read_bytes() == sheet


def test_names_come_back_as_they_were_typed(tmp_path, rows):
    path, labels = tmp_path / "labels.csv", {0: "", **dict(enumerate(AWKWARD, 1))}
    Store(rows, path).label(labels)
    assert Store(rows, path).saved.labels == labels
    assert list(lt.load_data(tmp_path / "rows.csv", labels=path).label_names[:10]) == ["", *AWKWARD[:9]]
    assert "\nr001,'=1+1\n" in path.read_text("utf-8")


def test_a_full_disk_leaves_the_file_whole(tmp_path, rows):
    store = Store(rows, tmp_path / "labels.csv")
    before = store.path.read_bytes()
    with disk_full_at(300), pytest.raises(lt.LatentuneError, match="File too large"):
        store.label({5: "x" * 100, 6: "x" * 100, 7: "x" * 100})
    assert store.path.read_bytes() == before
    assert 5 not in store.saved.labels


def test_an_edit_by_another_program_is_kept(tmp_path, rows):
    store = Store(rows, tmp_path / "labels.csv")
    with store.path.open("a") as file:
        file.write("r050,by hand\n")
    store.label({60: "on the page"})
    assert list(pd.read_csv(store.path)["label"]) == ["kind a", "kind b", "by hand", "on the page"]


def test_a_merge_reaches_the_check_and_can_be_undone(tmp_path, rows):
    store = Store(rows, tmp_path / "labels.csv")
    store.start_check(Check(guesses={"r050": "kind a"}, labels=2))
    before = store.saved
    store.rename("kind a", "kind b")
    assert json.loads(Path(f"{store.path}.review.json").read_text())["check"]["guesses"] == {"r050": "kind b"}
    assert store.saved.notes.classes == ("kind b",)
    store.undo()
    assert (store.saved.labels, store.saved.notes) == (before.labels, before.notes)


def test_a_correction_in_the_data_wins_over_its_old_copy(tmp_path):
    frame = pd.DataFrame({"id": list("abc"), "x": [0.5, 1.5, 2.0], "label": ["ash", "ash", "ash"]})
    Store(lt.load_data(frame), tmp_path / "labels.csv").label({1: "birch"})
    corrected = lt.load_data(frame.assign(label="cedar")[:2])
    assert Store(corrected, tmp_path / "labels.csv").saved.labels == {0: "cedar", 1: "birch"}


def test_labels_by_row_number_are_not_put_on_a_sorted_sheet(tmp_path):
    frame = pd.DataFrame({"x": [0.5, 1.5, 2.0, 4.0]})
    Store(lt.load_data(frame), tmp_path / "labels.csv").label({0: "ash", 1: "birch"})
    with pytest.raises(lt.LatentuneError, match="other items there"):
        Store(lt.load_data(frame[::-1].reset_index(drop=True)), tmp_path / "labels.csv")
    assert Store(lt.load_data(frame), tmp_path / "labels.csv").saved.labels == {0: "ash", 1: "birch"}


@pytest.mark.slow
def test_the_full_sheet_has_her_last_word_in_her_own_column(tmp_path, blobs):
    write_rows(tmp_path / "rows.csv", blobs, labelled=12)
    with review(tmp_path / "rows.csv", tmp_path / "labels.csv", *QUICK) as running:
        running.ask("label", labels=[["kind b", [0]], ["", [1]]])
        running.learned()
        sheet = pd.read_csv(running.ask("finish", result="csv")["path"], keep_default_na=False)
    assert sheet["label"][:3].tolist() == ["kind b", "", "kind c"]
    assert sheet["latentune_label"][0] == "kind b"
