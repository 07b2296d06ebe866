"""The dashboard's and the rules' queries, on a Prometheus that has scraped loaded servers."""

import bisect
import json
import math
import re
from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np
import pytest

from deploy.programs import DEPLOY
from deploy.prometheus import rules, scraping
from support.ascend import AscendServer, stand_in
from support.checks import assert_error, refusal, wait_for_idle, wait_for_metrics
from support.messages import argmin_job, solve_job
from support.server import Server, wait_until
from support.stub import Stub

DASHBOARD = json.loads((DEPLOY / "grafana/dashboards/linalgd.json").read_text())
PANELS = {panel["title"]: panel for panel in DASHBOARD["panels"] if panel["type"] != "row"}
BOUNDS = [*(float(f"{m}e{e}") for e in range(-5, 1) for m in (1, 2.5, 5)), 10, math.inf]
ROW = np.float32([[3, 1, 2]])

# Small, because the start-up check of every kernel suffers it too.
CARD_DELAY = 300e-6
# The least time that each of these replicas spends in a phase. A job on a card is copied both ways.
DELAYS = {
    "100us": {"queue": 100e-6},
    "5ms": {"queue": 5e-3},
    "2s": {"queue": 2},
    "card": {"kernel": CARD_DELAY, "transfer": 2 * CARD_DELAY},
}
DELAY_CASES = [(instance, phase) for instance in DELAYS for phase in DELAYS[instance]]


def bucket(seconds):
    """The first bucket that a time longer than this can be in."""
    return bisect.bisect_right(BOUNDS, seconds)


def seconds_in(phase, reports):
    return np.array([getattr(report, f"{phase}_seconds") for report in reports])


def run_delayed_jobs(stub, delays):
    """A busy machine adds delays of its own, so this goes on until each phase has escaped them."""
    reports = []

    def each_phase_was_prompt():
        reports.append(stub.Execute(argmin_job(ROW)).report)
        return all(
            bucket(seconds_in(phase, reports).min()) <= bucket(delay) + 1
            for phase, delay in delays.items()
        )

    wait_until(each_phase_was_prompt, f"a job within one bucket of {delays}")
    return reports


def run_mixed_jobs(server, stub):
    """Has 20 jobs answered: 10 puts, a batch of 4 solves, and 6 failures."""
    evicted, *_ = [stub.put(np.full(100_000, fill, "uint8")) for fill in range(9)]
    solve = solve_job(stub.put([2.0, 1, 4, 3, 5, 8]), [2.0, 7, 38], lower=True)
    assert_error(refusal(stub.run, argmin_job(evicted)), "TENSOR_MISSING")
    assert_error(refusal(stub.run, argmin_job(ROW, axis=7)), "BAD_ATTRIBUTE")
    assert_error(refusal(stub.run, argmin_job(ROW, timeout_seconds=1e-9)), "EXPIRED")
    wait_for_idle(server)

    *solves, last_in_the_queue = map(stub.submit, [solve, solve, solve, argmin_job(ROW)])
    wait_for_metrics(server, queue_jobs=4)
    for _ in range(2):
        assert_error(refusal(stub.run, argmin_job(ROW)), "QUEUE_FULL")
    last_in_the_queue.cancel()
    wait_for_metrics(server, queue_jobs=3)
    for call in [stub.submit(solve), *solves]:
        assert call.result().report.batch_size == 4


def run_tenants_jobs(server):
    """Only `search` has jobs: a durable put, and a solve."""
    with Stub(server.address, metadata=[("authorization", "Bearer s")]) as stub:
        factor = stub.put(np.eye(128), durable=True)
        stub.run(solve_job(factor, np.ones(128), lower=True))


@pytest.fixture(scope="module")
def scraped(tmp_path_factory):
    shared = tmp_path_factory.mktemp("tenants")
    (shared / "tokens").write_text("s name=search weight=3 store=1MiB disk=2MiB\nr name=research\n")
    slow_card = stand_in(devices=1, delay_us=round(CARD_DELAY * 1e6))
    faulty_card = stand_in(devices=1, fault="kernel:50")  # In the self-test's first kernel.
    in_fours = ("--max-batch=4", "--max-batch-wait=60s")
    servers = {
        "mixed": Server("--store-bytes=400KiB", "--queue-jobs=4", "--audit-rate=1", *in_fours),
        "faulty": Server("--device=ascend", env=faulty_card),
        "shared": Server(f"--token-file={shared}/tokens", f"--data-dir={shared}/data"),
        "card": AscendServer(env=slow_card),
        **{wait: Server("--max-batch-wait", wait) for wait in ("100us", "5ms", "2s")},
    }
    with ExitStack() as stack:
        stubs = {
            instance: stack.enter_context(Stub(stack.enter_context(server).address))
            for instance, server in servers.items()
        }
        prometheus = stack.enter_context(scraping(servers, tmp_path_factory.mktemp("prometheus")))
        run_mixed_jobs(servers["mixed"], stubs["mixed"])
        run_tenants_jobs(servers["shared"])
        reports = {name: run_delayed_jobs(stubs[name], DELAYS[name]) for name in DELAYS}
        reports["card"].append(stubs["card"].Execute(solve_job([2.0], [4.0], lower=True)).report)
        for server in servers.values():
            wait_for_idle(server)
        prometheus.await_scrapes(len(servers))
        cpu_target = stubs["mixed"].info().cpu_target
        yield SimpleNamespace(prometheus=prometheus, reports=reports, cpu_target=cpu_target)


def interpolate(query, instance=".*"):
    """As Grafana would, with a window that holds the whole load."""
    values = {"job": "linalgd", "instance": instance, "__rate_interval": "10m"}
    return re.sub(r"\$(\w+)", lambda variable: values[variable[1]], query)


def show(scraped, title, instance=".*"):
    """What the panel would draw now, as {legend: value}."""
    shown = {}
    for target in PANELS[title]["targets"]:
        samples = scraped.prometheus.query(interpolate(target["expr"], instance))
        assert samples, f"{title}: no data for {target['expr']}"
        for labels, value in samples:
            legend = target["legendFormat"].replace("{{", "{").replace("}}", "}").format(**labels)
            assert legend not in shown, f"{title}: two series are called {legend}"
            shown[legend] = value
    return shown


@pytest.mark.parametrize("title", PANELS)
def test_every_query_of_the_panel_has_data(scraped, title):
    assert all(0 <= value < math.inf for value in show(scraped, title).values())


def test_the_variables_offer_the_job_and_its_replicas(scraped):
    offered = {}
    for variable in DASHBOARD["templating"]["list"]:
        if variable["type"] == "query":
            series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            samples = scraped.prometheus.query(interpolate(series))
            offered[variable["name"]] = {labels[label] for labels, _ in samples}
    assert offered == {"job": {"linalgd"}, "instance": {"mixed", "faulty", "shared", *DELAYS}}


def test_the_panels_show_what_happened(scraped):
    def on_mixed(title):
        (value,) = show(scraped, title, "mixed").values()
        return value

    assert show(scraped, "Replicas up") == {"Replicas up": 7}
    assert on_mixed("Replicas down") == on_mixed("Devices down") == 0
    assert on_mixed("Failed by the server") == pytest.approx(1 / 20)
    assert on_mixed("Queue full") == pytest.approx(2 / 20)
    assert on_mixed("Store hits") == pytest.approx(4 / 5)
    assert 0.5 < on_mixed("Store in use") <= 1
    assert on_mixed("Evictions") > 0
    assert on_mixed("Mean batch") > 1
    assert show(scraped, "Mean batch", "2s") == {"2s": pytest.approx(1)}
    assert show(scraped, "Fallbacks to the CPU").keys() == {"solve_triangular"}


def test_the_panels_show_audits_and_kernels_that_are_off(scraped):
    audits = show(scraped, "Audits by result", "mixed")
    assert audits["pass"] > audits["fail"] == 0
    assert show(scraped, "Failed audits") == {"Failed audits": 0}
    assert show(scraped, "Kernels switched off") == {"faulty ascend:0 solve_triangular": 1}
    assert show(scraped, "Replicas by SIMD target") == {scraped.cpu_target: 7}


def test_the_panels_tell_tenants_apart(scraped):
    def on_shared(title):
        return {legend: value for legend, value in show(scraped, title, "shared").items() if value}

    assert on_shared("Device time by tenant").keys() == {"search"}
    assert on_shared("Jobs by tenant").keys() == {"search"}
    # All of the time, with 3 of the weights' 5: `default` counts even without a token.
    assert on_shared("Share used, against weight") == {"search": pytest.approx(5 / 3)}
    assert on_shared("Store by tenant") == {"search": 128 << 10, "search limit": 1 << 20}
    wait_until(lambda: "search" in on_shared("Disk by tenant"), "the folder's bytes")
    assert on_shared("Disk by tenant") == {"search": 132 << 10, "search limit": 2 << 20}
    assert on_shared("Time in steps by operation").keys() == {"solve_triangular"}
    assert show(scraped, "Queue full by tenant", "mixed") == {"default": pytest.approx(2 / 20)}


def test_only_the_faulty_card_fires_an_alert_about_answers(scraped):
    firing = 'ALERTS{alertname=~"LinalgdAuditFailed|LinalgdKernelDisabled", alertstate="firing"}'
    ((alert, _),) = wait_until(lambda: scraped.prometheus.query(firing), "an alert")
    assert alert["alertname"] == "LinalgdKernelDisabled"
    assert (alert["instance"], alert["device"]) == ("faulty", "ascend:0")


@pytest.mark.parametrize(("instance", "phase"), DELAY_CASES)
def test_an_injected_delay_lands_in_its_bucket(scraped, instance, phase):
    series = f'linalgd_{phase}_duration_seconds_bucket{{instance="{instance}", op="argmin"}}'
    counts = {float(labels["le"]): count for labels, count in scraped.prometheus.query(series)}
    lowest = min(bound for bound, count in counts.items() if count)
    assert BOUNDS.index(lowest) - bucket(DELAYS[instance][phase]) in (0, 1)


@pytest.mark.parametrize(("instance", "phase"), DELAY_CASES)
def test_the_panels_agree_with_the_jobs_own_reports(scraped, instance, phase):
    seconds = seconds_in(phase, scraped.reports[instance])
    assert show(scraped, "The mean job's time", instance)[phase] == pytest.approx(seconds.mean())
    p99 = np.quantile(seconds, 0.99, method="inverted_cdf")
    shown = show(scraped, "p99 of each phase", instance)[phase]
    assert bisect.bisect_left(BOUNDS, shown) == bisect.bisect_left(BOUNDS, p99)


def test_a_slow_replica_stands_out(scraped):
    assert show(scraped, "p99 wait for a worker")["2s"] > 1
    median, tail = (show(scraped, f"{p} by operation", "2s") for p in ("p50", "p99"))
    assert 1 < median["argmin"] < tail["argmin"]


def test_every_record_has_data(scraped):
    for rule in rules("record"):
        wait_until(lambda name=rule["record"]: scraped.prometheus.query(name), rule["record"])


def test_every_name_and_label_value_in_a_rule_or_panel_exists(scraped):
    """A misspelt one is no error to Prometheus: the alert would just never fire."""
    queries = [rule["expr"] for rule in rules("expr")]
    queries += [target["expr"] for panel in PANELS.values() for target in panel["targets"]]
    pattern = r"\b((?:linalgd|process)_\w+|up\b)(?![\w:])(?:\{(.*?)\})?"
    for name, matchers in set(re.findall(pattern, interpolate(" ".join(queries)))):
        assert scraped.prometheus.query(f"{name}{{{matchers}}}"), name
        for label, choices in re.findall(r'(\w+)=~"(\w+(?:\|\w+)+)"', matchers):
            for choice in choices.split("|"):
                assert scraped.prometheus.query(f'{name}{{{label}="{choice}"}}'), choice
