import io
import json
import pickle
import subprocess
import sys
import tracemalloc
import zipfile

import numpy as np
import pytest
from sample_reports import VERSION_1, damaged

import bettilens as bl
from bettilens._util.files import atomic_write


def with_header(path, **changes):
    arrays = dict(np.load(VERSION_1))
    header = json.loads(arrays["manifest"].tobytes()) | changes
    np.savez(path, **arrays | {"manifest": np.frombuffer(json.dumps(header).encode(), np.uint8)})
    return path


def test_a_report_is_saved_at_exactly_the_path_given(tmp_path):
    bl.load(VERSION_1).save(tmp_path / "new" / "run.v2")
    assert [path.name for path in (tmp_path / "new").iterdir()] == ["run.v2"]


def test_the_next_write_clears_what_a_kill_left(tmp_path):
    path = tmp_path / "f"
    path.write_bytes(b"earlier")
    code = (
        "import os, sys; from bettilens._util.files import atomic_write\n"
        "with atomic_write(sys.argv[1]) as file: file.write(b'half'); os._exit(1)"
    )
    subprocess.run([sys.executable, "-c", code, path], check=False)
    assert (path.read_bytes(), len(list(tmp_path.iterdir()))) == (b"earlier", 2)
    with atomic_write(path) as file:
        file.write(b"later")
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"later"]


def test_writers_at_the_same_time_leave_one_whole_file_for_each_path(tmp_path):
    with atomic_write(tmp_path / "a") as slow, atomic_write(tmp_path / "b") as other:
        slow.write(b"slow"), other.write(b"other")
        with atomic_write(tmp_path / "a") as quick:
            quick.write(b"quick")
    assert {p.name: p.read_bytes() for p in tmp_path.iterdir()} == {"a": b"quick", "b": b"other"}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"version": 99}, "newer format version 99.*upgrade"),
        ({"version": "1"}, "damaged"),
        ({"kind": "history"}, "no history of format version 1"),
        ({"format": "other"}, "not written by bettilens"),
        ({"kind": "model"}, "damaged"),
        ({"content": []}, "damaged"),
        ({"content": {}}, "inconsistent.*missing"),
    ],
)
def test_header_errors(tmp_path, changes, cause):
    with pytest.raises(ValueError, match=cause):
        bl.load(with_header(tmp_path / "f.npz", **changes))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"layer,b0\n", "not an .npz file"),
        (pickle.dumps({}), "not an .npz file"),
        (VERSION_1.read_bytes()[:-30], "truncated"),
    ],
    ids=["empty", "text", "pickle", "truncated"],
)
def test_foreign_and_truncated_files(tmp_path, data, cause):
    (tmp_path / "f").write_bytes(data)
    with pytest.raises(ValueError, match=cause):
        bl.load(tmp_path / "f")


def test_activations_are_no_report(tmp_path):
    np.savez(tmp_path / "f.npz", x=np.eye(2))
    with pytest.raises(ValueError, match="bettilens analyze"):
        bl.load(tmp_path / "f.npz")


def test_nothing_is_unpickled(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "sprung"), "w")

    np.savez(tmp_path / "f.npz", manifest=np.array([Trap()]))
    with pytest.raises(ValueError, match="pickled"):
        bl.load(tmp_path / "f.npz")
    assert not (tmp_path / "sprung").exists()


def test_sizes_are_checked_before_allocating(tmp_path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "|u1", "fortran_order": False, "shape": (10**12,)}
    )
    with zipfile.ZipFile(tmp_path / "forged.npz", "w") as archive:
        archive.writestr("manifest.npy", header.getvalue())
    np.savez_compressed(tmp_path / "bomb.npz", manifest=np.zeros(10**7, np.uint8))
    load = bl.load
    tracemalloc.start()
    for name, cause in [("forged.npz", "does not fit"), ("bomb.npz", "claim to hold")]:
        with pytest.raises(ValueError, match=cause):
            load(tmp_path / name)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**6


def test_damaged_bytes_are_refused_or_harmless(tmp_path):
    original, path, refused = bl.load(VERSION_1), tmp_path / "f", 0
    for data in damaged(VERSION_1.read_bytes(), np.random.default_rng(0), 600):
        path.write_bytes(data)
        try:
            assert bl.load(path) == original
        except ValueError as error:
            assert str(path) in str(error)
            refused += 1
    assert refused > 400
