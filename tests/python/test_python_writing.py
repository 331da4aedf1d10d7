"""Writing and quantizing from Python."""

import contextlib
import json
import os
import signal
import sys
import threading

import gguf
import numpy as np
import pytest

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def sample(data_dir):
    return data_dir / "sample.gguf"


def test_values_get_the_types_that_llama_cpp_wants(qm, tmp_path):
    typed = {
        "general.architecture": ("x", "STRING"),
        "count": (7, "UINT32"),
        "negative": (-7, "INT32"),
        "huge": (2**63, "UINT64"),
        "real": (0.5, "FLOAT32"),
        "flag": (True, "BOOL"),
        "chosen": (np.int16(3), "INT16"),
        "ids": ([1, 2], "ARRAY INT32"),
        "mixed": ([1, 2.5], "ARRAY FLOAT32"),
        "words": (("a", "é"), "ARRAY STRING"),
        "doubles": (np.array([0.1]), "ARRAY FLOAT64"),
    }
    blocks = qm.encode(np.ones((2, 32)), "Q8_0")
    tensors = {"q": blocks, "plain": np.arange(6, dtype=np.int32).reshape(2, 3).T}
    result = qm.write(tmp_path / "m.gguf", {key: pair[0] for key, pair in typed.items()}, tensors)
    assert result.output_bytes == (tmp_path / "m.gguf").stat().st_size
    reader = gguf.GGUFReader(tmp_path / "m.gguf")
    for key, (value, types) in typed.items():
        assert " ".join(kind.name for kind in reader.fields[key].types) == types
        np.testing.assert_array_equal(reader.fields[key].contents(), value)
    assert reader.tensors[0].data.tobytes() == blocks.data.tobytes()
    np.testing.assert_array_equal(reader.tensors[1].data, tensors["plain"], strict=True)


def test_what_was_read_is_written_back_exactly(qm, sample, tmp_path):
    odd = {"bytes": "\udcff", "none": np.zeros(0, "u2"), "nested": [np.int8([1]), ["a"]]}
    qm.write(tmp_path / "odd.gguf", odd | {"f": np.float64(0.1), "i": np.uint8(1)}, {})
    for path in (sample, tmp_path / "odd.gguf"):
        model = qm.open(path)
        json.dumps(dict(model.metadata))
        qm.write(tmp_path / "copy.gguf", dict(model.metadata), model.tensors, force=True)
        assert (tmp_path / "copy.gguf").read_bytes() == path.read_bytes()


@pytest.mark.parametrize("value", [None, [], [1, "a"], 2**64, 1e39, {"a": 1}, np.float16(1)])
def test_a_value_that_gguf_cannot_hold_names_its_key(qm, tmp_path, value):
    with pytest.raises((qm.Error, TypeError), match=r"^the\.key: "):
        qm.write(tmp_path / "m.gguf", {"the.key": value}, {})


def test_writing_loses_nothing(qm, tmp_path):
    path = tmp_path / "m.gguf"
    with pytest.raises(qm.Error, match="U8"):
        qm.write(path, {}, {"a": np.zeros(2, np.uint8)})
    qm.write(path, {}, {"a": np.zeros(2)})
    with pytest.raises(qm.Error, match="exists"):
        qm.write(path, {}, {})
    with pytest.raises(qm.Error, match="same file"):
        qm.write(path, {}, qm.open(path).tensors, force=True)


def test_quantize_writes_what_the_command_does(qm, quantmill, sample, tmp_path):
    flags = ["--tensor-type", "ffn_up=Q8_0", "--effort", "fast", "--override-kv", "a=int:1"]
    quantmill("quantize", *flags, sample, tmp_path / "command.gguf", "Q4_K_M")
    options = {"tensor_types": {"ffn_up": "Q8_0"}, "effort": "fast", "override_kv": ["a=int:1"]}
    output, seen = tmp_path / "python.gguf", []
    plan = qm.quantize(sample, output, "Q4_K_M", dry_run=True, **options)
    assert not output.exists()
    assert qm.quantize(str(sample), output, "Q4_K_M", progress=seen.append, **options) == plan
    assert output.read_bytes() == (tmp_path / "command.gguf").read_bytes()
    assert (seen[0], seen[-1], sorted(seen)) == (0, 1, seen)
    assert [row.dtype for row in plan.tensors] == [
        t.dtype for t in qm.open(output).tensors.values()
    ]


def test_a_size_target_and_its_report(qm, sample, tmp_path):
    output, page = tmp_path / "q.gguf", tmp_path / "q.html"
    options = {"allow_types": ["Q4_K", "Q8_0"], "report": page}
    result = qm.quantize(sample, output, target_size=1_900_000, **options)
    assert 1_800_000 < output.stat().st_size <= 1_900_000
    assert {row.dtype for row in result.tensors} == {"F32", "Q4_K", "Q8_0"}
    assert qm.quantize(sample, output, target_size="1.9 MB", dry_run=True, **options) == result
    assert "q.gguf" in page.read_text()
    with pytest.raises(qm.Error, match="smallest possible"):
        qm.quantize(sample, output, target_bpw=1)


def test_an_exception_from_the_callback_passes_through(qm, sample, tmp_path):
    with pytest.raises(ZeroDivisionError):
        qm.quantize(sample, tmp_path / "q.gguf", "Q4_0", progress=lambda done: 1 / done)
    assert not (tmp_path / "q.gguf").exists()


@contextlib.contextmanager
def ctrl_c_once_the_gil_is_free():
    """The other thread can run only if the body lets go of the GIL, since none is forced to."""
    go, interval = threading.Event(), sys.getswitchinterval()
    thread = threading.Thread(target=lambda: go.wait(60) and os.kill(os.getpid(), signal.SIGINT))
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.setswitchinterval(1000)
    thread.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            yield go.set
    finally:
        sys.setswitchinterval(interval)
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        thread.join()
        signal.signal(signal.SIGINT, handler)


def test_ctrl_c_stops_quantize(qm, tmp_path):
    values = np.random.default_rng(0).standard_normal((4096, 1024), dtype=np.float32).astype("f2")
    source, output = tmp_path / "m.gguf", tmp_path / "q.gguf"
    qm.write(source, {"general.architecture": "x"}, {f"{i}.weight": values for i in range(4)})
    with ctrl_c_once_the_gil_is_free() as arm:
        qm.quantize(source, output, "IQ3_S", effort="best", threads=1, progress=lambda _: arm())
    assert not output.exists()


def test_ctrl_c_stops_encode(qm):
    # Without the signal, the NaN at the end would be the error.
    values = np.random.default_rng(0).standard_normal((8192, 1024), dtype=np.float32)
    values[-1, -1] = np.nan
    tensor = qm.from_dlpack(values)
    with ctrl_c_once_the_gil_is_free() as arm:
        arm()
        qm.encode(tensor, "IQ3_S", threads=1)
