import os
import signal
import subprocess
import sys
import time

import joblib
import numpy as np
import psutil
import pytest
import torch
from distributed import Client, LocalCluster, WorkerPlugin
from threadpoolctl import threadpool_info

import bettilens as bl
from bettilens._util.parallel import core_count, run_all

X, Y = bl.datasets.make_circles(1600, rng=0)
WIDE = np.tanh(X @ np.random.default_rng(0).normal(size=(2, 200)))
LAYERS = {"input": X, "split": X + 0.2 * np.sign(X), "relu": np.maximum(X - 2, 0), "wide": WIDE}


@pytest.fixture(scope="module")
def expected():
    return bl.analyze_arrays(LAYERS, Y, n_jobs=1)


def blas_threads():
    return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]


def test_two_jobs_give_the_same_report(expected):
    assert bl.analyze_arrays(LAYERS, Y, n_jobs=2) == expected


def test_jobs_get_one_blas_thread_and_the_limit_is_lifted():
    before = blas_threads()
    assert {count for job in run_all(blas_threads, [()] * 4, 2) for count in job} == {1}
    assert blas_threads() == before


def everything_that_takes_n_jobs():
    """But for `study`, whose own tests cover it."""
    x, y = X[::8], Y[::8]
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(2, 4), bl.nn.Split(c=0.2), torch.nn.ReLU())
    monitor = bl.Monitor(model, x, y, every_n_steps=1, drift=True)
    before = bl.capture(model, x)
    model[0].bias.data += 0.3
    monitor.step()
    after, reports = bl.capture(model, x), list(monitor.history.values())
    changes = bl.diff(before, after, y, rows=50, draws=2)
    runs = {"a": reports, "b": [bl.analyze(model, x + shift, y) for shift in (1, 2)]}
    tables = [
        changes.table,
        changes.map("rtd"),
        bl.compare(runs, kind="bottleneck").test.cells,
        bl.layer_distances(reports[0], 0),
    ]
    return [
        reports,
        monitor.history.drift,
        bl.rtd(before["2"], after["2"], rows=50, draws=2),
        bl.barcode(x, n_jobs=2),
        str(changes),
        *(table.to_csv() for table in tables),
    ]


def test_dask_gives_the_same_results_even_if_a_worker_is_killed(expected, tmp_path):
    marker = tmp_path / "killed"

    class Saboteur(WorkerPlugin):
        """Kills its own worker as that starts its second task, once in the whole cluster."""

        started = 0

        def transition(self, key, start, finish, **details):
            self.started += finish == "executing"
            if self.started == 2:
                try:
                    marker.mkdir()
                except FileExistsError:
                    return
                os.kill(os.getpid(), signal.SIGKILL)

    local = everything_that_takes_n_jobs()
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster) as client, joblib.parallel_config("dask"):
        assert os.getpid() not in run_all(os.getpid, [()] * 4)
        assert bl.analyze_arrays(LAYERS, Y) == expected
        assert everything_that_takes_n_jobs() == local
        client.register_plugin(Saboteur())
        assert bl.analyze_arrays(LAYERS, Y) == expected
    assert marker.exists()


@pytest.mark.parametrize(
    "call",
    [
        "bl.barcode(ring[:9000])",
        "bl.barcode(ring[:2000], 2)",
        "bl.barcode(ring[:2000], coeff=3)",
        "bl.analyze_arrays({'a': ring[:1500], 'b': ring[:1500]}, maxdim=2, scale=2)",
        "bl.analyze_arrays({str(i): ring for i in range(200)})",
    ],
)
def test_ctrl_c_leaves_nothing_running(call):
    script = f"""
import signal, sys, numpy as np, bettilens as bl
signal.signal(signal.SIGINT, signal.default_int_handler)
ring = np.random.default_rng(0).normal(size=(20000, 3))
ring /= np.linalg.norm(ring, axis=1, keepdims=True)
bl.barcode(ring[:500]), bl.analyze_arrays({{'a': ring[:99], 'b': ring[:99]}})
try:
    print('started', flush=True)
    while True:
        {call}
except KeyboardInterrupt:
    print('stopped', flush=True)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) as run:
        try:
            assert run.stdout.readline() == "started\n"
            time.sleep(1.5)
            children = psutil.Process(run.pid).children()
            run.send_signal(signal.SIGINT)
            assert run.communicate(timeout=60)[0] == "stopped\n"
        finally:
            run.kill()
    assert not any(child.is_running() and child.status() != "zombie" for child in children)


def test_n_jobs_is_joblibs():
    cores = joblib.cpu_count()
    assert [core_count(n) for n in (None, -1, -2, -999, 3)] == [cores, cores, cores - 1 or 1, 1, 3]
    with joblib.parallel_config(n_jobs=5):
        assert core_count(None) == 5
    assert bl.barcode(X[:50], n_jobs=-2) == bl.barcode(X[:50])
    for call in (lambda: bl.barcode(X, n_jobs=0), lambda: run_all(abs, [(1,)], 1.5)):
        with pytest.raises(ValueError, match="n_jobs must be"):
            call()


def test_the_multiprocessing_backend_takes_any_job():
    with joblib.parallel_config("multiprocessing", n_jobs=2):
        found = run_all(lambda i: (i, os.getpid()), [(i,) for i in range(4)])
    assert [i for i, pid in found if pid != os.getpid()] == [0, 1, 2, 3]


def run_script(script, **variables):
    options = {"capture_output": True, "text": True, "timeout": 300, "env": os.environ | variables}
    return subprocess.run([sys.executable, "-c", script], check=False, **options)


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_forks_do_not_share_the_process_for_libraries():
    done = run_script("""
import multiprocessing, numpy as np, bettilens as bl
from bettilens.persistence import libraries
libraries._SHORT_JOB = 0
def voids(seed):
    return bl.barcode(np.random.default_rng(seed).normal(size=(60, 4)), 2, coeff=3)
serial = [voids(seed) for seed in range(12)]
with multiprocessing.get_context('fork').Pool(2) as pool:
    print(pool.map(voids, range(12), 1) == serial, voids(0) == serial[0])
""")
    assert done.stdout == "True True\n", done.stderr


def test_disabling_the_compiler_is_refused_by_name():
    done = run_script("import bettilens as bl; bl.barcode([[0], [1]])", NUMBA_DISABLE_JIT="1")
    assert "RuntimeError: bettilens cannot compute with NUMBA_DISABLE_JIT" in done.stderr
