"""What a frozen Hugging Face audio model makes of a sound."""

from __future__ import annotations

import math
from functools import cache
from typing import Any

import numpy as np

from latentune.data.sounds.files import Sound
from latentune.data.sounds.spectra import stages
from latentune.deferred import torch
from latentune.messages import LatentuneError
from latentune.preprocessing import defaults, pretrained

EXAMPLE = defaults.SOUND.name
#: Some models take no more, and would crop a longer sound.
SECONDS_AT_ONCE = 10
SECONDS_OF_PADDING = 0.2
STAGES = 3
#: These kinds of model read patches of a spectrogram, and sum them up themselves. The others give a vector a frame.
SUMMARISING = ("audio-spectrogram-transformer", "clap_audio_model")


def features_of(sound: Sound, presence: np.ndarray, name: str, revision: str) -> np.ndarray:
    """(D,). `presence` (T,) is each moment's share of the sound.

    A speech model's last layers keep little but the words, so an early and a middle layer are read.
    """
    network, extractor = _load(name, revision)
    rate = extractor.sampling_rate
    samples = sound.at(rate)
    samples = samples / (2 * abs(samples).max() or 1)
    padded = np.pad(samples, (0, round(rate * SECONDS_OF_PADDING)))
    pieces = np.array_split(padded, math.ceil(len(padded) / rate / SECONDS_AT_ONCE))
    network = network.to(pretrained.current_device())
    with torch.no_grad():
        if network.config.model_type in SUMMARISING:
            summaries = [network(**_inputs(network, extractor, piece)).pooler_output for piece in pieces]
            return torch.cat(summaries).mean(0).numpy(force=True)
        layers = torch.cat([_layers(network, extractor, piece) for piece in pieces], 1).numpy(force=True)
    early, middle = layers[:, : math.ceil(layers.shape[1] * len(samples) / len(padded))]
    weights = np.interp(np.linspace(0, 1, len(early)), np.linspace(0, 1, len(presence)), presence)
    weights /= weights.sum()
    spread = np.sqrt(weights @ np.square(early - weights @ early))
    return np.concatenate([early.mean(0), spread, *(stages(weights, STAGES) @ middle)])


@cache
def _load(name: str, revision: str) -> tuple[Any, Any]:
    """The encoder, and what prepares its input."""
    files = pretrained.reopened(name, revision)
    pretrained.check_unchanged(files, revision)
    network, _ = pretrained.network_of(files, EXAMPLE)
    network = network.encoder if network.config.model_type == "whisper" else getattr(network, "audio_model", network)
    is_like_wav2vec = hasattr(network.config, "conv_stride")
    if not (is_like_wav2vec or network.config.model_type in ("whisper", *SUMMARISING)):
        raise LatentuneError(f"The backbone {name} cannot read sounds. Choose a Whisper, wav2vec 2.0, AST or CLAP.")
    for settings in ("preprocessor_config.json", "processor_config.json"):
        files.find(settings)
    with pretrained.loading(name, EXAMPLE) as transformers:
        return network, transformers.AutoFeatureExtractor.from_pretrained(files.folder, trust_remote_code=False)


def _inputs(network: Any, extractor: Any, samples: np.ndarray, **options: Any) -> Any:
    inputs = extractor(samples, sampling_rate=extractor.sampling_rate, return_tensors="pt", **options)
    return inputs.to(network.device)


def _layers(network: Any, extractor: Any, samples: np.ndarray) -> torch.Tensor:
    """(2, frames, d): at one third and at two thirds of the network's depth."""
    inputs = _inputs(network, extractor, samples, padding="longest")
    depth = network.config.num_hidden_layers
    early, middle = math.ceil(depth / 3), math.ceil(2 * depth / 3)
    if network.config.model_type == "whisper":
        states = _whisper_states(network, inputs["input_features"], middle)
    else:
        states = network(**inputs, output_hidden_states=True).hidden_states
    return torch.cat([states[early], states[middle]])


def _whisper_states(encoder: Any, spectrogram: torch.Tensor, depth: int) -> list[torch.Tensor]:
    """Each (1, frames, d). Whisper's own `forward` insists on 30 seconds, which for a word is nearly all padding."""
    gelu = torch.nn.functional.gelu
    frames = gelu(encoder.conv2(gelu(encoder.conv1(spectrogram)))).mT
    states = [frames + encoder.embed_positions.weight[: frames.shape[1]]]
    for layer in encoder.layers[:depth]:
        states.append(layer(states[-1], None)[0].reshape(frames.shape))  # a batch of one, or in some versions a tuple
    return states
