"""Every step can be recorded as a CUDA graph. No GPU is needed: these follow the operations that a step launches."""

import gc
import weakref
from collections import defaultdict

import pytest
import torch
from conftest import slow_except
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from trainings import TRAININGS, trained

from latentune.vae.training import loop
from latentune.vae.training.recording import can_be_replayed


class Launches(TorchDispatchMode):
    """Lists the operations, with their numbers and their tensors' shapes. Fails on one that a GPU would wait for."""

    def __init__(self):
        super().__init__()
        self.operations = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        if operation.namespace == "aten":
            leaves = tree_leaves((args, kwargs))
            assert not waits(operation, [leaf for leaf in leaves if isinstance(leaf, Tensor)]), operation
            self.operations.append((operation, shapes_of(leaves)))
        return operation(*args, **kwargs or {})


class OnTheDevice(TorchFunctionMode):
    """Fails on a tensor that is made on the processor, from where it would have to be sent."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        is_new = isinstance(result, Tensor) and not any(isinstance(leaf, Tensor) for leaf in tree_leaves(args))
        assert not is_new or ("device" in kwargs and function is not torch.tensor), function
        return result


def waits(operation, tensors):
    if operation is torch.ops.aten.index.Tensor:
        return any(index.dtype == torch.bool for index in tensors[1:])
    return {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & {*operation.tags}


def shapes_of(nested):
    return tuple(leaf.shape if isinstance(leaf, Tensor) else leaf for leaf in tree_leaves(nested))


def attributes_of(module):
    return [*module.buffers(), *(value for part in module.modules() for value in vars(part).values())]


class Traced:
    """Stands where a recording would, and keeps what its calls launched, for each shape of their arguments."""

    def __init__(self, function, method):
        self.function, self.method, self.calls = function, method, defaultdict(list)

    def __call__(self, *arguments):
        calls = self.calls[shapes_of(arguments)]
        if len(calls) not in (1, 2):
            calls.append(None)
            return self.function(*arguments)
        attributes = attributes_of(self.method)
        with OnTheDevice(), Launches() as launches:
            result = self.function(*arguments)
        assert [*map(id, attributes)] == [*map(id, attributes_of(self.method))]
        calls.append(launches.operations)
        return result


@pytest.mark.parametrize("name", slow_except(["annealed", "gcn", "views of photos", "ada-gvae"], TRAININGS))
def test_steps_of_one_plan_launch_the_same_and_never_wait(name, monkeypatch):
    traced, start = [], loop.Stepper.__init__

    def tracing(self, method, *settings):
        start(self, method, *settings)
        assert can_be_replayed(method)
        self.draw, self.learn = Traced(self.draw, method), Traced(self.learn, method)
        traced.extend([self.draw, self.learn])

    monkeypatch.setattr(loop.Stepper, "__init__", tracing)
    trained(name, 40 if name in ("lrn", "a private part") else 16, device="cpu", precision="fp32")
    compared = [calls[1:3] for each in traced for calls in each.calls.values() if len(calls) > 2]
    assert len(compared) >= 2
    for second, third in compared:
        assert second == third


def test_a_stepper_is_freed_without_the_garbage_collector(monkeypatch):
    made, start = [], loop.Stepper.__init__
    monkeypatch.setattr(loop.Stepper, "__init__", lambda *given: made.append(weakref.ref(given[0])) or start(*given))
    trained("vae", 1, device="cpu")  # what PyTorch imports at the first step keeps its callers' frames
    gc.disable()
    try:
        trained("vae", 1, device="cpu")
        assert made[-1]() is None
    finally:
        gc.enable()


def test_only_layers_that_are_known_to_keep_no_state_in_python_are_replayed(monkeypatch):
    class Own(nn.Linear):
        pass

    plain = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2), nn.Dropout())
    assert can_be_replayed(plain)
    assert not can_be_replayed(nn.Sequential(plain, Own(2, 2)))
    assert not can_be_replayed(nn.Sequential(plain, nn.utils.spectral_norm(nn.Linear(2, 2))))  # which works by a hook
    monkeypatch.setenv("LATENTUNE_CUDA_GRAPHS", "0")
    assert not can_be_replayed(plain)
