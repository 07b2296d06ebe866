"""How much later a short job is answered beside long ones than on an idle server."""

from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from statistics import median

import numpy as np

from bench.results import Figure, Table, duration
from bench.stream_loads import closed_loop, open_loop
from bench.tenant_server import tenant_server
from bench.timing import warm_up
from support.protos import pb
from support.server import wait_until

RATE = 200  # Short jobs a second.
OF_ONE_KIND, OF_EACH_KIND = 4, 2  # Long jobs in flight.
LOOK_SECONDS = 0.05
TARGET_MILLISECONDS = 20


def count_long(stub, short_steps):
    """The tenant's jobs that are waiting or at work, apart from the short ones."""
    jobs = stub.ListJobs(pb.ListJobsRequest()).jobs
    at_work = ("queued", "running", "paused")
    return sum(job.state in at_work and job.steps != short_steps for job in jobs)


def listed_steps(stub, known):
    """How ListJobs describes the job."""
    with closed_loop(stub, [known] * OF_ONE_KIND):

        def described():
            return next((job.steps for job in stub.ListJobs(pb.ListJobsRequest()).jobs), None)

        return wait_until(described, f"the {known.name} to be listed")


def sample(stub, short, samples, look):
    """The short jobs' record, and the least that `look()` gave while they were being sent."""
    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(open_loop, stub, short, RATE, samples)
        seen = [look()]
        while not wait([sending], LOOK_SECONDS).done:
            seen.append(look())
    return sending.result(), min(seen)


def p99(seconds):
    return float(np.percentile(seconds, 99))


def _row(beside, record, fewest):
    reported = median(record.kernel_seconds), p99(record.queue_seconds)
    times = *reported, median(record.latencies), p99(record.latencies), max(record.latencies)
    return [beside, str(fewest), *map(duration, times)]


def short_beside_long(short_recipe, long_recipes, samples):
    """A Table of latencies, and a Figure for each load in each tenant."""
    times = ["Kernel p50", "Queue p99", "p50", "p99", "Slowest"]
    table, figures = Table(["A short job beside", "Fewest long jobs", *times]), []
    with tenant_server({"same": 1, "another": 1}) as (_, stubs):
        owner = stubs["same"]
        shorts = {tenant: short_recipe.upload(stub) for tenant, stub in stubs.items()}
        longs = [recipe.upload(owner) for recipe in long_recipes]
        loads = {known.name: [known] * OF_ONE_KIND for known in longs}
        loads["all kinds"] = longs * OF_EACH_KIND
        short_steps = listed_steps(owner, shorts["same"])
        for tenant, stub in stubs.items():
            warm_up(partial(stub.Execute, shorts[tenant].job))

        def look():
            return count_long(owner, short_steps)

        idle, fewest = sample(owner, shorts["same"], samples, look)
        table.rows.append(_row("nothing", idle, fewest))
        for name, jobs in loads.items():
            with closed_loop(owner, jobs):
                wait_until(lambda: look() >= OF_ONE_KIND, "the long jobs to arrive")
                for tenant, stub in stubs.items():
                    beside = f"{name}, {tenant} tenant"
                    record, fewest = sample(stub, shorts[tenant], samples, look)
                    if not fewest:
                        raise RuntimeError(f"{beside}: at one time no long job was in flight")
                    table.rows.append(_row(beside, record, fewest))
                    work = f"ms more at p99 beside {beside}"
                    more = 1e3 * (p99(record.latencies) - p99(idle.latencies))
                    figures.append(Figure(work, more, TARGET_MILLISECONDS, at_most=True))
    return table, figures
