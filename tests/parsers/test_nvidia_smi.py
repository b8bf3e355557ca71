import pytest

import traceq
from tests.support import SAMPLES, read, rows, value

HEADER = "timestamp, index, name, utilization.gpu [%], memory.used [MiB]\n"
ROWS = (
    "2024/03/01 10:00:00.100, 0, Tesla T4, 97 %, 100 MiB\n"
    "2024/03/01 10:00:00.102, 1, Tesla T4, 5 %, 200 MiB\n"
    "2024/03/01 10:00:01.100, 0, Tesla T4, 98 %, 100 MiB\n"
    "2024/03/01 10:00:01.102, 1, Tesla T4, 6 %, 200 MiB\n"
)
QUERY = HEADER + ROWS
LOADS = [(0, 0, 97), (1, 2, 5), (0, 1000, 98), (1, 1002, 6)]


def loads(text, columns="device, start_ns // 1000000, value"):
    return rows(read(text), f"SELECT {columns} FROM events WHERE name = 'gpu_utilization' ORDER BY id")


def memory(text):
    return rows(read(text), "SELECT device, value / 1048576 FROM events WHERE name = 'gpu_memory_used' ORDER BY id")


def warnings(text):
    return value(read(text), "SELECT warnings FROM traces")


@pytest.mark.parametrize(
    "text",
    [
        QUERY,
        "$ nvidia-smi --query-gpu=timestamp,index,name,utilization.gpu,memory.used --format=csv\n" + QUERY,
        QUERY.replace(" %,", ",").replace(" MiB\n", "\n"),
        QUERY.replace(", ", ";"),
        QUERY.replace(", ", "\t"),
        QUERY.replace("\n2024/03/01 10:00:01.100", f"\n{HEADER}2024/03/01 10:00:01.100"),
        QUERY.replace(" index,", "").replace(", 0,", ",").replace(", 1,", ","),
        "\n".join(", ".join(line.split(", ")[::-1]) for line in QUERY.splitlines()),
    ],
    ids=["plain", "command", "nounits", "semicolons", "tabs", "repeated header", "no index", "reversed"],
)
def test_a_query_log(text):
    assert loads(text) == LOADS
    assert memory(text) == [(0, 100), (1, 200)] * 2
    assert rows(read(text), "SELECT gpu, warnings FROM traces") == [("Tesla T4", [])]


def test_without_a_header_the_guess_is_stated():
    assert loads(ROWS) == LOADS
    assert "no header" in warnings(ROWS)[0]


def test_a_quoted_cell_may_hold_a_comma():
    assert loads(QUERY.replace("Tesla T4", '"Tesla, T4"')) == LOADS


def test_an_unknown_load_is_no_zero():
    text = QUERY.replace("97 %", "[N/A]")
    assert loads(text, "value") == [(5,), (98,), (6,)]
    assert warnings(text) == ["1 of 4 samples give no GPU load."]


@pytest.mark.parametrize("lost", [3, 6, 12, 40])
def test_half_a_row_is_left_out(lost):
    assert loads(QUERY[:-lost]) == LOADS[:3]
    assert "line 5" in warnings(QUERY[:-lost])[0]


def test_a_header_alone_is_refused():
    with pytest.raises(traceq.TraceError, match="neither the GPU's load nor its memory"):
        read(HEADER)


def test_dmon_goes_by_column_name():
    text = (
        "# gpu   pwr gtemp    sm   mem  pclk    fb\n# Idx     W     C     %     %   MHz    MB\n"
        "    0   111    83    25     7  1683   512\n    1     -    84     -     5  1733   256\n"
        "    2    90    80    18     5  1700   128\n    0   111"
    )
    assert loads(text, "device, value, args->>'clock_mhz'") == [(0, 25, "1683"), (2, 18, "1700")]
    assert memory(text) == [(0, 512), (1, 256), (2, 128)]
    assert len(warnings(text)) == 2


@pytest.mark.parametrize(("heading", "date"), [("#Time", ""), ("#Date     Time", "20240301   ")])
def test_dmon_with_times(heading, date):
    text = f"{heading}   gpu  sm  mem\n#HH:MM:SS   Idx  %  %\n {date}10:00:00  0  25  7\n {date}10:00:02  0  30  7\n"
    assert loads(text) == [(0, 0, 25), (0, 2000, 30)]


def box(second, load):
    return f"""Fri Mar  1 10:00:{second} 2024
+-----------------------------------------------------------------------------+
| NVIDIA-SMI 470.82.01    Driver Version: 470.82.01    CUDA Version: 11.4     |
|===============================+======================+======================|
|   0  GeForce GTX 1080    Off  | 00000000:01:00.0  On |                  N/A |
| 45%   61C    P2   150W / 180W |   7000MiB /  8192MiB |     {load}%      Default |
+-------------------------------+----------------------+----------------------+
|   1  GeForce GTX 1080    Off  | 00000000:02:00.0 Off |                  N/A |
| N/A   30C    P8     9W / 180W |      2MiB /  8192MiB |      0%      Default |
+-------------------------------+----------------------+----------------------+
|    0   N/A  N/A      4242      C   python                           6990MiB |
"""


def test_boxes_give_the_load_and_not_the_fan():
    text = box(10, 88) + box(12, 91)
    assert loads(text) == [(0, 0, 88), (1, 0, 0), (0, 2000, 91), (1, 2000, 0)]
    assert memory(text) == [(0, 7000), (1, 2)] * 2
    assert rows(read(text), "SELECT producer, gpu FROM traces") == [("nvidia-smi 470.82.01", "GeForce GTX 1080")]


def test_the_sample():
    assert [device for (device,) in loads(SAMPLES / "nvidia-smi" / "busy-simulated.csv", "device")] == [0, 1] * 30


COUNTERS = "SELECT device, start_ns // 1000000000, value FROM events WHERE name = '{}' ORDER BY id"
PMON = """\
#Time        gpu    pid  type   sm  mem  enc  dec   fb  command
#HH:MM:SS    Idx      #   C/G    %    %    %    %   MB  name
 10:00:00      0    700     G    -    -    -    -    4  Xorg
 10:00:00      0    801     C   60    9    -    -  100  python fit.py
 10:00:00      0    802   C+G   55    9    -    -  200  python fit.py
 10:00:00      1      -     -    -    -    -    -    -  -
 10:00:01      0    801     C   30    9    -    -  100  python fit.py
 10:00:01      1    803     C    7    1    -    -   50  python
"""


def test_pmon_adds_up_the_processes_of_a_gpu():
    traces = read(PMON)
    assert rows(traces, COUNTERS.format("gpu_utilization")) == [(0, 0, 100), (0, 1, 30), (1, 1, 7)]
    assert [row[2] / 2**20 for row in rows(traces, COUNTERS.format("gpu_memory_used"))] == [304, 100, 50]
    assert value(traces, "SELECT warnings FROM traces") == ["1 of 4 samples give no GPU load."]


def test_pmon_without_times_has_a_round_for_each_repeat():
    text = "# gpu pid type sm mem command\n" + "".join(f"0 8 C {n} 1 a\n0 9 C 2 1 b\n" for n in (10, 20, 30))
    assert rows(read(text), "SELECT value FROM events ORDER BY id") == [(12,), (22,), (32,)]


def queried(second, *loads):
    gpus = "".join(
        f"""
GPU 00000000:{bus}B:00.0
    Product Name          : Tesla T4
    FB Memory Usage
        Total             : 900 MiB
        Used              : 100 MiB
    BAR1 Memory Usage
        Used              : 2 MiB
    Utilization
        {"GPU" if second else "Gpu"}               : {load} %
        Memory            : 3 %
    GPU Utilization Samples
        Duration          : 16.{load} sec
        Max               : 100 %
"""
        for bus, load in enumerate(loads)
    )
    return f"\n=====NVSMI LOG=====\n\nTimestamp                 : Fri Mar  1 10:00:0{second} 2024\n{gpus}"


@pytest.mark.parametrize("paste", [str, lambda text: "\n".join(" ".join(line.split()) for line in text.split("\n"))])
def test_the_report_of_q(paste):
    traces = read(paste(queried(0, 97, 5) + queried(2, 98, 6)))
    assert rows(traces, COUNTERS.format("gpu_utilization")) == [(0, 0, 97), (1, 0, 5), (0, 2, 98), (1, 2, 6)]
    assert {row[2] for row in rows(traces, COUNTERS.format("gpu_memory_used"))} == {100 * 2**20}
    assert rows(traces, "SELECT format, gpu FROM traces") == [("nvidia-smi", "Tesla T4")]


def test_a_training_log_right_below_the_rows_is_not_taken_for_damaged_ones():
    load = "index, utilization.gpu [%]\n" + "0, 95 %\n" * 6
    log = "".join(f"iter {step}: loss 2.5, time 120.5ms\n" for step in range(12))
    found = rows(read(load + log), "SELECT format, warnings FROM traces ORDER BY part")
    assert found == [("nvidia-smi", []), ("timing-log", [])]
