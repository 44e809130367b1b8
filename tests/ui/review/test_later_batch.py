"""`review -m LABELLER`, through the real command."""

import shlex

import pytest
from reviewing import as_written, review, write_rows

import latentune as lt


@pytest.mark.slow
def test_the_earlier_classes_are_offered_and_guessed_from_the_start(tmp_path, start, cli, blobs):
    write_rows(tmp_path / "may.csv", blobs, labelled=18)
    write_rows(tmp_path / "june.csv", blobs.subset(slice(120, None)))
    lt.Labeller(steps=2).fit(tmp_path / "may.csv").save(tmp_path / "may", keep_examples=True)
    with review(tmp_path / "june.csv", tmp_path / "labels.csv", "-m", tmp_path / "may") as page:
        state = page.learned()
        assert state["canPredict"] and len(state["classes"]) == 6 and page.on_disk() == {}
        assert sum(each["size"] for each in state["classes"]) == 120
        page.ask("label", labels=[["another", [0]]])
        state = page.learned()
        assert len(state["classes"]) == 7 and not state["error"]
        finished = page.ask("finish", result="csv")
        on_the_page = as_written(finished["path"])
        cli(*shlex.split(finished["command"])[1:])
        assert as_written(finished["path"]).equals(on_the_page)
