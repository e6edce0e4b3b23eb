"""Up to three coordinates for each row of each layer, for drawing."""

import numpy as np
from scipy.linalg import orthogonal_procrustes

from bettilens.geometry.axes import principal_axes
from bettilens.geometry.distances import magnitude
from bettilens.geometry.sampling import spread_out


def project(layer: np.ndarray) -> np.ndarray:
    """The layer itself if it has at most three columns, or else its first principal components."""
    if layer.shape[1] <= 3:
        return layer.astype(np.float64)
    sample = layer[spread_out(len(layer), 256)]
    mean = sample.mean(axis=0, dtype=np.float64).astype(layer.dtype)
    sample = (sample - mean) / layer.dtype.type(magnitude(sample))
    axes = principal_axes(sample, 3)[1]
    parts = np.array_split(layer, 1 + layer.size // (1 << 20))
    cloud = np.concatenate([(part - mean) @ axes.astype(layer.dtype) for part in parts])
    return np.pad(cloud.astype(np.float64), [(0, 0), (0, 3 - cloud.shape[1])])


def align(cloud: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Turn a projection's main plane, and flip its third axis, to face as `reference` does."""
    target = np.pad(reference - reference.mean(axis=0), [(0, 0), (0, 3 - reference.shape[1])])
    target /= magnitude(target)
    turn = orthogonal_procrustes(cloud[:, :2] / magnitude(cloud), target[:, :2])[0]
    flip = -1 if cloud[:, 2] @ target[:, 2] < 0 else 1
    return np.c_[cloud[:, :2] @ turn, flip * cloud[:, 2]]
