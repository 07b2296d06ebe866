"""With affinity, the jobs on one tensor go to one replica, unless it is busy or down."""

import hashlib
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from python.mock_server import ANSWER, MockServer
from support.certificates import Authority
from support.checks import metric_sum, wait_for_metrics
from support.name_server import NameServer
from support.protos import pb
from support.replicas import three_replicas
from support.sdk import MIB, bytes_received, jobs_done, port_of, raises
from support.secured import tls_flags
from support.server import wait_until


def route(key):
    return hashlib.sha256(key.encode()).hexdigest()[:4]


def ranked(servers, key):
    def digest(server):
        return hashlib.sha256(f"{route(key)} {server.address}".encode()).digest()

    return sorted(servers, key=digest, reverse=True)


def misses(servers):
    return sum(metric_sum(server, "jobs_total", code="NOT_FOUND") for server in servers)


def test_each_tensor_lives_on_its_own_replica_alone(connect, replicas):
    servers, address = replicas
    writer, reader = connect(address, affinity=True), connect(address, affinity=True)
    handles = [writer.put([value, 0]) for value in range(1, 31)]
    assert [reader.argmin(handle) for handle in handles] == [1] * 30
    assert [reader.argmin(handle.id) for handle in handles] == [1] * 30
    assert misses(servers) == 0
    for server in servers:
        own = sorted(handle.id for handle in handles if ranked(servers, handle.id)[0] is server)
        assert [tensor.id for tensor in connect(server).tensors()] == own
    assert len(reader.tensors()) == 30


def test_what_grows_from_a_tensor_stays_with_it(connect, replicas):
    servers, address = replicas
    client = connect(address, affinity=True)
    base = handle = client.put(np.zeros(MIB // 8))
    for value in range(10):
        job = client.job()
        computed = job.keep(job.negative(client.append(handle, [value])))
        job.run()
        handle = pickle.loads(pickle.dumps(computed))
    assert client.get(handle)[-1] == -9
    home, *others = ranked(servers, base.id)
    assert bytes_received(home) == MIB + 10 * 8
    assert [jobs_done(server) for server in others] == [0, 0]


def test_a_replica_that_is_down_is_passed_over_until_it_returns(connect, replicas):
    servers, address = replicas
    client = connect(address, affinity=True)
    handle = client.put([2, 1])
    home, second, third = ranked(servers, handle.id)
    home.kill()
    assert [client.argmin(handle) for _ in range(5)] == [1] * 5
    assert (jobs_done(second), jobs_done(third)) == (5, 0)
    home.restart()
    wait_until(lambda: client.argmin(handle) and jobs_done(home), "the replica's return")


def test_a_hot_tensor_spills_to_the_next_replica(serve, connect):
    servers = [serve("--max-batch-wait", "20s") for _ in range(3)]
    handle = [connect(server).put([[2.0]]) for server in servers][-1]
    client, order = connect(*servers, affinity=True), ranked(servers, handle.id)
    with ThreadPoolExecutor(26) as pool:
        try:
            for place, queued in [*((p, n) for p in range(3) for n in range(1, 9)), (0, 9), (1, 9)]:
                pool.submit(client.solve_triangular, handle, [1.0])
                wait_for_metrics(order[place], queue_jobs=queued)
            assert [metric_sum(server, "queue_jobs") for server in order] == [9, 9, 8]
        finally:
            client.close()


def test_a_bare_id_is_looked_for_on_every_replica(serve, connect):
    servers = [serve() for _ in range(3)]
    client = connect(*servers, affinity=True)
    ids = [connect(servers[-1]).put([index, 9]).id for index in range(4)]
    assert [client.argmax(id) for id in ids] == [1] * 4
    before = misses(servers)
    with raises("TENSOR_MISSING"):
        client.argmax("sha256:" + "0" * 64)
    assert misses(servers) - before == 3


def test_the_route_is_that_of_the_largest_resident_input(serve, connect, tmp_path):
    np.save(tmp_path / "a.npy", np.zeros(50))
    real = connect(serve("--preload", tmp_path))
    small, large, named = real.put(np.zeros(1)), real.put(np.zeros(9)), real.named("a")
    grown = real.append(small, large)
    with MockServer(*[ANSWER] * 5, [pb.StreamResponse(result=ANSWER)], ANSWER) as mock:
        client = connect(mock, affinity=True, token="secret")
        client.concatenate([small, large, np.zeros(99)])
        client.concatenate([large, grown])
        client.concatenate([large, named])
        client.concatenate([large, small.id])
        client.argmin([1])
        client.add(large, np.zeros(100_000))
        connect(mock).argmin(large)
    keys = [large.id, small.id, "a", small.id, None, large.id, None]
    assert [sent.get("linalgd-route") for sent in mock.metadata] == [k and route(k) for k in keys]
    assert all(sent["authorization"] == "Bearer secret" for sent in mock.metadata[:-1])


def test_a_names_addresses_come_and_go(connect, monkeypatch):
    monkeypatch.setattr("linalgd._replica_group._LOOK_UP_PAUSE", 0.05)
    with three_replicas("commas") as (servers, _), NameServer("127.0.0.1", denials=1) as names:
        client = connect(names.address(port_of(servers[0])), affinity=True)
        ids = [connect(server).info().instance_id for server in servers]

        def reached():
            return {client.info().instance_id for _ in range(6)}

        assert reached() == {ids[0]}
        names.hosts = ("127.0.0.2", "127.0.0.3")
        wait_until(lambda: reached() == set(ids[1:]), "the new addresses")
        names.denials = 1000
        wait_until(lambda: reached() and names.denials < 999, "failed look-ups")
        assert reached() == set(ids[1:])


def test_a_name_that_the_system_resolves(connect, server):
    client = connect(f"localhost:{port_of(server)}", affinity=True)
    assert [client.argmin(client.put([value, 0])) for value in range(1, 9)] == [1] * 8


def test_tls_checks_the_name_and_not_the_address(serve, connect, tmp_path):
    authority = Authority(tmp_path, "ours")
    server = serve(*tls_flags(authority.issue("server", valid_for="DNS:linalgd.test")))
    options = {"ca": authority.cert, "affinity": True}
    with NameServer("127.0.0.1") as names:
        assert connect(names.address(port_of(server)), **options).argmin([2, 1]) == 1
        with raises("UNREACHABLE", "not for this address"):
            connect(names.address(port_of(server), "other.test"), **options).argmin([2, 1])
