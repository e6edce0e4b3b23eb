"""Every form of `x` gives the same rows."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset
from toy_models import Net, assert_rows, mlp, randn

from bettilens import capture

X, Y = randn(11, 2), torch.arange(11)


def records(**columns):
    return [{key: column[row] for key, column in columns.items()} for row in range(len(X))]


@pytest.mark.parametrize(
    "x",
    [
        X.clone().requires_grad_(),
        X.double().numpy(),
        X.numpy()[::-1].copy()[::-1],
        X.tolist(),
        list(X),
        list(X.numpy()),
        pd.DataFrame(X.numpy()),
        (X,),
        {"input": X},
        DataLoader(X, 4),
        DataLoader(TensorDataset(X), 4),
        DataLoader(TensorDataset(X, X), 4),
    ],
)
def test_unlabelled_forms(x):
    model = mlp()
    layers = capture(model, x)
    assert_rows(layers["2"], model(X))
    assert layers.labels is None


@pytest.mark.parametrize(
    "make",
    [
        lambda: TensorDataset(X, Y),
        lambda: DataLoader(TensorDataset(X, Y), 5, shuffle=True),
        lambda: DataLoader(TensorDataset(X, Y, -Y), 5),
        lambda: DataLoader(records(image=X, label=Y), 4),
        lambda: DataLoader(records(input=X, labels=Y, index=-Y), 4),
        lambda: zip(X.split(3), Y.split(3), strict=True),
        lambda: list(zip(X.split(3), Y.split(3), strict=True)),
    ],
)
def test_rows_stay_with_their_labels(make):
    model = mlp()
    layers = capture(model, make())
    assert sorted(layers.labels) == Y.tolist()
    assert_rows(layers["2"], model(X[layers.labels]))


def test_string_labels():
    names = list("abcdefghijk")
    assert capture(mlp(), DataLoader(list(zip(X, names, strict=True)), 4)).labels.tolist() == names


@pytest.mark.parametrize(
    "x", [(X, 2 * X), {"b": 2 * X, "a": X}, DataLoader(TensorDataset(X, 2 * X, Y), 4)]
)
def test_two_arguments_stand_side_by_side(x):
    model = Net(lambda self, a, b: self.left(a) + self.right(b), left=nn.Tanh(), right=nn.ReLU())
    layers = capture(model, x)
    assert_rows(np.sort(layers["input"]), torch.cat([X, 2 * X], 1).sort().values)
    assert_rows(layers.arrays[layers.sources["right"]], 2 * X)
    assert layers.sources["right (input)"] == "input"


def test_forward_that_takes_the_dict_itself():
    model = Net(lambda self, batch: self.act(batch["a"] + batch["b"]), act=nn.Tanh())
    assert_rows(capture(model, {"a": X, "b": X})["act"], (2 * X).tanh())


def test_shared_arguments_are_passed_whole():
    model = Net(lambda self, x, shift, gain: self.act(gain * x + shift), act=nn.Tanh())
    layers = capture(model, (X, torch.ones(2), 3.0), batch_size=4)
    assert_rows(layers["input"], X)
    assert_rows(layers["act"], (3 * X + 1).tanh())


def test_token_ids_are_replaced_by_their_embeddings():
    model = nn.Sequential(nn.Embedding(9, 3), nn.Flatten(), nn.Linear(12, 2))
    ids = torch.randint(9, (6, 4))
    layers = capture(model, ids)
    assert_rows(layers["input"], model[0](ids))
    assert layers.sources == {"0": "input", "1": "0", "2": "1"}
    assert "embeddings" in layers.notes[0]


def test_integer_pixels_are_coordinates():
    pixels = torch.randint(256, (5, 1, 3, 3), dtype=torch.uint8)
    model = Net(lambda self, x: self.conv(x / 255), conv=nn.Conv2d(1, 2, 2))
    assert_rows(capture(model, pixels)["input"], pixels)


@pytest.mark.parametrize(
    ("x", "error", "message"),
    [
        (torch.empty(0, 2), ValueError, "0 rows"),
        (DataLoader([]), ValueError, "0 rows"),
        (["a sentence"], TypeError, "tokenizer"),
        ([X, Y], TypeError, "several arguments as a tuple"),
        (None, TypeError, "not NoneType"),
        (X.to_sparse(), TypeError, "sparse"),
        (np.array([["a", "b"]]), TypeError, "must hold numbers"),
        ({"input": [[1, 2], [3]]}, ValueError, "differ in length"),
    ],
)
def test_bad_input(x, error, message):
    with pytest.raises(error, match=message):
        capture(mlp(), x)


def test_images_of_different_sizes():
    images = DataLoader([randn(1, 4, 4), randn(1, 5, 5)])
    with pytest.raises(ValueError, match="differ in shape"):
        capture(nn.Conv2d(1, 2, 3), images)


def test_table_of_categories_and_numbers():
    def forward(self, codes, numbers):
        return self.fc(torch.cat([self.a(codes[:, 0]), self.b(codes[:, 1]), numbers], 1))

    model = Net(forward, a=nn.Embedding(11, 2), b=nn.Embedding(2, 2), fc=nn.Linear(6, 1))
    codes = torch.stack([Y, Y % 2], 1)
    layers = capture(model, DataLoader(TensorDataset(codes, X, Y), 4))
    assert_rows(layers["input"], torch.cat([X, model.a(Y), model.b(Y % 2)], 1))
    assert_rows(layers["fc"], model(codes, X))


IMAGES = [randn(3, *size, seed=seed) for seed, size in enumerate([(4, 6), (5, 5), (7, 3), (4, 6)])]
BODY = {"conv": nn.Conv2d(3, 2, 2), "head": nn.Linear(2, 2)}


def one_tensor(self, images):
    return self.head(self.conv(images).mean((2, 3)))


def each_in_turn(self, images):
    return self.head(torch.stack([self.conv(image).mean((1, 2)) for image in images]))


def concatenated(self, images):
    return one_tensor(self, torch.stack(images))


@pytest.mark.parametrize("forward", [one_tensor, each_in_turn, concatenated])
@pytest.mark.parametrize("images", [IMAGES, [image[:, :4, :3] for image in IMAGES]])
@pytest.mark.parametrize(
    "form",
    [
        lambda images: images,
        lambda images: {"images": images},
        lambda images: DataLoader(
            [(image, {"boxes": torch.ones(2, 4)}) for image in images],
            4,
            collate_fn=lambda pairs: tuple(zip(*pairs, strict=True)),
        ),
    ],
)
def test_list_of_images(forward, images, form):
    model = Net(forward, **BODY)
    layers = capture(model, form(images), pool="mean")
    means = torch.stack([model.conv(image).mean((1, 2)) for image in images])
    assert_rows(layers["conv"], means)
    assert_rows(layers["head"], model.head(means))


def test_images_of_different_sizes_meet_at_their_first_corner():
    rows = capture(Net(one_tensor, **BODY), IMAGES)["input"]
    filled = torch.stack(
        [nn.functional.pad(x, (0, 7 - x.size(2), 0, 7 - x.size(1))) for x in IMAGES]
    )
    assert_rows(rows @ rows.T, filled.flatten(1) @ filled.flatten(1).T, atol=1e-3)


def test_two_views_of_a_batch_are_no_list_of_samples():
    model = Net(lambda self, views: self.act(views[0] - views[1]), act=nn.Tanh())
    assert_rows(capture(model, ([X, 2 * X],))["act"], (-X).tanh())


def test_first_batch_settles_whether_a_list_holds_samples():
    views = Net(lambda self, views: self.act(sum(views)), act=nn.Tanh())
    x = randn(8, 3, 2)
    assert_rows(
        capture(views, DataLoader([[row] * 5 for row in x], 5, collate_fn=_views))["act"],
        (5 * x).tanh(),
    )
    model = Net(lambda self, x: each_in_turn(self, x), **BODY)
    loader = DataLoader(IMAGES + IMAGES[:3], 5, collate_fn=list)
    assert_rows(capture(model, loader)["head"], model(IMAGES + IMAGES[:3]))


def _views(samples):
    return ([torch.stack(view) for view in zip(*samples, strict=True)],)


def test_time_first_pair_of_sequences_is_no_list_of_samples():
    model = Net(lambda self, src, tgt: self.act(src.sum(0) + tgt.sum(0)), act=nn.Tanh())
    batches = [(randn(5, 3, 2), randn(4, 3, 2)), (randn(6, 2, 2), randn(7, 2, 2))]
    assert_rows(capture(model, batches)["act"], torch.cat([model(*batch) for batch in batches]))


def test_labels_that_are_not_one_for_each_row_are_set_aside():
    layers = capture(mlp(), [(X, Y.repeat(2))])
    assert layers.labels is None
    assert "not one for each row" in layers.notes[0]
