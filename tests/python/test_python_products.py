"""Products from Python, judged by NumPy on the weights that gguf-py decodes."""

import gguf
import numpy as np
import pytest


def noise(*shape):
    return np.random.default_rng(shape).standard_normal(shape, dtype=np.float32)


def decoded(tensor):
    rows = tensor.data.reshape(*tensor.shape[:-1], -1)
    return gguf.dequantize(rows, gguf.GGMLQuantizationType[tensor.dtype]).astype(np.float64)


def assert_close(ours, exact, tolerance=0.02):
    assert (np.shape(ours), ours.dtype) == (np.shape(exact), np.float32)
    # The noise of 256 columns gives outputs of about 16.
    assert np.sqrt(np.mean((ours - exact) ** 2)) < 16 * tolerance


@pytest.mark.parametrize("dtype", ["Q4_0", "Q8_0", "Q4_K", "Q6_K", "IQ2_XS", "F16", "BF16", "F32"])
def test_a_product_is_that_of_the_decoded_weights(qm, dtype):
    tensor, inputs = qm.encode(noise(37, 256), dtype), noise(9, 256)
    exact = inputs @ decoded(tensor).T
    tolerance = 1e-6 if "F" in dtype else 0.02
    assert_close(qm.multiply(tensor, inputs), exact, tolerance)
    assert_close(tensor @ inputs.T, exact.T, tolerance)
    assert_close(tensor @ inputs[0], exact[0], tolerance)


@pytest.mark.parametrize("left", [(256,), (5, 256), (3, 5, 256), (2, 1, 5, 256)])
@pytest.mark.parametrize("right", [(256,), (256, 4), (3, 256, 4), (1, 256, 1)])
def test_the_operator_has_numpys_shapes(qm, left, right):
    tensor = qm.encode(noise(*left), "Q5_K")
    other = noise(2, *right)[1]
    assert_close(tensor @ other, decoded(tensor) @ other)


def test_a_mapped_tensor_takes_any_real_array(qm, data_dir):
    tensor = qm.open(data_dir / "sample.gguf").tensors["token_embd.weight"]
    inputs = np.arange(tensor.shape[-1]) % 7
    expected = tensor @ inputs.astype(np.float32)
    np.testing.assert_allclose(expected, tensor.numpy().astype(float) @ inputs, atol=1e-3)
    strided = np.repeat(inputs, 2).astype(">f4")[::2]
    for same in (inputs, inputs.tolist(), strided, qm.encode(inputs, "BF16")):
        np.testing.assert_array_equal(tensor @ same, expected)


def test_threads_and_steps_change_no_bit(qm):
    tensor, inputs = qm.encode(noise(70, 64), "Q4_0"), noise(8195, 64)
    whole = qm.multiply(tensor, inputs, threads=1)
    np.testing.assert_array_equal(qm.multiply(tensor, inputs, threads=3), whole)
    np.testing.assert_array_equal(qm.multiply(tensor, inputs[-9:]), whole[-9:])
    assert qm.multiply(tensor, inputs[:0]).shape == (0, 70)


def test_other_types_are_left_to_numpy(qm):
    whole = np.arange(6, dtype=np.int32).reshape(2, 3)
    product = qm.from_dlpack(whole) @ whole.T
    assert (product.dtype, product.tolist()) == (np.int32, [[5, 14], [14, 50]])
    with pytest.raises(qm.Error, match="I32 is not a type of weights"):
        qm.multiply(qm.from_dlpack(whole), whole)


def test_inputs_that_do_not_fit_are_refused(qm):
    tensor = qm.encode(noise(4, 64), "Q8_0")
    for wrong in (noise(128), noise(2, 64), 1.0):
        with pytest.raises(qm.Error, match=r"weights of shape \(4, 64\)") as refusal:
            tensor @ wrong
        assert refusal.value.code == qm.ErrorCode.SIZE_MISMATCH
    with pytest.raises(qm.Error, match="real"):
        tensor @ np.ones(64, complex)
