"""The real client, against a small server that answers as the Hub does."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from conftest import same_weights, slow_except
from diffusers import AutoencoderKL
from encoders import declare, save_bert, save_dino
from huggingface_hub import constants

import latentune as lt
from latentune.preprocessing import backbones, defaults, fit_preprocessing, sentences
from latentune.preprocessing.columns.text import choose_encoder, embeddings


class Hub(BaseHTTPRequestHandler):
    """Serves /OWNER/NAME/resolve/REVISION/FILE from the server's `root`. It lists no files."""

    def do_GET(self):
        owner, name, verb, revision, file = [*self.path[1:].split("/", 4), "", "", ""][:5]
        folder = self.server.root / owner / name
        commit = hashlib.sha1(str(folder).encode()).hexdigest()
        if verb != "resolve":
            self.refuse(404, "EntryNotFound")
        elif name == "gated":
            self.refuse(401, "GatedRepo")
        elif not folder.is_dir():
            self.refuse(401, "RepoNotFound")
        elif revision not in ("main", commit):
            self.refuse(404, "RevisionNotFound")
        elif not (folder / file).is_file():
            self.refuse(404, "EntryNotFound", {"X-Repo-Commit": commit})
        else:
            self.server.served.add(file)
            content = (folder / file).read_bytes()
            self.answer(200, {"X-Repo-Commit": commit, "ETag": hashlib.sha1(content).hexdigest()}, content)

    do_HEAD = do_GET

    def refuse(self, status, code, headers=None):
        if self.server.is_mirror:  # which says no more than the status
            self.answer(404, {})
        else:
            self.answer(status, {"X-Error-Code": code} | (headers or {}))

    def answer(self, status, headers, content=b""):
        self.send_response(status)
        for header in (headers | {"Content-Length": len(content)}).items():
            self.send_header(*header)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.root, server.served, server.is_mirror = tmp_path / "served", set(), False
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    endpoint = f"http://127.0.0.1:{server.server_port}"
    # The client reads the environment when it is imported.
    settings = {"ENDPOINT": endpoint, "HF_HUB_CACHE": str(tmp_path / "hub"), "HF_HUB_OFFLINE": False}
    settings["HUGGINGFACE_CO_URL_TEMPLATE"] = endpoint + "/{repo_id}/resolve/{revision}/{filename}"
    for name, value in (settings | {"HF_HUB_DISABLE_IMPLICIT_TOKEN": True}).items():
        monkeypatch.setattr(constants, name, value)
    monkeypatch.setattr("huggingface_hub.hf_api.api.endpoint", endpoint)
    monkeypatch.setattr(
        "transformers.utils.hub._hf_api", None, raising=False
    )  # it keeps the endpoint that it first saw
    monkeypatch.setenv("HF_ENDPOINT", endpoint)
    monkeypatch.setenv("LATENTUNE_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)

    def stop():
        server.shutdown()
        server.server_close()

    yield SimpleNamespace(server=server, folder=server.root / "someone" / "model", stop=stop)
    stop()


def save_vae(folder, half=False, **options):
    torch.manual_seed(0)
    vae = AutoencoderKL(1, 1, block_out_channels=(4,), norm_num_groups=2, sample_size=8).half()
    (vae if half else vae.float()).save_pretrained(folder, **options)


def save_sentence_encoder(folder, **options):
    save_bert(folder, **options)
    declare(folder, "pooling_mode_cls_token", {"linear.weight": torch.eye(3, 16), "linear.bias": torch.ones(3)})


IMAGES = np.random.default_rng(0).integers(0, 256, (3, 8, 8), np.uint8)


def by_vae(name):
    return lt.load_model(name).embed(IMAGES).mean


def by_backbone(name):
    return fit_preprocessing(lt.load_data(IMAGES), None, name).centre


def by_text_encoder(name):
    return embeddings(choose_encoder(name), ["my card broke"])


KINDS = {
    "vae": (save_vae, by_vae),
    "pipeline": (lambda folder, **options: save_vae(folder / "vae", **options), by_vae),
    "backbone": (save_dino, by_backbone),
    "text": (save_bert, by_text_encoder),
    "sentence": (save_sentence_encoder, by_text_encoder),
}
SHARDS, HALF = {"max_shard_size": "5KB"}, {"half": True, "variant": "fp16"}
FORMS = {"shards": SHARDS, "fp16": HALF, "fp16 shards": SHARDS | HALF}


@pytest.mark.parametrize("form", slow_except(["fp16 shards"], FORMS))
@pytest.mark.parametrize("kind", KINDS)
def test_weights_in_shards_or_only_as_fp16(hub, tmp_path, kind, form):
    save, outputs_by = KINDS[kind]
    save(tmp_path / "plain")
    save(hub.folder, **FORMS[form])
    assert (len([*hub.folder.rglob("*-of-*.safetensors")]) > 1) == ("shards" in form)
    for name in ("pytorch_model.bin", "diffusion_pytorch_model.bin", "modeling.py"):
        (hub.folder / name).write_text("not to be fetched")
    expected = outputs_by(tmp_path / "plain")
    for name in (hub.folder, "someone/model"):
        np.testing.assert_allclose(outputs_by(name), expected, atol=1e-5)
    assert not [file for file in hub.server.served if file.endswith((".bin", ".py"))]


@pytest.mark.parametrize("kind", ["pipeline", "backbone", "sentence"])
def test_a_mirror_serves_and_what_was_fetched_works_without_it(hub, kind, tmp_path, monkeypatch):
    save, outputs_by = KINDS[kind]
    save(hub.folder, **HALF)
    hub.server.is_mirror = True
    expected = outputs_by("someone/model")
    with pytest.raises(lt.LatentuneError, match="has no such model"):
        outputs_by("someone/missing")
    hub.stop()
    monkeypatch.setenv("LATENTUNE_CACHE", str(tmp_path / "another cache"))
    backbones._load.cache_clear()
    sentences._load.cache_clear()
    np.testing.assert_allclose(outputs_by("someone/model"), expected, atol=1e-6)


def test_our_own_model_is_fetched(hub, base):
    hub.folder.parent.mkdir(parents=True)
    base.save(hub.folder)
    assert same_weights(lt.load_model("someone/model"), base)


@pytest.mark.parametrize("outputs_by", [by_vae, by_backbone, by_text_encoder])
def test_each_failure_has_its_own_message(hub, outputs_by):
    hub.folder.mkdir(parents=True)
    (hub.folder / "config.json").write_text('{"_class_name": "AutoencoderKL"}')
    for name, message in {
        "missing": "has no such model. Check the name",
        "gated": "is a gated model. Accept its terms",
        "model@v9": "has no revision v9",
        "model": "with safetensors weights",
    }.items():
        with pytest.raises(lt.LatentuneError, match=message):
            outputs_by(f"someone/{name}")
    hub.stop()
    with pytest.raises(lt.LatentuneError, match="cannot be reached"):
        outputs_by("someone/other")


def test_shards_must_be_safetensors_and_all_there(tmp_path):
    save_dino(tmp_path, **SHARDS)
    min(tmp_path.glob("*.safetensors")).unlink()
    with pytest.raises(lt.LatentuneError, match="has no model-00001-of"):
        by_backbone(tmp_path)
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps({"weight_map": {"a": "pytorch_model.bin"}}))
    with pytest.raises(lt.LatentuneError, match="never opened"):
        by_backbone(tmp_path)


def test_a_default_is_fetched_at_its_revision_and_says_its_size_once(hub, monkeypatch):
    save_dino(hub.folder)
    monkeypatch.setattr("latentune.store.hub.LEAST_ANNOUNCED", 0)
    default = defaults.VISION._replace(name="someone/model")
    with pytest.raises(lt.LatentuneError, match="no revision"):
        default.fetch()
    default, said = default._replace(revision=hashlib.sha1(str(hub.folder).encode()).hexdigest()), []
    with lt.listening(said.append):
        default.fetch()
        hub.stop()
        default.fetch()
    assert [each.message.partition(" from")[0] for each in said] == ["Downloading someone/model (0 MB)"]
