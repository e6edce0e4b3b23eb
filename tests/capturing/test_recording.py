"""What is listed, under which name, with which values and from which source."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from toy_models import Net, assert_rows, mlp, randn

from bettilens import capture
from bettilens.nn import SmoothSplit


def test_layers_hold_the_values_of_each_prefix():
    model, x = mlp(), randn(50, 2)
    layers = capture(model, x)
    assert list(layers) == ["input", "0", "1", "2"]
    assert layers.sources == {"0": "input", "1": "0", "2": "1"}
    assert layers.notes == ()
    for depth, name in enumerate(layers):
        np.testing.assert_array_equal(layers[name], model[:depth](x).detach())


def test_in_place_layers_overwrite_neither_earlier_layers_nor_the_input():
    identity = nn.Linear(1, 1, bias=False)
    nn.init.ones_(identity.weight)
    x = torch.tensor([[-2.0], [-1.0], [1.0]])
    layers = capture(nn.Sequential(identity, nn.ReLU(inplace=True)), x)
    assert layers["0"].ravel().tolist() == [-2, -1, 1]
    assert layers["1"].ravel().tolist() == [0, 0, 1]
    layers = capture(nn.Sequential(nn.ReLU(inplace=True)), x)
    assert layers["input"].ravel().tolist() == x.ravel().tolist() == [-2, -1, 1]
    assert not np.shares_memory(layers["input"], x.numpy())


def residual(self, x):
    h = self.fc(x)
    h += x
    return self.act(h)


def test_residual_sum_is_the_unlisted_input_of_the_next_layer():
    block = Net(residual, fc=nn.Linear(2, 2), act=nn.ReLU(inplace=True))
    x = randn(9, 2)
    layers = capture(nn.Sequential(nn.Tanh(), block), x)
    assert list(layers) == ["input", "0", "1.fc", "1.act"]
    assert list(layers.arrays) == ["input", "0", "1.fc", "1.act (input)", "1.act"]
    assert layers.sources["1.act"] == "1.act (input)"
    assert layers.sources["1.act (input)"] == "0"
    assert_rows(layers["1.fc"], block.fc(x.tanh()))
    assert_rows(layers.arrays["1.act (input)"], block.fc(x.tanh()) + x.tanh())


def test_container_with_a_new_output_comes_from_its_own_input():
    block = Net(lambda self, x: x + self.f(x), f=mlp())
    layers = capture(nn.Sequential(nn.Tanh(), block, nn.ReLU()), randn(9, 2))
    assert list(layers) == ["input", "0", "1.f.0", "1.f.1", "1.f.2", "1", "2"]
    assert (layers.sources["1"], layers.sources["2"]) == ("0", "1")
    assert not layers.unlisted


def test_parallel_branches_share_a_source():
    model = Net(
        lambda self, x: self.head(torch.cat([self.a(x), self.b(x)], 1)),
        a=nn.Tanh(),
        b=nn.ReLU(),
        head=nn.Linear(4, 1),
    )
    assert capture(model, randn(5, 2)).sources == {
        "a": "input",
        "b": "input",
        "head (input)": "a",
        "head": "head (input)",
    }


def test_write_through_a_view_makes_a_new_input():
    def forward(self, x):
        h = self.a(x)
        flat = h.view(len(h), -1)
        h[:, :1].mul_(2)
        return self.b(flat)

    x = randn(5, 2)
    layers = capture(Net(forward, a=nn.Tanh(), b=nn.ReLU()), x)
    assert layers.sources["b (input)"] == "a"
    assert_rows(layers.arrays["b (input)"], x.tanh() * torch.tensor([2, 1]))


def test_reshaping_is_no_step_but_reordering_columns_is():
    x = randn(6, 3, 3)
    parts = {"a": nn.Tanh(), "b": nn.ReLU()}
    reshaped = Net(lambda self, x: self.b(self.a(x).view(-1, 9).contiguous().double()), **parts)
    assert capture(reshaped, x).sources == {"a": "input", "b": "a"}
    reordered = capture(Net(lambda self, x: self.b(self.a(x).transpose(1, 2)), **parts), x)
    np.testing.assert_array_equal(reordered["b"], reordered.arrays["b (input)"].clip(min=0))


def test_module_called_twice_gives_two_layers():
    model = Net(lambda self, x: self.act(self.fc(self.act(x))), act=nn.ReLU(), fc=nn.Linear(2, 3))
    x = randn(7, 2)
    layers = capture(model, x)
    assert list(layers) == ["input", "act#1", "fc", "act#2"]
    assert_rows(layers["act#1"], x.relu())
    assert_rows(layers["act#2"], model(x))


def test_functional_activations_are_layers():
    def forward(self, x):
        return self.act(F.gelu(torch.tanh(F.relu(self.fc(x), inplace=True) - 1).neg().relu()))

    model, x = Net(forward, fc=nn.Linear(2, 3), act=nn.ReLU()), randn(7, 2)
    layers = capture(model, x)
    assert list(layers) == ["input", "fc", "relu#1", "tanh", "relu#2", "gelu", "act"]
    assert_rows(layers["fc"], model.fc(x))
    assert_rows(layers["tanh"], torch.tanh(model.fc(x).relu() - 1))
    assert layers.sources["relu#1"] == "fc"


@pytest.mark.parametrize("activation", [nn.ReLU(), SmoothSplit()])
def test_an_activation_module_is_one_layer(activation):
    x = randn(5, 2)
    assert list(capture(nn.Sequential(activation), x)) == ["input", "0"]
    assert_rows(capture(activation, x)["output"], activation(x))


def test_reserved_names_do_not_collide():
    model = Net(
        lambda self, x: self.output(F.relu(self.relu(self.input(x)) - 1)) * 2,
        input=nn.Linear(2, 2),
        relu=nn.ReLU(),
        output=nn.Linear(2, 2),
    )
    names = ["input", "input (module)", "relu", "relu()", "output", "output (model)"]
    assert list(capture(model, randn(5, 2))) == names


def test_parametrized_layer_is_one_layer():
    model = nn.Sequential(nn.utils.parametrizations.weight_norm(nn.Linear(2, 2)), nn.ReLU())
    assert list(capture(model, randn(5, 2))) == ["input", "0", "1"]


def test_layers_behind_a_trip_through_numpy_are_found():
    model = Net(lambda self, x: self.act(torch.from_numpy(x.numpy() * 2)), act=nn.Tanh())
    x = randn(5, 2)
    assert_rows(capture(model, x)["act"], (2 * x).tanh())


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32, torch.float64])
def test_float_types(dtype):
    model, x = mlp().to(dtype), randn(5, 2).double()
    layers = capture(model, x.numpy())
    assert layers["2"].dtype == (np.float64 if dtype == torch.float64 else np.float32)
    np.testing.assert_array_equal(layers["2"], model(x.to(dtype)).detach().double())


def test_large_bfloat16_values_stay_finite():
    square = torch.tensor([[0, 0], [0, 1], [1, 0], [1, 1]], dtype=torch.bfloat16) * 131072
    assert capture(nn.Sequential(nn.ReLU()), square)["0"].max() == 131072


@pytest.mark.parametrize("rows", [1, 2, 5])
def test_batches_of_one_row_survive_squeeze(rows):
    model = Net(lambda self, x: self.act(self.fc(x).squeeze()), fc=nn.Linear(2, 1), act=nn.Tanh())
    x = randn(rows, 2)
    assert_rows(capture(model, x, batch_size=1)["act"], model.fc(x).tanh())


def test_forward_passes_are_bounded_in_size():
    sizes = []
    model = nn.Sequential(nn.Linear(2, 2**14), nn.Linear(2**14, 1))
    model.register_forward_pre_hook(lambda _, args: sizes.append(len(args[0])))
    x = randn(1000, 2)
    layers = capture(model, x, layers="1", memory=2**22)
    assert 100 < max(sizes) <= 256
    assert_rows(layers["1"][-5:], model(x[-5:]))


def test_layer_that_runs_for_some_batches_only_is_left_out_and_named():
    model = Net(
        lambda self, x: self.b(self.a(x) if x.max() < 5 else 2 * x), a=nn.Tanh(), b=nn.ReLU()
    )
    x = torch.tensor([1.0, 2, 3, 4, 2, 2, 9, 1])[:, None]
    layers = capture(model, x, batch_size=4)
    assert list(layers) == ["input", "b"]
    assert "'a'" in layers.notes[0]
    assert_rows(layers["b"], torch.cat([model(x[:4]), model(x[4:])]))
    with pytest.raises(ValueError, match="'a' does not run on every sample"):
        capture(model, x, layers="a", batch_size=4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pool": "avg"}, "no pooling 'avg'"),
        ({"batch_size": 0}, "batch_size"),
        ({"batch_axis": 2}, "batch_axis"),
        ({"memory": -1}, "memory"),
        ({"sketch_width": 30}, "multiple of 4"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        capture(mlp(), randn(4, 2), **options)


def test_forward_that_is_called_directly():
    model = Net(lambda self, x: self.b(self.a.forward(x)), a=mlp(), b=nn.Tanh())
    model.a.forward = lambda x: model.a[1](model.a[0].forward(input=x))
    x = randn(5, 2)
    layers = capture(model, x)
    assert list(layers) == ["input", "a.0", "a.1", "b"]
    assert_rows(layers["a.0"], model.a[0](x))
    assert "forward" in vars(model.a)
    assert "forward" not in vars(model.a[0])


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_blocks_that_return_an_update_and_a_residual_hold_the_sum(dtype):
    def block(self, update, residual=None):
        residual = update.float() if residual is None else update.float() + residual
        return self.f(residual.to(dtype)), residual

    def forward(self, x):
        update, residual = self.b(*self.a(x))
        return self.act(residual + update)

    a, b = Net(block, f=mlp()), Net(block, f=nn.Linear(2, 2))
    model, x = Net(forward, a=a, b=b, act=nn.Tanh()).to(dtype), randn(9, 2).to(dtype)
    layers = capture(model, x, layers=["a", "b", "act"])
    assert layers.sources == {"a": "input", "b": "a", "act": "b"}
    assert_rows(layers["a"], sum(a(x)))
    assert_rows(layers["b"], sum(b(*a(x))))
    assert "hold the sum: 'a', 'b'" in layers.notes[0]


@pytest.mark.filterwarnings("ignore")
def test_statically_quantized_model():
    from torch.ao import quantization

    model = nn.Sequential(quantization.QuantStub(), *mlp(), quantization.DeQuantStub()).eval()
    model.qconfig, x = quantization.default_qconfig, randn(30, 2)
    quantization.prepare(model, inplace=True)(x)
    model = quantization.convert(model)
    layers = capture(model, x.double())
    assert list(layers) == ["input", "0", "1", "2", "3", "4"]
    for depth in range(5):
        assert_rows(layers[str(depth)], model[: depth + 1](x).dequantize())


@pytest.mark.filterwarnings("ignore")
def test_dynamically_quantized_model():
    model, x = torch.ao.quantization.quantize_dynamic(mlp()), randn(9, 2)
    assert_rows(capture(model, x.double())["2"], torch.cat([model(row[None]) for row in x]))
