"""A server that teams share, jobs that stay unfinished, and a reader for the lines about jobs."""

import json
import re
from contextlib import ExitStack, contextmanager

import numpy as np

from support.messages import argmin_job, chunked, job, step
from support.protos import pb
from support.secured import bearer
from support.server import Server, wait_until
from support.stub import Stub

SMALL = argmin_job([[3.0, 1, 2]])
TRACE_ID = "4bf92f3577b34da6a3ce929d0e0e4736"

_BARRIER_TAG = 1 << 60


def token_of(holder):
    return f"c41d9e07-{holder}-5b2a"


def traceparent(trace_id=TRACE_ID):
    return f"00-{trace_id}-00f067aa0ba902b7-01"


def token_lines(holders):
    return "".join(f"{token_of(holder)} {options}\n" for holder, options in holders.items())


class Teams:
    """`holders` gives the options on each token's line. `teams[holder]` is a stub with that token.

    with Teams(folder, {"search": "name=search", "root": "admin"}, "--streams", 1) as teams:
        teams["search"].put(x)
    """

    def __init__(self, folder, holders, *flags):
        self.file = folder / "tokens"
        self._write(token_lines(holders))
        self.server = Server("--token-file", self.file, *flags)
        self._stubs = {}
        self._stack = ExitStack()

    def __enter__(self):
        self._stack.enter_context(self.server)
        return self

    def __exit__(self, *exception):
        return self._stack.__exit__(*exception)

    def __getitem__(self, holder):
        if holder not in self._stubs:
            self._stubs[holder] = self.connect(holder)
        return self._stubs[holder]

    def connect(self, holder, **headers):
        metadata = [*bearer(token_of(holder)), *headers.items()]
        return self._stack.enter_context(Stub(self.server.address, metadata=metadata))

    def restart(self):
        self.server.restart()
        self._stubs.clear()

    def reload(self, holders):
        self.replace_file(token_lines(holders), "reloaded --token-file")

    def replace_file(self, text, awaited):
        """Returns the next line of the log that has `awaited`."""

        def lines():
            return [line for line in _whole_lines(self.server) if awaited in line]

        before = len(lines())
        self._write(text)
        return wait_until(lambda: lines()[before:], awaited)[0]

    def _write(self, text):
        draft = self.file.with_suffix(".new")
        draft.write_text(text)
        draft.replace(self.file)


def activity(stub):
    return stub.ListJobs(pb.ListJobsRequest())


def usage(stub, tenant):
    (found,) = (info for info in activity(stub).tenants if info.name == tenant)
    return found


def cancel(stub, job_id):
    return stub.CancelJob(pb.CancelJobRequest(id=job_id)).found


def wait_for_job(stub, **fields):
    """The first listed job that has these values, once there is one."""

    def matches():
        jobs = activity(stub).jobs
        return [j for j in jobs if all(getattr(j, name) == fields[name] for name in fields)]

    return wait_until(matches, f"a job with {fields}")[0]


def wait_for_no_jobs(stub):
    wait_until(lambda: not activity(stub).jobs, "every job to end")


def listing(stub, durable=False, page_size=0):
    """Every page's tensors."""
    request, tensors = pb.ListTensorsRequest(durable=durable, page_size=page_size), []
    for _ in range(100):
        page = stub.ListTensors(request)
        assert len(page.tensors) <= (page_size or 1000)
        tensors += page.tensors
        if not page.next_page_token:
            return tensors
        request.page_token = page.next_page_token
    raise AssertionError("the pages never end")


def hold(stream, tag, size=1, **fields):
    """Declares a job of `size` bytes and sends none of them. Returns its error, if it has one."""
    request = argmin_job(chunked(np.empty(size, "int8")))
    request.MergeFrom(pb.Job(**fields))
    stream.send_job(tag, request)
    # Refusals keep the order of their frames, so this one shows that the job has been dealt with.
    stream.send_job(_BARRIER_TAG, job({}, step("no_such_operation", "", "")))
    first = stream.answer()
    if first.tag == _BARRIER_TAG:
        return None
    assert (first.tag, stream.answer().tag) == (tag, _BARRIER_TAG)
    return first.error


def release(stream, tag, size=1):
    """Sends the bytes of a job that `hold` declared, and returns its answer."""
    stream.send_chunks(tag, bytes(size))
    return stream.answers(1)[tag]


def products(order, count, **fields):
    """A tiny request for `count` products of square matrices, one after another."""
    fill = step("fill", "zero", "x0", shape=[order, order])
    steps = [step("matmul", f"x0 x{k}", f"x{k + 1}") for k in range(count)]
    return job({"zero": np.float32(0)}, fill, *steps, **fields)


def endless(**fields):
    """It would take minutes, so it ends when it is cancelled."""
    return products(3000, 250, **fields)


@contextmanager
def submitted(stub, request):
    """The future of a call that is cancelled when the block ends."""
    call = stub.submit(request, timeout=None)
    try:
        yield call
    finally:
        call.cancel()


def _whole_lines(server):
    return server.log().split("\n")[:-1]


def _parse(line):
    if line.startswith("{"):
        return json.loads(line)
    head, _, rest = line.partition(" job_id=")
    _, level, message = head.split(maxsplit=2)
    pairs = re.findall(r'(\w+)=("(?:\\.|[^"\\])*"|\S+)', f"job_id={rest}")
    fields = {name: json.loads(text) if text[0] == '"' else text for name, text in pairs}
    numbers = {name: float(text) for name, text in fields.items() if name.endswith("_ms")}
    return fields | numbers | {"level": level, "message": message}


def job_lines(server):
    """The fields of each line about a job, in either format."""
    return [_parse(line) for line in _whole_lines(server) if "job_id" in line]


def job_line(server, job_id):
    """A job is logged before it is answered, and once."""
    (line,) = (line for line in job_lines(server) if line["job_id"] == job_id)
    return line
