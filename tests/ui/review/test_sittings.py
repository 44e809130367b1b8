"""Sittings on several days, between which files come, go and are renumbered, against a plain model of what she did."""

import random
import shutil
from collections import Counter
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from conftest import slow_except, write_image
from playwright.sync_api import expect
from reviewing import as_written, labels_in, review, wait_for
from visiting import has_saved, listed, shown, tiles, type_class, visit  # noqa: F401

import latentune as lt
from latentune.ui.review.saving.store import Store

NAMES = ("ash", "ash_2", "birch", "oak", "cork oak")
STEPS = ("label", "label", "correct", "undo", "rename", "merge", "draw", "answer", "answer", "kill", "files")
SEED_WITH_EVERY_STEP = 318


class Folder:
    """Images that go by the number of the digit that each shows."""

    def __init__(self, path, digits, count):
        self.path, self._digits, self.ids = path, digits, {}
        self.lay_out({digit: f"{digit:03}.png" for digit in range(count)})

    def lay_out(self, ids):
        shutil.rmtree(self.path, ignore_errors=True)
        for digit, name in ids.items():
            write_image(self.path / name, self._digits.read([digit], (8, 8, 1))[0, ..., 0])
        self.ids = ids

    def by_digit(self, labels):
        digits = {name: digit for digit, name in self.ids.items()}
        return {digits[name]: label for name, label in labels.items()}


@dataclass
class Said:
    """All that she has said, of absent images too."""

    labels: dict = field(default_factory=dict)
    answered: set = field(default_factory=set)


class InTheStore:
    def __init__(self, folder, output):
        self.folder, self.output = folder, output

    def start(self):
        self.store = Store(lt.load_data(self.folder.path), self.output)

    def kill(self):
        del self.store

    def label(self, name, label):
        (at,) = self.store.data.find([name]).tolist()
        self.store.change(lambda work: work.labelled({at: label}, {at}))

    def answer(self, name, label):
        at = next(at for at in self.store.work.check if self.store.work[at].is_open)
        assert self.store.data.ids[at] == name
        self.store.change(lambda work: work.answered({at: label}, ()))

    def rename(self, old, new):
        self.store.change(lambda work: work.renamed(old, new))

    def draw(self):
        self.store.change(lambda work: work.with_more_drawn(3, 0))

    def undo(self):
        self.store.undo()

    def agree_with(self, labels, answers):
        assert {self.store.data.ids[at]: label for at, label in self.store.work.labels.items()} == labels
        assert set(self.store.work.codebook.descriptions) == set(labels.values())


class OnThePage:
    def __init__(self, folder, output, visit, model):
        self.folder, self.output, self._visit, self._model = folder, output, visit, model
        self.stack = ExitStack()

    def start(self):
        self.running = self.stack.enter_context(review(self.folder.path, self.output, "-m", self._model))
        self.tab = self._visit(self.running)

    def kill(self):
        self.stack.close()
        self.tab.close()

    def _open(self, view):
        self.tab.evaluate("view => { document.querySelector('main').replaceChildren(); location.hash = view; }", view)

    def label(self, name, label):
        self._open(f"find/n%3D{random.random()}")
        self.tab.locator(f".grid .tile[title='{name}']").click()
        type_class(self.tab, label)

    def answer(self, name, label):
        self._open(f"check/{random.random()}")
        assert shown(self.tab) == name
        type_class(self.tab, label)

    def rename(self, old, new):
        self._open(f"doubtful/{old}/{random.random()}")
        self.tab.get_by_label("New name").fill(new)
        self.tab.keyboard.press("Enter")
        expect(self.tab.locator("main h2")).to_have_text(new)

    def draw(self):
        self.running.ask("draw", count=3)

    def undo(self):
        self.tab.get_by_role("button", name="Undo").click()

    def agree_with(self, labels, answers):
        has_saved(self.tab, len(labels))
        read = "all => all.map(each => [each.querySelector('span').textContent, +each.querySelector('b').textContent])"
        wait_for(lambda: dict(self.tab.locator("#classes li").evaluate_all(read)) == Counter(labels.values()))
        state = self.running.learned()
        assert not state["error"]
        if not state["canPredict"]:
            return
        for result in ("csv", "xlsx"):
            sheet = as_written(self.running.ask("finish", result=result)["path"]).set_index("id")
            assert sheet["label"][sheet["label"] != ""].to_dict() == labels
            assert sheet["latentune_label"][sheet["latentune_status"].isin(["given", "suspect"])].to_dict() == labels
        if measured := state["check"]["result"]:
            assert measured["checked"] == len(answers)
            expect(self.tab.locator("#progress")).to_contain_text(f"{measured['right']} of {len(answers)} guess")
            shares = as_written(self.running.ask("finish", result="shares")["path"])
            assert set(shares["label"]) == set(labels.values())


def change_files(folder, chance):
    """Some go, some come or come back, and perhaps all are renumbered, or some move into a subfolder."""
    absent = sorted(set(range(40)) - set(folder.ids))
    kept = chance.sample(sorted(folder.ids), len(folder.ids) - 3)
    digits = [*kept, *chance.sample(absent, 3)]
    ids = {digit: folder.ids.get(digit, f"unlabelled/later/{digit}-{chance.getrandbits(20)}.png") for digit in digits}
    if chance.random() < 0.6:
        ids = {digit: f"{chance.choice(['', '', 'unlabelled/'])}{place:03}.png" for place, digit in enumerate(digits)}
    folder.lay_out(ids)


def sit(user, folder, seed, steps):
    chance, said, undos = random.Random(seed), Said(), []
    check_file, missing_file = (user.output.with_name(f"labels.review-{name}.csv") for name in ("check", "missing"))
    user.start()

    def drawn():
        return labels_in(check_file) if check_file.exists() else {}

    for step in ("label",) * 4 + tuple(chance.choices(STEPS, k=steps)):
        before, check = deepcopy(said), drawn()
        classes = sorted({label for digit, label in said.labels.items() if digit in folder.ids})
        waiting = [digit for digit, label in folder.by_digit(check).items() if not label]
        own = [
            digit
            for digit in folder.ids
            if digit not in said.answered and (digit in said.labels) == (step == "correct")
        ]
        if step in ("label", "correct") and own:
            digit = chance.choice(own)
            said.labels[digit] = chance.choice([name for name in NAMES if name != said.labels.get(digit)])
            user.label(folder.ids[digit], said.labels[digit])
        elif step == "answer" and waiting:
            said.labels[waiting[0]] = chance.choice(NAMES)
            said.answered.add(waiting[0])
            user.answer(folder.ids[waiting[0]], said.labels[waiting[0]])
        elif step in ("rename", "merge") and len(classes) > 2:
            old, new = chance.sample(classes, 2)
            new = new if step == "merge" else f"name {chance.getrandbits(16)}"
            said.labels = {digit: new if label == old else label for digit, label in said.labels.items()}
            user.rename(old, new)
        elif step == "draw" and len(folder.ids.keys() - said.labels.keys()) > len(waiting):
            user.draw()
            assert list(drawn())[: len(check)] == list(check) != list(drawn())
        elif step == "undo" and undos:
            said, check = undos.pop()
            user.undo()
            wait_for(lambda: drawn() == check)  # noqa: B023
        elif step in ("kill", "files"):
            user.kill()
            if step == "files":
                change_files(folder, chance)
            user.start()
            undos.clear()
        else:
            continue
        if step not in ("undo", "kill", "files"):
            undos.append((before, check))

        labels = {name: said.labels[digit] for digit, name in folder.ids.items() if digit in said.labels}
        answers = {name: labels[name] for digit, name in folder.ids.items() if digit in said.answered}
        user.agree_with(labels, answers)
        assert labels_in(user.output) == labels, step
        assert {name: label for name, label in drawn().items() if label} == answers, step
        missing = sorted(label for digit, label in said.labels.items() if digit not in folder.ids)
        assert (sorted(as_written(missing_file)["label"]) if missing_file.exists() else []) == missing, step
    return labels


@pytest.mark.parametrize("seed", slow_except([0], range(8)))
def test_random_sittings_in_the_store(tmp_path, digits, seed):
    folder = Folder(tmp_path / "images", digits, 30)
    sit(InTheStore(folder, tmp_path / "labels.csv"), folder, seed, 50)


@pytest.mark.slow
def test_random_sittings_on_the_page(tmp_path, digits, saved, start, visit):
    folder = Folder(tmp_path / "images", digits, 30)
    user = OnThePage(folder, tmp_path / "labels.csv", visit, saved.tuned)
    with user.stack:
        labels = sit(user, folder, SEED_WITH_EVERY_STEP, 24)
        report = Path(user.running.ask("finish", result="report")["path"]).read_text("utf-8")
        model = lt.Labeller.load(user.running.ask("finish", result="model")["path"])
    examples = {label for name, label in labels.items() if name not in user.running.check_on_disk()}
    assert set(model.classes) == examples
    assert f"Labelled {len(folder.ids) - len(labels)} items" in report


@pytest.mark.slow
def test_the_page_says_what_has_changed(tmp_path, digits, saved, start, visit):
    folder = Folder(tmp_path / "images", digits, 12)
    store = Store(lt.load_data(folder.path), tmp_path / "labels.csv")
    store.change(lambda work: work.labelled({0: "zero", 1: "one", 2: "two", 11: "one"}, ()))
    # 0 is deleted, the next ten close up, the last has other content under its old name, and a subfolder comes.
    ids = {digit: f"{digit - 1:03}.png" for digit in range(1, 11)}
    folder.lay_out(ids | {21: "011.png", 30: "june/a.png", 31: "june/b.png"})
    with review(folder.path, tmp_path / "labels.csv", "-m", saved.tuned) as running:
        tab, followed = visit(running), {"000.png": "one", "001.png": "two"}
        for words in ("3 items are new", "2 items are gone", "10 items are under another name"):
            expect(tab.locator("#news")).to_contain_text(words)
        assert running.on_disk() == followed | {"june/a.png": "june", "june/b.png": "june"}
        tab.get_by_role("link", name="See what changed").click()
        assert listed(tab) == ["011.png", "june/a.png", "june/b.png"]
        expect(tab.locator(".changes tbody tr")).to_have_text(["000.pngzero", "011.pngone"])
        tab.get_by_role("button", name="It is not a label").click()
        has_saved(tab, 2)
        tab.get_by_role("button", name="give the labels back").click()
        has_saved(tab, 3)
        assert running.on_disk() == followed | {"011.png": "one", "june/a.png": "", "june/b.png": ""}
