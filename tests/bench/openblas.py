"""Finds the fastest kernels of an OpenBLAS that a peer brings with it.

An old OpenBLAS falls back to its slowest kernels on a processor that it does not know. It chooses
once, as it loads, so each choice is tried in a process of its own.
"""

import os
import subprocess
import sys
from pathlib import Path

CORE_VARIABLE = "OPENBLAS_CORETYPE"
# Each family of kernels, and the flag of the processors that can run it.
CORES = {"Haswell": "avx2", "Zen": "avx2", "SkylakeX": "avx512bw"}
TRIALS = 3


def choose_fastest_core(probe):
    """Call it before importing the peer. `probe` is Python source that prints a time."""
    flags = Path("/proc/cpuinfo").read_text().split()
    cores = [core for core, flag in CORES.items() if flag in flags]

    def seconds(core):
        env = os.environ | {CORE_VARIABLE: core}
        return float(subprocess.check_output([sys.executable, "-c", probe], env=env))

    if cores:  # Off x86, the library's own choice stands.
        os.environ[CORE_VARIABLE] = min((seconds(core), core) for core in cores * TRIALS)[1]
