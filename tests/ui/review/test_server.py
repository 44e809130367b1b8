"""The command and its server: who gets in, and that no label is lost."""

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
from reviewing import PATIENCE, QUICK, review, write_rows

import latentune as lt
from latentune.distributions import Gaussian, pairwise

pytestmark = pytest.mark.usefixtures("start")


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
        ("page/../desk.py", None, 404),
        ("picture/0/small", None, 404),
        ("download/labels.csv", None, 404),
        ("label", b"{", 400),
        ("label", {"labels": [["x", [-1]]]}, 400),
        ("label", {"labels": [["x", [120]]]}, 400),
        ("label", {"labels": [["two\nlines", [50]]]}, 400),
        ("label", {"labels": [["x" * 201, [50]]]}, 400),
        ("rename", {"name": "kind a", "new": " "}, 400),
        ("rename", {"name": "no such kind", "new": "x"}, 409),
        ("find", {"column": "x0", "value": "many"}, 409),
        ("finish", {"result": "shares"}, 409),
        ("finish", {"result": "../x"}, 400),
    ],
)
def test_bad_requests_change_nothing(running, route, body, status):
    before = running.on_disk()
    assert running.request(route, body)[0] == status
    assert running.on_disk() == before


def test_a_large_request_is_refused_unread(running):
    assert running.request("label", b"{}", **{"Content-Length": str(2**25)})[0] == 413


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
    assert running.ask("alike", items=[7])[:20] == ranked[ranked != 7][:20].tolist()


def test_a_reason_is_given_only_while_it_holds(running):
    named = []
    for _ in range(12):
        suggestions = running.learned()["suggestions"]
        cards = running.ask("cards", items=[each["item"] for each in suggestions])
        pairs = zip(suggestions, cards, strict=True)
        named += [(each["reason"], card["runnerUp"]) for each, card in pairs if "also" in each["reason"]]
        running.ask("label", labels=[[cards[0]["runnerUp"], [cards[0]["item"]]]])
    running.undo_all()
    assert named and all(reason == f"could also be {runner_up}" for reason, runner_up in named)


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
                    running.ask("label", labels=[[name, [item]]], replace=[item])
                    acknowledged[rows.ids[item]] = name
        assert running.on_disk().items() >= acknowledged.items()
    assert acknowledged


@pytest.mark.slow
def test_ctrl_c_stops_it_and_leaves_the_data_alone(tmp_path, rows):
    sheet = (tmp_path / "rows.csv").read_bytes()
    with review(tmp_path / "rows.csv", tmp_path / "labels.csv", *QUICK) as running:
        suggested = running.learned()["suggestions"][0]["item"]
        running.ask("label", labels=[["kind c", [suggested]]])
        os.kill(running.process.pid, signal.SIGINT)
        running.process.join(PATIENCE)
        assert running.process.exitcode == 0
    assert lt.load_data(tmp_path / "rows.csv", labels=running.output).is_chosen.nonzero()[0].tolist() == [suggested]
    assert (tmp_path / "rows.csv").read_bytes() == sheet
