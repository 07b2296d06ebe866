"""Bearer tokens: who may call what, and the file that lists them."""

import subprocess
import time

import grpc
import numpy as np
import pytest

from support.checks import assert_mentions, assert_serving, metric_sum, refusal, wait_for_idle
from support.cli import Linalgctl
from support.messages import MIB, argmin_job, chunked, get_job, source
from support.protos import health_pb, pb, reflection_pb
from support.secured import ADMIN, USER, WRONG, bearer
from support.server import BIN_DIR, Server, run_linalgd, wait_until
from support.stub import Stub

UNAUTHENTICATED = grpc.StatusCode.UNAUTHENTICATED
JOB = argmin_job([3.0, 1, 2])
UNARY = {
    "ListJobs": pb.ListJobsRequest(),
    "CancelJob": pb.CancelJobRequest(id="0123456789ab"),
    "SolveTriangular": pb.SolveTriangularRequest(
        a=source([2.0]), b=source([4.0]), triangle=pb.TRIANGLE_LOWER
    ),
    "ArgMin": pb.ArgMinRequest(x=source([3.0, 1])),
    "Execute": JOB,
    "GetServerInfo": pb.GetServerInfoRequest(),
    "ListTensors": pb.ListTensorsRequest(),
    "DeleteTensor": pb.DeleteTensorRequest(id="sha256:" + "ab" * 32),
}
FOR_ADMINS = ("ListTensors", "DeleteTensor", "ListJobs", "CancelJob")
LIST_SERVICES = reflection_pb.ServerReflectionRequest(list_services="")


BAD_CREDENTIALS = [
    None,
    bearer(WRONG),
    bearer(USER[:-1]),
    bearer(USER + "0"),
    bearer(USER.upper()),
    bearer(f"{ADMIN} admin"),
    bearer("admin"),
    bearer("x" * 4000),
    [("authorization", "Bearer")],
    [("authorization", f"Basic {USER}")],
    [("token", USER)],
]


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    tokens = tmp_path_factory.mktemp("tokens") / "tokens"
    tokens.write_text(f"{USER}\n{ADMIN} admin\n")
    with Server("--token-file", tokens, "--log-level", "debug") as server:
        yield server


def rights(server, token):
    with Stub(server.address, metadata=bearer(token)) as stub:
        try:
            stub.resident_ids()
        except grpc.RpcError as failure:
            return {"UNAUTHENTICATED": None, "PERMISSION_DENIED": "user"}[failure.code().name]
    return "admin"


def test_every_call_refuses_a_missing_or_wrong_token(guarded):
    methods = {method.name for method in pb.DESCRIPTOR.services_by_name["Linalg"].methods}
    assert methods == {*UNARY, "ExecuteStream"}
    done = metric_sum(guarded, "jobs_total", code="OK")
    for metadata in BAD_CREDENTIALS:
        with Stub(guarded.address, metadata=metadata) as stub:
            errors = [refusal(getattr(stub, name), request) for name, request in UNARY.items()]
            frames = iter([pb.StreamRequest(tag=1, job=JOB)])
            errors.append(refusal(next, stub.ExecuteStream(frames)))
            reflection = stub.ServerReflectionInfo(iter([LIST_SERVICES]))
            errors.append(refusal(next, reflection))
        for error in errors:
            assert (error.reason, error.code) == ("BAD_TOKEN", UNAUTHENTICATED.value[0]), metadata
            assert "token" in error.message
            assert not any(token[:-1] in error.message for token in (USER, ADMIN, WRONG))
    assert metric_sum(guarded, "jobs_total", code="OK") == done
    wait_for_idle(guarded)


def test_a_missing_token_is_told_from_a_wrong_one_and_both_are_counted(guarded):
    before = metric_sum(guarded, "rejected_total", reason="BAD_TOKEN")
    with Stub(guarded.address) as none, Stub(guarded.address, metadata=bearer(WRONG)) as wrong:
        assert refusal(none.Execute, JOB).message != refusal(wrong.Execute, JOB).message
        refusal(next, none.ExecuteStream(iter([])))
    assert metric_sum(guarded, "rejected_total", reason="BAD_TOKEN") == before + 3


def test_the_token_is_checked_before_the_request(guarded):
    """Or a stranger could tell a resident id from a missing one."""
    with Stub(guarded.address) as stub:
        assert refusal(stub.raw_call, "Execute", b"\xff").reason == "BAD_TOKEN"
        assert refusal(stub.Execute, get_job("sha256:" + "cd" * 32)).reason == "BAD_TOKEN"


def test_a_user_may_do_all_but_list_and_delete(guarded):
    with (
        Stub(guarded.address, metadata=bearer(USER)) as user,
        Stub(guarded.address, metadata=bearer(ADMIN)) as admin,
    ):
        for stub in (user, admin):
            assert_serving(stub)
            for name in UNARY.keys() - FOR_ADMINS:
                assert getattr(stub, name)(UNARY[name]).ByteSize()
            with stub.stream() as stream:
                assert stream.ask(1, JOB).arrays == [1]
            (listing,) = stub.ServerReflectionInfo(iter([LIST_SERVICES]))
            assert listing.list_services_response.service

        resident = user.put([41.0])
        delete = pb.DeleteTensorRequest(id=resident)
        for name, request in [
            *((name, UNARY[name]) for name in FOR_ADMINS),
            ("DeleteTensor", delete),
        ]:
            error = refusal(getattr(user, name), request)
            assert error.code == grpc.StatusCode.PERMISSION_DENIED.value[0]
            assert error.reason == "NOT_ADMIN" and "admin" in error.message
        assert resident in admin.resident_ids()
        admin.DeleteTensor(delete)
        assert refusal(user.get, resident).reason == "TENSOR_MISSING"


def test_health_and_the_http_port_need_no_token(guarded):
    with Stub(guarded.address) as stub:
        request, serving = health_pb.HealthCheckRequest(), health_pb.HealthCheckResponse.SERVING
        assert stub.Check(request).status == next(stub.Watch(request)).status == serving
    assert metric_sum(guarded, "build_info") == 1


def test_linalgctl(guarded, tmp_path):
    ctl = Linalgctl(guarded.address, tmp_path)
    for name, token in [("user", USER), ("admin", ADMIN), ("wrong", WRONG)]:
        (tmp_path / name).write_text(f"{token}\n")
    np.save(tmp_path / "x.npy", [3.0, 1, 2])
    np.save(tmp_path / "large.npy", np.arange(MIB))
    assert ctl.output("--token-file user argmin x.npy") == "1\n"
    assert ctl.output("--token-file user argmin large.npy") == "0\n"
    assert ctl.run("health")[0] == 0
    for command in ("argmin x.npy", "argmin large.npy", "info", "ls"):
        for option in ("", "--token-file wrong"):
            message = ctl.failure(f"{option} {command}")
            assert "token" in message and WRONG not in message
    resident = ctl.output("--token-file user put x.npy").strip()
    for command in ("ls", f"rm {resident}"):
        assert "admin" in ctl.failure(f"--token-file user {command}")
    assert resident in ctl.output("--token-file admin ls")
    ctl.output(f"--token-file admin rm {resident}")

    from_variable = Linalgctl(guarded.address, tmp_path, env={"LINALGD_TOKEN": USER})
    assert from_variable.output("argmin x.npy") == "1\n"
    status, _, message = ctl.run("--token-file absent info")
    assert status != 0
    assert_mentions(message, "absent")


def test_neither_the_debug_log_nor_the_metrics_have_a_token_or_a_whole_id(guarded):
    missing = "sha256:" + "ef" * 32
    with Stub(guarded.address, metadata=bearer(ADMIN)) as stub, stub.stream() as stream:
        resident = stub.put([43.0])
        assert stream.ask(1, get_job(resident)).arrays == [43]
        assert stream.ask(2, get_job(missing)).reason == "TENSOR_MISSING"
        stream.send_job(3, argmin_job(chunked(np.zeros(4))))
        refusal(stub.get, missing)
        refusal(stub.DeleteTensor, pb.DeleteTensorRequest(id=missing))
        stub.DeleteTensor(pb.DeleteTensorRequest(id=resident))
        info = str(stub.info())
    assert [rights(guarded, token) for token in (USER, WRONG)] == ["user", None]
    wait_for_idle(guarded)
    public = guarded.log() + str(guarded.metrics()) + info
    for secret in (USER, ADMIN, WRONG, resident[7:], missing[7:]):
        assert secret not in public


def test_a_token_file_as_an_editor_saves_it(serve, tmp_path):
    text = f"\ufeff{USER}\r\n\r\n# {WRONG}\r\n  {ADMIN}\tADMIN  \r\nlast"
    (tmp_path / "tokens").write_bytes(text.encode())
    server, _ = serve(env={"LINALGD_TOKEN_FILE": str(tmp_path / "tokens")})
    found = [rights(server, token) for token in (USER, ADMIN, "last", WRONG, "#")]
    assert found == ["user", "admin", "user", None, None]


def test_a_bad_token_file_stops_the_start_and_names_the_line_but_not_the_token(tmp_path):
    path = tmp_path / "tokens"
    for line in (f"{USER} root", f"{USER} admin please", f'"{USER}"', f"{USER}é", f"admin {USER}"):
        path.write_text(f"# Ours\n{ADMIN} admin\n{line}\n", "utf-8")
        status, output = run_linalgd("--token-file", path)
        assert status != 0, line
        assert_mentions(output, f"{path}:3")
        assert USER not in output and ADMIN not in output
    (tmp_path / "empty").touch()
    (tmp_path / "comments").write_text("# None yet\n\n")
    for unusable in (tmp_path / "empty", tmp_path / "comments", tmp_path / "absent", tmp_path):
        status, output = run_linalgd("--token-file", unusable)
        assert status != 0
        assert_mentions(output, unusable)


@pytest.mark.full
def test_a_changed_token_file_takes_effect_and_a_bad_one_does_not(serve, tmp_path):
    path = tmp_path / "tokens"

    def replace(text):
        (tmp_path / "next").write_text(text)
        (tmp_path / "next").replace(path)

    replace(f"{USER}\n{ADMIN} admin\n")
    server, _ = serve("--token-file", path)
    replace(f"{WRONG}\n{USER} admin\n")
    wait_until(lambda: rights(server, WRONG) or time.sleep(0.05), "the new token")
    assert [rights(server, token) for token in (USER, ADMIN)] == ["admin", None]

    replace(f"{ADMIN}\n{USER} root\n")
    wait_until(lambda: f"{path}:2" in server.log(), "the warning")
    assert [rights(server, token) for token in (USER, WRONG, ADMIN)] == ["admin", "user", None]
    assert not any(token in server.log() for token in (USER, ADMIN, WRONG))


@pytest.mark.parametrize("variable", ["LINALGD_TOKEN_FILE", "LINALGD_TLS_CLIENT_CA"])
def test_an_empty_variable_does_not_turn_a_safeguard_off(variable):
    command = [BIN_DIR / "linalgd", "--listen", "127.0.0.1:0", "--http-listen", "127.0.0.1:0"]
    ended = subprocess.run(command, env={variable: ""}, capture_output=True, text=True, timeout=30)
    assert ended.returncode == 2
    assert f"{variable} is empty" in ended.stderr
