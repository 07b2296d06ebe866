"""To every tenant, another's tensors and jobs are exactly like those that nobody has."""

import itertools
from functools import partial

import numpy as np
import pytest

from support.checks import assert_error, assert_same_bits, outcome, refusal
from support.ids import append_id, plain_id
from support.messages import append_job, argmin_job, get_job, job, put_job, solve_job, source
from support.protos import pb
from support.server import Server, wait_until
from support.stub import Stub
from support.teams import (
    Teams,
    activity,
    cancel,
    hold,
    listing,
    release,
    usage,
    wait_for_job,
)

HOLDERS = {
    "search": "name=search",
    "search2": "name=search",
    "training": "name=training",
    "ranking": "admin name=ranking",
    "plain": "",
    "root": "admin",
}
PRELOADED = np.array([[2.0, 0], [1, 4]])
ROW = np.array([[5.0, 6]])

_numbers = itertools.count(10)


def fresh():
    """A triangular matrix that no test has used."""
    return np.array([[next(_numbers), 0], [1, 2.0]])


def delete(stub, tensor_id, **fields):
    return stub.DeleteTensor(pb.DeleteTensorRequest(id=tensor_id, **fields))


def owners(stub, tensor_id, durable=False):
    return [tensor.tenant for tensor in listing(stub, durable) if tensor.id == tensor_id]


@pytest.fixture(scope="module")
def preload(tmp_path_factory):
    folder = tmp_path_factory.mktemp("preload")
    np.save(folder / "factor.npy", PRELOADED)
    return ("--preload", folder)


@pytest.fixture(scope="module")
def in_memory(tmp_path_factory, preload):
    with Teams(tmp_path_factory.mktemp("memory"), HOLDERS, *preload) as teams:
        yield teams


@pytest.fixture(scope="module")
def on_disk(tmp_path_factory, preload, module_folder):
    with Teams(tmp_path_factory.mktemp("disk"), HOLDERS, *preload, *module_folder.flags) as teams:
        yield teams


@pytest.fixture(scope="module")
def tokenless(on_disk, module_folder):
    """A stub of a replica that has the same data folder and no token file."""
    with Server(*module_folder.flags) as server, Stub(server.address) as stub:
        yield stub


@pytest.fixture(params=[False, True], ids=["memory", "disk"])
def durable(request):
    return request.param


@pytest.fixture
def teams(request, durable):
    return request.getfixturevalue("on_disk" if durable else "in_memory")


def refused(call, *requests):
    errors = [refusal(call, request) for request in requests]
    for error in errors:
        error.ClearField("job_id")
    return errors


def jobs_that_name(tensor_id):
    return [
        get_job(tensor_id),
        put_job(tensor_id),
        append_job(tensor_id, ROW),
        append_job(ROW, tensor_id),
        solve_job(tensor_id, np.ones(7, "int8"), lower=True),  # Nor may its type or shape show.
    ]


def probe_solve(stub, tensor_id, _):
    request = partial(pb.SolveTriangularRequest, triangle=pb.TRIANGLE_LOWER)
    own, other = source(PRELOADED), source(tensor_id)
    return refused(stub.SolveTriangular, request(a=other, b=own), request(a=own, b=other))


def probe_stream(stub, tensor_id, _):
    with stub.stream() as stream:
        errors = [stream.ask(0, request).error for request in jobs_that_name(tensor_id)]
    for error in errors:
        error.ClearField("job_id")
    return errors


def probe_list(stub, tensor_id, _):
    def page(durable, token):
        request = pb.ListTensorsRequest(durable=durable, page_token=token)
        return outcome(stub.ListTensors, request)

    tokens = ("", tensor_id[:-1], tensor_id, f"{tensor_id}/s")
    return [page(durable, token) for durable in (False, True) for token in tokens]


def probe_delete(stub, tensor_id, _):
    requests = [
        pb.DeleteTensorRequest(id=tensor_id, durable=durable, tenant=tenant)
        for durable in (False, True)
        for tenant in ("", "search")
    ]
    return refused(stub.DeleteTensor, *requests)


def probe_jobs(stub, *_):
    reason, reply = outcome(activity, stub)
    return reason, reply and (
        list(reply.jobs),
        [(t.name, t.store_bytes, t.disk_bytes, t.jobs_admitted) for t in reply.tenants],
    )


# What a stranger learns from each RPC, given a tensor's id and a job's.
PROBES = {
    "SolveTriangular": probe_solve,
    "ArgMin": lambda stub, x, _: refused(stub.ArgMin, pb.ArgMinRequest(x=source(x))),
    "Execute": lambda stub, x, _: refused(stub.Execute, *jobs_that_name(x)),
    "ExecuteStream": probe_stream,
    "ListTensors": probe_list,
    "DeleteTensor": probe_delete,
    "GetServerInfo": lambda stub, *_: stub.info(),
    "ListJobs": probe_jobs,
    "CancelJob": lambda stub, _, job_id: outcome(cancel, stub, job_id),
}


def test_every_rpc_has_a_probe():
    assert set(PROBES) == set(pb.DESCRIPTOR.services_by_name["Linalg"].methods_by_name)


def assert_hidden(owner, stranger, durable):
    def probe(*ids):
        return {rpc: ask(stranger, *ids) for rpc, ask in PROBES.items()}

    x = fresh()
    nobodys = probe(plain_id(x), "0" * 12)
    for rpc in ("SolveTriangular", "ArgMin", "Execute", "ExecuteStream"):
        for error in nobodys[rpc]:
            assert_error(error, "TENSOR_MISSING")

    tensor_id = owner.put(x, durable)
    with owner.stream() as stream:
        assert hold(stream, 1) is None
        ids = (tensor_id, wait_for_job(owner).id)
        assert probe(*ids) == nobodys
        assert_same_bits(owner.get(tensor_id), x)
        if durable:
            owner.delete(tensor_id)
            assert probe(*ids) == nobodys
            assert_same_bits(owner.get(tensor_id), x)
        assert release(stream, 1).reason == "OK"


@pytest.mark.parametrize(
    ("owner", "stranger"),
    [("search", "training"), ("search", "plain"), ("search", "ranking"), ("root", "training")],
)
def test_anothers_id_is_like_one_that_nobody_has(teams, durable, owner, stranger):
    assert_hidden(teams[owner], teams[stranger], durable)


def test_a_replica_with_no_token_file_sees_no_named_tenant(on_disk, tokenless):
    assert_hidden(on_disk["search"], tokenless, durable=True)


def test_a_replica_with_no_token_file_is_the_default_tenant(on_disk, tokenless):
    x = fresh()
    tensor_id = tokenless.put(x, durable=True)
    assert_same_bits(on_disk["plain"].get(tensor_id), x)
    assert_error(refusal(on_disk["search"].get, tensor_id), "TENSOR_MISSING")


@pytest.mark.parametrize("keep_durably", [False, True])
def test_a_put_of_what_another_has_looks_fresh(on_disk, keep_durably):
    stub = on_disk["training"]

    def observe(x):
        before = usage(stub, "training")
        shortcut = refusal(stub.Execute, put_job(plain_id(x), keep_durably)).reason
        result = stub.Execute(put_job(x, keep_durably))
        after = usage(stub, "training")
        (kept,) = result.kept
        assert kept.id == plain_id(x)
        kept.ClearField("id")
        growth = (after.store_bytes - before.store_bytes, after.disk_bytes - before.disk_bytes)
        return shortcut, kept, growth, owners(stub, plain_id(x), durable=True)

    known = fresh()
    on_disk["search"].put(known, durable=True)
    on_disk["root"].put(known, durable=True)
    assert observe(known) == observe(fresh())


def test_tokens_with_one_name_are_one_tenant(teams, durable):
    x = fresh()
    tensor_id = teams["search"].put(x, durable)
    assert_same_bits(teams["search2"].get(tensor_id), x)
    teams["search2"].delete(tensor_id, durable)
    assert_error(refusal(teams["search"].get, tensor_id), "TENSOR_MISSING")


def test_deletion_is_by_tenant_and_id(teams, durable):
    x = fresh()
    for holder in ("search", "training"):
        parent = teams[holder].put(x, durable)
        child = teams[holder].append(parent, ROW, durable=durable)
    for tensor_id in (parent, child):
        teams["search"].delete(tensor_id, durable)
        assert_error(refusal(teams["search"].get, tensor_id), "TENSOR_MISSING")
        assert_error(refusal(teams["search"].delete, tensor_id, durable), "TENSOR_MISSING")
        if durable:
            teams["training"].delete(tensor_id)
    assert_same_bits(teams["training"].get(child), np.vstack([x, ROW]))
    assert_same_bits(teams["training"].get(parent), x)


def test_a_token_with_no_name_must_be_an_admins_to_manage(on_disk):
    stub = on_disk["plain"]
    tensor_id = stub.put(fresh())
    for call in (
        stub.resident_ids,
        partial(stub.delete, tensor_id),
        partial(stub.put, fresh(), durable=True),
        partial(activity, stub),
        partial(cancel, stub, "0" * 12),
    ):
        assert_error(refusal(call), "NOT_ADMIN")


@pytest.mark.parametrize("page_size", [1, 2, 3])
def test_pages_give_each_tensor_once(teams, durable, page_size):
    everyones = fresh()
    for holder in ("search", "training", "ranking", "root"):
        teams[holder].put(everyones, durable)
    own = teams["ranking"].put(fresh(), durable)

    for holder in ("ranking", "root"):
        whole = listing(teams[holder], durable)
        assert listing(teams[holder], durable, page_size) == whole
        keys = [(tensor.id, tensor.tenant) for tensor in whole]
        assert keys == sorted(set(keys))
        assert (own, "ranking") in keys
    seen = listing(teams["ranking"], durable)
    assert {tensor.tenant for tensor in seen if not tensor.preloaded_names} == {"ranking"}
    expected = ["", "ranking", "search", "training"]
    assert owners(teams["root"], plain_id(everyones), durable) == expected


def test_an_admin_with_no_name_reads_and_deletes_anyones(teams, durable):
    x, root = fresh(), teams["root"]
    tensor_id = teams["search"].put(x, durable)
    if durable:
        teams["search"].delete(tensor_id)
    assert_same_bits(root.get(tensor_id), x)
    assert owners(root, tensor_id) == ["search"]
    assert_error(refusal(teams["plain"].get, tensor_id), "TENSOR_MISSING")
    assert_error(refusal(root.delete, tensor_id, durable), "TENSOR_MISSING")
    delete(root, tensor_id, durable=durable, tenant="search")
    assert_error(refusal(teams["search"].get, tensor_id), "TENSOR_MISSING")


def test_an_admin_deletes_only_its_own_unless_it_says_whose(teams, durable):
    x, root = fresh(), teams["root"]
    for holder in ("search", "training", "root"):
        tensor_id = teams[holder].put(x, durable)
    remove = partial(delete, root, tensor_id, durable=durable)
    remove()
    assert owners(root, tensor_id, durable) == ["search", "training"]
    assert_error(refusal(remove), "TENSOR_MISSING")
    assert_error(refusal(partial(remove, tenant="ranking")), "TENSOR_MISSING")
    assert_error(refusal(partial(remove, tenant="../search")), "BAD_REQUEST", "tenant")
    remove(tenant="training")
    assert owners(root, tensor_id, durable) == ["search"]


def test_what_an_admin_keeps_of_anothers_outlives_the_original(teams, durable):
    x, search, root = fresh(), teams["search"], teams["root"]
    parent = search.put(x, durable)
    child = search.append(parent, ROW, durable=durable)
    assert root.put(child, durable) == child
    longer = root.append(child, 2 * ROW, durable=durable)
    assert_error(refusal(search.get, longer), "TENSOR_MISSING")
    own = search.append(child, 3 * ROW, durable=durable)
    assert_same_bits(search.get(own), np.vstack([x, ROW, 3 * ROW]))
    for tensor_id in (parent, child, own):
        search.delete(tensor_id, durable)
    if durable:
        root.delete(child)
        root.delete(longer)
    assert_same_bits(teams["plain"].get(longer), np.vstack([x, ROW, 2 * ROW]))


@pytest.mark.parametrize("holder", ["search", "ranking", "root"])
def test_preloaded_tensors_are_everyones(teams, holder):
    stub, tensor_id = teams[holder], plain_id(PRELOADED)
    for reference in ("@factor", tensor_id):
        assert_same_bits(stub.get(reference), PRELOADED)
    assert [t.preloaded_names for t in listing(stub) if t.id == tensor_id] == [["factor"]]
    assert_error(refusal(stub.delete, tensor_id), "BAD_REQUEST", "preloaded")


def test_an_append_to_a_preloaded_tensor_is_its_makers_alone(teams, durable):
    rows = {holder: fresh() for holder in ("search", "training", "root")}
    ids = {
        holder: teams[holder].append("@factor", rows[holder], durable=durable) for holder in rows
    }
    for holder, tensor_id in ids.items():
        whole = np.vstack([PRELOADED, rows[holder]])
        assert tensor_id == append_id(whole, 2)
        if durable:
            teams[holder].delete(tensor_id)
        assert_same_bits(teams[holder].get(tensor_id), whole)
        assert_error(refusal(teams["ranking"].get, tensor_id), "TENSOR_MISSING")
    assert_same_bits(teams["ranking"].get("@factor"), PRELOADED)


def test_jobs_are_listed_and_cancelled_by_their_tenant_or_an_admin_with_no_name(in_memory):
    teams = in_memory
    with teams["search"].stream() as search, teams["training"].stream() as training:
        assert hold(search, 1, priority=pb.PRIORITY_LOW) is None
        assert hold(training, 1) is None
        seen = activity(teams["search2"])
        (own,) = seen.jobs
        assert (own.tenant, own.state, own.priority) == ("search", "uploading", pb.PRIORITY_LOW)
        assert own.steps == "argmin(int8[1])" and "127.0.0.1" in own.peer and own.age_seconds > 0
        assert [(t.name, t.jobs_admitted) for t in seen.tenants] == [("search", 1)]
        everything = activity(teams["root"])
        assert [j.tenant for j in everything.jobs] == ["search", "training"]
        assert [t.name for t in everything.tenants] == ["default", "ranking", "search", "training"]

        cancellers = [(teams["search2"], search), (teams["root"], training)]
        for (stub, stream), listed in zip(cancellers, everything.jobs, strict=True):
            assert cancel(stub, listed.id)
            error = stream.answers(1)[1].error
            assert_error(error, "CANCELLED", "linalgctl cancel")
            assert error.job_id == listed.id
            assert not cancel(stub, listed.id)


def test_tenants_share_a_batch_only_on_preloaded_and_inline_inputs(tmp_path, preload):
    own = np.array([[3.0, 0, 0], [1, 2, 0], [1, 1, 1]])
    cases = {
        "preloaded": (solve_job("@factor", [2.0, 5], lower=True), 4),
        "inline": (argmin_job(np.ones((2, 5))), 4),
        "own": (solve_job(plain_id(own), [3.0, 3, 3], lower=True), 2),
        "own-unshared": (argmin_job(plain_id(own)), 2),
        "own-beside-preloaded": (solve_job("@factor", plain_id(PRELOADED + 1), lower=False), 2),
    }
    # Each case has two tenants to itself, so that neither has used more time than the other.
    holders = {f"{case}-{k}": case for case in cases for k in (1, 2)}
    options = {holder: f"name={holder}" for holder in holders} | {"root": "admin"}
    with Teams(tmp_path, options, *preload, "--max-batch-wait", "60s") as teams:
        calls = []
        for holder, case in holders.items():
            if case.startswith("own"):
                teams[holder].Execute(job({"a": own, "b": PRELOADED + 1}, keeps="a b"))
            calls += [(case, teams[holder].submit(cases[case][0])) for _ in range(2)]

        def all_queued():
            return [j.state for j in activity(teams["root"]).jobs] == ["queued"] * len(calls)

        wait_until(all_queued, "every job to be queued")
        teams.server.terminate()  # It launches whatever waits for company.
        sizes = {(case, call.result().report.batch_size) for case, call in calls}
    assert sizes == {(case, size) for case, (_, size) in cases.items()}
