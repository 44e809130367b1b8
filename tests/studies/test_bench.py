"""The bench, on the very loss that the manual prints, and several models under `evaluate`."""

import re
import shlex
import shutil
import signal
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from conftest import heard, same_weights
from scipy import stats

import latentune as lt
from latentune.labelling.model_with_head import trained_on
from latentune.studies.tables import as_latex, as_markdown, summary_of
from latentune.vae.pairs.batches import PairBatches

PAGE = (Path(__file__).parents[2] / "docs" / "bench.md").read_text("utf-8")
LOSS = re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1]
COMMANDS = [shlex.split(line)[1:] for line in re.search(r"```sh\n(.*?)```", PAGE, re.DOTALL)[1].splitlines()]
HERS = "sparse.py:SparseChange"
FACTORS = np.indices((4, 5, 6)).reshape(3, -1).T

pytestmark = pytest.mark.filterwarnings("ignore:.*too few samples")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    Path("sparse.py").write_text(LOSS)
    np.savez("grid.npz", x=FACTORS @ np.random.default_rng(0).normal(size=(3, 6)), factors=FACTORS)


def benched(methods=HERS, folder="bench", data="grid.npz", **settings):
    """Its result, and its notices."""
    usual = {"baselines": False, "seeds": 1, "steps": 2, "metrics": "mig", "device": "cpu"}
    return heard(lt.bench, data, methods, folder, **usual | settings)


def test_the_manuals_loss_runs_through_the_manuals_commands(cli):
    assert len(LOSS.splitlines()) < 30
    bench, disentangle = ([{"sprites": "grid.npz", "6000": 3}.get(word, word) for word in line] for line in COMMANDS)
    printed = cli(*bench, "--metrics", "mig")
    table, runs = pd.read_csv("results/bench.csv", index_col="method"), pd.read_csv("results/bench-runs.csv")
    assert table.index.tolist() == [HERS, "default", "ada-gvae", "ada-ml-vae"]
    assert runs["seed"].tolist() == [0, 1, 2] * 4
    assert set(runs["steps"]) == {3}
    assert runs["squared_error"].is_unique
    for key in ("mig", "reconstruction", "squared_error"):
        for method, values in runs.groupby("method")[key]:
            mean, half_width = table.loc[method, [key, f"{key}_ci95"]]
            expected = stats.ttest_1samp(values, 0).confidence_interval(0.95)
            assert (mean - half_width, mean + half_width) == pytest.approx(tuple(expected))
    assert printed == Path("results/bench.md").read_text("utf-8")
    mig = table.loc[HERS, ["mig", "mig_ci95"]]
    assert "| {} | {:.3f} ± {:.3f} |".format(HERS, *mig) in printed
    assert r"{} & ${:.3f} \pm {:.3f}$ &".format(HERS, *mig) in Path("results/bench.tex").read_text()
    cli(*disentangle, "--steps", 3)
    assert same_weights(lt.load_model("mine"), lt.load_model(runs["model"][0]))
    assert same_weights(lt.disentangle(None, "grid.npz", steps=3, seed=1), lt.load_model(runs["model"][4]))
    assert lt.evaluate(runs["model"][5], "grid.npz", task="factors", metrics="mig")["mig"] == pytest.approx(
        runs["mig"][5]
    )


def test_the_squared_error_is_that_of_the_decoded_test_items():
    np.savez("grid.npz", x=np.random.default_rng(0).random((120, 4, 4)), factors=FACTORS)
    (run,) = benched()[0]["runs"]
    model, tested = (
        lt.load_model(run["model"]),
        lt.load_data("grid.npz").subset(np.random.default_rng(0).permutation(120)[80:]),
    )
    errors = model.decode(model.embed(tested).mean) - model.as_seen(tested)
    assert run["squared_error"] == pytest.approx(np.square(errors).sum() / 40, rel=1e-3)


def test_every_loss_sees_the_same_batches_under_one_seed(monkeypatch):
    drawn, draw = [], PairBatches.draw
    monkeypatch.setattr(PairBatches, "draw", lambda self: drawn.append(draw(self)) or drawn[-1])
    benched([HERS, "ada-ml-vae"], seeds=2, changed=2)
    hers, papers, next_seed, _ = torch.stack([items for items, _ in drawn]).unflatten(0, (4, -1))[:, :2]
    assert torch.equal(hers, papers)
    assert not torch.equal(hers, next_seed)


@pytest.mark.slow
def test_only_what_has_changed_is_trained_again():
    methods = [HERS, "ada-gvae@4"]

    def trained(**settings):
        return re.findall(r"Training (\S+): seed=(\d)", benched(methods, **settings)[1])

    both = [(name, "0") for name in methods]
    assert trained() == both
    Path("sparse.py").write_text(f"# A note\n{LOSS}")
    assert trained(metrics="mig,irs", data=shutil.copy("grid.npz", "moved.npz")) == []
    assert trained(seeds=2) == [(name, "1") for name in methods]
    Path("sparse.py").write_text(LOSS.replace(".abs()", ".square()"))
    said = benched(methods)[1]
    assert f"{HERS}: the last bench had other objective" in said
    assert "ada-gvae" not in said
    assert trained(steps=3) == trained(changed=2) == trained(latents=4) == both
    np.savez("grid.npz", x=FACTORS * 1.0, factors=FACTORS)
    assert trained() == both


def test_an_interrupted_bench_goes_on_from_its_checkpoint(monkeypatch, ctrl_c):
    whole, calls, draw = benched(folder="whole", seeds=2, steps=4)[0], [], PairBatches.draw

    def interrupting(self):
        calls.append(1)
        if len(calls) == 7:
            signal.raise_signal(signal.SIGINT)
        return draw(self)

    monkeypatch.setattr(PairBatches, "draw", interrupting)
    with pytest.raises(KeyboardInterrupt):
        benched(seeds=2, steps=4)
    resumed, said = benched(seeds=2, steps=4)
    assert "Resuming from step 2" in said
    assert "seed=0" not in said
    for one, other in zip(whole["runs"], resumed["runs"], strict=True):
        assert same_weights(lt.load_model(one["model"]), lt.load_model(other["model"]))
    assert not list(Path("bench/models").glob("*.checkpoint*"))


class Diverging(lt.PairObjective):
    def loss(self, vae, first, second):
        return vae.encode(first).mean.sum() * torch.inf


def test_encoders_divergence_and_a_budget_of_minutes():
    methods = {"=flat": torch.nn.Flatten, "both": {"objective": HERS, "encoder": torch.nn.Tanh()}, "bad": Diverging}
    result = benched(methods, steps=None, minutes=0.001)[0]
    assert [row["diverged"] for row in result["rows"]] == [0, 0, 1]
    assert "bad (1 of 1 diverged)" in result["markdown"]
    assert "±" not in result["markdown"]
    assert all(run["seconds"] >= 0.06 for run in result["runs"][:2])
    assert lt.load_model(result["runs"][1]["model"], torch.nn.Tanh).describe()["encoder"] == "Tanh"
    assert Path("bench/bench.csv").read_text().splitlines()[1].startswith("'=flat,")


@pytest.mark.slow
def test_by_default_the_papers_metrics_are_shown_and_all_are_kept():
    result = benched(metrics=None)[0]
    assert "| Method | MIG | DCI | FactorVAE | BetaVAE | SAP | Modularity | Reconstruction |" in result["markdown"]
    assert {"irs", "dci_completeness"} < set(pd.read_csv("bench/bench-runs.csv"))


def test_users_text_stays_text():
    name = "[a]_b|c\n<i> 5% & $x^2$ \\input{f} #~*"
    rows = [summary_of([{"method": name, "diverged": False, "mig": value} for value in (-0.1, -0.3)])]
    markdown, latex = (write(rows, ["mig"], name, "") for write in (as_markdown, as_latex))
    escaped = r"\[a\]\_b\|c \<i\> 5% \& \$x^2\$ \\input{f} \#\~\*"
    assert markdown.splitlines()[:5:4] == [f"### {escaped}", f"| {escaped} | -0.200 ± 1.271 |"]
    escaped = (
        r"{[}a{]}\_b\textbar{}c \textless{}i\textgreater{} 5\% \& \$x\textasciicircum{}2\$ \textbackslash{}input\{f\} "
        r"\#\textasciitilde{}{*}"
    )
    assert rf"{escaped} & $-0.200 \pm 1.271$ \\" in latex.splitlines()
    assert rf"\caption{{{escaped}.}}" in latex.splitlines()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"methods": "ada"}, "Choose from: default, ada-gvae"),
        ({"methods": "ada-gvae@1e"}, "A strength is a number"),
        ({"methods": "ada-gvae@-1"}, "at least 0"),
        ({"methods": [HERS, HERS]}, "Two methods are called"),
        ({"methods": {"long": {"steps": 9}}}, "cannot set 'steps'"),
        ({"methods": [{"strength": [1, 2]}]}, "one strength"),
        ({"data": np.eye(9)}, "ground-truth factors"),
        ({"metrics": "migg"}, "--metrics has 'migg'"),
        ({"steps": 0}, "--steps is 0"),
        ({"changed": 3}, "must share at least one"),
        ({"folder": "."}, "bench.tex is not from a bench"),
    ],
)
def test_mistakes_are_refused_before_anything_is_written(settings, message):
    Path("bench.tex").write_text("her paper")
    with pytest.raises(lt.LatentuneError, match=message):
        benched(**settings)
    assert sorted(path.name for path in Path().iterdir()) == ["bench.tex", "grid.npz", "sparse.py"]


@pytest.mark.parametrize("task", [["factors", "--metrics", "mig", "--representation", "sample"], ["generative"]])
def test_evaluate_gives_each_of_several_models_what_it_gives_alone(cli, task):
    for seed, name in enumerate("ab"):
        lt.pretrain("grid.npz", latents=3, steps=2, seed=seed).save(name)
    command = ("evaluate", "grid.npz", "--seed", 3, "--task", *task)
    alone = [{"model": name} | cli(*command, "-m", name, "--json") for name in "ab"]
    assert cli(*command, "-m", "a", "-m", "b", "--json")["rows"] == alone
    assert [line.partition(",")[0] for line in cli(*command, "-m", "a", "-m", "b").splitlines()] == ["model", "a", "b"]


def test_evaluate_says_which_model_does_not_fit_and_which_task_would(base):
    models = {"fits": lt.pretrain("grid.npz", latents=3, steps=1), "digits": base}
    with pytest.raises(lt.LatentuneError, match="Cannot score digits: "):
        lt.evaluate(models, "grid.npz", task="generative")
    with pytest.raises(lt.LatentuneError, match="or --task factors"):
        lt.evaluate(models["fits"], "grid.npz")


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({}, "2 steps, on pairs with 1 factor drawn again."),
        ({"changed": "random", "known_k": True}, "a random number of factors drawn again, with k known."),
        ({"sequence": True, "gap": 2}, "on pairs at most 2 steps apart in a sequence."),
    ],
)
def test_the_caption_says_what_the_pairs_were(settings, words):
    result = lt.bench("grid.npz", "ada-gvae", baselines=False, seeds=1, steps=2, metrics="mig", **settings)
    assert words in result["markdown"]


def test_several_models_share_episodes_without_the_labels_that_any_has_seen(base, tuned, few, digits):
    table = lt.evaluate([base, tuned], digits, episodes=30)
    unseen = digits.subset(~trained_on(tuned, digits))
    assert not np.isin(few.ids[few.labelled], unseen.ids).any()
    assert table["model"].tolist() == ["model 1", "model 2"]
    assert table["accuracy"].tolist() == [lt.evaluate(each, unseen, episodes=30)["accuracy"] for each in (base, tuned)]
