"""Whatever `forward` does to its model is undone, after each pass and from any thread."""

import copy
from concurrent.futures import ThreadPoolExecutor
from threading import Thread
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn
from toy_models import Net, assert_rows, mlp, randn, two_circles

import bettilens as bl


def learn(self):
    with torch.enable_grad():
        self.fc.weight.sum().backward()
    torch.optim.SGD(self.parameters(), 0.1, foreach=True).step()


CHANGES = {
    "swaps a submodule": lambda self: setattr(self, "fc", nn.Linear(2, 2)),
    "adds a submodule": lambda self: self.add_module("more", nn.ReLU()),
    "deletes a submodule": lambda self: delattr(self, "fc"),
    "adds an attribute": lambda self: setattr(self, "seen", True),
    "adds a buffer": lambda self: self.register_buffer("more", torch.ones(1)),
    "adds a hook": lambda self: self.fc.register_forward_hook(lambda *_: torch.zeros(1)),
    "fills a list": lambda self: self.log.append(1),
    "changes its config": lambda self: self.config.sizes.update(a=2),
    "writes to an array": lambda self: self.counts.fill(1),
    "writes to a large buffer": lambda self: self.queue[:2].add_(1),
    "scales a weight": lambda self: self.fc.weight.div_(2),
    "writes through data": lambda self: self.fc.weight.data.__setitem__(0, 1),
    "writes through numpy": lambda self: self.fc.weight.detach().numpy().fill(1),
    "writes as an output": lambda self: torch.ones(2, out=self.fc.bias.data),
    "draws new weights": lambda self: self.fc.reset_parameters(),
    "casts itself": lambda self: self.double(),
    "freezes itself": lambda self: self.requires_grad_(False),
    "updates statistics": lambda self: self.norm.train()(randn(4, 2)),
    "parametrizes": lambda self: nn.utils.parametrizations.weight_norm(self.fc),
    "learns": learn,
}


def described(model):
    modules = [
        (name, id(m), type(m), m.training, list(vars(m))) for name, m in model.named_modules()
    ]
    weights = [(id(p), p.requires_grad, p.grad.tolist()) for p in model.parameters()]
    values = {name: (t.dtype, t.flatten()[:9].tolist()) for name, t in model.state_dict().items()}
    others = model.log, model.config.sizes, model.counts.tolist(), len(model.fc._forward_hooks)
    return modules, weights, values, copy.deepcopy(others)


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_model_that_changes_itself(change):
    def forward(self, x):
        output = self.fc(x)
        change(self)
        return output

    parts = {"log": [], "config": SimpleNamespace(sizes={"a": 1}), "counts": np.zeros(2)}
    model, x = Net(forward, fc=nn.Linear(2, 2), norm=nn.BatchNorm1d(2), **parts), randn(9, 2)
    model.register_buffer("queue", torch.zeros(2**19))
    model.norm(model.fc(x)).square().sum().backward()
    before = described(model)
    layers = bl.capture(model, x, batch_size=3)
    assert described(model) == before
    assert_rows(layers["fc"], model.fc(x))


def test_state_does_not_pass_from_one_batch_to_the_next():
    def forward(self, x):
        self.calls += 1
        return self.act(x + self.calls)

    x = randn(9, 2)
    assert_rows(
        bl.capture(Net(forward, act=nn.Tanh(), calls=0), x, batch_size=2)["act"], (x + 1).tanh()
    )


def test_what_eval_does_takes_effect_and_is_undone():
    class Merging(nn.Linear):
        def train(self, mode=True):
            if not mode:
                self.weight.data += 0.1
            return super().train(mode)

    model, x = Merging(2, 2), randn(5, 2)
    weight = model.weight.clone()
    layers = bl.capture(model, x)
    assert torch.equal(model.weight, weight)
    assert_rows(layers["output"], model.eval()(x))


def test_two_threads_on_one_model():
    model, (x, y) = mlp().insert(1, nn.Dropout()), two_circles()
    expected = bl.capture(model, x, batch_size=16)
    with ThreadPoolExecutor(2) as pool:
        for layers in pool.map(lambda _: bl.capture(model, x, batch_size=16), range(6)):
            for name in expected:
                np.testing.assert_array_equal(layers[name], expected[name])
        first, second = pool.map(lambda _: bl.analyze(model, x, y, layers="2"), range(2))
    assert first == second
    assert all(module.training for module in model.modules())


def test_passes_of_another_thread_are_not_recorded():
    def forward(self, x):
        other = Thread(target=self.act, args=(torch.zeros(7, 5),))
        other.start()
        other.join()
        return self.act(x)

    x = randn(5, 2)
    layers = bl.capture(Net(forward, act=nn.Tanh()), x)
    assert list(layers) == ["input", "act"]
    assert_rows(layers["act"], x.tanh())
