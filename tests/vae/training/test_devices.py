"""No GPU is needed: these stand in for the answers that torch gives on machines with one."""

import os
import subprocess
import sys

import pytest
import torch
from torch.nn.functional import grid_sample

import latentune as lt
from latentune.data.augmentation import sampled_within
from latentune.vae.training import settings

without_a_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="needs CUDA calls to fail")


@without_a_gpu
def test_an_old_driver_does_not_stop_the_processor(blobs, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    assert lt.pretrain(blobs, steps=1, device="cpu").device.type == "cpu"


@without_a_gpu
def test_auto_passes_over_a_gpu_that_fails_and_over_mps(monkeypatch):
    def fail():
        raise RuntimeError("no kernel image is available")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "_lazy_init", fail)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    settings._cuda_works.cache_clear()
    notices = []
    with lt.listening(notices.append):
        assert settings.choose_device("auto").type == "cpu"
    assert "no kernel image" in str(notices)
    assert settings.choose_device("mps").type == "mps"


def test_sampling_within_is_border_padding():
    torch.manual_seed(0)
    images, grid = torch.rand(3, 2, 5, 9), 1.5 * torch.randn(3, 4, 6, 2)
    expected = grid_sample(images, grid, padding_mode="border", align_corners=False)
    torch.testing.assert_close(sampled_within(images, grid), expected)


def test_a_processor_that_is_limited_to_avx2_has_no_bf16():
    program = "from latentune import machine; print(machine.processor_has_bf16())"
    limited = os.environ | {"ATEN_CPU_CAPABILITY": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2"}
    assert subprocess.check_output([sys.executable, "-c", program], env=limited, text=True).strip() == "False"
