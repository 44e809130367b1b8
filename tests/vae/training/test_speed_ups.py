"""What is computed another way for speed gives what the plain way gives."""

from copy import deepcopy
from functools import partial

import pytest
import torch
from conftest import slow_except
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, pixel_shuffle

import latentune as lt
from latentune.vae.networks.architectures import ARCHITECTURES, Unfold
from latentune.vae.networks.likelihoods import Bernoulli
from latentune.vae.training import convolutions
from latentune.vae.training.method import orthogonalised


def with_gradients(function, *inputs):
    output = function(inputs[0])
    weights = torch.randn(output.shape, generator=torch.Generator().manual_seed(0))
    return output, torch.autograd.grad((output * weights).sum(), inputs)


def assert_computes_the_same(network, x, bf16=False, is_ours=True):
    """Against plain double precision. Gives the numbers of dimensions that the activations saw."""
    exact, seen = deepcopy(network).double(), set()
    expected = with_gradients(exact, x.double().requires_grad_(), *exact.parameters())
    for layer in network.modules():
        if isinstance(layer, nn.Tanh):
            layer.forward = lambda x: seen.add(x.ndim) or x.tanh()
    with convolutions.fast_convolutions(network):
        got = with_gradients(torch.autocast("cpu", enabled=bf16)(network), x.requires_grad_(), *network.parameters())
    for ours, right in zip((got[0], *got[1]), (expected[0], *expected[1]), strict=True):
        assert ours.shape == right.shape
        # A bias's gradient is a sum that may cancel to nearly nothing.
        scale = right.norm() + (right.ndim == 1) * got[0].numel() ** 0.5
        assert (ours - right).norm() <= (0.03 if bf16 else 1e-4) * scale
    assert "forward" not in vars(network)
    assert all(convolutions._agreed.values()) == is_ours
    return seen


@pytest.fixture(params=[True, False], ids=["batch last", "channels last"])
def batch_last(request, monkeypatch):
    if request.param and not convolutions.has_bf16_vectors():
        pytest.skip("this processor never takes that form")
    monkeypatch.setattr(convolutions, "_batch_last_pays", lambda _: request.param)
    return request.param


@pytest.mark.parametrize("shape", slow_except([(4, 2, 1), (3, 1, 1)], sorted(convolutions.USUAL_SHAPES)))
@pytest.mark.parametrize("bf16", [False, True])
def test_a_chain_of_convolutions(shape, bf16, batch_last):
    torch.manual_seed(0)
    for n, channels, width in ((1, 1, 16), (50, 3, 5), (7, 6, 1)):
        down, up = nn.Conv2d(channels, width, *shape), nn.ConvTranspose2d(width, channels, *shape, bias=n > 1)
        seen = assert_computes_the_same(nn.Sequential(down, nn.Tanh(), up), torch.randn(n, channels, 9, 13), bf16)
        assert seen == {5 if batch_last else 4}


@pytest.mark.parametrize(("name", "shape"), [("conv", (1, 28, 28)), ("folded", (3, 30, 45)), ("conv64", (1, 64, 64))])
def test_the_convolutions_of_each_architecture(name, shape, batch_last):
    torch.manual_seed(0)
    encoder, decoder = (network.to(memory_format=torch.channels_last) for network in ARCHITECTURES[name](shape, 4))
    assert_computes_the_same(encoder, torch.rand(3, *shape))
    assert_computes_the_same(decoder, torch.randn(3, 4))


@pytest.mark.parametrize(
    ("layer", "size"),
    [
        (partial(nn.Conv2d, 4, 4, 4, 2, 2), (2, 4, 2, 9)),
        (partial(nn.Conv2d, 4, 4, 3, 1, 1), (4, 9, 9)),
        (partial(nn.Conv2d, 4, 4, 3, 1, 1), (0, 4, 9, 9)),
        (partial(nn.Conv2d, 4, 4, (3, 2), 1, (1, 0)), (2, 4, 9, 9)),
        (partial(nn.Conv2d, 4, 4, 3, padding="same"), (2, 4, 9, 9)),
        (partial(nn.Conv2d, 4, 4, 3, 1, 1, groups=2), (2, 4, 9, 9)),
        (partial(nn.Conv2d, 4, 4, 3, 1, 1, padding_mode="reflect"), (2, 4, 9, 9)),
        (partial(nn.ConvTranspose2d, 4, 4, 4, 2, 1, output_padding=1), (2, 4, 9, 9)),
        (partial(nn.BatchNorm2d, 4, affine=False), (2, 4, 9, 9)),
    ],
)
def test_small_maps_and_unusual_layers_stay_two_dimensional(layer, size):
    torch.manual_seed(0)
    network = nn.Sequential(nn.Conv2d(4, 4, 1), nn.Tanh(), layer(), nn.Conv2d(4, 2, 1))
    assert assert_computes_the_same(network, torch.randn(size)) == {len(size)}


@pytest.mark.parametrize("fault", [lambda gradients: (gradients[0], 1.01 * gradients[1], *gradients[2:]), lambda: None])
def test_where_our_gradients_are_wrong_or_fail_pytorchs_own_are_used(fault, monkeypatch):
    backward = convolutions._Transposed.backward
    monkeypatch.setattr(convolutions._Transposed, "backward", lambda *given: fault(backward(*given)))
    monkeypatch.setattr(convolutions, "_agreed", {})
    network = nn.Sequential(nn.Conv2d(3, 8, 4, 2, 1), nn.Tanh(), nn.ConvTranspose2d(8, 3, 4, 2, 1))
    assert_computes_the_same(network, torch.randn(5, 3, 16, 16), is_ours=False)


@pytest.mark.parametrize("hook", ["forward_hook", "forward_pre_hook", "full_backward_hook", "full_backward_pre_hook"])
def test_a_convolutions_hooks_are_called(hook):
    network, calls = nn.Sequential(nn.Conv2d(1, 2, 1), nn.Conv2d(2, 1, 1)), []
    getattr(network[1], f"register_{hook}")(lambda *_: calls.append(hook))
    with convolutions.fast_convolutions(network):
        network(torch.ones(1, 1, 8, 8)).sum().backward()
    assert calls == [hook]


def test_a_convolutions_own_forward_is_called():
    network = nn.Sequential(nn.Conv2d(1, 2, 1), nn.Conv2d(2, 1, 1))
    network[1].forward = lambda x: 2 * nn.Conv2d.forward(network[1], x)
    plain = network(torch.ones(1, 1, 8, 8))
    with convolutions.fast_convolutions(network):
        torch.testing.assert_close(network(torch.ones(1, 1, 8, 8)), plain)


def test_an_imported_network_may_view_what_its_convolutions_give(digits):
    class Viewing(nn.Module):
        def forward(self, images):
            return images.view(len(images), -1)

    encoder = nn.Sequential(nn.Conv2d(1, 4, 1), nn.ReLU(), nn.Conv2d(4, 4, 3), Viewing(), nn.Linear(144, 6))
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
    assert torch.equal(Unfold(3)(images), pixel_shuffle(images, 3))


def test_a_compiled_step_is_one_graph_and_trains_alike(blobs, monkeypatch):
    graphs, compile = [], torch.compile

    def backend(graph, _):
        graphs.append(graph)
        return graph

    monkeypatch.setattr(torch, "compile", lambda loss: compile(loss, backend=backend, fullgraph=True))
    plain, compiled = (lt.pretrain(blobs, objective="annealed", steps=4, compile=flag) for flag in (False, True))
    assert len(graphs) == 1
    torch.testing.assert_close(compiled.tensors(), plain.tensors())


def test_a_faded_row_is_left_out_of_the_orthogonalised_momentum():
    momentum = torch.randn(8, 30, generator=torch.Generator().manual_seed(0))
    momentum[0] *= 1e-40
    step = orthogonalised(momentum)
    assert not step[0].any()
    torch.testing.assert_close(step[1:], orthogonalised(momentum[1:]))
