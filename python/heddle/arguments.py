"""Turns Python values into the bytes of a kernel's parameters."""

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .records import Parameter

Argument = NDArray[Any] | np.generic | int | float | bytes | None
FLOAT_FORMATS = {2: "<e", 4: "<f", 8: "<d"}


def scalar_bytes(value: Argument, parameter: Parameter) -> bytes:
    """An untyped parameter takes a float or an integer. A struct takes its exact bytes."""
    kind, size = parameter.type[0], parameter.size
    if isinstance(value, bytes | np.void) or (parameter.is_array and isinstance(value, np.generic)):
        raw = value if isinstance(value, bytes) else value.tobytes()
        if len(raw) != size:
            raise ValueError(f"has {len(raw)} bytes, and the parameter has {size}")
        return raw
    if isinstance(value, np.generic):
        value = value.item()
    if value is None and size == 8 and kind != "f":
        return bytes(size)
    if not parameter.is_array and isinstance(value, int | float):
        if kind == "f" or (kind == "b" and isinstance(value, float) and size in FLOAT_FORMATS):
            return struct.pack(FLOAT_FORMATS[size], value)
        if isinstance(value, int):
            # PTX declares a C int as .u32, so either range will do.
            return value.to_bytes(size, "little", signed=value < 0)
    wanted = f"a struct of {size} bytes" if parameter.is_array else f".{parameter.type}"
    raise TypeError(f"is a {type(value).__name__}, and the parameter is {wanted}")


def check_array(array: NDArray[Any], parameter: Parameter) -> None:
    if parameter.size != 8 or parameter.type[0] == "f":
        raise TypeError(f"is an array, and the parameter is .{parameter.type}, not a pointer")
    if not array.flags.c_contiguous:
        raise ValueError("is not in C order without gaps; pass numpy.ascontiguousarray of it")
    if not array.dtype.isnative or array.dtype.hasobject:
        raise ValueError(f"has the type {array.dtype}, which a kernel cannot read")


def bytes_of(array: NDArray[Any]) -> NDArray[np.uint8]:
    return np.asarray(array).reshape(-1).view(np.uint8)


@dataclass
class Span:
    """Host bytes that go to the device together, since the arrays in them overlap."""

    start: int
    end: int
    members: list[int]


def find_spans(arrays: dict[int, NDArray[Any]]) -> list[Span]:
    spans: list[Span] = []
    for index, array in sorted(arrays.items(), key=lambda item: item[1].ctypes.data):
        start = array.ctypes.data
        if not spans or start >= spans[-1].end:
            spans.append(Span(start, start, []))
        spans[-1].end = max(spans[-1].end, start + array.nbytes)
        spans[-1].members.append(index)
    return spans


class Arguments:
    """The values of one launch, with copies on the device of the arrays that are on the host."""

    def __init__(
        self,
        given: Sequence[Argument],
        parameters: Sequence[Parameter],
        is_on_device: Callable[[NDArray[Any]], bool],
        allocate: Callable[[int, str], NDArray[np.uint8]],
    ) -> None:
        if len(given) != len(parameters):
            raise TypeError(f"the kernel takes {len(parameters)} arguments, not {len(given)}")
        self.values = [b""] * len(given)
        self._originals: dict[int, NDArray[Any]] = {}
        self._copies: dict[int, NDArray[np.uint8]] = {}
        for index, (value, parameter) in enumerate(zip(given, parameters, strict=True)):
            try:
                if not isinstance(value, np.ndarray):
                    self.values[index] = scalar_bytes(value, parameter)
                    continue
                check_array(value, parameter)
            except (TypeError, ValueError) as error:
                raise type(error)(f"argument {index} {error}") from None
            except (OverflowError, struct.error):
                raise ValueError(f"argument {index} does not fit .{parameter.type}") from None
            self.values[index] = struct.pack("Q", value.ctypes.data)
            if not is_on_device(value):
                self._originals[index] = value
        self.allocations: list[NDArray[np.uint8]] = []
        for span in find_spans(self._originals):
            memory = allocate(span.end - span.start, f"argument {min(span.members)}")
            self.allocations.append(memory)
            self._copy_in(span, memory)

    def _copy_in(self, span: Span, memory: NDArray[np.uint8]) -> None:
        for index in span.members:
            array = self._originals[index]
            offset = array.ctypes.data - span.start
            self._copies[index] = memory[offset : offset + array.nbytes]
            self._copies[index][:] = bytes_of(array)
            self.values[index] = struct.pack("Q", memory.ctypes.data + offset)

    def copy_back(self) -> None:
        for index, array in self._originals.items():
            if array.flags.writeable:
                bytes_of(array)[:] = self._copies[index]
        for index, array in self._originals.items():
            if not array.flags.writeable and not np.array_equal(
                bytes_of(array), self._copies[index]
            ):
                raise ValueError(f"the kernel wrote to argument {index}, which is read-only")
