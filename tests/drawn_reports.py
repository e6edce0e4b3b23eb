"""Small reports whose right pictures are known, and ways to ask a figure what it holds."""

from dataclasses import replace
from functools import cache

import numpy as np
from matplotlib.text import Text

import bettilens as bl

N = 240
AWKWARD = ("$x_$", "</script><b>", "=1+1", "_private")


def circle(centre=(0, 0), n=N):
    angles = (np.arange(n) + 0.5) * 2 * np.pi / n
    return np.column_stack([np.cos(angles), np.sin(angles)]) + centre


def two_circles():
    """Class "cut" goes round the origin, and class "glued" lies where ReLU sends all to zero."""
    order = np.random.default_rng(0).permutation(2 * N)
    return np.r_[circle(), circle((-4, -4))][order], np.repeat(["cut", "glued"], N)[order]


@cache
def split_then_relu(**settings):
    x, y = two_circles()
    split = x + 0.4 * np.sign(x)
    lifted = np.c_[split, split.sum(axis=1), split[:, 0] - split[:, 1]]
    layers = {"input": x, "split": split, "lift": lifted, "relu": np.maximum(lifted[:, :3], 0)}
    return bl.analyze_arrays(layers, y, n_jobs=1, **settings)


@cache
def one_circle(step):
    x = circle()
    after = {"same": 2 * x, "jump": x + 0.4 * np.sign(x), "steep": x + 0.4 * np.tanh(120 * x)}
    return bl.analyze_arrays({"input": x, "act": after[step]}, n_jobs=1)


@cache
def awkward():
    """Names that look like markup, a class of one row, and widths 2, 1, 3 and 5."""
    x = np.r_[circle(n=60), [[3, 3]]]
    arrays = (x, x[:, :1], np.c_[x[:, :1], x[:, :1], -x[:, :1]], np.zeros((len(x), 5)))
    labels = [AWKWARD[0]] * 60 + [AWKWARD[1]]
    return bl.analyze_arrays(dict(zip(AWKWARD, arrays, strict=True)), labels, n_jobs=1)


@cache
def large(layers, classes):
    """Circles that only grow, until layer 31 cuts the first of them."""
    x = np.concatenate([circle((3 * i, 3 * i), 48) for i in range(classes)])
    arrays = {
        f"encoder.stages.{i // 10}.layers.{i % 10}.convolution": (x + np.sign(x) * (i >= 31))
        * (i + 1)
        for i in range(layers)
    }
    return bl.analyze_arrays(arrays, np.repeat(np.arange(classes), 48), n_jobs=1)


@cache
def cut_then_glued():
    """A circle that "cut" makes four arcs of, and "glue" sends to one point, beside a far one."""
    x = np.r_[circle(), circle((6, 6), N // 2)]
    cut = x + 0.4 * np.sign(x)
    return bl.analyze_arrays({"input": x, "cut": cut, "glue": np.maximum(cut, 2)}, n_jobs=1)


@cache
def blobs(classes=10, size=30):
    """Classes that start as one blob and come apart, but for 4 and 9."""
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(classes), size)
    centres = 12 * np.eye(classes)
    centres[9] = centres[4] + 0.5
    noise = rng.normal(size=(len(labels), classes))
    layers = {
        "input": noise,
        "hidden": noise + 0.15 * centres[labels],
        "logits": noise + centres[labels],
    }
    metadata = {"writer": np.tile(["Ada", "$B_$"], len(labels) // 2)}
    return bl.analyze_arrays(layers, labels, metadata=metadata, maxdim=0, n_jobs=1)


@cache
def two_peaks():
    """One class whose rows part into two clusters, of 200 and 100."""
    noise = np.random.default_rng(0).normal(size=(300, 2))
    apart = noise + np.repeat([[0, 0], [9, 0]], [200, 100], axis=0)
    return bl.analyze_arrays({"input": noise, "act": apart}, maxdim=0, n_jobs=1)


@cache
def squeezed():
    """A report whose last layer truly has (1, 7), exactly, while its distances show (1, 1)."""
    report = one_circle("same")
    sizes = np.ones(1), np.array([0.9, 0.02, 0.01, 0.01, 0.005, 0.004, 0.002])
    (cell,), (features,) = report.cells["act"], report.stories
    shape = bl.Shape((1, 7), (True, True), "exact", sizes)
    none = np.empty(0, np.int64)
    tiny = [bl.Feature(2 + i, 1, none, none, "act", "glue", {"act": None}) for i in range(6)]
    cells = report.cells | {"act": (replace(cell, shape=shape),)}
    return replace(report, cells=cells, stories=((*features, *tiny),))


MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]


def month_rows():
    """Twelve classes on a narrow ellipse in a wide layer, and their labels."""
    wide = np.c_[np.repeat(circle(n=12) * (1, 0.4), 12, axis=0), np.zeros((144, 3))]
    return wide + np.random.default_rng(0).normal(0, 0.01, wide.shape), np.repeat(MONTHS, 12)


@cache
def months():
    rows, labels = month_rows()
    layers = {"input": np.random.default_rng(1).normal(size=rows.shape), "block": rows}
    return bl.analyze_arrays(layers, labels, maxdim=0, n_jobs=1)


@cache
def thin_loop():
    """A circle in a wide layer, which is flattened a hundredfold along one of its axes."""
    wide = np.c_[circle() * (1, 0.01), np.zeros((N, 3))]
    return bl.analyze_arrays({"input": wide, "act": wide[:, :2] * (1, 100)}, n_jobs=1)


def texts(artist):
    """Every text of a figure or an Axes as a reader sees it."""
    found = (text.get_text() for text in artist.findobj(Text) if text.get_visible())
    return [text.replace(r"\$", "$") for text in found if text]


def marked(artist, gid):
    return artist.findobj(lambda each: each.get_gid() == gid)


def line(ax, label):
    (found,) = [each for each in ax.lines if each.get_label() == label]
    return found
