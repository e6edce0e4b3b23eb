import gzip
import hashlib
import io
import struct
import tarfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest

from bettilens.experiments import images
from bettilens.experiments.images import download, load_images

RNG = np.random.default_rng(0)
GREY = RNG.integers(0, 256, (6, 28, 28), dtype=np.uint8)
COLOUR = RNG.integers(0, 256, (6, 32, 32, 3), dtype=np.uint8)
LABELS = np.array([5, 0, 4, 1, 9, 2], np.uint8)

IDX_IMAGES = struct.pack(">4i", 2051, 6, 28, 28) + GREY.tobytes()
IDX_LABELS = struct.pack(">2i", 2049, 6) + LABELS.tobytes()
# A record is the label, then the red, green and blue planes, each row by row.
BATCH = b"".join(
    bytes([label]) + b"".join(image[:, :, plane].tobytes() for plane in range(3))
    for label, image in zip(LABELS, COLOUR, strict=True)
)
IMAGES_NAME, LABELS_NAME = "train-images-idx3-ubyte", "train-labels-idx1-ubyte"
PACKED_MNIST = {
    f"{IMAGES_NAME}.gz": gzip.compress(IDX_IMAGES),
    f"{LABELS_NAME}.gz": gzip.compress(IDX_LABELS),
}


def tar(name, data):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w:gz") as archive:
        member = tarfile.TarInfo(name)
        member.size = len(data)
        archive.addfile(member, io.BytesIO(data))
    return file.getvalue()


ARCHIVE = tar("cifar-10-batches-bin/data_batch_1.bin", BATCH)


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


@pytest.mark.parametrize(
    ("dataset", "files"),
    [
        ("mnist", {IMAGES_NAME: IDX_IMAGES, LABELS_NAME: IDX_LABELS}),
        ("mnist", {"train-images.idx3-ubyte": IDX_IMAGES, "train-labels.idx1-ubyte": IDX_LABELS}),
        ("mnist", PACKED_MNIST),
        ("mnist", {f"MNIST/raw/{name}": data for name, data in PACKED_MNIST.items()}),
        ("cifar10", {"data_batch_1.bin": BATCH}),
        ("cifar10", {"cifar-10-batches-bin/data_batch_1.bin": BATCH}),
        ("cifar10", {"cifar-10-binary.tar.gz": ARCHIVE}),
    ],
)
def test_official_formats(tmp_path, dataset, files):
    x, y = load_images(dataset, write(tmp_path, files), 4)
    np.testing.assert_array_equal(x, (GREY[..., None] if dataset == "mnist" else COLOUR)[:4])
    assert y.tolist() == [5, 0, 4, 1]


@pytest.mark.parametrize(
    ("dataset", "files", "message"),
    [
        ("mnist", {}, f"neither {IMAGES_NAME}"),
        ("mnist", {IMAGES_NAME: IDX_IMAGES[:-1]}, "promises 4704 values but holds 4703"),
        ("mnist", {IMAGES_NAME: b"<html>"}, "not an IDX file"),
        ("mnist", {IMAGES_NAME: gzip.compress(IDX_IMAGES)[:99]}, f"cannot read .*{IMAGES_NAME}"),
        ("mnist", PACKED_MNIST, "holds 6 images, but the experiment needs 7"),
        ("cifar10", {"cifar-10-batches-py/data_batch_1": b""}, "pickle"),
        ("cifar10", {"data_batch_1.bin": BATCH[:-1]}, "not whole records"),
        ("cifar10", {"data_batch_1.bin": b"\x0b" + BATCH[1:]}, "label from 0 to 9"),
        ("cifar10", {"cifar-10-binary.tar.gz": ARCHIVE[:999]}, "cannot read"),
        ("cifar10", {"cifar-10-binary.tar.gz": tar("other", b"")}, "has no cifar-10-batches-bin"),
    ],
)
def test_bad_folders(tmp_path, dataset, files, message):
    with pytest.raises((ValueError, OSError), match=message):
        load_images(dataset, write(tmp_path, files), 7)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": GREY / 255, "y": LABELS}, "holds float64"),
        ({"x": COLOUR, "y": LABELS}, r"shape \(32, 32, 3\)"),
        ({"x": GREY, "y": LABELS[:5]}, "each of 6 images"),
        ({"images": GREY}, "needs the arrays x and y, but has images"),
        ({"x": np.array([None]), "y": LABELS}, "allow_pickle=False"),
    ],
)
def test_bad_npz(tmp_path, arrays, message):
    np.savez(tmp_path / "copy.npz", **arrays)
    with pytest.raises(ValueError, match=message):
        load_images("mnist", tmp_path / "copy.npz", 6)


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A folder that a local server offers as the home of MNIST."""
    folder = write(tmp_path / "served", PACKED_MNIST)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)
    ) as server:
        sources = {
            f"http://127.0.0.1:{server.server_port}/{name}": hashlib.md5(data).hexdigest()
            for name, data in PACKED_MNIST.items()
        }
        monkeypatch.setattr(images, "SOURCES", {"mnist": sources})
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield folder
        server.shutdown()


def test_download_happens_once(served, tmp_path):
    download("mnist", tmp_path / "data")
    for path in served.iterdir():
        path.unlink()
    download("mnist", tmp_path / "data")
    np.testing.assert_array_equal(load_images("mnist", tmp_path / "data", 6)[0][..., 0], GREY)


def test_a_failed_download_leaves_nothing(served, tmp_path):
    (served / f"{IMAGES_NAME}.gz").write_bytes(b"something else")
    with pytest.raises(OSError, match="MD5 hash"):
        download("mnist", tmp_path / "data")
    (served / f"{IMAGES_NAME}.gz").unlink()
    with pytest.raises(OSError, match=r"could not download .*404"):
        download("mnist", tmp_path / "data")
    assert not list((tmp_path / "data").iterdir())
