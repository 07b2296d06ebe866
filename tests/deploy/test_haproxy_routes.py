"""The sample HAProxy configuration keeps a route on one replica until it is busy or down."""

from collections import Counter
from contextlib import ExitStack

import pytest

from support.checks import metric_sum, wait_for_metrics
from support.haproxy import haproxy
from support.messages import argmin_job
from support.protos import pb
from support.server import Server, wait_until
from support.stub import Stub

ROUTES = [f"{0x0419 * k:04x}" for k in range(60)]


@pytest.fixture(scope="module")
def replicas():
    with ExitStack() as stack:
        yield [stack.enter_context(Server()) for _ in range(3)]


@pytest.fixture
def stub(replicas, tmp_path):
    with haproxy(tmp_path, replicas) as address, Stub(address) as connected:
        yield connected


def on(route):
    return [("linalgd-route", route)]


def home(stub, route):
    return stub.GetServerInfo(pb.GetServerInfoRequest(), metadata=on(route)).instance_id


def instance_id(replica):
    with Stub(replica.address) as direct:
        return direct.info().instance_id


def open_streams(stack, stub, route, count):
    """To HAProxy, each is a call in flight."""
    with_route = stack.enter_context(Stub(stub.address, metadata=on(route)))
    for _ in range(count):
        stream = stack.enter_context(with_route.stream())
        assert stream.ask(1, argmin_job([3.0, 1])).reason == "OK"


def test_routes_are_shared_out_and_each_stays_put_while_another_has_calls(stub):
    homes = {route: home(stub, route) for route in ROUTES}
    shares = Counter(homes.values())
    assert len(shares) == 3 and min(shares.values()) >= 10
    with ExitStack() as stack:
        open_streams(stack, stub, ROUTES[0], 6)
        assert {route: home(stub, route) for route in ROUTES} == homes


def test_a_busy_route_spills_to_every_replica(replicas, stub):
    for replica in replicas:
        wait_for_metrics(replica, open_streams=0)

    def loads():
        return sorted(metric_sum(replica, "open_streams") for replica in replicas)

    with ExitStack() as stack:
        open_streams(stack, stub, ROUTES[0], 8)
        assert loads() == [0, 0, 8]
        open_streams(stack, stub, ROUTES[0], 30)
        # A share of those 30 is 10, and the bound is a quarter more, rounded up.
        assert loads()[0] > 0 and loads()[-1] <= 8 + 13


def test_only_a_stopped_replicas_routes_move(replicas, stub, tmp_path):
    homes, stopped = {route: home(stub, route) for route in ROUTES}, instance_id(replicas[0])
    try:
        assert replicas[0].stop() == 0
        log = tmp_path / "haproxy.log"
        wait_until(lambda: " routes/replica-1 is DOWN" in log.read_text(), "HAProxy's check")
        moved = {route for route in ROUTES if home(stub, route) != homes[route]}
        assert moved == {route for route in ROUTES if homes[route] == stopped} != set()
    finally:
        replicas[0].restart()
