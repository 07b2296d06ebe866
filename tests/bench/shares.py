"""How a server's time is divided between two tenants that both want all of it."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from statistics import median

from bench.results import Figure, Table, duration
from bench.stream_loads import closed_loop, open_loop
from bench.tenant_server import tenant_server
from support.checks import metric_sum

WEIGHTS = {"light": 1, "heavy": 3}
SMALL_IN_FLIGHT, LARGE_IN_FLIGHT = 16, 4
FLOOD, QUEUE_JOBS = 10, 24
SETTLE_SECONDS = 0.5


def watch(server, tenants, seconds):
    """Lets the load settle. Returns the next span of time, and each tenant's device time in it."""

    def used():
        return [metric_sum(server, "tenant_device_seconds_total", tenant=name) for name in tenants]

    time.sleep(SETTLE_SECONDS)
    before, start = used(), time.perf_counter()
    time.sleep(seconds)
    after, end = used(), time.perf_counter()
    return (start, end), {name: b - a for name, a, b in zip(tenants, before, after, strict=True)}


def rate_alone(server, stub, jobs, seconds):
    with closed_loop(stub, jobs) as record:
        span, _ = watch(server, [], seconds)
    return record.rate(*span)


def _percent_off(amounts):
    ratio = amounts["heavy"] / amounts["light"] if amounts["light"] else float("inf")
    return 100 * abs(ratio / (WEIGHTS["heavy"] / WEIGHTS["light"]) - 1)


def by_weight(small, large, seconds):
    """A Table of what each tenant got, and Figures for how far that is from their weights."""
    header = ["Weight", "Its jobs", "Kernel", "Jobs/s", "Alone", "Over alone", "Device seconds"]
    table, figures = Table(header), []
    with tenant_server(WEIGHTS) as (server, stubs):
        loads = {
            tenant: {
                "small": [small.upload(stub)] * SMALL_IN_FLIGHT,
                "large": [large.upload(stub)] * LARGE_IN_FLIGHT,
            }
            for tenant, stub in stubs.items()
        }
        alone = {
            size: rate_alone(server, stubs["light"], jobs, seconds / 2)
            for size, jobs in loads["light"].items()
        }
        for sizes in ({"light": "small", "heavy": "large"}, {"light": "large", "heavy": "small"}):
            with ExitStack() as stack:
                records = {
                    tenant: stack.enter_context(closed_loop(stubs[tenant], loads[tenant][size]))
                    for tenant, size in sizes.items()
                }
                span, used = watch(server, WEIGHTS, seconds)
            done = {}
            for tenant, size in sizes.items():
                rate, kernel = records[tenant].rate(*span), median(records[tenant].kernel_seconds)
                done[tenant] = rate / alone[size]
                numbers = (f"{x:.3g}" for x in (rate, alone[size], done[tenant], used[tenant]))
                table.rows.append([str(WEIGHTS[tenant]), size, duration(kernel), *numbers])
            case = f"% off 1 to 3, {sizes['light']} jobs to {sizes['heavy']}"
            figures += [
                Figure(f"{case}: device time", _percent_off(used), 10, at_most=True),
                Figure(f"{case}: work done", _percent_off(done)),
            ]
    return table, figures


def beside_flood(recipe, seconds):
    """Figures for a tenant that comes once another of its weight has filled the queue."""
    with tenant_server({"steady": 1, "flood": 1}, "--queue-jobs", QUEUE_JOBS) as (server, stubs):
        steady_jobs = [recipe.upload(stubs["steady"])] * LARGE_IN_FLIGHT
        flood_job = recipe.upload(stubs["flood"])
        capacity = rate_alone(server, stubs["steady"], steady_jobs, seconds / 2)
        rate = FLOOD * capacity
        head_start = SETTLE_SECONDS + QUEUE_JOBS / (rate - capacity)
        count = round(rate * (head_start + seconds + 3 * SETTLE_SECONDS))
        with ThreadPoolExecutor(1) as pool:
            flooding = pool.submit(
                open_loop, stubs["flood"], flood_job, rate, count, may_be_refused=True
            )
            time.sleep(head_start)
            with closed_loop(stubs["steady"], steady_jobs, may_be_refused=True) as steady:
                (start, end), used = watch(server, stubs, seconds)
        flood = flooding.result()
    if not flood.refused:
        raise RuntimeError("the flood never filled the queue")
    offered = sum(start <= moment < end for moment in flood.sent) / (end - start)
    time_share, work_share = used["steady"] / sum(used.values()), steady.rate(start, end) / capacity
    return [
        Figure("the flood's rate, over capacity", offered / capacity),
        Figure("the share of the flood that got QUEUE_FULL", flood.refused / count),
        Figure("beside the flood: QUEUE_FULL answers", steady.refused, 0, at_most=True),
        Figure("beside the flood: device time, over its half", 2 * time_share, 0.8),
        Figure("beside the flood: jobs a second, over half of capacity", 2 * work_share, 0.8),
    ]
