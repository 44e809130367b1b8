"""Each flag has its effect, or is refused."""

import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer

import latentune as lt
from latentune.cli import app

VERBS = typer.main.get_command(app).commands
FLAGS = [(verb, flag) for verb, command in VERBS.items() for flag in command.params if flag.opts[0].startswith("-")]

#: A command that would ignore a flag, and what its refusal says. The paths are those of `files`.
REFUSED = {
    # Reading
    "info rows.csv --skip-bad": "--skip-bad would have no effect",
    "info rows.npy --skip-bad": "--skip-bad would have no effect",
    "info rows.xlsx --encoding cp1251": "--encoding would have no effect",
    "info images --encoding cp1251": "--encoding would have no effect",
    "info rows.csv --class-folder last": "--class-folder is for folders",
    "info images --labels labels.csv --class-folder last": "--class-folder would have no effect",
    "info images --id-column name": "--id-column is for tables",
    "info images --label-column kind": "--label-column is for tables",
    "info images --sequence-column take": "--sequence-column is for tables",
    "info rows.npy --transpose": "--transpose would have no effect",
    "info rows.csv --layer raw": "--layer would have no effect",
    "info images --file-column file": "--file-column would have no effect",
    "label images --use-column site": "--use-column would have no effect",
    "label rows.csv --use-column x0": "names no files",
    "info images --counts": "are for tables",
    "label images --group-column site": "--group-column is for tables",
    "info plain --unlabelled x --drop-column y": "--drop-column and --unlabelled would have no effect",
    "generate -m plain -o out.csv --counts": "--counts would have no effect: there is no DATA",
    "search codes.npz -m plain --like 0 --id-column name": "--id-column would have no effect",
    # Labels, where none are read
    "embed rows.csv -m plain --labels labels.csv": "`embed` reads no labels",
    "axes rows.csv -m plain --labelled-fraction 0": "--labelled-fraction would have no effect",
    "search rows.csv -m plain --like 0 --labels labels.csv": "`search` reads no labels",
    "changes rows.csv -m plain --sequence --labels labels.csv": "`changes` reads no labels",
    "generate rows.csv -m plain -o out.csv --labels labels.csv": "reconstructions reads no labels",
    "pretrain images -o out --labels labels.csv": "`pretrain` reads no labels",
    "pretrain rows.csv -o out --objective views --labels labels.csv": "`pretrain` reads no labels",
    "disentangle rows.csv -o out --sequence --labels labels.csv": "`disentangle` reads no labels",
    "decorrelate rows.csv -m plain -o out --rotate labels --labels labels.csv": "come from --factors",
    "evaluate rows.csv -m plain --task generative --labels labels.csv": "generative reads no labels",
    # A sheet's columns, where no labeller reads them
    "embed rows.csv -m plain --use-column x0": "only the verbs that label",
    "search rows.csv -m plain --like 0 --use-column x0": "only the verbs that label",
    "finetune rows.csv -m plain -o out --use-column x0": "only the verbs that label",
    "evaluate rows.csv -m plain --use-column x0": "only the verbs that label",
    "report rows.csv -m plain --use-column x0": "only the verbs that label",
    # A model has fixed its columns and its network
    "embed rows.csv -m plain --counts": "--counts would have no effect",
    "pretrain rows.csv -m plain -o out --counts": "--counts would have no effect",
    "label rows.csv -m labeller --text-column x0": "does not read 'x0' as text",
    "embed notes.csv -m of-notes --text-backbone some/encoder": "reads text by ngrams",
    "pretrain rows.csv -o out --text-backbone some/encoder": "no column as text",
    "classify rows.csv -m labeller --drop-column X0": "the model reads that column",
    "pretrain rows.csv -m plain -o out --latents 3": "fixes --latents",
    "label rows.csv -m plain --arch conv --size 8 --backbone a/b": "fixes --size and --arch and --backbone",
    "label rows.csv -m labeller --steps 3 --minutes 1": "--steps and --minutes would have no effect",
    "suggest rows.csv -m labeller --batch-size 8 --learning-rate 1": "--batch-size and --learning-rate would",
    "audit rows.csv -m plain --augment none --schedule constant --compile": "--schedule and --compile would",
    "review rows.csv -m labeller --no-browser --augment photos": "--augment would have no effect",
    "shares images -m of-images --classes rows.csv": "has its own classes",
    "label rows.csv -m plain --network-only": "--network-only would have no effect",
    "search rows.csv -m plain --like 0 --text cat": "either with --like",
    # For images alone
    "pretrain rows.csv -o out --size 8": "--size is for images",
    "pretrain rows.csv -o out --likelihood bernoulli": "is for images",
    "pretrain rows.csv -o out --backbone a/b": "takes grey or colour images",
    "label rows.csv --augment photos": "--augment photos is for images",
    "finetune rows.csv -m plain -o out --augment textures": "--augment textures is for images",
    "finetune images -o out --method protonet --backbone a/b --views 4": "--views is 4",
    "label rows.csv --into sorted": "--into",
    # For another method, task or kind
    "pretrain images -o out --augment mild": "--augment is for --objective views",
    "pretrain images -o out --strength 2": "has no --strength",
    "finetune rows.csv -m plain -o out --loss binary": "--loss is for --method lrn",
    "finetune rows.csv -m plain -o out --monte-carlo 3": "--monte-carlo is for --method lrn",
    "finetune rows.csv -m plain -o out --no-classification-term": "is for --method lrn",
    "finetune rows.csv -m plain -o out --method lrn --similarity bc": "--similarity is for --method gcn",
    "finetune rows.csv -o out --method protonet -C 3 --private": "do not apply",
    "finetune rows.csv -o out --method protonet --freeze": "--freeze adapts a trained model",
    "finetune images -o out --method protonet --self-train": "--self-train would have no effect",
    "disentangle rows.csv -o out --gap 2": "--gap is for --sequence",
    "disentangle rows.csv -o out --coin-flip": "--coin-flip would have no effect",
    "disentangle rows.csv -o out --sequence --known-k": "go together",
    "disentangle rows.csv -o out --sequence --objective ada-gvae --aggregate mlvae": "--objective chooses the average",
    "embed rows.csv -m plain --encoder torch.nn:Flatten": "--encoder would have no effect",
    "pretrain rows.csv -m plain -o out --encoder torch.nn:Flatten": "fixes --encoder",
    "bench rows.csv --no-baselines": "nothing to run",
    "changes rows.csv -m plain --sequence --changed 2": "go together",
    "changes rows.csv -m plain --sequence --pairs labels.csv": "Give one",
    "decorrelate rows.csv -m plain -o out --factors labels.csv": "--factors is for --rotate labels",
    "decorrelate rows.csv -m plain -o out --sequence": "are for --rotate pairs",
    "evaluate rows.csv -m plain --task retrieval --ways 3": "--ways is for --task fewshot",
    "evaluate rows.csv -m plain --task retrieval --refine": "--refine is for --task fewshot",
    "evaluate rows.csv -m plain --task generative --episodes 5": "--episodes is for --task",
    "evaluate rows.csv -m plain --task generative --shots 5": "--shots is for --task",
    "evaluate rows.csv -m plain --metrics mig": "--metrics is for --task factors",
    "evaluate rows.csv -m plain --representation sample": "--representation is for --task factors",
    "evaluate rows.csv -m plain --within-groups": "no parent folders",
    "generate rows.csv -m plain -o out.csv --kind samples": "DATA would have no effect",
    "generate rows.csv -m plain -o out.csv --factor 0": "only --kind swaps takes a factor",
    "generate rows.csv -m plain -o out.csv --item 0": "are for --kind edits",
    "generate rows.csv -m plain -o out.csv --kind edits --item 0 --set 0=1 --count 3": "--count would have no effect",
    "reproduce c-sweep --seeds 3": "--seeds would have no effect",
    "reproduce drift --data rows.csv": "has its own data",
    # For an output that is not asked for
    "classify rows.csv -m labeller --sure 0.5": "--sure would have no effect",
    "classify rows.csv -m labeller --labels labels.csv": "add --full",
    "classify rows.csv -m labeller --labelled-fraction 0.5": "add --full",
    "classify rows.csv -m labeller --support rows.csv --reject": "no --support",
    "classify images -m of-images --id-column name": "--id-column is for tables",
    "classify rows.csv -m labeller --class-folder last": "--class-folder is for folders",
    "shares images --count 5": "--count would have no effect",
    "label rows.csv --keep-examples": "Add --save-model",
    "suggest rows.csv --checkpoint-every 5 --resume": "with -o",
    "embed rows.csv -m plain --covariance": ".npz",
    # Twice, in other words
    "export plain -m labeller -o out.onnx": "takes one model",
    "axes rows.csv -m plain -o out --name 0=a --name 0=b": "--name is given twice",
    "generate rows.csv -m plain -o out.csv --kind edits --item 0 --set 0=1 --set 0=2": "--set is given twice",
}
#: These have their effect wherever they are accepted, or do no harm where there is nothing to do.
NEVER_REFUSED = """
    --checked --by --target
    --output --json --force --seed --device --precision --full --save-model --report --port --check --top --compare
    --budget --estimator --hard-episodes --aggregate --divergence --sharing --sparsity --keep-axes --tries
"""


@pytest.fixture(scope="module")
def files(tmp_path_factory, blobs, saved):
    root = tmp_path_factory.mktemp("flags")
    rows = pd.DataFrame(blobs.read(slice(60), (10,))[:, :3].round()).add_prefix("x")
    sheet = rows.assign(label=pd.Series(blobs.label_names[:24]))
    sheet.to_csv(root / "rows.csv", index=False)
    sheet.to_excel(root / "rows.xlsx", index=False)
    sheet.assign(note=[f"note number {row % 7} here" for row in range(60)]).to_csv(root / "notes.csv", index=False)
    np.save(root / "rows.npy", rows)
    (root / "labels.csv").write_text("id,label\n30,0\n31,4\n32,other\n")
    shutil.copytree(saved.support, root / "images")
    shutil.copytree(saved.tuned, root / "of-images")
    plain = lt.pretrain(root / "rows.csv", latents=4, steps=2)
    plain.save(root / "plain")
    plain.embed(root / "rows.csv").save(root / "codes.npz")
    lt.Labeller(steps=2, keep_examples=True).fit(root / "rows.csv").save(root / "labeller")
    notes = lt.load_data(root / "notes.csv", counts=True, text_columns="note", text_backbone="ngrams")
    lt.pretrain(notes, latents=2, steps=1).save(root / "of-notes")
    return root


@pytest.fixture
def run(cli, files):
    def with_paths(command, status=0):
        words = [files / word if (files / word).exists() else word for word in command.split()]
        return cli(*words, status=status)

    return with_paths


@pytest.mark.parametrize("command", REFUSED)
def test_a_flag_that_would_be_ignored_is_refused(run, command):
    assert REFUSED[command] in run(command, status=2)
    assert list(Path().iterdir()) == []


def test_every_flag_has_been_thought_about():
    """For a new flag, add a command above in which it is refused, or list it as never refused."""
    known = set(" ".join([*REFUSED, NEVER_REFUSED]).split())
    assert {flag.opts[0] for _, flag in FLAGS if not known & {*flag.opts, *flag.secondary_opts}} == set()


def test_no_flag_keeps_only_its_last_value():
    for verb, flag in FLAGS:
        names = [*flag.opts, *flag.secondary_opts]
        twice = [names[0], names[-1]] if flag.is_flag else [f"{names[0]}=1", names[-1], "2"]
        if not flag.multiple:
            with pytest.raises(lt.LatentuneError, match=f"{names[0]}.* is given 2 times"):
                VERBS[verb].make_context(verb, twice)


def test_a_flag_given_twice(run):
    assert "--model/-m is given 2 times" in run("embed rows.csv -mplain --model=labeller", status=2)
    assert run("info rows.csv --unlabelled 0 --unlabelled 1 --json")["classes"] == 4
    assert run("info rows.csv --unlabelled --json --json")["classes"] == 6


@pytest.mark.parametrize(
    "command",
    [
        "embed notes.csv -m of-notes --counts --text-column NOTE --text-backbone ngrams",
        "pretrain rows.csv -m plain -o out --steps 1 --latents 4 --arch mlp --likelihood gaussian",
        "label rows.csv -m labeller --augment mild --seed 3 --device cpu --precision fp32 --force",
        "classify rows.csv -m labeller --drop-column note --label-column species --sure 0.9 --seed 1",
        "classify rows.xlsx -m plain --support rows.csv --encoding cp1251",
        "classify images -m of-images --support digits --skip-bad",
        "info rows.xlsx --labels labels.csv --encoding cp1251",
    ],
)
def test_a_flag_may_repeat_what_holds_anyway_or_serve_one_of_two_files(run, command):
    assert run(f"{command} --json")


def test_classify_checks_given_labels_against_the_saved_labeller(run):
    alone = pd.DataFrame(run("classify rows.csv -m labeller --json")["rows"])
    full = pd.DataFrame(run("classify rows.csv -m labeller --labels labels.csv --full --json")["rows"])
    is_given = full.index.isin([30, 31, 32])
    assert full["latentune_label"][is_given].tolist() == ["0", "4", "other"]
    assert full["latentune_status"][is_given].tolist() == ["given", "suspect", "given"]
    assert full["latentune_label"][~is_given].equals(alone["label"][~is_given])
    confidences = full["latentune_confidence"][~is_given].astype(float)
    np.testing.assert_allclose(confidences, alone["confidence"][~is_given], atol=1e-3)


def test_labels_are_the_support_set_of_a_model_that_is_no_labeller(run):
    rows = run("classify rows.csv -m plain --labels labels.csv --json")["rows"]
    assert {row["label"] for row in rows} == {"0", "4", "other"}


def test_a_models_classes_are_never_set_aside_in_silence(run, files):
    assert "Only the network of" in run("label images -m of-images", status=2)
    events = []
    with lt.listening(events.append):
        lt.classify(files / "labeller", files / "rows.csv", support=files / "rows.csv")
    assert any("not by the model's saved labeller" in getattr(event, "message", "") for event in events)


def test_python_refuses_the_same(files):
    with pytest.raises(lt.LatentuneError, match="--sure would have no effect"):
        lt.classify(files / "labeller", files / "rows.csv", sure=0.5)
    with pytest.raises(lt.LatentuneError, match="--steps would have no effect"):
        lt.Labeller(files / "labeller", steps=5)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_info_gives_the_format_that_a_model_is_stored_in(cli, version):
    with zipfile.ZipFile(Path(__file__).parents[1] / "stored" / f"format-{version}.zip") as archive:
        archive.extractall()
    assert cli("info", min(Path().glob("*/config.json")).parent, "--json")["format_version"] == version
