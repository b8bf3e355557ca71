import json
import os
import subprocess
import sys
from contextlib import nullcontext
from unittest.mock import Mock

import pytest

from tests.archives import zipped
from tests.batch.piles import TABLE, fill, for_real, rank, run, table, triaged, with_trap
from tests.support import SAMPLES
from traceq import loader
from traceq.batch import job, tasks

pytestmark = pytest.mark.usefixtures("diagnose_once")

HEALTHY = (SAMPLES / "chrome" / "simulated-healthy.json.gz").read_bytes()
IDLE = (SAMPLES / "chrome" / "simulated-gpu-idle.json.gz").read_bytes()


@pytest.fixture
def pile(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {"a-idle.gz": IDLE, "b.txt": table(1), "c.md": table(2), "copy.md": f"Help!\n```\n{table(1)}```"}
    others = {
        "cut.gz": HEALTHY[:6000],
        "fine.gz": HEALTHY,
        "notes.txt": "It is slow.",
        "void.json": '{"traceEvents": []}',
    }
    fill(tmp_path / "pile", files | others)


def test_every_source_is_in_exactly_one_place(pile):
    result = triaged("pile")
    assert [(group["id"], group["culprit"], group["sources"]) for group in result["groups"]] == [
        ("sync-stall", "aten::item", ["pile/b.txt", "pile/c.md"]),
        ("gpu-idle", "aten::mm", ["pile/a-idle.gz"]),
    ]
    assert (result["version"], result["healthy"], result["inconclusive"]) == (1, ["pile/fine.gz"], ["pile/cut.gz"])
    assert result["duplicates"] == [["pile/b.txt", "pile/copy.md"]]
    unread = [(error["source"], error["skipped"]) for error in result["errors"]]
    assert unread == [("pile/void.json", False), ("pile/notes.txt", True)]


@pytest.mark.parametrize("output", ["text", "markdown"])
def test_a_group_comes_with_an_example_and_advice(pile, output):
    result = run("triage", "pile", "--format", output)
    said, first = " ".join(result.stdout.replace("\\", "").split()), triaged("pile")["groups"][0]
    assert result.exit_code == 1
    assert "8 sources: 3 with a problem, in 2 groups; 1 healthy; 1 inconclusive; 1 duplicate" in said
    assert said.index(first["title"]) < said.index(first["advice"]) < said.index("gpu-idle")


def test_thresholds_and_steps_reach_the_workers(pile):
    assert triaged("pile/a-idle.gz", "--set", "gpu-idle.medium=2", "--set", "gpu-idle.high=2")["groups"] == []
    assert "It has no steps" in triaged("pile/b.txt", "--steps", "2:4")["errors"][0]["message"]
    assert run("triage", "pile", "--set", "nothing=1").exit_code == 2


def test_a_folder_with_nothing_in_it_is_an_error(tmp_path):
    result = run("triage", fill(tmp_path, {"notes.txt": "It is slow."}))
    assert result.exit_code == 1
    assert "No file in it holds profiler output" in " ".join(result.stdout.split())


def test_standard_input():
    assert json.loads(run("triage", "-", "--format", "json", input=TABLE).stdout)["groups"][0]["sources"] == ["<stdin>"]


def test_how_the_work_is_shared_out_changes_nothing(pile, tmp_path, monkeypatch):
    archive = zipped({f"{number}.txt": table(number) for number in range(5)})
    fill(tmp_path / "pile", {"more.zip": archive, "rank0.json": rank(0), "rank1.json": rank(1)})
    together = triaged("pile")
    assert [group["sources"] for group in together["groups"] if group["id"] == "data-starvation"] == [["pile"]]
    monkeypatch.setattr(tasks, "_TASK_BYTES", 1)
    assert triaged("pile") == together


@pytest.mark.slow
def test_the_output_is_the_same_whatever_the_number_of_jobs(tmp_path):
    fill(tmp_path, {f"{number:03}.txt": table(number % 250) for number in range(260)})
    one, three = (for_real("triage", tmp_path, "--jobs", jobs, "--format", "json") for jobs in (1, 3))
    assert (one.returncode, one.stderr, one.stdout) == (0, "", three.stdout)
    assert (len(json.loads(one.stdout)["groups"][0]["sources"]), len(json.loads(one.stdout)["duplicates"])) == (250, 10)


@pytest.mark.slow
def test_a_file_that_kills_its_worker_costs_only_itself(tmp_path):
    fill(tmp_path / "pile", {"a.zip": zipped({"1.txt": table(1), "2.txt": "CRASH"}), "b.txt": "BUG"})
    (temporary := tmp_path / "tmp").mkdir()
    variables = os.environ | with_trap(tmp_path / "trap") | {"TMPDIR": str(temporary)}
    result = for_real("ingest", "pile", "--store", "store", "--jobs", 2, cwd=tmp_path, env=variables)
    assert (result.returncode, "Traceback" in result.stderr, list(temporary.iterdir())) == (1, False, [])
    stored = triaged(tmp_path / "store")
    assert stored["groups"][0]["sources"] == ["pile/a.zip/1.txt"]
    crash, bug = stored["errors"]
    assert (crash["source"], bug["source"]) == ("pile/a.zip/2.txt", "pile/b.txt")
    assert "was killed" in crash["message"] and "KeyError" in bug["message"]


@pytest.mark.slow
def test_a_worker_does_not_import_from_the_pile(tmp_path):
    fill(tmp_path, {"a.txt": TABLE, "duckdb.py": "open('ran', 'w')"})
    command = [sys.executable, "-P", "-m", "traceq", "triage", "a.txt"]
    assert "sync-stall" in subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(("fits", "readings"), [(True, 2), (False, 4)])
def test_a_run_is_one_source_and_is_parsed_once_if_it_fits_in_memory(tmp_path, monkeypatch, fits, readings):
    fill(tmp_path, {f"rank{number}.json": rank(number) for number in range(2)})
    parsed, parse = [], loader.parse_source
    monkeypatch.setattr(loader, "parse_source", lambda *given: parsed.append(given) or parse(*given))
    monkeypatch.setattr(job, "spill", Mock(limited_to=nullcontext, fits=lambda rows: fits))
    [group] = triaged(tmp_path)["groups"]
    assert (group["id"], group["sources"], len(parsed)) == ("data-starvation", [str(tmp_path)], readings)
