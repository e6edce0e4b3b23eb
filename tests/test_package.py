import os
import pkgutil
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import bettilens as bl
from bettilens._util.errors import import_extra
from bettilens._util.files import atomic_write


def run(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, check=True
    )


def test_arrays_are_analysed_without_torch_or_matplotlib():
    code = (
        "import sys, bettilens as bl; assert 'numba' not in sys.modules;"
        "print(bl.analyze_arrays({'a': bl.datasets.make_circles(800)[0]}));"
        "print({'torch', 'matplotlib'} & set(sys.modules))"
    )
    assert run(code).stdout.endswith("set()\n")


def test_every_export_exists_and_no_module_hides_one():
    modules = {module.name for module in pkgutil.iter_modules(bl.__path__)}
    assert modules & set(bl.__all__) == {"datasets", "nn"}
    assert all(callable(getattr(bl, name)) for name in set(bl.__all__) - modules)


def test_compiling_is_announced_once_for_all_kernels_and_processes(tmp_path):
    workers = """
import numpy, joblib
def work():
    from bettilens.geometry.graphs import components
    return components(2, numpy.array([0]), numpy.array([1])).tolist()
print(joblib.Parallel(2)(joblib.delayed(work)() for _ in range(2)))
"""
    other = "import numpy, bettilens.geometry.symmetry as s; print(s.is_clean(numpy.eye(2) * 0, 1))"
    first, second = (run(code, NUMBA_CACHE_DIR=str(tmp_path)) for code in (workers, other))
    assert first.stderr.count("compiling") == 1
    assert (second.stdout, second.stderr) == ("True\n", "")


def test_it_works_where_no_cache_can_be_written():
    code = """
import tempfile, numpy
def refuse(*args, **options): raise PermissionError
tempfile.TemporaryFile = refuse  # how numba tries a folder, and root may write anywhere
import bettilens.capturing, bettilens.nn, bettilens.geometry.symmetry as s
print(s.is_clean(numpy.zeros((2, 2)), 1), s._weigh.stats.cache_path)
"""
    done = run(code)
    assert done.stdout == "True None\n"
    assert "every run" in done.stderr and "first use" not in done.stderr


def test_a_missing_extra_is_named():
    with pytest.raises(ModuleNotFoundError, match=r"bettilens\[html\]"):
        import_extra("a_module_that_nobody_has", "html")


def test_a_failed_write_leaves_the_earlier_file(tmp_path):
    path = tmp_path / "file"
    path.write_bytes(b"earlier")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"earlier"]


def test_compiled_code_is_not_reused_once_what_it_calls_has_changed(tmp_path):
    shutil.copytree(
        Path(bl.__file__).parent,
        tmp_path / "bettilens",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    code = """
import numpy, bettilens.persistence.kernel.lengths as lengths
print(lengths._fit_quantizer(numpy.array([1, 2, 1 << 40, 3 << 39]), 1 << 50)[3])
"""
    before = run(code, PYTHONPATH=str(tmp_path)).stdout
    vectors = tmp_path / "bettilens/_util/simd.py"
    vectors.write_text(vectors.read_text().replace("_WORD(63)", "_WORD(64)"))
    assert int(run(code, PYTHONPATH=str(tmp_path)).stdout) == int(before) + 1
