"""The library's one exception."""

import enum
from typing import Any


class ErrorCode(enum.IntEnum):
    """What went wrong. The numbers are those of the C and C++ interfaces."""

    INVALID_ARGUMENT = 1
    IO = 2
    WRONG_FORMAT = 3
    TRUNCATED = 4
    MALFORMED = 5
    UNSUPPORTED = 6
    UNKNOWN_TYPE = 7
    LIMIT = 8
    SHARD_SET = 9
    NOT_FOUND = 10
    TYPE_MISMATCH = 11
    BAD_SHAPE = 12
    SIZE_MISMATCH = 13
    OUT_OF_RANGE = 14
    NOT_FINITE = 15
    VALUE_TOO_LARGE = 16
    REFUSED = 17
    INTERRUPTED = 18
    INTERNAL = 101


class Error(Exception):
    """Bad input or a failed system call: one line for people, and `code` for programs."""

    __module__ = "quantmill"
    #: For a call that returns a command's JSON, that object as far as the command came.
    answer: dict[str, Any] | None = None

    def __init__(self, message: str, code: int) -> None:
        super().__init__(message, code)
        self.code = ErrorCode(code)

    def __str__(self) -> str:
        return str(self.args[0])
