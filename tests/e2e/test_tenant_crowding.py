"""However a tenant crowds the server, the others keep their shares."""

from contextlib import ExitStack

import grpc
import pytest

from support.checks import assert_error, assert_serving
from support.messages import MIB
from support.teams import SMALL, Teams, hold

HOLDERS = {"search": "name=search", "training": "name=training"}


@pytest.fixture
def teams(tmp_path):
    """Each tenant's share is 8 MiB."""
    with Teams(tmp_path, HOLDERS, "--queue-bytes", "16MiB", "--max-open-streams", 8) as running:
        yield running


def test_a_job_beyond_the_share_lets_its_own_tenants_small_jobs_in(teams):
    with teams["training"].stream() as stream:
        assert hold(stream, 1, 9 * MIB) is None
        assert_serving(teams["training"])


def test_a_job_beyond_the_share_leaves_half_of_anothers(teams):
    with teams["training"].stream() as large, teams["search"].stream() as other:
        assert_error(hold(large, 1, 14 * MIB), "TOO_LARGE")
        assert hold(large, 2, 10 * MIB) is None
        assert hold(other, 1, 3 * MIB) is None


def test_retries_of_a_job_beyond_the_share_leave_half_of_anothers(teams):
    with teams["training"].stream() as large, teams["search"].stream() as other:
        assert hold(other, 1, 6 * MIB) is None
        for tag in range(2):
            assert_error(hold(large, tag, 10 * MIB), "QUEUE_FULL")
        other.send_cancel(1)
        assert other.answer().reason == "CANCELLED"
        assert hold(other, 2, 3 * MIB) is None
        assert hold(large, 2, 10 * MIB) is None


def test_one_tenant_cannot_take_every_stream(teams):
    with ExitStack() as stack:
        for _ in range(8):
            try:
                stack.enter_context(teams["training"].stream()).ask(1, SMALL)
            except grpc.RpcError as refused:
                assert refused.details().startswith("QUEUE_FULL")
        assert stack.enter_context(teams["search"].stream()).ask(1, SMALL).reason == "OK"
