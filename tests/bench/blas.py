"""Loads MKL and OpenBLAS with their fastest kernels for the work at hand.

MKL passes over its best kernels on another maker's processor, and an OpenBLAS on one that it does
not know. Each chooses once, as it loads, so each choice is tried in a process of its own.
"""

import ctypes
import os
import re
import sys
from functools import partial
from importlib.metadata import distribution
from pathlib import Path

from threadpoolctl import ThreadpoolController

from bench.timing import in_own_process
from support.server import BIN_DIR

# Each family of OpenBLAS kernels, and the flag of the processors that can run it.
CORES = {"Haswell": "avx2", "Zen": "avx2", "SkylakeX": "avx512bw"}
TRIALS = 3


class Blas:
    """It starts with one thread. Its `str` says which kernels it chose."""

    name: str

    def __init__(self, path, prefix=""):
        self._library, self._prefix = ctypes.CDLL(str(path)), prefix
        self._pool = ThreadpoolController().select(filepath=os.path.realpath(path))
        self.set_threads(1)

    def routine(self, name, dtype):
        """Such as cblas_stpsv, for "tpsv" and float32. Its integers have 32 bits."""
        letter = {"float32": "s", "float64": "d"}[str(dtype)]
        return getattr(self._library, f"{self._prefix}cblas_{letter}{name}")

    def function(self, name):
        """Any other, by its exact name."""
        return getattr(self._library, name)

    def set_threads(self, threads):
        (controller,) = self._pool.lib_controllers
        controller.set_num_threads(threads)


class Mkl(Blas):
    name = "MKL"

    def __init__(self, as_intel):
        if as_intel:
            ctypes.CDLL(str(BIN_DIR / "libbench_as_intel.so"), ctypes.RTLD_GLOBAL)
        self._vendor = "told that the processor is Intel's" if as_intel else "as shipped"
        (path,) = Path(sys.prefix, "lib").glob("libmkl_rt.so.*")
        super().__init__(path)
        # It maps its file of kernels at its first computation.
        self.routine("asum", "float32")(1, ctypes.byref(ctypes.c_float()), 1)
        maps = Path("/proc/self/maps").read_text()
        self._kernels = re.search(r"libmkl_(def|mc3|avx\d+)\.so", maps)[1]
        if as_intel and self._kernels == "def":
            raise RuntimeError("this MKL ignores libbench_as_intel.so, and would be handicapped")

    @staticmethod
    def choices():
        return [False, True]

    def __str__(self):
        return f"{distribution('mkl').version}, {self._vendor}, with its {self._kernels} kernels"


class OpenBlas(Blas):
    name = "OpenBLAS"

    def __init__(self, core):
        use_core(core)
        package = distribution("scipy-openblas32")
        path = package.locate_file("scipy_openblas32/lib/libscipy_openblas.so")
        super().__init__(path, prefix="scipy_")

    @staticmethod
    def choices():
        """None is the library's own choice, and the only one off x86."""
        flags = Path("/proc/cpuinfo").read_text().split()
        return [core for core, flag in CORES.items() if flag in flags] or [None]

    def __str__(self):
        return "{version}, with its {architecture} kernels".format(**self._pool.info()[0])


def use_core(core):
    """For any OpenBLAS that loads from now on."""
    if core:
        os.environ["OPENBLAS_CORETYPE"] = core


def fastest(choices, seconds):
    """The choice with the least `seconds(choice)`, each call in a new process."""
    return min(choices * TRIALS, key=partial(in_own_process, seconds))


def load(kind, probe):
    """Mkl or OpenBlas, once in a process, with the choice that makes `probe(blas)` least.

    `probe` returns a time. It is pickled: a module's function, or a partial of one.
    """
    return kind(fastest(kind.choices(), partial(_try, kind, probe)))


def _try(kind, probe, choice):
    return probe(kind(choice))
