"""The featuriser and the head of docs/contributing.md work, in a copy of the source with just those edits."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import latentune

GUIDE = (Path(__file__).parents[1] / "docs" / "contributing.md").read_text("utf-8")
ADDITION = re.compile(r"`src/(\S+\.py)`:\s+```python\n(.*?)```.*?`src/(\S+\.py)`:\s+```text\n(.*?)```", re.DOTALL)
ADDITIONS = ADDITION.findall(GUIDE)

PROGRAM = """
import numpy as np
import latentune as lt

random = np.random.default_rng(0)
truth = np.arange(240) % 2
# The classes differ only in how their grey levels are spread.
spreads = [random.uniform(0, 1, (240, 8, 8)), 0.5 + 0.289 * random.choice([-1, 1], (240, 8, 8))]
images = lt.load_data(np.where(truth[:, None, None], *spreads), labels=np.where(np.arange(240) < 30, truth, -1))
rows = random.normal(size=(240, 4)) + 3 * truth[:, None]
rows = lt.load_data(rows, labels=images.label_names)

for data, head in ((images, "ensemble"), (rows, "centroids")):
    labeller = lt.Labeller(head=head, steps=2).fit(data)
    assert np.mean(labeller.predict()["label"].astype(int) == truth[30:]) > 0.95, head
    assert len(labeller.suggest(3)) == len(labeller.audit(top=3)) == 3
    for keep_examples in (False, True):
        labeller.save("model", force=True, keep_examples=keep_examples)
        again = lt.classify("model", data)["label"][30:].to_numpy()
        assert np.mean(again == labeller.predict()["label"]) > 0.97
    print(lt.load_model("model").describe()["predicts_by"], *labeller.summary["weights"], sep=", ")
"""


def test_a_featuriser_and_a_head_are_one_file_and_one_line_each(tmp_path):
    shutil.copytree(Path(latentune.__file__).parent, tmp_path / "latentune")
    assert len(ADDITIONS) == 2
    for file, code, table, line in ADDITIONS:
        assert len(line.splitlines()) == 1
        (tmp_path / file).write_text(code)
        (tmp_path / table).write_text((tmp_path / table).read_text().replace("    },\n", f"{line}    }},\n"))
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    run = subprocess.run([sys.executable, "-c", PROGRAM], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    of_images, of_rows = run.stdout.splitlines()
    assert "ridge probe on histogram" in of_images
    assert of_rows == "centroids"
