"""Opening, decoding and encoding from Python, judged by gguf-py, safetensors and ml_dtypes."""

import ast
import gc
import multiprocessing
import pickle
import re
from collections.abc import Mapping

import gguf
import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file

FP8 = {
    "F8_E4M3": ml_dtypes.float8_e4m3fn,
    "F8_E5M2": ml_dtypes.float8_e5m2,
    "F8_E4M3FNUZ": ml_dtypes.float8_e4m3fnuz,
    "F8_E5M2FNUZ": ml_dtypes.float8_e5m2fnuz,
    "F8_E8M0": ml_dtypes.float8_e8m0fnu,
}


def weights(*shape):
    return np.random.default_rng(shape).standard_normal(shape, dtype=np.float32)


def test_a_model_is_what_gguf_py_reads(qm, data_dir):
    model, reader = qm.open(data_dir / "sample.gguf"), gguf.GGUFReader(data_dir / "sample.gguf")
    assert isinstance(model.tensors, Mapping)
    fields = {k: f.contents() for k, f in reader.fields.items() if not k.startswith("GGUF.")}
    assert list(model.metadata.items()) == list(fields.items())
    assert list(model.tensors) == [tensor.name for tensor in reader.tensors]
    for theirs in reader.tensors:
        ours = model.tensors[theirs.name]
        assert (ours.dtype, ours.shape) == (theirs.tensor_type.name, tuple(theirs.shape[::-1]))
        assert ours.data.tobytes() == theirs.data.tobytes()
        np.testing.assert_array_equal(ours, gguf.dequantize(theirs.data, theirs.tensor_type))
    assert model.metadata.get("absent") is None
    with pytest.raises(KeyError):
        model.tensors[0]


def test_safetensors_of_every_type_open_as_views(qm, tmp_path):
    kinds = ["?", "u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8", "f2", "f4", "f8", "c8"]
    arrays = {kind: np.arange(6).reshape(3, 2).astype(kind) for kind in kinds}
    arrays |= {"scalar": np.array(2.5), "empty": np.zeros((0, 4))}
    save_file(arrays, tmp_path / "m.safetensors", {"k": "v"})
    model = qm.open(tmp_path)
    assert dict(model.metadata) == {"k": "v"}
    views = {name: tensor.numpy() for name, tensor in model.tensors.items()}
    del model
    gc.collect()
    for name, array in arrays.items():
        np.testing.assert_array_equal(views[name], array, strict=True)
        assert not views[name].flags.writeable


@pytest.mark.parametrize("name", FP8)
def test_fp8_agrees_with_ml_dtypes(qm, name):
    codes = np.arange(256, dtype=np.uint8)
    expected = codes.view(FP8[name]).astype(np.float32)
    got = qm.Tensor(name, [256], codes).numpy()
    np.testing.assert_array_equal(got, expected, strict=True)
    numbers = ~np.isnan(expected)
    assert got[numbers].tobytes() == expected[numbers].tobytes()

    finite = np.unique(expected[np.isfinite(expected)].astype(np.float64))
    between = [finite[:-1] + np.diff(finite) * part for part in (0, 0.49, 0.5, 0.51)]
    values = np.concatenate(between).astype(np.float32)
    assert qm.encode(values, name).data.tobytes() == values.astype(FP8[name]).tobytes()


@pytest.mark.parametrize(("name", "error"), [("Q8_0", 0.01), ("Q4_K", 0.08), ("IQ2_XS", 0.35)])
def test_gguf_py_decodes_what_we_encode(qm, name, error):
    values = weights(2, 8, 256)
    tensor = qm.encode(values, name.lower(), importance=np.ones(256))
    assert (tensor.dtype, tensor.shape) == (name, values.shape)
    theirs = gguf.dequantize(tensor.data.reshape(2, 8, -1), gguf.GGMLQuantizationType[name])
    np.testing.assert_array_equal(tensor.numpy(), theirs, strict=True)
    assert np.linalg.norm(theirs - values) < error * np.linalg.norm(values)


def test_importance_moves_the_error_away(qm):
    values, importance = weights(64, 256), np.where(np.arange(256) % 8 == 0, 100, 1)
    plain, weighted = (qm.encode(values, "Q3_K", given).numpy() for given in (None, importance))
    assert np.linalg.norm((weighted - values)[:, ::8]) < np.linalg.norm((plain - values)[:, ::8])


def test_any_way_of_holding_the_values_gives_the_same_blocks(qm):
    half = weights(4, 64).astype(ml_dtypes.bfloat16)
    values = half.astype(np.float32)
    forms = [half, values.tolist(), values.astype(">f8"), np.asfortranarray(values)]
    for form in [*forms, qm.encode(values, "BF16")]:
        assert qm.encode(form, "Q4_0").data.tobytes() == qm.encode(values, "Q4_0").data.tobytes()
    assert not np.shares_memory(qm.encode(values, "F32").numpy(), values)


def test_a_large_stack_is_encoded_as_its_matrices_are(qm):
    stack, importance = np.tile(weights(3, 5, 1024), (1, 200, 1)), weights(3, 1024) ** 2
    whole = qm.encode(stack, "Q4_0", importance, threads=1).data.tobytes()
    parts = [qm.encode(m, "Q4_0", i).data.tobytes() for m, i in zip(stack, importance, strict=True)]
    assert whole == b"".join(parts)


def test_threads_work_in_a_forked_child(qm):
    def work():
        qm.encode(np.ones((1024, 1024)), "Q8_0", threads=2)

    work()
    child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    child.start()
    child.join(30)
    assert child.exitcode == 0


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ((weights(2, 100), "Q4_K"), "BAD_SHAPE"),
        ((weights(2, 32), "Q4_Z"), "INVALID_ARGUMENT"),
        ((weights(2, 32), "Q4_0", np.ones(31)), "SIZE_MISMATCH"),
        ((np.full(32, np.nan), "Q4_0"), "NOT_FINITE"),
    ],
)
def test_errors_have_codes(qm, arguments, code):
    with pytest.raises(qm.Error) as caught:
        qm.encode(*arguments)
    assert pickle.loads(pickle.dumps(caught.value)).code.name == code


def test_the_error_codes_are_the_librarys(qm, source_dir):
    header = (source_dir / "tensor/include/quantmill/tensor/error.h").read_text()
    theirs = {name.upper(): int(code) for name, code in re.findall(r"k(\w+) = (\d+),", header)}
    # The runner is another process, and may end in a way that only the C interface has a code for.
    in_c = (source_dir / "bindings/c/include/quantmill/quantmill.h").read_text()
    theirs["INTERNAL"] = int(re.search(r"QM_INTERNAL = (\d+)", in_c)[1])
    assert {code.name.replace("_", ""): code for code in qm.ErrorCode} == theirs


def test_the_stub_lists_the_native_names(qm, source_dir):
    def check(node, native):
        stubbed = {item.name: item for item in node.body if getattr(item, "name", "_")[0] != "_"}
        assert stubbed.keys() == {name for name in dir(native) if name[0] != "_"}
        for name, item in stubbed.items():
            if isinstance(item, ast.ClassDef):
                check(item, getattr(native, name))

    check(ast.parse((source_dir / "bindings/python/quantmill/_core.pyi").read_text()), qm._core)
