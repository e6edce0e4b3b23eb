"""MNIST and CIFAR-10 training images, from their official files or from an `.npz` copy."""

import gzip
import math
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
import pooch

Images = tuple[np.ndarray, np.ndarray]

_MNIST_HOME = "https://ossci-datasets.s3.amazonaws.com/mnist"
#: The address of each file of a data set, and its published MD5 sum.
SOURCES = {
    "mnist": {
        f"{_MNIST_HOME}/train-images-idx3-ubyte.gz": "f68b3c2dcbeaaa9fbdd348bbdeb94873",
        f"{_MNIST_HOME}/train-labels-idx1-ubyte.gz": "d53e105ee54ea40749a09fcbcd1e9432",
    },
    "cifar10": {
        "https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz": (
            "c32a1d4ab5d03f1284b67883e8d87530"
        ),
    },
}
_SHAPES = {"mnist": (28, 28, 1), "cifar10": (32, 32, 3)}
_CIFAR_BATCH = "cifar-10-batches-bin/data_batch_1.bin"


def load_images(dataset: str, source: Path, count: int) -> Images:
    """The first `count` training images, uint8 with channels last, and their labels.

    Args:
        dataset: "mnist" or "cifar10".
        source: A folder with MNIST's IDX files or CIFAR-10's binary version, packed or not; or an
            `.npz` file with the arrays `x` and `y`.
        count: How many images to take.
    """
    if not source.exists():
        raise FileNotFoundError(f"{source} does not exist")
    if source.is_dir():
        x, y = _read_mnist(source) if dataset == "mnist" else _read_cifar(source)
    else:
        x, y = _read_npz(source)
    x = x[..., None] if x.ndim == 3 else x
    if x.dtype != np.uint8 or x.shape[1:] != _SHAPES[dataset]:
        raise ValueError(
            f"{dataset} images are uint8 of shape {_SHAPES[dataset]}, "
            f"but {source} holds {x.dtype} of shape {x.shape[1:]}"
        )
    if y.shape != (len(x),) or not np.isin(y, np.arange(10)).all():
        raise ValueError(f"{source} must hold one label from 0 to 9 for each of {len(x)} images")
    if len(x) < count:
        raise ValueError(f"{source} holds {len(x)} images, but the experiment needs {count}")
    return x[:count].copy(), y[:count].astype(np.int64)


def download(dataset: str, folder: Path) -> None:
    """Fetch whichever of a data set's files `folder` lacks. Only a verified file is kept."""
    for url, checksum in SOURCES[dataset].items():
        try:
            pooch.retrieve(url, f"md5:{checksum}", url.rpartition("/")[2], folder, progressbar=True)
        except (OSError, ValueError) as error:
            raise OSError(
                f"could not download {url} ({error}); put the file in {folder} yourself"
            ) from error


def _read_mnist(folder: Path) -> Images:
    def read(stem: str, kind: str) -> np.ndarray:
        names = [f"{stem}{mark}{kind}{suffix}" for suffix in ("", ".gz") for mark in "-."]
        path = _find(folder, [*names, *(f"MNIST/raw/{name}" for name in names)])
        if path is None:
            raise FileNotFoundError(f"{folder} has neither {names[0]} nor {names[0]}.gz")
        return _read_idx(path)

    return read("train-images", "idx3-ubyte"), read("train-labels", "idx1-ubyte")


def _read_idx(path: Path) -> np.ndarray:
    with _reading(path):
        data = path.read_bytes()
        data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
        if len(data) < 4 or data[:3] != b"\0\0\x08":
            raise ValueError("it is not an IDX file of bytes")
        shape = np.frombuffer(data, ">u4", count=data[3], offset=4).tolist()
        values = np.frombuffer(data, np.uint8, offset=4 + 4 * len(shape))
        if len(values) != math.prod(shape):
            raise ValueError(f"it promises {math.prod(shape)} values but holds {len(values)}")
    return values.reshape(shape)


def _read_cifar(folder: Path) -> Images:
    path = _find(folder, [_CIFAR_BATCH, "data_batch_1.bin", "cifar-10-binary.tar.gz"])
    if path is None:
        raise FileNotFoundError(
            f"{folder} has neither data_batch_1.bin nor cifar-10-binary.tar.gz. Only CIFAR-10's "
            f"binary version is read: the Python version is a pickle, which can run code"
        )
    with _reading(path):
        data = path.read_bytes() if path.suffix == ".bin" else _read_first_batch(path)
        record = 1 + math.prod(_SHAPES["cifar10"])
        if len(data) % record:
            raise ValueError(f"its {len(data)} bytes are not whole records of {record}")
    records = np.frombuffer(data, np.uint8).reshape(-1, record)
    return records[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1), records[:, 0]


def _read_first_batch(path: Path) -> bytes:
    with tarfile.open(path) as archive:
        file: IO[bytes] | None = next(
            (archive.extractfile(item) for item in archive if item.name == _CIFAR_BATCH), None
        )
        if file is None:
            raise ValueError(f"it has no {_CIFAR_BATCH}")
        return file.read()


def _read_npz(path: Path) -> Images:
    with _reading(path):
        if not zipfile.is_zipfile(path):
            raise ValueError("it is not an .npz file; for the official files, give their folder")
        with np.load(path, allow_pickle=False) as arrays:
            if not {"x", "y"} <= set(arrays):
                raise ValueError(f"it needs the arrays x and y, but has {', '.join(arrays)}")
            return arrays["x"], arrays["y"]


def _find(folder: Path, names: list[str]) -> Path | None:
    return next((folder / name for name in names if (folder / name).is_file()), None)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Name the file in whatever its decoder raises."""
    decoders = (gzip.BadGzipFile, tarfile.TarError, zipfile.BadZipFile, zlib.error)
    try:
        yield
    except (ValueError, EOFError, *decoders) as error:
        raise ValueError(f"cannot read {path}: {error}") from error
