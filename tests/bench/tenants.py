"""Tenants that share a server: short jobs beside long ones, shares by weight, and a flood."""

from bench import beside_long, earlier_build, known_jobs, shares
from bench.results import Suite

METHOD = """\
Jobs are float32, on resident inputs, with small replies. Unless stated, they come from a bare
Python stream, which never retries.

The short job is a {short}. It is sent {samples} times, {rate} a second, answered or
not, beside {of_one} long jobs of one kind or {of_each} of each, which are replaced as they end.
"Fewest long jobs" is the least that the server listed meanwhile.

Tenants of weights 1 and 3 keep {smalls} small jobs ({small}) or {larges} large ones
({large}) in flight for {seconds} s. Device time is the server's own count. Work done
checks it from outside: it is each tenant's jobs a second, over the rate of the same load alone.

A tenant keeps {larges} large jobs in flight for {seconds} s, while another of its weight sends them
at {flood} times the rate that the server can do, with --queue-jobs {queue}.

{earlier}"""

WITH_EARLIER = """\
The earlier build takes turns with ours, and neither has a token file. The loads of `remote` and
`small` come from `linalgctl bench`, on one TCP connection."""

WITHOUT_EARLIER = f"""\
{earlier_build.VARIABLE} names no earlier build of linalgd, so the rows that compare throughput
with one are left out."""


def run(rounds):
    earlier = earlier_build.named_program()
    samples, seconds = max(500, 80 * rounds), 1 + rounds
    short, longs = known_jobs.search(1, 50_000), known_jobs.long_jobs()
    small, large = known_jobs.product(512), known_jobs.product(1500)
    method = METHOD.format(
        short=short.name,
        samples=samples,
        rate=beside_long.RATE,
        of_one=beside_long.OF_ONE_KIND,
        of_each=beside_long.OF_EACH_KIND,
        small=small.name,
        smalls=shares.SMALL_IN_FLIGHT,
        large=large.name,
        larges=shares.LARGE_IN_FLIGHT,
        seconds=seconds,
        flood=shares.FLOOD,
        queue=shares.QUEUE_JOBS,
        earlier=WITH_EARLIER if earlier else WITHOUT_EARLIER,
    )
    suite = Suite(method)
    for table, figures in (
        beside_long.short_beside_long(short, longs, samples),
        shares.by_weight(small, large, seconds),
    ):
        suite.tables.append(table)
        suite.figures += figures
    suite.figures += shares.beside_flood(large, seconds)
    if earlier:
        suite.settings[earlier_build.PEER] = str(earlier)
        suite.comparisons += earlier_build.compare_long(earlier, longs, rounds)
        suite.comparisons += earlier_build.compare_solves(earlier, rounds)
    return suite
