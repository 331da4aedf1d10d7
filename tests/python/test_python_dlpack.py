"""NumPy and PyTorch share memory with quantmill's tensors."""

import ctypes
import gc
import weakref
from pathlib import Path

import numpy as np
import pytest

VALUES = np.arange(2048, dtype=np.float32).reshape(2, -1)


@pytest.fixture
def path(qm, tmp_path):
    return qm.write(tmp_path / "m.gguf", {"general.architecture": "x"}, {"a": VALUES}).files[0]


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def file_behind(address):
    for line in Path("/proc/self/maps").read_text().splitlines():
        first, end = (int(word, 16) for word in line.split()[0].split("-"))
        if first <= address < end:
            return Path(line.split()[-1])


def contents(capsule, name):
    pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    pointer = pointer_of(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name)
    return ctypes.cast(pointer, ctypes.POINTER(ctypes.c_uint64))


class OldProducer:
    """Knows no arguments, like those from before DLPack 1."""

    def __init__(self, inner):
        self.inner = inner

    def __dlpack__(self):
        return self.inner.__dlpack__()


@pytest.mark.parametrize("kind", ["?", "u1", "u8", "i2", "i4", "f2", "f4", "f8", "c16"])
def test_numpy_shares_memory_in_both_directions(qm, kind):
    array = np.ones((2, 3), kind)
    back = np.from_dlpack(qm.from_dlpack(array))
    assert (back.ctypes.data, back.dtype, back.shape) == (array.ctypes.data, array.dtype, (2, 3))
    back[1, 2] = 0
    assert array[1, 2] == 0


def test_numpy_sees_the_mapped_file_itself_as_read_only(qm, path):
    tensor = qm.open(path).tensors["a"]
    array = np.from_dlpack(tensor)
    assert array.ctypes.data == tensor.numpy().ctypes.data == np.asarray(tensor).ctypes.data
    assert file_behind(array.ctypes.data) == path
    assert not array.flags.writeable
    assert not qm.from_dlpack(array).numpy().flags.writeable
    assert np.from_dlpack(tensor, copy=True).flags.writeable
    capsule = tensor.__dlpack__(max_version=(1, 0))
    assert contents(capsule, b"dltensor_versioned")[3] == 1  # The flags: read-only.


@pytest.mark.parametrize("view", [np.from_dlpack, lambda tensor: tensor.__dlpack__()])
def test_the_producer_lives_exactly_as_long_as_its_memory_is_used(qm, view):
    array = np.ones(4)
    alive = weakref.ref(array)
    user = view(qm.from_dlpack(array))
    del array
    gc.collect()
    assert alive() is not None
    del user
    assert alive() is None


def test_an_old_consumer_writes_to_a_mapping_of_its_own(qm, path):
    tensor, before = qm.open(path).tensors["a"], path.read_bytes()
    capsule = tensor.__dlpack__()
    address = contents(capsule, b"dltensor")[0]
    assert file_behind(address) == path
    ctypes.memset(address, 0xFF, tensor.nbytes)
    assert path.read_bytes() == before
    np.testing.assert_array_equal(qm.from_dlpack(OldProducer(tensor)), VALUES)


def test_other_orders_need_a_copy(qm):
    strided = VALUES.T[::-3]
    np.testing.assert_array_equal(qm.from_dlpack(strided), strided)
    with pytest.raises(qm.Error, match="row-major"):
        qm.from_dlpack(strided, copy=False)


def test_nothing_is_cast_in_silence(qm):
    with pytest.raises(BufferError, match="Q8_0"):
        np.from_dlpack(qm.encode(VALUES, "Q8_0"))
    with pytest.raises(BufferError, match="CPU"):
        qm.from_dlpack(VALUES).__dlpack__(dl_device=(2, 0))


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("float32", "F32"),
        ("bfloat16", "BF16"),
        ("float8_e4m3fn", "F8_E4M3"),
        ("float8_e5m2", "F8_E5M2"),
        ("float8_e4m3fnuz", "F8_E4M3FNUZ"),
        ("float8_e5m2fnuz", "F8_E5M2FNUZ"),
        ("float8_e8m0fnu", "F8_E8M0"),
        ("bool", "Bool"),
    ],
)
def test_torch_shares_memory_in_both_directions(qm, torch, kind, name):
    theirs = torch.tensor([[1.0, 2.0, 0.5]]).to(getattr(torch, kind))
    ours = qm.from_dlpack(theirs)
    assert (ours.dtype, ours.shape, ours.data.ctypes.data) == (name, (1, 3), theirs.data_ptr())
    np.testing.assert_array_equal(ours, theirs.float().numpy())
    made_here = qm.encode(theirs, name)
    back = torch.from_dlpack(made_here)
    assert (back.dtype, back.data_ptr()) == (theirs.dtype, made_here.data.ctypes.data)


def test_complex_numbers_of_two_floats_pass(qm):
    theirs = np.array([1 + 2j, -3j], np.complex64)
    ours = qm.from_dlpack(theirs)
    assert ours.dtype == "Complex64"
    np.testing.assert_array_equal(np.from_dlpack(ours), theirs, strict=True)


def test_complex_numbers_of_two_halves_are_refused(qm, torch):
    with pytest.raises(qm.Error, match="not supported"):
        qm.from_dlpack(torch.view_as_complex(torch.ones(1, 2, dtype=torch.float16)))


def test_torch_writes_to_a_mapping_of_its_own(qm, torch, path):
    tensor, before = qm.open(path).tensors["a"], path.read_bytes()
    first, second = torch.from_dlpack(tensor), torch.from_dlpack(tensor, copy=False)
    assert file_behind(first.data_ptr()) == file_behind(second.data_ptr()) == path
    first += 1
    np.testing.assert_array_equal(first.numpy(), VALUES + 1)
    np.testing.assert_array_equal(second.numpy(), VALUES)
    np.testing.assert_array_equal(tensor, VALUES)
    assert path.read_bytes() == before
