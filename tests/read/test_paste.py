import html
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from traceq.read.paste import clean_lines

TABLE = [
    "------------------  ------  --------  ----------",
    "              Name   Share      Time  # of Calls",
    "------------------  ------  --------  ----------",
    "add<float, Op<a> >  75.00%  12.500us        1000",
    "   [pl]_step_ & co  25.00%   4.125us           2",
    "------------------  ------  --------  ----------",
    "Total: 16.625us",
]
TEXT = "\n".join(TABLE) + "\n"


def clean(text):
    return list(clean_lines(text.encode() if isinstance(text, str) else text))


def printed(text):
    return [line for line in clean(text) if line.strip()]


def prefixed(prefix, lines=TABLE):
    return "".join(f"{prefix}{line}\n" for line in lines)


@pytest.mark.parametrize(
    "prefix",
    [
        "> ",
        ">",
        "> > ",
        "# ",
        "    # ",
        "// ",
        "- ",
        "10:00:00 │ INFO    │ ",
        "Fri Mar  1 10:00:00 2024[1,0]<stderr>:",
        "> # ",
        "[rank0]:",
        "[rank0]: ",
        "[default3]:",
        "[1,0]<stdout>:",
        " 0: ",
        "node-1: ",
        "trainer-1  | ",
        "(TrainWorker pid=311, ip=10.0.0.2) ",
        "2024-03-01 10:00:00,123 ",
        "2024-03-01T10:00:00.1234567Z ",
        "2024-03-01 10:00:00 | ",
        "[10:00:00] ",
        "03-01-2024 10:00:00 ",
        "Mar  1 10:00:00 box python[12]: ",
        "INFO:root:",
        "INFO: ",
        "[INFO] ",
        "2024-03-01 10:00:00,123 - train.loop - INFO - ",
        "2024-03-01 10:00:00.123 | INFO     | __main__:run:12 - ",
        "2024-03-01 10:00:00 | INFO | train_inner | ",
        "[2024-03-01 10:00:00,123] [INFO] [timer.py:215:stop] ",
        "[2024-03-01 10:00:00,123][__main__][INFO] - ",
        "[03/01 10:00:00 d2.utils.events]: ",
        "I0301 10:00:00.123456  4242 solver.cpp:218] ",
        "2024-03-01 10:00:00.123456: I core/profiler.cc:12] ",
        "INFO 03-01 10:00:00 [worker.py:12] ",
        "[rank0]:[titan] 2024-03-01 10:00:00,123 - root - INFO - ",
        "2024-03-01T10:00:00Z [rank0]:",
    ],
)
def test_a_prefix_is_cut_and_columns_stay_aligned(prefix):
    lines = clean(prefixed(prefix))
    assert lines == TABLE
    assert {line.margin for line in lines} == {prefix}


def test_a_logger_prefixes_only_the_first_line_of_a_message():
    assert clean("2024-03-01 10:00:00,123 - INFO - " + TEXT) == TABLE


def test_a_tree_keeps_its_bars_under_a_timestamp():
    tree = ["1.0 main", "|- 0.6 load", "|  `- 0.5 read", "`- 0.4 step"]
    assert clean(prefixed("10:00:00 ", tree)) == tree


@pytest.mark.parametrize("layout", ["{:6}\t{}", "{} {}", "{:3} {}", "{}:{}", "{:3} | {}", "{:3} │ {}"])
def test_editor_line_numbers(layout):
    assert clean("\n".join(layout.format(number, line) for number, line in enumerate(TABLE, 8))) == TABLE


def test_interleaved_ranks_come_out_as_whole_tables():
    mixed = [f"[rank{rank}]:{line}" for line in TABLE for rank in (0, 1)]
    mixed.insert(5, "a warning from the launcher")
    assert clean("\n".join(mixed)) == [*TABLE, "", *TABLE, "a warning from the launcher"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "cp437"])
def test_encodings_with_windows_line_ends(encoding):
    assert clean(TEXT.replace("us", "µs").replace("\n", "\r\n").encode(encoding)) == TABLE


@pytest.mark.parametrize("encoding", ["utf-8", "gbk", "cp932"])
def test_a_greek_mu(encoding):
    assert clean(TEXT.replace("us", "μs").encode(encoding)) == TABLE


@pytest.mark.parametrize("console", ["cp437", "cp1252"])
def test_utf8_that_powershell_took_for_a_code_page(console):
    assert clean("└─ 12µs\n".encode().decode(console).encode("utf-16")) == ["└─ 12us"]


def test_one_bad_byte_does_not_garble_utf8():
    assert clean("Привет ".encode() + b"\xff") == ["Привет \ufffd"]


@pytest.mark.parametrize("line_end", ["\r\n", "\r", "\r\r\n"])
def test_line_ends(line_end):
    assert clean(TEXT.replace("\n", line_end)) == TABLE


def test_no_break_spaces_and_padding_zeros():
    assert clean(TEXT.replace(" ", "\xa0") + "\0\0\0") == TABLE


@pytest.mark.parametrize("escape", ["\x1b", "^[", "\ufffd", "\\x1b", ""])
def test_colours(escape):
    assert clean(TEXT.replace("75.00%", f"{escape}[1;31m75.00%{escape}[0m")) == TABLE


def test_a_progress_bar_does_not_cut_a_table():
    bars = [" 50%|#  | 1/2 [00:01<00:01, 1.00it/s]", "100%|###| 2/2 [00:02<00:00, 1.00it/s]"]
    text = f"\r{bars[0]}" + TEXT.replace(TABLE[4], f"\r{bars[1]}\r      \r{TABLE[4]}")
    assert printed(text) == TABLE + bars


def test_overwritten_readings_are_kept():
    assert clean("start\ntime 1ms\b\b\b\rtime 2ms\n") == ["start", "time 1ms", "time 2ms"]


@pytest.mark.parametrize("layout", ["```text\n{}```", "```{}```", "~~~\n{}~~~", "[code]{}[/code]"])
def test_fences(layout):
    assert printed(layout.format(TEXT)) == TABLE


def test_bold_with_spaces_inside_its_stars():
    assert clean_lines(b"mm  ** 59.577ms**  ** # of Calls **  f(int ** a, int ** b)")[0].split("  ") == [
        *("mm", "59.577ms", "# of Calls", "f(int ** a, int ** b)")
    ]


def test_markdown_bold_code_and_escapes():
    text = TEXT.replace("75.00%", "**75.00%**").replace("4.125us", "`4.125us`").replace(TABLE[-1], f"**{TABLE[-1]}**")
    assert clean(text.replace("_", "\\_").replace("#", "\\#").replace("[", "\\[")) == TABLE


COLUMNS = ["Name  Size  Time", "----  ----  -----", "a|b         1.5ms", "copy  4     2ms"]


@pytest.mark.parametrize(
    "text",
    [
        "| Name | Size | Time |\n|:--|--:|---|\n| a\\|b | | 1.5ms |\n| **copy** | 4 | 2ms |",
        "Name | Size | Time\n-- | -- | --\na\\|b |  | 1.5ms\ncopy | 4 | 2ms",
        "<table>\n<tr><th>Name</th><th>Size</th><th>Time</th></tr>\n"
        '<tr>\n <td class="x">a|b</td>\n <td></td>\n <td>1.5ms</td>\n</tr>\n'
        "<tr><td><b>copy</b></td><td>4</td><td>2ms</td></tr>\n</table>",
    ],
)
def test_markdown_and_html_tables_become_columns(text):
    assert printed(text) == COLUMNS


@pytest.mark.parametrize(
    ("before", "line_end", "after"),
    [
        ('<style>p { x: 1 }</style><pre><code class="lang-auto">', "\n", "</code></pre>"),
        ("<p>", "<br>", "</p>"),
        ("<p>", "<br />\n", "</p>"),
        ("<div>", "</div>\n<div>", "</div>"),
        ("|", "<br/>", "|"),
    ],
)
def test_html(before, line_end, after):
    lines = [html.escape(line).replace(" ", "&nbsp;").replace("75.00%", "<b>75.00%</b>") for line in TABLE]
    assert clean(before + line_end.join(lines) + after) == TABLE


def notebook(*outputs):
    cell = {"cell_type": "code", "source": ["print('time: 9ms')"], "outputs": outputs}
    return json.dumps({"cells": [cell], "nbformat": 4}, indent=1)


def stream(name, text):
    return {"output_type": "stream", "name": name, "text": text.splitlines(keepends=True)}


def test_a_notebook_gives_its_outputs_and_not_its_code():
    text = notebook(stream("stdout", TEXT[:70]), stream("stderr", "careful\n"), stream("stdout", TEXT[70:]))
    assert printed(text) == [*TABLE, "careful"]


def test_a_table_that_was_a_cells_value():
    assert printed(notebook({"output_type": "execute_result", "data": {"text/plain": [repr(TEXT)]}})) == TABLE


def test_a_notebook_that_is_cut_off():
    assert TEXT in "\n".join(clean(notebook(stream("stdout", TEXT.rstrip()))[:-20]))


@pytest.mark.parametrize(
    "text",
    [
        repr(TEXT),
        repr(TEXT.encode()),
        f"Out[3]: {TEXT!r}",
        TEXT.replace("\n", "\\n"),
        json.dumps({"level": "info", "message": TEXT}),
        "\n".join(json.dumps({"log": f"{line}\n", "stream": "stdout"}, separators=(",", ":")) for line in TABLE),
    ],
)
def test_literal_escapes(text):
    assert printed(text) == TABLE


@pytest.mark.parametrize(
    ("spelled", "plain"),
    [
        ("took 1,234.5ms", "took 1234.5ms"),
        ("took 1.234,5 ms", "took 1234.5 ms"),
        ("took 1\u202f234,5ms", "took  1234.5ms"),
        ("a   1,234,567us  b", "a     1234567us  b"),
        ("52,96% 15,116s 0,500us", "52.96% 15.116s 0.500us"),
        ("loss 4.18, time 7,961ms", "loss 4.18, time 7961ms"),
        ("share 52,96%\ntotal 28,542s", "share 52.96%\ntotal 28.542s"),
        ("time 7,961ms", "time 7,961ms"),
    ],
)
def test_separators_where_the_text_settles_them(spelled, plain):
    assert clean(spelled) == plain.split("\n")


def test_typographic_quotes_and_dashes():
    assert clean("{method ‘dot’}\n—— –") == ["{method 'dot'}", "------ --"]


@pytest.mark.parametrize(
    "text",
    [
        "void k<float, b>(float**, int**, Op<a>, T const&)\nrun(char **a, int **b)",
        "<% time> <sum %> <type> <#call> <id> <Apply name>",
        "Sum [id A] ''\n |Sqr [id B] ''\n | |x [id C]\n | | | | | |y [id D]",
        "<built-in method to of Tensor>\n<module>\n<lambda>\n<code object f>\n__del__",
        "10.37%,117.72ms,10,117.72ms,1,5ms,copy",
        "step,time\n1,24ms\n2,123.5ms",
        " 52,0   43.985.471   1.629.091,0   38,1327,0112  cuInit",
        " ** CUDA API Summary (cuda_api_sum):\n[5/8] Executing 'cuda_api_sum' stats report",
        "+---+---+---+---+---+\n| a | b | c | d | e |\n+---+---+---+---+---+",
        "==123== Profiling result:\n==123== API calls:\n==123== Warning: none",
        "# gpu  sm\n# Idx   %\n    0  25\n    1   -\n    2  18",
        "|-----+-----+-----|\n| N/A  33C |  0MiB / 81MiB |  0%  Default |",
        "CPU [10%@102,3%@102,0%@102] cpu [17%,13%,5%]@408",
        "2024/03/01 10:00:00.507, 1 %, 2 %",
        "   1  0.5  0.5 a.py:1(f)\n   2  0.4  0.2 a.py:5(g)\n   3  0.3  0.1 a.py:9(h)",
        "f (torch\\nn\\modules\\_ops.py:1);g (pkg\\net.py:2);h (pkg\\net.py:3) 5\nf (pkg\\__init__.py:1) 2",
        "iter 1 | loss 2.5 | time 3ms\niter 2 | loss 2.4 | time 3ms",
        "## Call CompiledFxGraph ##  1\n## Call CompiledFxGraph ##  2\n## Call CompiledFxGraph ##  3",
    ],
)
def test_what_profilers_print_is_left_alone(text):
    assert clean(text) == text.split("\n")


PIECES = [
    *'\n\r\\"|>#*`1,. \x1b\xa0',
    "\\n",
    "\\ud800",
    "<tr>",
    "<td>",
    "</p>",
    "<br>",
    "[rank1]:",
    "[rank2]:",
    "ms",
    "--",
]


@given(st.one_of(st.binary(), st.lists(st.sampled_from(PIECES)).map(lambda pieces: "".join(pieces).encode())))
def test_any_bytes_give_single_lines_of_valid_text(content):
    assert not any(b"\n" in line.encode() for line in clean_lines(content))
