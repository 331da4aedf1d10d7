"""quantize --calibrate fits each matrix to the errors of those before it."""

import json
import signal
from pathlib import Path

import pytest
from model_files import contents, tensors_of, types_of

FIT = ["--calibrate", "-c", 64, "-t", 1]


@pytest.fixture(scope="module")
def own_calibration(calibrate, request, tmp_path_factory):
    """own_calibration(shape): the model, and a calibration on its own text."""
    folder = tmp_path_factory.mktemp("own")

    def made(shape):
        model, imatrix = request.getfixturevalue(shape), folder / f"{shape}.gguf"
        if not imatrix.exists():
            calibrate(model, None, imatrix, "--chunks", 48)
        return model, imatrix

    return made


@pytest.mark.parametrize("shape", ["llama", "moe"])
def test_it_loses_less_in_a_file_of_the_same_plan(quantmill, evaluation, own_calibration, shape):
    model, imatrix = own_calibration(shape)
    # Only errors that later matrices can make up for show the gain, so the first layer has most.
    flags = ["Q6_K", "--tensor-type", r"blk\.0\.=Q2_K", "--imatrix", imatrix]
    quantmill("quantize", model, "rounded.gguf", *flags)
    quantmill("quantize", model, "fitted.gguf", *flags, *FIT)
    assert types_of("fitted.gguf") == types_of("rounded.gguf")
    rounded, fitted = evaluation(model, "rounded.gguf", "fitted.gguf", "--chunks", 32)["files"]
    assert fitted["kld"] < 0.97 * rounded["kld"]


@pytest.mark.parametrize("memory", ["16GiB", "100MiB"])
def test_a_file_does_not_depend_on_the_others_of_its_ladder(quantmill, own_calibration, memory):
    model, imatrix = own_calibration("llama")
    flags = ["--imatrix", imatrix, *FIT, "--max-memory", memory]
    Path("out").mkdir()
    quantmill("quantize", model, "out/", "Q2_K,F16,Q4_0", *flags)
    quantmill("quantize", model, "alone.gguf", "Q4_0", *flags)
    assert len(contents(Path("out"))) == 3
    assert next(Path("out").glob("*Q4_0.gguf")).read_bytes() == Path("alone.gguf").read_bytes()


def test_weights_that_the_type_holds_exactly_are_not_moved(quantmill, llama):
    quantmill("quantize", llama, "trained.gguf", "Q4_0", "--pure", "--tensor-type", "attn_q=F16")
    quantmill("quantize", "trained.gguf", "floats.gguf", "F32")
    quantmill("quantize", "floats.gguf", "fitted.gguf", "Q4_0", "--pure", *FIT, "--chunks", 16)
    quantmill("quantize", "fitted.gguf", "again.gguf", "F32")
    before, after = tensors_of("floats.gguf"), tensors_of("again.gguf")
    changed = {name for name in before if (before[name].data != after[name].data).any()}
    assert changed == {"blk.0.attn_q.weight", "blk.1.attn_q.weight"}


def test_an_imatrix_of_another_tool_will_do(quantmill, own_calibration):
    model, imatrix = own_calibration("llama")
    quantmill("imatrix", imatrix, "-o", "legacy.dat")
    quantmill("quantize", model, "plain.gguf", "Q2_K", "--imatrix", "legacy.dat")
    flags = ["--imatrix", "legacy.dat", *FIT, "--chunks", 8]
    quantmill("quantize", model, "fitted.gguf", "Q2_K", *flags)
    plain, fitted = (tensors_of(f"{n}.gguf")["blk.1.ffn_up.weight"] for n in ("plain", "fitted"))
    assert (plain.data != fitted.data).any()


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_it_resumes_and_leaves_nothing_partial(quantmill, fault, own_calibration, tmp_path, stop):
    model, imatrix = own_calibration("moe")
    words = ["quantize", model, "q.gguf", "Q3_K_M", "--imatrix", imatrix, *FIT]
    status = 1 if stop == signal.SIGTERM else -stop
    quantmill(*words, env=fault("reserve", 4, f"signal {stop:d}"), status=status)
    assert not Path("q.gguf").exists()
    pieces = sorted(tmp_path.glob("*.quantmill-fitted/*.quantmill-piece"))
    assert len(pieces) >= 4

    events = quantmill(*words, "--progress", "json").stderr.splitlines()
    fitting = [event for event in map(json.loads, events) if event.get("stage") == "fit"]
    assert fitting[-1]["resumed"] > 0
    resumed = contents(tmp_path)
    quantmill(*words)
    assert resumed == contents(tmp_path) == {"q.gguf": Path("q.gguf").read_bytes()}
