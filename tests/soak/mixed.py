"""Mixed jobs, shifting tensor sizes, cancels and dropped connections, with every answer checked."""

import threading
import time
from collections import Counter
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from functools import partial

import numpy as np

import linalgd
from soak import levels, verdicts
from soak.findings import Findings
from soak.jobs import FAMILIES, SharedMatrices
from soak.mishaps import MISHAPS
from soak.residents import ShiftingResidents
from support.checks import memory_bytes, metric_sum, wait_for_idle
from support.cli_bench import CliBench
from support.messages import KIB, MIB
from support.process import cpu_seconds, descriptor_count
from support.server import Server, wait_until

SECONDS = 20 * 60
_CALLERS = 3
_SMALLEST, _LARGEST = KIB, 32 * MIB
_SAMPLES = 600


class Pace:
    """Holds the load back so that this process and the server use `cores` between them."""

    def __init__(self, server, cores):
        self._server, self._cores = server, cores
        self._start, self._used_before = time.monotonic(), self._used()
        self.stop = threading.Event()

    def cores_used(self):
        return (self._used() - self._used_before) / (time.monotonic() - self._start)

    def repeat(self, actions, pause=0.0):
        """Takes turns among `actions` until stopped, and at least once. Returns their counts."""
        counts = Counter()
        while not (counts and self.stop.is_set()):
            for name, action in actions.items():
                action()
                counts[name] += 1
            due = self._start + (self._used() - self._used_before) / self._cores
            self.stop.wait(max(due - time.monotonic(), pause))
        return counts

    def _used(self):
        return time.process_time() + cpu_seconds(self._server)


def _jobs(client, matrices, rng):
    def at_any_size(family):
        # Half of the jobs are under 2 KiB, and one in 13 is over 2 MiB.
        family(client, rng, int(_SMALLEST * (_LARGEST / _SMALLEST) ** rng.random() ** 4))

    jobs = {family.__name__: partial(at_any_size, family) for family in FAMILIES}
    return jobs | {"resident solve": partial(matrices.solve, client, rng)}


def _load(server, client, residents, seconds, pace):
    """Returns how often each job and mishap ran, and the samples taken meanwhile."""
    seeds = map(np.random.default_rng, range(100))
    matrices = SharedMatrices(client, next(seeds))
    with ThreadPoolExecutor(_CALLERS + len(MISHAPS) + 1) as pool:
        loops = [
            pool.submit(pace.repeat, _jobs(client, matrices, next(seeds))) for _ in range(_CALLERS)
        ]
        # Every fifth of the run has the same phases, so that their medians compare.
        puts = {"round of puts": residents.cycle(seconds / levels.PARTS)}
        loops.append(pool.submit(pace.repeat, puts))
        for mishap in MISHAPS:
            action = {mishap.__name__: partial(mishap, server, next(seeds))}
            loops.append(pool.submit(pace.repeat, action, pause=0.5))
        samples, end = [], time.monotonic() + seconds
        try:
            while time.monotonic() < end or len(samples) < levels.PARTS:
                if wait(loops, max(seconds / _SAMPLES, 0.1), FIRST_EXCEPTION).done:
                    break
                samples.append(levels.sample(server))
        finally:
            pace.stop.set()
    return sum((loop.result() for loop in loops), Counter()), samples


def run(seconds=SECONDS, cores=0.4, store="512MiB", stall="5s"):
    flags = ("--memory-bytes", "1GiB", "--store-bytes", store, "--stall-timeout", stall)
    with Server(*flags, "--audit-rate", 1) as server:
        descriptors, idle_memory = descriptor_count(server), memory_bytes(server, "VmRSS")
        with linalgd.connect(server.address) as client:
            limits = client.info().limits
            residents = ShiftingResidents(client, np.random.default_rng(0))
            residents.fill(limits["store_bytes"])
            pace = Pace(server, cores)
            # The C++ SDK, whose streams last for minutes.
            with CliBench(server.address, "--rate", 100, "--seconds", seconds) as bench:
                counts, samples = _load(server, client, residents, seconds, pace)
                cores_used = pace.cores_used()
                bench_jobs = bench.finish()["jobs"]
        wait_for_idle(server)
        wait_until(lambda: descriptor_count(server) <= descriptors, "descriptors to be closed")

        def count(name, **labels):
            return int(metric_sum(server, name, **labels))

        evictions, misses = count("store_evictions_total"), count("jobs_total", code="NOT_FOUND")
        figures = [
            f"{seconds:g} s on {cores_used:.2f} cores: {count('jobs_total', code='OK')} jobs done, "
            f"{bench_jobs} of them for linalgctl; {count('jobs_total', code='CANCELLED')} "
            f"cancelled; {count('payload_bytes_total') / 2**30:.1f} GiB moved",
            f"{evictions} evictions, and {misses} jobs that met a missing tensor",
            *(f"{times:8} {name.replace('_', ' ')}" for name, times in counts.items()),
            "median in each fifth of the run:",
        ]
        memory = verdicts.on_memory(idle_memory, memory_bytes(server, "VmHWM"), limits)
        results = (count("audits_total", result=name) for name in ("pass", "fail", "skipped"))
        audits = verdicts.on_audits(*results)
        audits.figures += [line for line in server.log().splitlines() if "failed its audit" in line]
    for name, *values in zip(levels.Sample._fields, *levels.medians(samples), strict=True):
        figures.append(f"  {name:12}" + "".join(f"{value:8.1f}" for value in values))
    creeping = levels.creeping(samples)
    targets = {f"level {name}": name not in creeping for name in levels.Sample._fields}
    return Findings(figures, targets | {"tensors were evicted": evictions > 0}) + memory + audits
