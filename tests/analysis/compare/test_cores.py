"""The two sides of a diff are worked out at once. The runs are simulated."""

import pytest

import traceq
from tests.batch.piles import TABLE
from traceq.runtime import cores


def test_two_cores_give_the_diff_of_one_and_leave_the_traces_usable_after_an_error(monkeypatch):
    def diff(share, **options):
        monkeypatch.setattr(cores, "share", share)
        return traceq.diff(before, after, **options).to_dict()

    log = "".join(f"step {n}: step time 0.2{n % 3}s\n" for n in range(30))
    with traceq.loads(log + TABLE) as before, traceq.loads(log.replace("0.2", "0.3")) as after:
        with pytest.raises(traceq.UsageError, match="has no part 7"):
            diff(2, before_part=7)
        assert diff(2) == diff(1)
        assert diff(2)["verdict"] == "slower"
