"""The real `latentune review`, in a process of its own."""

import json
import multiprocessing
import os
import signal
import time
import urllib.error
import urllib.request
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pandas as pd

from latentune.cli import main

PATIENCE = 60
QUICK = ("--steps", 5, "--latents", 4)


def _run(arguments, printed):
    os.dup2(os.open(printed, os.O_WRONLY), 1)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    main(arguments)


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def as_written(path):
    read = partial(pd.read_excel, engine="openpyxl") if Path(path).suffix == ".xlsx" else pd.read_csv
    return read(path, dtype=str, keep_default_na=False)


def labels_in(path):
    return dict(as_written(path).iloc[:, :2].to_numpy())


class Review:
    def __init__(self, process, address, output):
        self.process, self.address, self.output = process, address, output

    def request(self, route, body=None, address=None, **headers):
        """Gives the status and the content."""
        content = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        request = urllib.request.Request((address or self.address) + route, content, headers)
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
                return response.status, response.read()
        except urllib.error.HTTPError as error:
            return error.code, error.read()

    def ask(self, route, **body):
        status, content = self.request(route, None if route == "state" else body)
        assert status == 200, content
        return json.loads(content)

    def learned(self):
        """The state, once every saved label is in the guesses."""
        return wait_for(lambda: (state := self.ask("state"))["learned"] == state["revision"] and state)

    def on_disk(self):
        return labels_in(self.output)

    def check_on_disk(self):
        """The answers by id, in the order of the draw."""
        path = self.output.with_name("labels.review-check.csv")
        return labels_in(path) if path.exists() else {}

    def undo_all(self):
        while self.ask("state")["canUndo"]:
            self.ask("undo")

    def kill(self):
        self.process.kill()
        self.process.join()


@contextmanager
def review(data, output, *flags):
    """Its process is forked from the one that the `start` fixture prepares."""
    printed = Path(f"{output}.printed")
    printed.write_text("")
    arguments = [str(each) for each in ("review", data, "-o", output, "--no-browser", *flags)]
    process = multiprocessing.get_context("forkserver").Process(target=_run, args=(arguments, printed), daemon=True)
    process.start()
    try:
        wait_for(lambda: "\n" in printed.read_text() or not process.is_alive())
        yield Review(process, printed.read_text().splitlines()[0].split()[-1], output)
    finally:
        process.kill()
        process.join()


def write_rows(path, blobs, labelled=0, count=120):
    """A sheet of `blobs` with ids, of which the first few have labels. Gives every row's true label by id."""
    table = pd.DataFrame(blobs.read(slice(count), (10,))).add_prefix("x")
    truth = pd.Series([f"kind {'abcdef'[each]}" for each in blobs.labels[:count]])
    ids = [f"r{row:03}" for row in table.index]
    table.assign(id=ids, label=truth.where(table.index < labelled, "")).to_csv(path, index=False)
    return dict(zip(ids, truth, strict=True))
