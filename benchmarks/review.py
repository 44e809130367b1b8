"""How `latentune review` feels and what it keeps, through the real command and a real browser.

    python benchmarks/review.py              the timings: images, rows and large
    python benchmarks/review.py large_images the same, for 100,000 images
    python benchmarks/review.py mnist        a truthful user, from no labels, on $LATENTUNE_DATA/images/mnist.npz
    python benchmarks/review.py kills        kill -9 at random moments

It needs chromium on the PATH, and Linux for the memory.
"""

import argparse
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import expect, sync_playwright
from sklearn.datasets import make_classification

import latentune as lt

PRESSES = 20
KILLS = 50
#: Training's length hardly changes what is timed.
BRIEFLY = ("--steps", "50")

#: Times each key press in the page: to the frame that shows the next item, and to the one with guesses that know it.
STOPWATCH = """() => {
  const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  const until = (holds) => new Promise((done) => {
    const observer = new MutationObserver(() => holds() && (observer.disconnect(), done()));
    observer.observe(document.body, { subtree: true, childList: true, attributes: true });
  });
  addEventListener("keydown", ({ timeStamp }) => {
    const loop = document.querySelector(".loop");
    if (!loop) return;
    const read = () => [loop.querySelector("h2")?.textContent, loop.dataset.learned];
    const [item, learned] = read();
    const since = () => performance.now() - timeStamp;
    const next = until(() => read()[0] !== item).then(() => document.querySelector(".subject img")?.decode());
    window.laps = [next, until(() => read()[1] !== learned)].map((each) => each.then(painted).then(since));
  }, true);
}"""


@contextmanager
def review(browser, data, output, *flags):
    """Yields the process and its tab."""
    command = [sys.executable, "-m", "latentune", "review", data, "-o", output, "--no-browser", *flags]
    command += ["--backbone", "none"] * ("-m" not in flags)
    process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    tab = browser.new_page(viewport={"width": 1280, "height": 800})
    try:
        tab.goto(process.stdout.readline().split()[-1])
        expect(tab.locator(".stage h2")).to_be_visible()
        yield process, tab
    finally:
        process.kill()
        process.wait()
        tab.close()


def shown(tab):
    """Once it has been there long enough for a key to count."""
    return int(tab.locator(".stage[aria-busy=false] h2").inner_text())


def ask(tab, route, **body):
    return tab.request.post(tab.url.partition("#")[0] + route, data=body).json()


def write_rows(path, count, labelled):
    """Of 20 columns in 10 classes, named by their number keys. Gives the true labels."""
    rows, truth = make_classification(count, 20, n_informative=10, n_classes=10, class_sep=2, random_state=0)
    labels = np.where(np.arange(count) < labelled, truth.astype(str), "")
    pd.DataFrame(rows.round(4)).add_prefix("x").assign(label=labels).to_csv(path, index=False)
    return truth.astype(str)


def write_images(path, count, labelled):
    """The bundled digits at 32 pixels, repeated with noise."""
    digits, chance = lt.load_data("digits"), np.random.default_rng(0)
    positions = np.arange(count) % len(digits)
    pixels = digits.read(positions, (8, 8, 1)).repeat(4, 1).repeat(4, 2) + chance.normal(0, 20, (count, 32, 32, 1))
    truth = digits.label_names[positions]
    np.savez(path, x=pixels.clip(0, 255).astype(np.uint8), y=np.where(np.arange(count) < labelled, truth, ""))
    return truth


def seconds_to(act, locator):
    started = time.perf_counter()
    act()
    locator.first.wait_for(timeout=0)
    return f"{time.perf_counter() - started:.1f} s"


def spread(times):
    return f"median {np.median(times):.0f} ms, slowest {max(times):.0f} ms"


def pressed(tab, truth, waits_for_guesses):
    """Milliseconds (PRESSES, 1 or 2): to the next item, and to the guesses if it waits for those."""
    laps = []
    for _ in range(PRESSES):
        tab.keyboard.press(truth[shown(tab)])
        laps.append(tab.evaluate("count => Promise.all(laps.slice(0, count))", 1 + waits_for_guesses))
    return np.array(laps)


def timed(browser, path, truth):
    started = time.perf_counter()
    with review(browser, path, path.with_name("labels.csv"), *BRIEFLY) as (process, tab):
        yield "command to first item", f"{time.perf_counter() - started:.1f} s"
        expect(tab.locator(".stage .accept")).to_be_visible()
        yield "command to first guess", f"{time.perf_counter() - started:.1f} s"
        tab.evaluate(STOPWATCH)
        laps = pressed(tab, truth, waits_for_guesses=True)
        yield "key to next item", spread(laps[:, 0])
        yield "key to refreshed guesses", spread(laps[:, 1])
        yield "key to next item, as fast as keys count", spread(pressed(tab, truth, waits_for_guesses=False)[:, 0])
        tab.get_by_role("link", name="Check", exact=True).click()
        tab.get_by_role("button", name="Draw 30 items").click()
        yield "key to next item, in a check", spread(pressed(tab, truth, waits_for_guesses=False)[:, 0])
        yield "shares", seconds_to(tab.get_by_role("button", name="Stop here").click, tab.locator(".shares-table td"))
        tiles = tab.locator(".grid .guess")
        yield "opening a class", seconds_to(tab.locator(".size").first.click, tiles)
        tab.locator(".grid .tile").first.click()
        alike = tab.locator("main:has(h2:text('More like these')) .grid .guess")
        yield "first search", seconds_to(lambda: tab.keyboard.press("="), alike)
        yield "first map", seconds_to(tab.get_by_role("link", name="Map").click, tab.locator("canvas"))
        tab.get_by_role("link", name="Find").click()
        tab.get_by_label("Text").fill("12")
        yield (
            "finding a text",
            seconds_to(lambda: tab.keyboard.press("Enter"), tab.locator(".tile[title='112']:nth-child(2)")),
        )
        peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]
        yield "server's peak memory", f"{int(peak) * 1024 / 1e9:.2f} GB"


def images(browser, folder, count=5000):
    return timed(browser, folder / "images.npz", write_images(folder / "images.npz", count, 40))


def rows(browser, folder, count=5000):
    return timed(browser, folder / "rows.csv", write_rows(folder / "rows.csv", count, 40))


def large(browser, folder):
    return rows(browser, folder, 100_000)


def large_images(browser, folder):
    return images(browser, folder, 100_000)


def mnist(browser, folder):
    """Names whatever the page shows, and lets each answer be learned before the next."""
    path = Path(os.environ["LATENTUNE_DATA"], "images", "mnist.npz")
    truth = lt.load_data(path).label_names
    with review(browser, path, folder / "labels.csv", "--labelled-fraction", "0") as (_, tab):
        for count in range(1, 41):
            expect(tab.locator(".loop")).to_have_attribute("data-learned", str(count))
            tab.keyboard.type(truth[shown(tab)])
            tab.keyboard.press("Enter")
            if count % 10 == 0:
                expect(tab.locator(".loop")).to_have_attribute("data-learned", str(count + 1))
                parts = np.array_split(np.arange(len(truth)), 20)
                cards = [card for part in parts for card in ask(tab, "cards", items=part.tolist())]
                right = np.mean([card["guess"] == truth[card["item"]] for card in cards if not card["label"]])
                yield f"{count} labels", f"{right:.1%} of the rest are right"


def kills(browser, folder):
    """Keys are pressed until the server dies. The page's count of saved labels says how many it must have kept."""
    write_rows(folder / "rows.csv", 5000, 100)
    output, chance = folder / "labels.csv", random.Random(0)
    promised, lost = {}, set()
    for _ in range(KILLS):
        with review(browser, folder / "rows.csv", output, *BRIEFLY) as (process, tab):
            before, given = len(pd.read_csv(output)), []
            threading.Timer(chance.uniform(0.5, 3), process.kill).start()
            while process.poll() is None:
                for item in tab.locator(".stage[aria-busy=false] h2").all_inner_texts():
                    given.append((item, str(chance.randrange(10))))
                    tab.keyboard.press(given[-1][1])
            expect(tab.get_by_role("alert")).to_be_visible()
            count = int(tab.locator("#progress .figure b").first.inner_text().replace(",", ""))
        promised |= dict(given[: count - before])
        lost |= promised.items() - dict(pd.read_csv(output, dtype=str).to_numpy()).items()
    return {"kills": KILLS, "labels shown as saved": len(promised), "lost": len(lost)}.items()


CASES = {case.__name__: case for case in (images, rows, large, large_images, mnist, kills)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", default=["images", "rows", "large"], help=", ".join(CASES))
    expect.set_options(timeout=3_600_000)
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name in parser.parse_args().cases:
            with tempfile.TemporaryDirectory() as scratch:
                for figure, value in CASES[name](chromium, Path(scratch)):
                    print(f"{name:<7} {figure:<42} {value}", flush=True)
