"""Python's protobuf and quantmill exchange llama-gguf's TensorData message."""

import random

import gguf
import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

TYPES = """F32 F16 BF16 F64 I8 I16 I32 I64 U8 Q4_0 Q4_1 Q5_0 Q5_1 Q8_0 Q8_1 Q2_K Q3_K Q4_K Q5_K Q6_K
Q8_K IQ2_XXS IQ2_XS IQ2_S IQ3_XXS IQ3_S IQ4_XS IQ4_NL IQ1_S IQ1_M TQ1_0 TQ2_0""".split()  # noqa: SIM905

# gguf-py has no U8, and gives Q8_1 two F32 scales where ggml has two of F16.
BLOCKS = {kind.name: size for kind, size in gguf.GGML_QUANT_SIZES.items()}
BLOCKS |= {"U8": (1, 1), "Q8_1": (32, 36)}

WRONG_FORMAT, MALFORMED, UNKNOWN_TYPE, LIMIT, BAD_SHAPE, SIZE_MISMATCH = 3, 5, 7, 8, 12, 13


def message_class():
    """The message as llama-gguf declares it, and not from quantmill's own .proto file."""
    field = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="d", package="distributed", syntax="proto3")
    add = file.message_type.add(name="TensorData").field.add
    add(name="shape", number=1, type=field.TYPE_UINT64, label=field.LABEL_REPEATED)
    add(name="dtype", number=2, type=field.TYPE_UINT32)
    add(name="data", number=3, type=field.TYPE_BYTES)
    add(name="name", number=4, type=field.TYPE_STRING)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("distributed.TensorData"))


TensorData = message_class()


def wire(**fields):
    return TensorData(**fields).SerializeToString()


@pytest.fixture
def relay(run, built, tmp_path):
    program = built("bin/tensor-data-relay")

    def call(content, *words, size=None, status=0):
        with (tmp_path / "input").open("wb") as file:
            file.write(content)
            file.truncate(size)
        return run(program, file.name, *words, status=status, encoding=None, errors=None)

    return call


@pytest.mark.parametrize("name", TYPES)
def test_every_type_travels_both_ways(relay, name):
    values, size = BLOCKS[name]
    data = random.Random(name).randbytes(3 * 512 // values * size)
    theirs = TensorData(shape=[512, 3], dtype=TYPES.index(name), data=data, name="é.weight")
    read = relay(theirs.SerializeToString()).stdout
    assert read == f"é.weight {name} [3, 512]\n".encode() + data
    assert TensorData.FromString(relay(data, "é.weight", name, 512).stdout) == theirs


def test_unknown_fields_and_unpacked_dimensions_are_accepted(relay):
    message = b"\x08\x02\x08\x01" + wire(dtype=8, data=b"ab") + b"\x48\x07"
    assert relay(message).stdout == b" U8 [1, 2]\nab"


@pytest.mark.parametrize(
    ("message", "code", "text"),
    [
        (wire(data=b"abcd")[:-1], MALFORMED, "not a valid protobuf"),
        (wire(dtype=32), UNKNOWN_TYPE, "no type 32"),
        (wire(shape=[2], data=b"abcd"), SIZE_MISMATCH, "8 bytes, not 4"),
        (wire(shape=[16, 2], dtype=9), BAD_SHAPE, "block of 32"),
        (wire(shape=[2**32, 2**32]), BAD_SHAPE, "overflows"),
        (wire(shape=[1] * 9), LIMIT, "rank of 9"),
        (wire(data=b"abcd") + b"\x22\x01\xff", WRONG_FORMAT, "not UTF-8"),
    ],
)
def test_each_fault_has_its_error(relay, message, code, text):
    (line,) = relay(message, status=code).stderr.decode().splitlines()
    assert text in line


def test_what_the_message_cannot_hold_is_refused(relay):
    assert b"cannot hold MXFP4" in relay(bytes(17), "", "MXFP4", 32, status=UNKNOWN_TYPE).stderr
    assert b"2 GiB" in relay(b"", "", "U8", 1, size=2**31, status=LIMIT).stderr
    assert b"2 GiB" in relay(b"", size=2**31, status=LIMIT).stderr
