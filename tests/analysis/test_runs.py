"""A run gets one answer, and its ranks are replayed together."""

import json
from dataclasses import replace

import pytest

from benchmarks.replay import CHANGES, PARALLELISMS, replay_error
from sample_traces.programs.simulated_ranks import Job
from tests.batch.piles import rank as rank_of_two
from tests.batch.piles import run as command
from tests.support import corpus, read, rows
from tests.timelines import label
from traceq.analysis.triage import triage
from traceq.runtime import cores


@pytest.mark.parametrize("parallelism", PARALLELISMS)
@pytest.mark.parametrize("change", CHANGES)
def test_a_run_is_replayed_to_within_three_percent(parallelism, change):
    assert replay_error(parallelism, change) <= 0.03


@pytest.fixture(scope="module")
def late():
    job = Job("data", size=8, chores_us={5: 9000, 2: 2000})
    slow_us, traces = job.run()
    return read(*traces), slow_us, replace(job, chores_us={2: 2000}).run()[0]


def test_mending_a_straggler_gains_only_up_to_the_next(late):
    traces, slow_us, fast_us = late
    diagnosis = traces.diagnose()
    [run] = diagnosis.runs
    assert (run.findings[0].id, run.findings[0].ranks) == ("straggler", [5])
    assert run.findings[0].saving_ns / 1000 == pytest.approx(slow_us - fast_us, abs=0.03 * slow_us)
    assert all(
        f.saving_ns < 0.05e3 * slow_us for trace in diagnosis.traces for f in trace.findings if f.id == "comm-exposed"
    )


def test_eight_ranks_fit_one_screen_and_one_group(late):
    traces, *_ = late
    diagnosis = traces.diagnose()
    [run] = diagnosis.to_dict()["runs"]
    assert (run["world_size"], run["ranks"], run["missing_ranks"], run["verdict"]) == (8, [*range(8)], [], "problems")
    assert run["headline"].startswith("Rank 5 keeps the others waiting") and "train.py:9 chore" in run["headline"]
    assert len(str(diagnosis).splitlines()) <= 40 and str(diagnosis).count("↳ As a result: Collectives") == 1
    [group] = triage(diagnosis, traces.trace_set.sightings, []).groups
    assert (group.id, len(group.sources), group.headline) == ("straggler", 1, run["headline"])


def test_missing_ranks_are_stated():
    _, traces = Job("data").run()
    [run] = read(*traces[:2]).diagnose().runs
    assert run.missing_ranks == [2, 3] and "This is 2 of 4 ranks" in run.headline


def test_a_collective_is_timed_by_the_rank_that_came_last():
    traces = read(*Job("tensor", steps=1, slow_gpus={2: 3}).run()[1])
    sql = "SELECT DISTINCT kind, process_group, group_size, bytes, round(bus_gb_per_s) FROM collectives"
    assert rows(traces, sql) == [("all_reduce", "0-3", 4, 20_000_000, 150)]
    waits = dict(rows(traces, "SELECT rank, median(wait_ns) FROM collectives GROUP BY rank"))
    assert waits[2] == 0 and waits[0] == pytest.approx(1e6, rel=0.1)


def test_pairs_of_a_pipeline_have_a_bandwidth_and_a_group_that_lacks_ranks_has_none():
    sql = "SELECT DISTINCT kind, round(bus_gb_per_s) FROM collectives"
    assert rows(read(*Job("pipeline", steps=1).run()[1]), sql) == [("send_recv", 100)]
    assert rows(read(*Job("tensor", steps=1).run()[1][:3]), sql) == [("all_reduce", None)]


@pytest.mark.parametrize(
    ("changes", "causes", "advice"),
    [
        ({"transfer_us": 30_000}, ["comm-slow"], "not sockets"),
        ({"transfer_us": 900, "bytes": 4000}, ["comm-exposed"], "messages under 1 MB"),
        ({"slow_gpus": {1: 30}}, ["straggler"], "Even out the work"),
    ],
)
def test_a_slow_link_is_told_from_small_messages_and_from_waiting(changes, causes, advice):
    [run] = read(*Job("tensor", **changes).run()[1]).diagnose().runs
    found = [finding for finding in run.findings if finding.asks_for_action and not finding.caused_by]
    assert [finding.id for finding in found] == causes and advice in found[0].advice


def test_a_name_that_differs_between_ranks_is_no_culprit():
    def with_graph(rank, text):
        trace = json.loads(text)
        trace["traceEvents"].append(label(f"## Call CompiledFxGraph {str(rank) * 52} ##", 9500, 3000, thread=2))
        return json.dumps(trace)

    traces = map(with_graph, range(4), Job("data", chores_us={1: 5000}).run()[1])
    straggler = read(*traces).diagnose().runs[0].findings[0]
    assert [culprit.name for culprit in straggler.culprits] == ["chore"]
    assert "the latest rank in 4 of 4 steps" in straggler.explanation


def test_a_rank_that_only_waits_does_not_fail_a_check():
    assert command("check", corpus("recorded/ddp-late-rank-slow"), "--accept", "straggler").exit_code == 0


def test_a_check_takes_the_run_as_one(tmp_path):
    for rank, trace in enumerate(Job("data", chores_us={2: 9000}).run()[1]):
        (tmp_path / f"rank{rank}.json").write_text(trace)
    failures = json.loads(command("check", tmp_path, "--format", "json").stdout)["failures"]
    assert sorted(failure["id"] for failure in failures) == ["comm-exposed", "gpu-idle", "straggler", "sync-stall"]
    assert failures[0]["source"].endswith("rank2.json")
    assert command("check", tmp_path, "--accept", "straggler", "--accept", "sync-stall").exit_code == 0


def test_a_warning_that_all_ranks_share_is_given_once(tmp_path):
    for rank, trace in enumerate(Job("data").run()[1]):
        (tmp_path / f"rank{rank}.json").write_text(trace[: -100 - rank])
    [warning] = [line for line in command("diagnose", tmp_path).stderr.splitlines() if "cut off" in line]
    assert warning.endswith("Likewise on 3 more ranks.")


def test_a_wide_run_is_replayed_as_well():
    assert replay_error("data", "up to the next", size=40) <= 0.03


def test_a_straggler_that_gains_little_says_why(late):
    [held_up] = read(*Job("data", chores_us={1: 9000, 2: 8500}).run()[1]).diagnose().runs
    assert "Another rank would be nearly as late" in held_up.findings[0].explanation
    assert "Another rank" not in late[0].diagnose().runs[0].findings[0].explanation


def test_ranks_that_are_read_side_by_side_keep_their_order(tmp_path, monkeypatch):
    monkeypatch.setattr(cores, "share", 4)
    for rank, trace in enumerate(Job("data", size=9).run()[1]):
        (tmp_path / f"rank{rank}.json").write_text('{"traceEvents": []}' if rank == 4 else trace)
    traces = read(tmp_path, keep_going=True)
    assert rows(traces, "SELECT rank FROM traces ORDER BY rowid") == [(rank,) for rank in range(9) if rank != 4]
    assert [error.source for error in traces.errors] == [str(tmp_path / "rank4.json")]


def test_the_plan_of_a_run_leaves_out_what_it_shows_as_a_symptom():
    assert "Fix data-starvation: about" in str(read(*map(rank_of_two, range(2))).diagnose())
