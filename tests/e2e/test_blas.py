"""The server with OpenBLAS at its worst: old, under many threads, or built for OpenMP."""

import platform
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import linalgd
from support.server import ROOT, Server


def test_the_log_names_its_kernels(server):
    assert "OpenBLAS" in server.log() and "kernels" in server.log()


@pytest.mark.skipif(platform.machine() != "x86_64", reason="Prescott is an x86 processor")
def test_the_fallback_for_an_unknown_processor_gets_a_warning():
    with Server(env={"OPENBLAS_CORETYPE": "Prescott"}) as server:
        assert "uses its Prescott kernels" in server.log()
        has_avx = "self-test of cpu AVX" in server.log()
        assert ("set OPENBLAS_CORETYPE=" in server.log()) == has_avx


def test_more_threads_than_it_has_buffers():
    """Each tile of each product is a call, and a thread that is descheduled stays in its call."""
    a = np.random.default_rng(1).integers(-3, 4, (2048, 2048)).astype(np.float32)
    with (
        Server("--threads", 400, "--streams", 4) as server,
        linalgd.connect(server.address) as client,
    ):
        handle = client.put(a)
        with ThreadPoolExecutor(2) as pool:
            products = list(
                pool.map(lambda t: client.matmul(handle, handle, trans_a=t), [False, True])
            )
        assert "NUM_THREADS" not in server.log()
    for product, left in zip(products, (a, a.T), strict=True):
        np.testing.assert_array_equal(product[::256], left[::256] @ a)


def test_its_openmp_build_starts_no_threads():
    folder = next((ROOT / "build/unpacked/libopenblas0-openmp").rglob("libopenblas.so.0")).parent
    env = {"LD_LIBRARY_PATH": str(folder), "OMP_NUM_THREADS": "32"}
    with Server("--threads", 1, env=env) as server, linalgd.connect(server.address) as client:
        client.argmin([1])
        before = server.metrics()["process_threads"]
        np.testing.assert_array_equal(client.matmul(np.eye(600), np.eye(600)), np.eye(600))
        with open(f"/proc/{server.pid}/maps") as maps:
            assert "libgomp" in maps.read()
        assert server.metrics()["process_threads"] < before + 16  # gRPC starts a few of its own.
