"""The files that lie beside traces, and are no profiles. All are simulated."""

import gzip
import io
import json
import random
import struct
import zipfile

import numpy as np
import pytest

import traceq
from tests.archives import deflated, tarred
from tests.batch.piles import TABLE, fill
from traceq.read import recognise
from traceq.runtime import limits

SIZE = 2_200_000
WEIGHTS = np.random.default_rng(0).normal(size=SIZE // 4).astype(np.float32).tobytes()
WORDS = "the quick brown fox jumps over a lazy dog and runs far away".split()  # noqa: SIM905


def lines(make):
    chance = random.Random(0)
    some = "".join(make(number, " ".join(chance.choices(WORDS, k=12))) + "\n" for number in range(2000))
    return (some * (SIZE // len(some) + 1)).encode()


def checkpoint():
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, data in (("model/data.pkl", b"\x80\x02}."), ("model/data/0", WEIGHTS), ("model/version", b"3\n")):
            entry = zipfile.ZipInfo(name)
            entry.extra = b"FB\x02\0ZZ"
            archive.writestr(entry, data)
    return content.getvalue()


BYSTANDERS = {
    "checkpoint": checkpoint,
    "half-written checkpoint": lambda: checkpoint()[: SIZE // 2],
    "pickle": lambda: b"\x80\x02\x8a\x0a" + WEIGHTS,
    "safetensors": lambda: struct.pack("<Q", 8) + b'{"w":{}}' + WEIGHTS,
    "npz": lambda: deflated({"w.npy": b"\x93NUMPY\1\0" + b"\0\x3c" * SIZE}),
    "onnx": lambda: b"\x08\x08\x12\x07pytorch" + WEIGHTS,
    "random bytes": lambda: random.Random(0).randbytes(SIZE),
    "json lines": lambda: lines(lambda n, text: json.dumps({"id": n, "text": text})),
    "json with bodies": lambda: lines(lambda n, text: json.dumps({"id": n, "body": text})),
    "json": lambda: json.dumps([{"id": n, "box": [n, 2.5]} for n in range(SIZE // 20)]).encode(),
    "indented json": lambda: json.dumps([{"id": n, "box": [n, 2.5]} for n in range(SIZE // 40)], indent=1).encode(),
    "csv": lambda: gzip.compress(lines(lambda n, text: f'{n},{n / 7},"{text}, too"')),
    "prose": lambda: lines(lambda n, text: text),
    "tokens": lambda: lines(lambda n, text: " ".join(str(len(word) * n) for word in text.split())),
}


@pytest.mark.parametrize("kind", BYSTANDERS)
def test_it_is_skipped_without_being_read(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(limits, "WHOLE_BYTES", limits.Limit(10**5, limits.WHOLE_BYTES.excess))
    files = {"table.txt": TABLE.encode(), "other": BYSTANDERS[kind]()}
    fill(tmp_path, files | {"all.tar": tarred(files)})
    with traceq.load(tmp_path) as traces:
        assert (len(traces), len(traces.skipped)) == (1, 2)


def test_a_member_that_is_skipped_is_not_unpacked():
    weights = b"\x93NUMPY\1\0" + bytes(SIZE)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(limits, "UNPACKED_BYTES", limits.Limit(10**6, limits.UNPACKED_BYTES.excess))
        assert len(traceq.loads(deflated({"weights": weights, "table": TABLE}))) == 1


@pytest.mark.parametrize(
    "line",
    [
        lambda n, text: f"2024-01-01 10:00:00,{n % 1000:03} INFO {text}",
        lambda n, text: "UserWarning: this option is deprecated",
        lambda n, text: json.dumps({"log": f"{text}\n"}),
    ],
)
def test_a_long_log_is_read_whole(tmp_path, monkeypatch, line):
    lengths = []
    table = recognise.clean_lines(TABLE.encode())
    monkeypatch.setattr(recognise, "clean_lines", lambda text, *_: lengths.append(len(text)) or table)
    traceq.load(fill(tmp_path, {"train.log": lines(line)}))
    assert max(lengths) > SIZE


def test_a_profile_after_data_is_found_and_one_amid_data_when_the_file_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr("traceq.read.sources.source.LARGE_BYTES", 10**5)
    prose = BYSTANDERS["prose"]()[: 10**5] + b"\n"
    fill(tmp_path, {"after": prose + TABLE.encode(), "amid": prose + TABLE.encode() + prose})
    assert [error.source for error in traceq.load(tmp_path).skipped] == [str(tmp_path / "amid")]
    assert len(traceq.load(tmp_path / "amid")) == 1
