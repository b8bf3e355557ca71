"""A gate that cannot compare never exits 0, and the newest run hides in no mean."""

import json
import os
import re
import subprocess
import sys
from contextlib import nullcontext

import pytest

from sample_traces.programs.simulator import Machine
from tests.analysis.compare.runs import KERNELS, log, program, saved, slowed, table
from tests.analysis.compare.test_commands import HEALTHY, STALLED
from tests.batch.piles import run
from tests.parsers.test_capped import capped
from traceq.cli.check import check as command

pytestmark = pytest.mark.usefixtures("diagnose_once")

PASSED, SLOWDOWN, INCOMPARABLE = (0, []), (3, ["slowdown"]), (3, ["incomparable"])
OPTIONS = {option for parameter in command.params for option in parameter.opts}
HOUR_NS = 3600 * 10**9


@pytest.fixture
def gate(tmp_path):
    def check(after, before, *words):
        named = {"after": after, "before": before}
        paths = [each if hasattr(each, "exists") else saved(tmp_path / name, each) for name, each in named.items()]
        result = run(
            "check", paths[0], "--baseline", paths[1], "--no-config", "--fail-on=never", "--format=json", *words
        )
        answer = json.loads(result.stdout)
        said = [*answer["notes"], *answer["diff"]["notes"], *(each["message"] for each in answer["failures"])]
        check.said = " ".join(said)
        assert set(re.findall(r"--[a-z-]+", check.said)) <= OPTIONS
        return result.exit_code, [failure["kind"] for failure in answer["failures"]]

    return check


@pytest.fixture
def store(tmp_path):
    def ingest(files):
        for name, content in files.items():
            assert run("ingest", saved(tmp_path / name, content), "--store", tmp_path / "s", "--jobs", 1).exit_code == 0
        return tmp_path / "s"

    return ingest


def tables(*times, calls=30):
    names = {"aten::mm": 0.6, "aten::relu": 0.3, "aten::add": 0.1}
    return "\n".join(table([(name, share * ms, calls) for name, share in names.items()]) for ms in times)


def logs(*means):
    return {f"{number}.log": log([mean] * 9) for number, mean in enumerate(means, 1)}


def dated(hours, slower=0, **options):
    trace = json.loads(program(steps=5, kernels=slowed("gemm", slower), seed=int(hours * 10), noise=0.001, **options))
    return json.dumps({"baseTimeNanoseconds": 1_700_000_000 * 10**9 + int(hours * HOUR_NS)} | trace)


def ranks(*numbers, world_size=4, hours=0):
    return {f"{hours}-{rank}.json": dated(hours, rank=rank, world_size=world_size) for rank in numbers}


@pytest.mark.parametrize(
    ("after", "before", "expected"),
    [
        ((100, 101, 150), (100,), SLOWDOWN),
        ((150, 140, 101), (100,), PASSED),
        ((130,), (160, 150, 100), SLOWDOWN),
        ((100, 101, 112), (100, 101, 99), SLOWDOWN),
        ((101, 102, 100), (100, 101, 99), PASSED),
    ],
)
def test_the_last_table_of_a_log_is_judged(gate, after, before, expected):
    assert gate(tables(*after), tables(*before)) == expected


def test_each_repeat_is_its_last_table(gate):
    assert gate({f"{n}.txt": tables(40 + n, 112 + n) for n in range(3)}, tables(100)) == SLOWDOWN


def test_a_run_appended_to_a_timing_log_is_judged(gate):
    nights = [log([ms + step % 2 for step in range(12)]) for ms in (100, 99, 101, 98, 102, 97, 130)]
    assert gate("".join(nights), nights[0])[0] == 3


@pytest.mark.parametrize(("newest", "expected"), [(160, SLOWDOWN), (101, PASSED)])
def test_a_store_is_its_newest_run(gate, store, newest, expected):
    nights = store({"9.log": log([40] * 9), "10.log": log([200 - newest] * 9), "11.log": log([newest] * 9)})
    assert gate(nights, log([100] * 9)) == expected and "11.log" in gate.said


def test_a_stored_baseline_is_its_newest_run_but_for_the_one_checked(gate, store):
    assert gate(log([130] * 9), store(logs(190, 170, 100, 130))) == SLOWDOWN


def test_the_clocks_say_which_run_is_newest(gate, store):
    assert gate(store({"a.json": dated(2, slower=0.6), "b.json": dated(1)}), dated(0)) == SLOWDOWN


def test_a_store_in_no_known_order_is_refused(gate, store):
    assert gate(store({"b.log": log([160] * 9), "a.log": log([100] * 9)}), log([100] * 9)) == INCOMPARABLE


def test_an_older_run_does_not_stand_in_for_one_of_another_kind(gate, store):
    assert gate(store({"1.txt": tables(100), "2.log": log([160] * 9)}), tables(101)) == INCOMPARABLE


def test_a_folder_of_nights_is_its_newest_run(gate):
    assert gate({"b.json": dated(24, slower=0.6), "a.json": dated(48)}, dated(0)) == PASSED


@pytest.mark.parametrize(
    ("after", "before", "expected"),
    [
        ((110, 122, 134), (90, 100, 110), (3, ["inconclusive"])),
        ((92, 101, 112), (90, 100, 110), PASSED),
        ((99, 100, 112), (99, 100, 101), SLOWDOWN),
        ((40, 60, 80, 160), (100,), SLOWDOWN),
        ((130,), (170, 160, 100), SLOWDOWN),
    ],
)
def test_repeats_are_averaged_and_hide_nothing(gate, after, before, expected):
    assert gate(logs(*after), logs(*before)) == expected


@pytest.mark.parametrize(
    ("after", "before", "expected"),
    [
        (ranks(0), ranks(0, 1, 2, 3), INCOMPARABLE),
        (ranks(0, 1, 2, 3), ranks(0), INCOMPARABLE),
        (ranks(0, 1), ranks(0, 2), INCOMPARABLE),
        (ranks(0), ranks(0, world_size=8), INCOMPARABLE),
        (dated(0), ranks(0), INCOMPARABLE),
        (ranks(0, 1) | ranks(0, hours=1), ranks(0, 1), INCOMPARABLE),
        (ranks(0, 1) | ranks(0, 1, hours=1), ranks(0, 1), PASSED),
    ],
    ids=["fewer", "more", "others", "world size", "no ranks", "a repeat lacks one", "the same"],
)
def test_both_sides_need_the_same_ranks(gate, after, before, expected):
    assert gate(after, before) == expected


def layer(gpu="A100", batch=64, has_stacks=False):
    machine = Machine(noise=0)
    machine.header["deviceProperties"][0]["name"] = gpu
    with machine.frame("train.py:1", "main") if has_stacks else nullcontext():
        machine.op("aten::linear", "gemm", 100, **{"Input Dims": [[batch, 512], [10, 512], []]})
    return machine.to_json()


@pytest.mark.parametrize(
    ("after", "before", "words"),
    [
        (layer(gpu="H100"), layer(), "GPU differs"),
        (layer(batch=32), layer(), "batch size"),
        (layer(), layer(has_stacks=True), "Python calls"),
        (tables(75, calls=15), tables(100), "--iterations 1:0.5"),
        (program(kernels={"fft": 10, "sort": 20}), program(kernels=KERNELS), "new baseline"),
        (capped(steps=False), capped(steps=False, kernel_us=81), "is cut"),
    ],
    ids=["GPU", "batch", "stacks", "shorter", "program", "cut"],
)
def test_another_setting_is_no_comparison(gate, after, before, words):
    assert gate(after, before) == INCOMPARABLE and words in gate.said


def test_an_unset_variable_is_no_baseline():
    assert run("check", HEALTHY, "--baseline", "").exit_code == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "status"),
    [
        (["check", HEALTHY, "--no-config"], 0),
        (["check", STALLED, "--no-config", "--format", "json"], 3),
        (["check", "--no-such-option"], 2),
        (["sql", "FROM events", HEALTHY], 0),
        (["diagnose", HEALTHY, "absent.json"], 1),
    ],
)
def test_a_closed_pipe_does_not_change_the_status(words, status):
    reading, writing = os.pipe()
    os.close(reading)
    ended = subprocess.run([sys.executable, "-m", "traceq", *words], stdout=writing, stderr=writing, check=False)
    os.close(writing)
    assert ended.returncode == status


def test_a_loss_that_is_no_longer_computed_sample_by_sample_is_no_other_batch_size(gate):
    def training(size):
        machine = Machine(noise=0)
        for step in range(8):
            with machine.step(step):
                machine.op("aten::linear", "gemm", 100, **{"Input Dims": [[8, 512], [10, 512], []]})
                for _ in range(8 // size):
                    machine.op("aten::cross_entropy_loss", "nll", 50, **{"Input Dims": [[size, 10], [size]]})
                machine.synchronize()
        return machine.to_json()

    assert gate(training(8), training(1)) != INCOMPARABLE and "batch size" not in gate.said
    assert gate(training(1), training(8)) == SLOWDOWN
