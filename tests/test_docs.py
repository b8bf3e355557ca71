"""The manual against the product."""

import itertools
import json
import re
import shlex
import shutil

import pytest
from click.testing import CliRunner

import traceq
from docs import generate
from tests.batch.piles import fill, run
from tests.support import SAMPLES, diagnosed, read, rows
from tests.timelines import as_json, call, frame, launched, op, span, step
from traceq.cli import cli
from traceq.read import registry

pytestmark = pytest.mark.usefixtures("diagnose_once")

DOCS = generate.FOLDER
PAGES = [DOCS.parent / "README.md", SAMPLES / "README.md", *sorted(DOCS.glob("*.md"))]


def text_of(page):
    return (DOCS / page).read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", text_of(page), re.DOTALL)


@pytest.fixture
def workplace(tmp_path, monkeypatch):
    (tmp_path / "ranks").mkdir()
    for name in ("run.json.gz", "ranks/0.json.gz"):
        shutil.copy(SAMPLES / "chrome" / "simulated-sync-stall.json.gz", tmp_path / name)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_generated_pages_are_fresh():
    for path, text in generate.pages().items():
        assert path.read_text(encoding="utf-8") == text, f"{path.name} is stale: run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: f"{page.parent.name}/{page.name}")
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text_of(page)):
        linked = (page.parent / target if target else page).read_text(encoding="utf-8", errors="replace")
        headings = re.findall(r"^#+ (.*)", linked, re.MULTILINE)
        assert not anchor or anchor in {
            re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
        }


def test_every_option_and_format_is_in_the_manual():
    options = {option.opts[-1] for command in cli.commands.values() for option in command.params}
    manual = "".join(map(text_of, PAGES))
    assert {option for option in options if option[0] == "-" and f"`{option}" not in manual} == set()
    assert {name for name in registry.formats() if f"`{name}`" not in text_of("formats.md")} == set()


def test_every_json_key_is_in_the_manual():
    [trace] = read(SAMPLES / "chrome" / "simulated-sync-stall.json.gz").diagnose().to_dict()["traces"]
    finding = trace["findings"][0]
    keys = {*trace, *trace["top"][0], *finding, *finding["culprits"][0]}
    assert {key for key in keys if f"`{key}`" not in text_of("diagnosis.md")} == set()


def test_the_examples_of_usage_run(workplace, capsys):
    for line in blocks("usage.md", "sh")[0].splitlines():
        assert CliRunner().invoke(cli, shlex.split(line, comments=True)[1:]).exit_code == 0, line
    exec(blocks("usage.md", "python")[0], {})
    assert "hooks.py:88" in capsys.readouterr().out


def test_the_batch_path_runs(workplace):
    table = (SAMPLES / "torch-table" / "sync-stall-simulated.txt").read_text()
    (workplace / "issues.json").write_text(json.dumps([{"number": 1, "body": table}]))
    (workplace / "ranks").rename("nightly")
    for line in blocks("batch.md", "sh")[0].splitlines():
        assert run(*shlex.split(line, comments=True)[1:]).exit_code == 0, line
    for sql in blocks("batch.md", "sql"):
        assert json.loads(run("sql", "--format", "json", "--", sql, "store").stdout), sql
    exec(blocks("batch.md", "python")[0], {})


def test_the_readme_shows_what_is_printed(monkeypatch):
    monkeypatch.chdir(SAMPLES.parent)
    monkeypatch.setenv("COLUMNS", "100")
    command, *shown = blocks("../README.md", "text")[0].splitlines()
    printed = CliRunner().invoke(cli, shlex.split(command)[2:]).stdout
    assert " ".join(" ".join(shown).split()) in " ".join(printed.split())


def test_the_example_rule_runs(workplace):
    (workplace / "slow-optimizer.sql").write_text(blocks("extending.md", "sql")[0])
    [finding] = diagnosed(SAMPLES / "chrome" / "simulated-healthy.json.gz", rules=workplace).findings
    assert finding.title == "The optimizer takes 4% of the run"
    assert finding.saving_ns == pytest.approx(2.4e6, rel=0.1)


def test_the_examples_of_diagnosing_comparing_and_sharing_run(workplace):
    shutil.copy("run.json.gz", "before.json.gz")
    (workplace / "sample_traces").symlink_to(SAMPLES)
    examples = blocks("recording.md", "sh")[:2] + blocks("diagnosis.md", "sh") + blocks("report.md", "sh")[:1]
    for line in "".join(examples).splitlines():
        result = run(*shlex.split(line, comments=True)[1:])
        assert (result.exit_code, bool(result.stdout + result.stderr)) == (0, True), line


def test_the_commands_in_the_readme_run(workplace):
    shutil.copy("run.json.gz", "before.json.gz")
    (workplace / "ranks").rename("reports")
    commands = re.findall(r"`traceq (\w+ [^`]*(?:gz|reports/)[^`]*)`", text_of("../README.md"))
    assert [run(*shlex.split(command)).exit_code for command in commands] == [0, 0, 0, 0, 0, 3, 0, 0, 0]


def two_steps():
    """In each 10 ms: a product of 2 ms, a wait for it, 2 ms on the host, and a gradient of 4 ms."""
    events = []
    for number, at in enumerate((0, 10_000)):
        sequence = {"Sequence number": number}
        events += [step(number, at, 10_000), frame("train.py:3", "train", at, 5000)]
        events += [
            span("python_function", "nn.Module: Net_0", at, 1000),
            op("aten::mm", at, 1000, **sequence, **{"Input Dims": [[2, 2], [2, 2]]}),
            *launched(at + 999, at + 1000, 2000),
        ]
        events += [span("python_function", "<built-in method item of Tensor object at 0x1>", at + 1000, 2000)]
        events += [op("aten::item", at + 1000, 2000), call("cudaStreamSynchronize", at + 1000, 2000)]
        events += [op("autograd::engine::evaluate_function: MmBackward0", at + 4000, 1000, 2, **sequence)]
        events += [op("MmBackward0", at + 4001, 999, 2, **sequence), op("aten::mm", at + 4002, 998, 2)]
        events += launched(at + 4999, at + 5000, 4000, 2)
    return as_json(events)


def test_each_recipe_of_the_cookbook_gives_the_right_values():
    traces = read(two_steps())
    budget, by_line, by_module, products, idle, steps, callers, backward, shapes, path = (
        traces.sql(sql).fetchall() for sql in blocks("usage.md", "sql")
    )
    assert budget[0] == ("gemm", "aten::mm", 12e6, 0.6)
    assert by_line == [("train.py:3 train", "aten::mm", 4, 12e6)]
    assert by_module == [("Net", "backward", 8e6), ("Net", "forward", 4e6)]
    assert [row[:3] for row in products] == [("aten::mm", 32, 4e6)]
    assert [(cause, gaps, ns) for cause, *_, gaps, ns in idle] == [("sync", 2, 4e6), ("host", 1, 2e6)]
    assert [row[1:3] for row in steps] == [(10e6, 10e6)]
    assert callers == [("train.py:3 train", 2, 4e6)]
    assert backward == [("aten::mm", 8e6)]
    assert shapes == [("aten::mm", "[[2,2],[2,2]]", 2, 1.998e6)]
    assert sum(ns for *_, ns in path) == pytest.approx(20e6)


def test_the_other_queries_of_the_manual_give_the_right_values(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fill(tmp_path, {"nightly/1.json": two_steps()})
    traces = traceq.load("nightly")
    costs, nights, kernels = (traces.sql(sql).fetchall() for sql in blocks("batch.md", "sql"))
    [cause] = [f for f in traces.diagnose().traces[0].findings if f.asks_for_action and not f.caused_by]
    assert costs == [(cause.id, "aten::item", "train.py:3 train", 1, cause.saving_ns / 1e9)]
    assert nights == [("nightly/1.json", 10, 0.6, "problems")]
    assert kernels == [("nightly/1.json", None, 12)]
    by_name = re.search(r'sql "(.*?)"', text_of("usage.md"))[1]
    assert traces.sql(by_name).fetchall() == [("gemm", 12e6)]


@pytest.mark.slow
def test_the_recipe_for_pytorch_records_steps_and_stacks(workplace):
    torch = pytest.importorskip("torch")
    model = torch.nn.Linear(8, 8)
    given = {"loader": itertools.repeat(torch.ones(8)), "train": lambda batch: model(batch).sum().backward()}
    exec(blocks("recording.md", "python")[0], given)
    assert rows(read(workplace / "run.json.gz"), "SELECT count(*), (SELECT has_python FROM _facts) FROM steps") == [
        (10, True)
    ]
