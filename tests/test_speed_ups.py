"""What is computed another way for speed gives what the plain way gives."""

from contextlib import nullcontext
from copy import deepcopy
from functools import partial

import pytest
import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, pixel_shuffle

import latentune as lt
from latentune.data.inputs import Inputs
from latentune.methods.objectives import OBJECTIVES
from latentune.models.likelihoods import Bernoulli
from latentune.models.networks import unfold_pixels
from latentune.training.convolutions import _rewritten
from latentune.workflows import fitting

LAYERS = [
    partial(nn.Conv2d, 1, 8, 4, 2, 2),
    partial(nn.Conv2d, 3, 1, (3, 2), 1, (0, 1), bias=False),
    partial(nn.Conv2d, 4, 4, 3, groups=2, padding="same"),
    partial(nn.ConvTranspose2d, 8, 1, 4, 2, 1),
    partial(nn.ConvTranspose2d, 8, 3, 4, 2, 1, bias=False),
    partial(nn.ConvTranspose2d, 1, 2, 4, 2, 1),
    partial(nn.ConvTranspose2d, 6, 8, 4, 2, 1),
    partial(nn.ConvTranspose2d, 6, 1, (3, 5), (2, 3), (0, 2)),
    partial(nn.ConvTranspose2d, 6, 2, 3, 2, 1, output_padding=1),
]


def with_gradients(function, *inputs):
    output = function(inputs[0])
    weights = torch.randn(output.shape, generator=torch.Generator().manual_seed(0))
    return output, torch.autograd.grad((output * weights).sum(), inputs)


@pytest.mark.parametrize("make", LAYERS)
@pytest.mark.parametrize("size", [(7, 10), (1, 4)])
def test_rewritten_convolutions(make, size):
    torch.manual_seed(0)
    network = nn.Sequential(make(), nn.ReLU(inplace=True)).double()
    height = size[0] + 2 * isinstance(network[0], nn.Conv2d)
    images = torch.randn(3, network[0].in_channels, height, size[1], dtype=torch.float64, requires_grad=True)
    plain = with_gradients(network, images, *network.parameters())
    with _rewritten(network):
        torch.testing.assert_close(with_gradients(network, images, *network.parameters()), plain)
    assert "forward" not in vars(network[0])


def test_a_network_that_cannot_be_rewritten_is_trained_as_it_is(digits):
    class Viewing(nn.Module):
        def forward(self, images):
            return images.view(len(images), -1)

    encoder = nn.Sequential(nn.Conv2d(1, 4, 3), Viewing(), nn.Linear(144, 6))
    model = lt.adapt((encoder, nn.Linear(3, 64)), input_shape=(1, 8, 8), logits=True)
    losses = lt.pretrain(digits, model, steps=100).config.history[-1].curves["loss"]
    assert losses[-1] < losses[0] - 1


def test_bernoulli_likelihood():
    torch.manual_seed(0)
    logits, target = (torch.randn(5, 2, 4, 4) * torch.logspace(-3, 3, 4)).requires_grad_(), torch.rand(5, 2, 4, 4)
    logits.data[0] = 0
    plain = partial(binary_cross_entropy_with_logits, target=target, reduction="none")
    torch.testing.assert_close(
        with_gradients(lambda x: Bernoulli((2, 4, 4))(x, target), logits),
        with_gradients(lambda x: plain(x).sum((1, 2, 3)), logits),
    )


def test_unfolding():
    images = torch.randn(2, 18, 4, 5)
    assert torch.equal(unfold_pixels(images, 3), pixel_shuffle(images, 3))


@pytest.fixture(params=[*OBJECTIVES, "gcn", "lrn", "protonet", "matching", "relation", "pairs"])
def method(request, base, few, monkeypatch):
    """As its verb would hand it to the loop."""

    def hand_over(method, *_):
        raise StopIteration(method)

    monkeypatch.setattr(fitting, "train", hand_over)
    with pytest.raises(StopIteration) as handed:
        if request.param in OBJECTIVES:
            lt.pretrain(few, objective=request.param, device="cpu")
        elif request.param == "pairs":
            lt.disentangle(None, few, sequence=True, changed=2, known_k=True, device="cpu")
        else:
            lt.finetune(base, few, method=request.param, self_train=False, device="cpu")
    return handed.value.value.train()


def test_no_step_waits_for_the_device(method, monkeypatch):
    """A tensor on the meta device has no values, so to read one back, or to mix devices, is an error."""
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # which knows no meta device
    method = deepcopy(method)
    owner = getattr(method, "sampler", method)
    on_cpu = {name: buffer for name, buffer in owner.named_buffers(recurse=False) if name == "labels"}
    method.to("meta")
    for name, buffer in on_cpu.items():
        setattr(owner, name, buffer)
    owner.inputs = Inputs(owner.inputs.data, owner.inputs._preprocessing, torch.device("meta"))
    method(method.draw(0.05))[0].backward()
    assert any(parameter.grad is not None for parameter in method.parameters())


def test_a_compiled_step_is_one_graph_and_trains_alike(blobs, monkeypatch):
    graphs, compile = [], torch.compile

    def backend(graph, _):
        graphs.append(graph)
        return graph

    monkeypatch.setattr(torch, "compile", lambda loss, mode: compile(loss, backend=backend, fullgraph=True))
    plain, compiled = (lt.pretrain(blobs, objective="annealed", steps=4, compile=flag) for flag in (False, True))
    assert len(graphs) == 1
    torch.testing.assert_close(compiled.tensors(), plain.tensors())
