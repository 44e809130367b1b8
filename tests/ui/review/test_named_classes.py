"""`review --classes`, through the real command."""

import shlex
from pathlib import Path

import pandas as pd
import pytest
from encoders import save_bert
from reviewing import as_written, review, wait_for


@pytest.mark.slow
def test_the_classes_are_offered_and_guessed_from_the_start(tmp_path, start, cli):
    save_bert(tmp_path / "bert")
    texts = [f"{word} {word} {other}" for word in ("card", "parcel") for other in ("the", "my", "came", "broke")]
    pd.DataFrame({"text": texts}).to_csv(tmp_path / "texts.csv", index=False)
    Path(tmp_path / "classes.txt").write_text("parcel\ncard\n")
    flags = ("--classes", tmp_path / "classes.txt", "--text-column", "text", "--text-backbone", tmp_path / "bert")
    with review(tmp_path / "texts.csv", tmp_path / "labels.csv", *flags, "--steps", 2) as page:
        assert [each["name"] for each in page.ask("state")["classes"]] == ["parcel", "card"]
        state = wait_for(lambda: (state := page.ask("state"))["canPredict"] and state)
        assert sum(each["size"] for each in state["classes"]) == len(texts) and page.on_disk() == {}
        page.ask("label", labels=[["topic", [0]]])
        state = page.learned()
        assert [each["name"] for each in state["classes"]] == ["parcel", "card", "topic"] and not state["error"]
        page.ask("rename", name="topic", new="other")
        before = as_written(page.ask("finish", result="csv")["path"])
        page.ask("describe", name="card", description="the parcel came")
        finished = page.ask("finish", result="csv")
        after = as_written(finished["path"])
        assert not after["latentune_confidence"].equals(before["latentune_confidence"])
        cli(*shlex.split(finished["command"])[1:])
        assert as_written(finished["path"]).equals(after)
        assert texts[page.ask("find", phrase=texts[5])[0]] == texts[5]
        for result in ("report", "model"):
            page.ask("finish", result=result)


@pytest.mark.slow
def test_numbers_are_labelled_by_their_examples_alone(tmp_path, start):
    rows = pd.DataFrame({"size": range(12), "weight": [2.5, 3.5] * 6, "label": ["small", *[""] * 10, "large"]})
    rows.to_csv(tmp_path / "rows.csv", index=False)
    Path(tmp_path / "classes.txt").write_text("small\nmiddling\nlarge\n")
    flags = ("--classes", tmp_path / "classes.txt", "--steps", 2)
    with review(tmp_path / "rows.csv", tmp_path / "labels.csv", *flags) as page:
        state = wait_for(lambda: (state := page.ask("state"))["canPredict"] and state)
        assert {each["name"] for each in state["classes"]} == {"small", "middling", "large"}
