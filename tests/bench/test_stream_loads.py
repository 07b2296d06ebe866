"""The loads of the tenants suite count what was done, and hide no wrong answer or refusal."""

import pytest

from bench.known_jobs import Known, product
from bench.stream_loads import Record, closed_loop, open_loop
from bench.timing import WrongAnswer
from support.protos import pb
from support.server import Server
from support.stream import Answer
from support.stub import Stub


def test_a_job_that_straddles_an_end_counts_in_part():
    record = Record(sent=[0], done=[2, 4, 8])
    assert record.rate(1, 6) == pytest.approx((0.5 + 1 + 0.5) / 5)


def test_a_refusal_is_counted_where_expected_and_is_otherwise_wrong():
    record, refusal = Record(), Answer(1, error=pb.Error(reason="QUEUE_FULL"))
    known = Known("work", None, None)
    record.note(known, refusal, may_be_refused=True)
    assert (record.refused, record.done) == (1, [])
    with pytest.raises(WrongAnswer, match="QUEUE_FULL"):
        record.note(known, refusal, may_be_refused=False)


def test_both_loops_notice_a_wrong_answer():
    with Server() as server, Stub(server.address) as stub:
        right = product(8).upload(stub)
        wrong = right._replace(expected=right.expected + 0.01)
        assert len(open_loop(stub, right, 1000, 5).latencies) == 5
        with pytest.raises(WrongAnswer):
            open_loop(stub, wrong, 1000, 5)
        with pytest.raises(WrongAnswer), closed_loop(stub, [right, wrong]):
            pass
