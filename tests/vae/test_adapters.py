"""Models trained elsewhere, with the real packages."""

import numpy as np
import pandas as pd
import pytest
import torch
from diffusers import AutoencoderKL, AutoencoderTiny
from pythae import models as pythae
from torch import nn

import latentune as lt


class OwnEncoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.ReLU())
        self.mean, self.log_variance = nn.Linear(144, 12), nn.Linear(144, 12)

    def forward(self, images):
        hidden = self.body(images).view(len(images), -1)  # fails on channels-last tensors
        return self.mean(hidden), self.log_variance(hidden) + 2  # variances above 1


def own():
    return OwnEncoder(), nn.Sequential(nn.Linear(12, 64), nn.Unflatten(1, (1, 8, 8)))


def from_pythae():
    return pythae.BetaVAE(pythae.BetaVAEConfig(input_dim=(1, 8, 8), latent_dim=12, reconstruction_loss="bce"))


def autoencoder(**more):
    blocks = {"down_block_types": ["DownEncoderBlock2D"] * 2, "up_block_types": ["UpDecoderBlock2D"] * 2}
    sizes = {"block_out_channels": (8, 8), "norm_num_groups": 2, "latent_channels": 2, "sample_size": 8}
    return AutoencoderKL(in_channels=1, out_channels=1, scaling_factor=1.5, shift_factor=0.1, **blocks, **sizes, **more)


BUILDERS = {
    "own": (own, {"input_shape": (1, 8, 8), "logits": True}),
    "pythae": (from_pythae, {}),
    "diffusers": (autoencoder, {}),
}


@pytest.fixture(scope="module")
def small(digits):
    return digits.subset(slice(200))


@pytest.fixture(scope="module")
def images(small):
    return torch.tensor(small.read(slice(None), (8, 8, 1))).view(-1, 1, 8, 8) / 255


def assert_agrees(model, data, mean, variance, reconstruction):
    embedding = model.embed(data)
    np.testing.assert_allclose(embedding.mean, mean.flatten(1), atol=1e-5)
    np.testing.assert_allclose(embedding.variance, variance.flatten(1), rtol=1e-4)
    np.testing.assert_allclose(lt.generate(model, data, count=len(data))[..., 0], reconstruction[:, 0], atol=1e-4)


@torch.no_grad()
def test_own_modules_give_their_own_results(small, images):
    encoder, decoder = own()
    mean, log_variance = encoder.eval()(2 * images - 1)
    model = lt.adapt((encoder, decoder), input_shape=(1, 8, 8), input_range=(-1, 1), logits=True)
    assert_agrees(model, small, mean, log_variance.exp(), decoder(mean).sigmoid())


@torch.no_grad()
def test_pythae_gives_its_own_results(small, images):
    vae = from_pythae()
    encoded = vae.encoder(images)
    decoded = vae.decoder(encoded.embedding).reconstruction
    assert_agrees(lt.adapt(vae), small, encoded.embedding, encoded.log_covariance.exp(), decoded)


@torch.no_grad()
def test_an_autoencoder_gives_its_own_results_scaled_as_in_a_pipeline(small, images):
    vae = autoencoder().eval()
    law = vae.encode(2 * images - 1).latent_dist
    decoded = (vae.decode(law.mean).sample / 2 + 0.5).clamp(0, 1)
    assert_agrees(lt.adapt(vae), small, (law.mean - 0.1) * 1.5, law.var * 1.5**2, decoded)


@pytest.mark.parametrize("kind", BUILDERS)
def test_tune_decorrelate_save_and_reload(kind, small, digits, tmp_path):
    torch.manual_seed(0)
    build, settings = BUILDERS[kind]
    modules = build()
    model = lt.adapt(modules, **settings)
    tuned = lt.finetune(model, small, method="lrn", steps=40, batch_size=40, learning_rate=3e-3, device="cpu")
    assert lt.adapt(modules, **settings).fingerprint() == model.fingerprint()
    before, after = (
        lt.evaluate(each, digits.subset(slice(-400, None)), episodes=100)["accuracy"] for each in (model, tuned)
    )
    assert after > before + 0.05
    white = lt.decorrelate(tuned, small)
    white.save(tmp_path / "model")
    assert {path.suffix for path in (tmp_path / "model").iterdir()} == {".json", ".safetensors", ".md", ""}
    if kind != "diffusers":
        with pytest.raises(lt.LatentuneError, match="modules="):
            lt.load_model(tmp_path / "model")
    again = lt.load_model(tmp_path / "model", None if kind == "diffusers" else build())
    assert lt.classify(again, small).equals(lt.classify(white, small))
    np.testing.assert_array_equal(lt.generate(again), lt.generate(white))
    assert len(lt.disentangle(again, small, sequence=True, steps=2).embed(small)) == len(small)


@pytest.mark.filterwarnings("ignore:.*torch.jit:DeprecationWarning")
def test_torchscript_is_refused():
    encoder = nn.Sequential(nn.Flatten(), torch.jit.trace(nn.Linear(64, 6), torch.zeros(2, 64)))
    with pytest.raises(lt.LatentuneError, match="TorchScript"):
        lt.adapt((encoder, nn.Linear(3, 64)), input_shape=(1, 8, 8))


def test_an_autoencoder_folder_is_a_model(cli, saved):
    autoencoder().save_pretrained("pipeline/vae")
    cli("finetune", saved.support, "-m", "pipeline/vae", "-o", "tuned", "--steps", 2, "--similarity", "lvbf")
    assert cli("classify", saved.queries, "-m", "tuned", "--json")["items"] == 60
    assert cli("info", "-m", "pipeline", "--json")["latents"] == 32
    autoencoder().save_pretrained("pickled", safe_serialization=False)
    assert "safetensors" in cli("embed", saved.queries, "-m", "pickled", status=2)


@torch.no_grad()
def test_each_latent_channel_has_its_own_mean_and_deviation(small, images):
    vae = autoencoder(latents_mean=(1.0, -2.0), latents_std=(0.5, 4.0)).eval()
    theirs = vae.encode(2 * images - 1).latent_dist
    mean, deviation = torch.tensor([[1.0, -2.0], [0.5, 4.0]])[..., None, None]
    decoded = (vae.decode(theirs.mean).sample / 2 + 0.5).clamp(0, 1)
    scale = 1.5 / deviation
    assert_agrees(lt.adapt(vae), small, (theirs.mean - mean) * scale, theirs.var * scale**2, decoded)


@torch.no_grad()
def test_the_tiny_autoencoder_is_given_a_posterior(small, images, tmp_path):
    sizes = {"encoder_block_out_channels": (4, 4), "decoder_block_out_channels": (4, 4), "latent_channels": 2}
    vae = AutoencoderTiny(1, 1, num_encoder_blocks=(1, 1), num_decoder_blocks=(1, 1), **sizes).eval()
    lt.adapt(vae, input_shape=(1, 8, 8)).save(tmp_path / "ours")
    latents = vae.encode(2 * images - 1).latents
    decoded = (vae.decode(latents).sample / 2 + 0.5).clamp(0, 1)
    assert_agrees(lt.load_model(tmp_path / "ours"), small, latents, torch.full_like(latents, 0.01), decoded)
    vae.save_pretrained(tmp_path / "theirs")
    assert lt.load_model(tmp_path / "theirs").config.origin.latent_shape == (2, 32, 32)


def test_the_card_says_how_to_open_own_modules(tmp_path):
    lt.adapt(own(), input_shape=(1, 8, 8)).save(tmp_path / "own")
    assert "modules=...), giving (encoder, decoder)" in (tmp_path / "own" / "README.md").read_text()


def test_what_cannot_be_adapted(tmp_path):
    from_pythae().save(tmp_path / "pythae")
    lt.adapt(own(), input_shape=(1, 8, 8)).save(tmp_path / "own")
    for attempt, message in (
        (lambda: lt.load_model(tmp_path / "pythae"), "never opens them"),
        (lambda: lt.load_model(tmp_path / "own", from_pythae()), "do not fit"),
        (lambda: lt.adapt(pythae.VAMP(pythae.VAMPConfig(input_dim=(4,)))), "Gaussian posterior and prior"),
        (lambda: lt.adapt(own()), "input_shape="),
        (lambda: lt.adapt(own(), input_shape=(3, 8, 8)), "fail on inputs of shape"),
        (lambda: lt.finetune(from_pythae(), "digits"), "latentune.adapt"),
    ):
        with pytest.raises(lt.LatentuneError, match=message):
            attempt()


def test_rows_are_matched_by_name_once_a_table_has_been_seen(blobs):
    frame = pd.DataFrame(blobs.read(slice(None), (10,)) / 50 - 20).add_prefix("x").assign(label=blobs.label_names)
    model = lt.finetune(lt.adapt((nn.Linear(10, 8), nn.Linear(4, 10)), input_shape=(10,)), frame, steps=2)
    assert lt.classify(model, frame.iloc[:, ::-1]).equals(lt.classify(model, frame))
