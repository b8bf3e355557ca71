"""Runs without a GPU, whose collectives are spans on the host."""

import pytest

from tests.support import read, rows
from tests.timelines import as_json, frame, label, op, span, step

MS = 1000
STEPS = 6


def as_ranks(*events, size=None):
    return [
        as_json(own, distributedInfo={"rank": rank, "world_size": size or len(events)})
        for rank, own in enumerate(events)
    ]


def lockstep(size=2, layers=1, compute=10 * MS, transfer=200, chore=lambda rank, number, at: [], slower=None):
    """Each step has its chores, and then layers that end in an all-reduce."""
    events, now = [[] for _ in range(size)], 0
    for number in range(STEPS):
        began, chores = now, [chore(rank, number, now) for rank in range(size)]
        ready = [max((each["ts"] + each["dur"] for each in own), default=now) for own in chores]
        for _ in range(layers):
            lengths = [compute * (slower or {}).get(rank, 1) for rank in range(size)]
            now = max(map(sum, zip(ready, lengths, strict=True))) + transfer
            for rank, (own, at, length) in enumerate(zip(events, ready, lengths, strict=True)):
                shape = {"Input Dims": [[64]], "Input type": ["float"]}
                waited = now - at - length + rank  # the ends differ a little, as real ones do
                own += [
                    op("aten::mm", at, length),
                    span("user_annotation", "gloo:all_reduce", at + length, waited, 2, **shape),
                ]
            now += 10
            ready = [now] * size
        for own, done in zip(events, chores, strict=True):
            own += [*done, step(number, began, now - began)]
    return events


def pause(at, length, call="sleep"):
    return [frame("train.py:5", "tidy", at, length), span("python_function", f"<built-in function {call}>", at, length)]


def told(*ranks):
    [run] = read(*ranks).diagnose().runs
    return {finding.id: finding for finding in run.findings if finding.asks_for_action}


def test_one_long_wait_does_not_pass_for_a_difference_between_clocks():
    events = lockstep(layers=6, chore=lambda rank, _, at: pause(at, 300 * MS) * rank)
    for late in [event for event in events[1] if event["name"] == "gloo:all_reduce"][2::6]:
        late["dur"] += 2 * MS
    assert rows(read(*as_ranks(*events)), "SELECT collectives, unmatched FROM ranks") == [(30, 6)] * 2


def test_a_send_is_matched_with_its_receive_and_the_slow_stage_is_blamed():
    stages = lockstep(layers=4, transfer=50, slower={1: 3})
    for own, name in zip(stages, ("gloo:send", "gloo:recv"), strict=True):
        for event in own:
            event |= {"name": name, "tid": 1} if event["name"] == "gloo:all_reduce" else {}
    assert rows(read(*as_ranks(*stages)), "SELECT collectives, unmatched FROM ranks") == [(24, 0)] * 2
    late = told(*as_ranks(*stages))["straggler"]
    assert (late.ranks, late.culprits[0].name) == ([1], "aten::mm")
    # Evening out the stages would gain half of the wait.
    assert late.saving_low_ns <= STEPS * 4 * 10e6 <= late.saving_high_ns


def test_two_sends_that_end_together_are_no_pair():
    sends = [label("gloo:send", at * MS, 500) for at in range(5)]
    assert rows(read(*as_ranks(sends, [op("aten::mm", 600, 10), *sends])), "SELECT unmatched FROM ranks") == [(5,)] * 2


def test_many_small_messages_are_found():
    ranks = lockstep(layers=40, compute=100, transfer=500)
    [found] = told(*as_ranks(*ranks)).values()
    assert (found.id, found.query) == ("comm-exposed", "collectives") and "under 1 MB" in found.advice
    assert found.share == pytest.approx(500 / 610, abs=0.02)
    assert found.saving_ns == pytest.approx(STEPS * 40 * 500e3, rel=0.03)


def test_the_network_is_not_blamed_for_a_little_or_for_a_rank_that_is_missing():
    assert not told(*as_ranks(*lockstep(transfer=3 * MS)))
    assert not told(*as_ranks(*lockstep(transfer=30 * MS), size=3))


def test_ranks_that_take_turns_are_no_straggler():
    found = told(*as_ranks(*lockstep(3, chore=lambda rank, number, at: pause(at, 60 * MS) * (number % 3 == rank))))
    assert "straggler" not in found and "take turns" in found["comm-exposed"].advice


def test_a_late_rank_is_the_result_of_its_own_problem():
    ranks = as_ranks(*lockstep(chore=lambda rank, _, at: pause(at, 50 * MS, "collect") * rank))
    causes = {id_: finding.caused_by for id_, finding in told(*ranks).items()}
    assert [*causes.items()] == [("gc-pause", None), ("straggler", "gc-pause"), ("comm-exposed", "straggler")]
    assert [[step.id for step in trace.plan] for trace in read(*ranks).diagnose().traces] == [["gc-pause"]] * 2


def test_a_problem_that_all_ranks_have_makes_none_of_them_late():
    found = told(*as_ranks(*lockstep(slower={1: 4}, chore=lambda _, __, at: pause(at, 50 * MS, "collect"))))
    assert (found["straggler"].caused_by, found["gc-pause"].ranks) == (None, [0, 1])


def test_a_send_that_is_waited_for_later_is_no_waiting():
    sender, receiver, count = [], [], 8
    for at in range(0, count * 30 * MS, 30 * MS):
        sent = at + 29 * MS
        sender += [op("aten::mm", at, 5 * MS), *pause(at + 5 * MS, 23 * MS), op("c10d::send", sent, 50)]
        sender.append(label("gloo:send", sent + 50, count * 30 * MS + 100 - sent))
        waiting = [label("gloo:recv", at + 5 * MS, 24 * MS + 300)]
        waiting.append(
            span("python_function", "<built-in method wait of PyCapsule object>", at + 5 * MS + 5, 24 * MS + 300)
        )
        receiver += [op("aten::mm", at, 5 * MS), *waiting]
    ranks = as_ranks([*sender, op("aten::mm", count * 30 * MS, 10)], receiver)
    late = told(*ranks)["straggler"]
    assert (late.ranks, late.culprits[0].location) == ([0], "train.py:5 tidy")
    assert read(ranks[1]).diagnose().traces[0].budget[0].part == "collective"


def test_a_little_lateness_that_no_work_explains_is_only_a_remark():
    def ranks(late_by):
        events = lockstep(chore=lambda rank, _, at: [op("gap", at, late_by)] * rank)
        return as_ranks(*([e for e in own if e["name"] != "gap"] for own in events))

    assert "straggler" not in told(*ranks(2 * MS))
    assert told(*ranks(10 * MS))["straggler"].ranks == [1]
