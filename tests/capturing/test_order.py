"""A separate `y` is taken only where it is sure to line up with the rows."""

import random
import time

import pytest
import torch
from torch.utils.data import DataLoader, IterableDataset, get_worker_info
from toy_models import assert_rows, mlp, randn

import bettilens as bl
from bettilens.capturing.inputs import read

X, Y = randn(12, 2), torch.arange(12) % 2


class Stream(IterableDataset):
    def __init__(self, rows):
        self.rows = rows

    def __iter__(self):
        worker = get_worker_info()
        return iter(self.rows()[worker.id :: worker.num_workers] if worker else self.rows())


class Buckets:
    def __iter__(self):
        return iter(random.sample([[0, 1, 2, 3], [4, 5], [6, 7], [8], [9], [10], [11]], 7))


class SlowStart(list):
    def __getitem__(self, index):
        time.sleep(0.2 * (index == 0))
        return X[index]


def by_size(rows):
    return torch.stack(sorted(rows, key=torch.norm))


@pytest.mark.parametrize(
    ("loader", "cause"),
    [
        (DataLoader(X, batch_sampler=Buckets()), "shuffles"),
        (DataLoader(X, batch_sampler=[range(6, 12), range(6)]), "shuffles"),
        (DataLoader(X, 4, sampler=list(range(12))[::-1]), "shuffles"),
        (DataLoader(X, 4, collate_fn=by_size), "collate_fn reorders"),
        (DataLoader(Stream(lambda: X), 4, num_workers=2), "workers take turns"),
        (DataLoader(Stream(lambda: X[torch.randperm(12)]), 4), "other rows each time"),
    ],
)
def test_unproven_order_is_refused(loader, cause):
    for start in (bl.analyze, bl.Monitor):
        with pytest.raises(ValueError, match=f"{cause}.* y would not line up"):
            start(mlp(), loader, Y)
    with pytest.raises(ValueError, match=f"{cause}.* metadata would"):
        bl.analyze(mlp(), loader, metadata={"y": Y})


@pytest.mark.parametrize(
    "make",
    [
        lambda: DataLoader(X, batch_sampler=[range(5), range(5, 12)]),
        lambda: DataLoader(X, 5, collate_fn=torch.stack),
        lambda: DataLoader(torch.cat([-X, X.flip(0)]), 5, sampler=range(23, 11, -1)),
        lambda: DataLoader(SlowStart(X), 3, num_workers=2, in_order=False),
        lambda: DataLoader(Stream(lambda: X), 5),
        lambda: DataLoader(Stream(lambda once=iter(X): once), 5),  # noqa: B008
    ],
)
def test_proven_order_is_kept(make):
    model = mlp()
    assert_rows(bl.capture(model, read(model, make()).aligned("y", 12, "labels"))["input"], X)
